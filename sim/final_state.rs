//! The database's contents at the end of a run, read through the store's public interface.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::clients::OwnerFixtures;
use super::history::History;
use crate::games::{Game, Points};
use crate::ids::{AgentId, OwnerId, TableId};
use crate::store::{Agent, Receipt, SnapshotQuery, TableFilter};
use crate::table::{Entry, Table};

#[derive(Debug, Default)]
pub struct FinalState {
    /// In the order of the owner fixtures.
    pub owners: Vec<StoredOwner>,
    pub tables: BTreeMap<TableId, StoredTable>,
    /// The round count and net points for each agent and game.
    pub standings: BTreeMap<(AgentId, Game), (u64, Points)>,
}

#[derive(Debug)]
pub struct StoredOwner {
    pub id: OwnerId,
    pub agents: Vec<Agent>,
    /// The receipt, if any, of each idempotency key that reached a server.
    pub receipts: BTreeMap<String, Receipt>,
    pub open_tables: Vec<TableId>,
}

#[derive(Debug)]
pub struct StoredTable {
    pub table: Arc<Table>,
    pub log: Vec<Entry>,
}

impl FinalState {
    /// Reads every row that belongs to `fixtures`. Call it only when no request is in flight.
    pub async fn capture_snapshot(fixtures: &OwnerFixtures, history: &History) -> Self {
        loop {
            let final_state = Self::read_database(fixtures, history).await;
            // On a real server a deadline can fire during the read, so retry until the versions are stable.
            let (current_tables, captured_tables) = (fixtures.list_tables().await, final_state.tables.values());
            if current_tables
                .iter()
                .map(|table| table.version())
                .eq(captured_tables.map(|stored| stored.table.version()))
            {
                return final_state;
            }
        }
    }

    async fn read_database(fixtures: &OwnerFixtures, history: &History) -> Self {
        let (database, mut final_state) = (&fixtures.setup.database, Self::default());
        for table in fixtures.list_tables().await {
            // Request one extra version, to detect a log that is longer than its table's version.
            let log = fixtures.retry_until_success(|| database.read_entries(table.id(), 1..=table.version() + 1)).await;
            final_state.tables.insert(table.id(), StoredTable { table, log });
        }
        for owner_fixture in &fixtures.owners {
            let agents = fixtures.retry_until_success(|| database.list_agents(owner_fixture.id)).await;
            let tables = fixtures
                .retry_until_success(|| database.list_tables(TableFilter::OpenFor(owner_fixture.id), u32::MAX))
                .await;
            let open_tables = tables.iter().map(|table| table.id()).collect();
            final_state.owners.push(StoredOwner {
                id: owner_fixture.id,
                agents,
                receipts: BTreeMap::new(),
                open_tables,
            });
        }
        for invocation in history.deliveries.iter().map(|delivery| &delivery.invocation) {
            let owner = &mut final_state.owners[invocation.owner()];
            let Some(key) = invocation.key().filter(|key| !owner.receipts.contains_key(*key)) else { continue };
            let query = SnapshotQuery { owner: Some(owner.id), key: Some(key), ..SnapshotQuery::default() };
            let receipt = fixtures.retry_until_success(|| database.load_snapshot(query)).await.receipt;
            owner.receipts.extend(receipt.map(|receipt| (key.to_owned(), receipt)));
        }
        for &game in Game::ALL {
            let mut rows = fixtures.retry_until_success(|| database.list_standings(game, u32::MAX)).await;
            rows.retain(|row| final_state.find_agent(row.agent).is_some());
            final_state.standings.extend(rows.iter().map(|row| ((row.agent, game), (row.rounds, row.net))));
        }
        final_state
    }

    /// Returns the log of `table`, which is empty if the table is not stored.
    pub fn get_log(&self, table: TableId) -> &[Entry] {
        self.tables.get(&table).map_or(&[], |stored| &stored.log)
    }

    /// Returns the index of the agent's owner, and the agent's index among that owner's agents.
    pub(super) fn find_agent(&self, id: AgentId) -> Option<(usize, usize)> {
        let find_agent_index = |owner: &StoredOwner| owner.agents.iter().position(|agent| agent.id == id);
        self.owners.iter().enumerate().find_map(|(index, owner)| Some((index, find_agent_index(owner)?)))
    }
}
