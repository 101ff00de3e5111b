//! Why the model rejects a move, a table or a log.

use serde::Serialize;

/// The rejection of a move, which serializes as its code in `docs/errors.md`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ModelRejection {
    /// The actor does not hold the seat that it names.
    NotOwner,
    TableClosed,
    RoomUnavailable,
    NotYourTurn,
    IllegalAction,
    InsufficientBalance,
}

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("sim/reference has no model of game {game:?} with rules version {rules_version:?}")]
    UnmodelledGame { game: String, rules_version: String },
    #[error("`terms.{field}` is outside its documented range")]
    InvalidTerms { field: &'static str },
    #[error("a log entry is malformed, or sim/reference has no model of its action: {0}")]
    MalformedEntry(#[from] serde_json::Error),
    #[error("the action of entry 1 is not `open`")]
    MissingOpen,
    #[error("the model rejects the move of entry {version} with {rejection:?}: {actual}")]
    RejectedMove { version: u64, rejection: ModelRejection, actual: String },
    #[error("entry {version} differs from the model's\nexpected: {expected}\n  actual: {actual}")]
    EntryMismatch { version: u64, expected: String, actual: String },
}
