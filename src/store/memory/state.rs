//! The memory store's rows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::digest::Digest;
use crate::games::{Game, Points};
use crate::ids::{AgentId, OwnerId, TableId};
use crate::store::commit::{Receipt, RejectedRequest};
use crate::store::credentials::Credential;
use crate::store::identity::{Agent, Owner, Token};
use crate::table::{Entry, Table};
use crate::time::Timestamp;

#[derive(Default)]
pub struct MemoryStore(pub(super) Mutex<MemoryState>);

#[derive(Default)]
pub(super) struct MemoryState {
    pub owners: BTreeMap<OwnerId, OwnerRow>,
    pub agents: BTreeMap<AgentId, Agent>,
    pub refilled_points: BTreeMap<AgentId, Points>,
    pub tokens: BTreeMap<Digest, Token>,
    pub credentials: BTreeMap<Digest, Credential>,
    pub tables: BTreeMap<TableId, TableRow>,
    pub deadlines: BTreeSet<(Timestamp, TableId)>,
    /// The round count and net points for each game and agent.
    pub standings: BTreeMap<(Game, AgentId), (u64, Points)>,
}

pub(super) struct OwnerRow {
    pub owner: Owner,
    pub suspended: bool,
    pub agents: Vec<AgentId>,
    pub receipts: BTreeMap<String, Receipt>,
    pub keys_by_day: BTreeMap<i64, u32>,
    pub seats: BTreeMap<TableId, AgentId>,
    pub open_tables: BTreeSet<TableId>,
    /// The release time of each seat that is no longer open.
    pub released_at: BTreeMap<TableId, Timestamp>,
    pub rejected_requests: BTreeMap<(TableId, u64), Vec<RejectedRequest>>,
}

pub(super) struct TableRow {
    pub table: Arc<Table>,
    pub log: Vec<Entry>,
    pub updated_at: Timestamp,
}

impl OwnerRow {
    pub fn count_used_keys(&self, day: i64) -> u32 {
        self.keys_by_day.get(&day).copied().unwrap_or(0)
    }
}
