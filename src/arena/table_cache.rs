//! The tables that this server committed last, with which a move needs no load.
//!
//! An entry is only a hint, since another server may have changed its table or its agent. A decision from the cache
//! is used only if it accepts the move and its commit passes every guard. Otherwise the move is decided from a load.

use std::num::NonZero;
use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;

use super::intent::Intent;
use crate::ids::{AgentId, OwnerId, TableId};
use crate::store::{Agent, BalanceChange, Snapshot};
use crate::table::{Status, Table};

const CAPACITY: NonZero<usize> = NonZero::new(2_048).unwrap();
/// A table with a longer view, as after a spin of many bets, is not cached. This bounds the cache's memory.
const MAX_VIEW_BYTES: usize = 4_096;

pub(super) struct TableCache(Mutex<CacheEntries>);

struct CacheEntries {
    tables: LruCache<TableId, Arc<Table>>,
    agents: LruCache<AgentId, Agent>,
}

impl Default for TableCache {
    fn default() -> Self {
        Self(Mutex::new(CacheEntries { tables: LruCache::sparse(CAPACITY), agents: LruCache::sparse(CAPACITY) }))
    }
}

impl TableCache {
    /// Returns the snapshot that a load would probably return, if the cached table has the version that `intent`
    /// expects. It removes that table, so that whatever happens to the commit, a retry is decided from a load.
    pub fn take_snapshot(&self, owner: OwnerId, intent: &Intent<'_>) -> Option<Snapshot> {
        let (id, version) = intent.table_id().zip(intent.expected_version())?;
        let CacheEntries { tables, agents } = &mut *self.0.lock();
        let (_, player) = tables.peek(&id).filter(|table| table.version() == version)?.find_seat(owner)?;
        let agent = agents.get(&player.agent)?.clone();
        Some(Snapshot { table: tables.pop(&id), agent: Some(agent), ..Snapshot::default() })
    }

    /// Records a written commit of `agent`, whose response had `view_bytes`.
    pub fn record_commit(&self, table: Arc<Table>, agent: &Agent, balance: Option<BalanceChange>, view_bytes: usize) {
        let CacheEntries { tables, agents } = &mut *self.0.lock();
        let cached_agent = agents.get_or_insert_mut(agent.id, || agent.clone());
        if let Some(change) = balance {
            cached_agent.ranked_balance = change.to;
        }
        if table.status() != Status::Closed && view_bytes <= MAX_VIEW_BYTES {
            tables.put(table.id(), table);
        }
    }
}
