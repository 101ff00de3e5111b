//! Listings and standings in memory.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

use super::state::MemoryStore;
use crate::games::Game;
use crate::ids::{OwnerId, TableId};
use crate::store::error::Result;
use crate::store::identity::Agent;
use crate::store::queries::{JOINABLE_ROOMS_PER_CREATOR, LIVE_TABLES_PER_CREATOR, QueryStore, Standing, TableFilter};
use crate::table::{AccountKind, Status, Table};
use crate::time::Timestamp;

#[async_trait]
impl QueryStore for MemoryStore {
    async fn ping_database(&self) -> Result<()> {
        Ok(())
    }

    async fn list_agents(&self, owner: OwnerId) -> Result<Vec<Agent>> {
        let state = self.0.lock();
        let ids = state.owners.get(&owner).into_iter().flat_map(|owner| &owner.agents);
        Ok(ids.map(|id| state.agents[id].clone()).collect())
    }

    async fn list_tables(&self, filter: TableFilter, limit: u32) -> Result<Vec<Arc<Table>>> {
        let state = self.0.lock();
        let get_table = |id: &TableId| &state.tables[id].table;
        let ranked_rows = state.tables.values().filter(|row| row.table.config().account == AccountKind::Ranked);
        let ranked = ranked_rows.clone().map(|row| &row.table).filter(|table| !state.is_suspended(table.creator()));
        let get_owner = |owner| state.owners.get(&owner).into_iter();
        let tables = match filter {
            TableFilter::OpenFor(owner) => {
                sort_by_opening(get_owner(owner).flat_map(|row| &row.open_tables).map(get_table))
            }
            TableFilter::PlayedBy(owner) => {
                sort_by_opening(get_owner(owner).flat_map(|row| row.seats.keys()).map(get_table))
            }
            TableFilter::FinishedBy { owner, after } => {
                let released = get_owner(owner).flat_map(|row| &row.released_at);
                list_after(released.map(|(id, &at)| (at, get_table(id))), after)
            }
            TableFilter::Joinable => {
                limit_per_creator(ranked.filter(|table| table.is_joinable()), JOINABLE_ROOMS_PER_CREATOR)
            }
            TableFilter::LiveRanked => {
                limit_per_creator(ranked.filter(|table| table.status() != Status::Closed), LIVE_TABLES_PER_CREATOR)
            }
            TableFilter::ClosedRanked { after } => {
                let closed = ranked_rows.filter(|row| row.table.status() == Status::Closed);
                list_after(closed.map(|row| (row.updated_at, &row.table)), after)
            }
        };
        Ok(tables.into_iter().take(limit as usize).cloned().collect())
    }

    async fn list_table_ids(&self, after: Option<TableId>, limit: u32) -> Result<Vec<TableId>> {
        Ok(self.0.lock().tables.keys().copied().filter(|&id| Some(id) > after).take(limit as usize).collect())
    }

    async fn list_standings(&self, game: Game, limit: u32) -> Result<Vec<Standing>> {
        let state = self.0.lock();
        let rows = state.standings.iter().filter(|((row_game, _), _)| *row_game == game);
        let mut standings: Vec<_> = rows
            .map(|(&(_, agent), &(rounds, net))| Standing {
                agent,
                name: state.agents[&agent].name.clone(),
                rounds,
                net,
            })
            .collect();
        standings.sort_by_key(|standing| (Reverse(standing.net), standing.agent));
        standings.truncate(limit as usize);
        Ok(standings)
    }
}

fn sort_by_opening<'a>(tables: impl Iterator<Item = &'a Arc<Table>>) -> Vec<&'a Arc<Table>> {
    list_after(tables.map(|table| (table.opened_at(), table)), None)
}

/// Sorts `tables` by descending time and id, and returns those that follow `after`.
fn list_after<'a>(
    tables: impl Iterator<Item = (Timestamp, &'a Arc<Table>)>,
    after: Option<TableId>,
) -> Vec<&'a Arc<Table>> {
    let mut tables = Vec::from_iter(tables);
    tables.sort_by_key(|&(time, table)| Reverse((time, table.id())));
    let mut tables = tables.into_iter().map(|(_, table)| table);
    if let Some(after) = after {
        tables.find(|table| table.id() == after);
    }
    tables.collect()
}

fn limit_per_creator<'a>(tables: impl Iterator<Item = &'a Arc<Table>>, limit: u32) -> Vec<&'a Arc<Table>> {
    let (mut tables, mut counts) = (sort_by_opening(tables), BTreeMap::<OwnerId, u32>::new());
    tables.retain(|table| {
        let count = counts.entry(table.creator()).or_default();
        *count += 1;
        *count <= limit
    });
    tables
}
