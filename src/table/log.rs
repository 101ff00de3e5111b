//! The audit log: a hash chain with one entry per version.
//!
//! Entries identify seats by number. They contain no hidden card, seed, id or ranked balance, so a log can be
//! published.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TableConfig;
use crate::digest::Digest;
use crate::games::{Action, Event, Posting, Seat};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Actor {
    Agent { seat: Seat },
    HouseBot { seat: Seat },
    Clock,
}

/// The input that advanced a table to its next version.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Move {
    Open {
        terms: TableConfig,
        seed_commitment: String,
    },
    Join,
    Start,
    Timeout,
    #[serde(untagged)]
    Action(Action),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    pub version: u64,
    pub actor: Actor,
    pub action: Move,
    pub events: Vec<Event>,
    /// The seat's posting for each transfer. The house's opposite posting is derived, not stored.
    pub ledger: Vec<Posting>,
    pub hash: Digest,
}

impl Entry {
    /// Sets `hash` from `previous_hash` and the entry's other fields. `previous_hash` is all zeros for version 1.
    pub(super) fn compute_hash(&mut self, previous_hash: Digest) {
        #[derive(Serialize)]
        struct HashedFields<'a> {
            version: u64,
            actor: Actor,
            action: &'a Move,
            events: &'a [Event],
            ledger: &'a [Posting],
        }
        let Self { version, actor, action, events, ledger, hash } = self;
        let fields = HashedFields { version: *version, actor: *actor, action, events, ledger };
        *hash = previous_hash.chain_bytes(crate::json::to_bytes(&fields));
    }
}
