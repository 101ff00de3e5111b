//! The inputs of a table: who moves, and how.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ModelActor {
    Agent { seat: usize },
    HouseBot { seat: usize },
    Clock,
}

/// The `action` of a log entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ModelAction {
    Open { terms: ModelTerms, seed_commitment: String },
    Join,
    Start,
    Timeout,
    Close,
    Leave,
    Bet { amount: i64 },
    Hit,
    Stand,
    Double,
    Split,
    Spin { bets: Vec<ModelBet> },
    Deal { side: ModelSide, amount: i64 },
    Fold,
    Check,
    Call,
    Raise { to: i64 },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelTerms {
    pub game: String,
    pub rules_version: String,
    pub account: ModelAccountKind,
    pub rounds: u32,
    pub seats: usize,
    pub house_bots: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_seconds: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelAccountKind {
    Practice,
    Ranked,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelBet {
    pub numbers: Vec<i64>,
    pub amount: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelSide {
    Player,
    Banker,
    Tie,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ModelLegalAction {
    /// If there is a `range`, the action has its minimum.
    pub action: ModelAction,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<ModelRange>,
}

impl From<ModelAction> for ModelLegalAction {
    fn from(action: ModelAction) -> Self {
        Self { action, range: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ModelRange {
    pub field: &'static str,
    pub min: i64,
    pub max: i64,
    pub step: i64,
}
