//! An owner's finished tables, by closing time and one page at a time.

use std::sync::Arc;

use crate::games::Seat;
use crate::ids::{OwnerId, TableId};
use crate::store::{Agent, TableFilter};
use crate::table::Table;
use crate::web::WebContext;
use crate::web::lobby::TableListItem;
use crate::web::page::Result;

const PAGE_SIZE: u32 = 24;

pub struct FinishedTables {
    /// Tables grouped by agent name, most recent first. A table that the agent left before its
    /// start does not record the agent.
    pub groups: Vec<(Option<Arc<str>>, Vec<TableListItem>)>,
    pub is_first_page: bool,
    /// The `after` parameter of the next page, if there is one.
    pub next_cursor: Option<TableId>,
}

impl FinishedTables {
    pub async fn load(web: &WebContext, owner: OwnerId, agents: &[Agent], after: Option<TableId>) -> Result<Self> {
        let list_tables =
            |after| web.dependencies.database.list_tables(TableFilter::FinishedBy { owner, after }, PAGE_SIZE);
        let tables = list_tables(after).await?;
        // A listing omits damaged tables, so a short page is not necessarily the last.
        let next_cursor = match tables.last().map(|table| table.id()) {
            Some(last) if !list_tables(Some(last)).await?.is_empty() => Some(last),
            _ => None,
        };
        let mut groups: Vec<(Option<&Agent>, Vec<TableListItem>)> = Vec::new();
        for table in &tables {
            let agent = agents.iter().find(|agent| is_agent_seated(table, agent));
            match groups.iter_mut().find(|group| group.0 == agent) {
                Some((_, items)) => items.push(TableListItem::new(table)),
                None => groups.push((agent, vec![TableListItem::new(table)])),
            }
        }
        let groups = groups.into_iter().map(|(agent, items)| (agent.map(|agent| agent.name.clone()), items)).collect();
        Ok(Self { groups, is_first_page: after.is_none(), next_cursor })
    }
}

pub fn is_agent_seated(table: &Table, agent: &Agent) -> bool {
    (0..table.config().seats).filter_map(|seat| table.get_player(Seat(seat))).any(|player| player.agent == agent.id)
}
