//! A log entry, and its hash ("The hash chain" in `docs/records.md`).

use serde::{Serialize, Serializer};
use sha2::{Digest, Sha256};

use super::super::deck::format_digest;
use super::super::{ModelAction, ModelActor, ModelEvent};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ModelEntry {
    #[serde(flatten)]
    pub content: ModelEntryContent,
    #[serde(serialize_with = "serialize_hash")]
    pub hash: [u8; 32],
}

impl ModelEntry {
    pub fn new(content: ModelEntryContent, previous_hash: [u8; 32]) -> Self {
        let json = serde_json::to_vec(&content).expect("an entry has only string keys");
        Self { content, hash: Sha256::new().chain_update(previous_hash).chain_update(json).finalize().into() }
    }
}

/// The fields of an entry that are hashed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ModelEntryContent {
    pub version: u64,
    pub actor: ModelActor,
    pub action: ModelAction,
    pub events: Vec<ModelEvent>,
    pub ledger: Vec<ModelPosting>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ModelPosting {
    pub seat: usize,
    /// The change of the seat's balance.
    pub amount: i64,
    pub reason: ModelPostingReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelPostingReason {
    Stake,
    Payout,
    Refund,
}

fn serialize_hash<S: Serializer>(hash: &[u8; 32], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&format_digest(hash))
}
