//! The inputs and outputs of the commit path: snapshots, guards and writes.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::identity::Agent;
use crate::digest::Digest;
use crate::error::ErrorCode;
use crate::games::{Action, Points};
use crate::ids::{AgentId, OwnerId, TableId};
use crate::table::{Entry, Table};
use crate::time::Timestamp;

/// Selects the rows of a [`Snapshot`]. A field that is `None` is not looked up.
#[derive(Debug, Clone, Copy, Default)]
pub struct SnapshotQuery<'a> {
    pub owner: Option<OwnerId>,
    pub key: Option<&'a str>,
    pub table: Option<TableId>,
    /// The agent that is to be seated.
    pub agent: Option<AgentId>,
    /// The day for which to count the owner's idempotency keys.
    pub day: Option<i64>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Snapshot {
    /// The receipt for the query's `owner` and `key`.
    pub receipt: Option<Receipt>,
    pub table: Option<Arc<Table>>,
    /// The query's `agent`, regardless of its owner. If that is `None`, the agent that `owner` last seated at `table`.
    pub agent: Option<Agent>,
    /// The number of the owner's seats at open tables. It is counted only if the query has an `agent`.
    pub open_table_count: u32,
    /// The number of idempotency keys that the owner used under a quota on the query's `day`.
    pub used_key_count: u32,
}

/// The stored response to a request. It is retained under its idempotency key for as long as the audit log.
#[derive(Debug, Clone, PartialEq)]
pub struct Receipt {
    pub fingerprint: Digest,
    pub response: Arc<str>,
    pub is_error: bool,
    pub created_at: Timestamp,
    /// For a rejection at an existing table: the table's id, and the record for the owner's audit pages.
    pub rejection: Option<(TableId, RejectedRequest)>,
}

/// A rejected request, as shown in the audit pages of the owner that sent it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RejectedRequest {
    /// The table's version when the request was rejected.
    pub version: u64,
    pub tool: String,
    pub code: ErrorCode,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_version: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// The size of the action, if it was too large to store in `action`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted_action_bytes: Option<u64>,
    /// The sender's balance when the request was rejected, if it held a seat.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub balance: Option<Points>,
}

impl RejectedRequest {
    const MAX_ACTION_BYTES: usize = 1_024;

    /// Replaces an action of more than 1 KiB with its size. An action can be as large as a request, and any
    /// owner can cause a rejection at any table.
    pub fn omit_large_action(self) -> Self {
        match self.action.as_ref().map(crate::json::count_bytes) {
            Some(bytes) if bytes > Self::MAX_ACTION_BYTES => {
                Self { action: None, omitted_action_bytes: Some(bytes as u64), ..self }
            }
            _ => self,
        }
    }
}

/// One transaction. An accepted request has both fields, a rejected request only `receipt_insert`, and a
/// timeout only `effect`.
#[derive(Debug, Clone)]
pub struct Commit {
    pub receipt_insert: Option<ReceiptInsert>,
    pub effect: Option<Effect>,
}

/// Stores a receipt under an idempotency key. Guard: `owner` has not used `key`.
#[derive(Debug, Clone)]
pub struct ReceiptInsert {
    pub owner: OwnerId,
    pub key: String,
    pub receipt: Receipt,
    /// Guard: the owner has used fewer idempotency keys than this on the receipt's day. Keys are counted
    /// only under a quota, so that without one an owner's commits share no row.
    pub quota: Option<u32>,
}

/// A table's state transition. Guard: the stored version is [`Effect::base_version`].
///
/// Versions only increase, so this guard also ensures that the seat's owner and the table's status are
/// unchanged since the snapshot.
#[derive(Debug, Clone)]
pub struct Effect {
    pub table: Arc<Table>,
    /// The table before the transition, if it came from a cache and not from a load. Guard: the stored table
    /// equals it. The version is not enough: after a failover that lost commits, a version can be used again.
    pub cached_table: Option<Arc<Table>>,
    /// The server's time at the transition. It orders the listings of closed tables.
    pub transition_time: Timestamp,
    /// The new log entries, of which there is at least one. Their postings form the ledger.
    pub entries: Vec<Entry>,
    /// Guard: this agent is enabled. It is `None` for a timeout.
    pub agent: Option<AgentId>,
    pub balance: Option<BalanceChange>,
    pub seat_assignment: Option<SeatAssignment>,
    /// The owners whose seats at this table no longer count as open.
    pub released_owners: Vec<OwnerId>,
    /// The increments to the standings of the table's game, sorted by agent id, with at most one for each agent.
    pub scores: Vec<Score>,
}

impl Effect {
    /// The version on which the decision was based, or 0 if the table does not exist yet.
    pub fn base_version(&self) -> u64 {
        self.table.version() - self.entries.len() as u64
    }
}

/// Sets an agent's ranked balance. Guard: the stored balance equals `from`. The guard applies even if `to`
/// equals `from`, since the stored response contains the balance.
#[derive(Debug, Clone, Copy)]
pub struct BalanceChange {
    pub agent: AgentId,
    pub from: Points,
    pub to: Points,
}

/// Assigns a seat to an owner, replacing any that it released at this table. Guard: the owner has fewer
/// than `max_open_tables` seats at open tables.
#[derive(Debug, Clone, Copy)]
pub struct SeatAssignment {
    pub owner: OwnerId,
    pub agent: AgentId,
    pub max_open_tables: u32,
}

#[derive(Debug, Clone, Copy)]
pub struct Score {
    pub agent: AgentId,
    pub rounds: u64,
    pub net: Points,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum CommitOutcome {
    Written,
    /// A guard failed and nothing was written. A new snapshot shows the cause.
    Conflict,
}

/// A condition that a store checks when it commits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommitGuard {
    UnusedKey,
    KeyQuota,
    Version,
    CachedTable,
    AgentEnabled,
    Balance,
    OpenTableLimit,
}
