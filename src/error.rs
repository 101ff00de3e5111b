//! The typed errors that tools return, and how a caller recovers from each.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) const OMISSION_HINT: &str = "It is optional: leave it out or send null.";

/// The reason that a call failed. The checks run in the order of these variants.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum ErrorCode {
    Unauthenticated,
    RateLimited,
    InvalidInput,
    WrongFlow,
    IdempotencyMismatch,
    QuotaExceeded,
    NotFound,
    NotOwner,
    AgentDisabled,
    VersionConflict,
    TableClosed,
    RoomUnavailable,
    LimitReached,
    AlreadySeated,
    NotYourTurn,
    IllegalAction,
    InsufficientBalance,
    Unavailable,
}

/// The action that a caller takes to recover from an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Recovery {
    Authenticate,
    RetrySameRequest,
    RepairInput,
    ChooseOwnedResource,
    RereadState,
    Stop,
}

impl ErrorCode {
    pub fn recovery(self) -> Recovery {
        use ErrorCode::*;
        match self {
            Unauthenticated => Recovery::Authenticate,
            RateLimited | Unavailable => Recovery::RetrySameRequest,
            InvalidInput | WrongFlow | IdempotencyMismatch => Recovery::RepairInput,
            NotFound | NotOwner => Recovery::ChooseOwnedResource,
            QuotaExceeded | AgentDisabled | TableClosed | RoomUnavailable | LimitReached => Recovery::Stop,
            VersionConflict | AlreadySeated | NotYourTurn | IllegalAction | InsufficientBalance => {
                Recovery::RereadState
            }
        }
    }

    /// Whether a mutation's error with this code is stored under its idempotency key, so that a retry gets
    /// the same error.
    pub fn is_stored(self) -> bool {
        (Self::NotFound..=Self::InsufficientBalance).contains(&self)
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Unauthenticated => "The bearer token is missing, expired or revoked.",
            Self::RateLimited => "The rate limit is exceeded. The request was not applied.",
            Self::InvalidInput => "The argument at `path` is invalid for this tool.",
            Self::WrongFlow => "A Session game was sent to a Room tool, or the reverse.",
            Self::IdempotencyMismatch => "`idempotency_key` was already used for a different request.",
            Self::QuotaExceeded => "The daily quota of new idempotency keys is exhausted. The request was not applied.",
            Self::NotFound => "No agent or table has this id.",
            Self::NotOwner => "The agent, Session or seat belongs to another owner.",
            Self::AgentDisabled => "The agent's owner has disabled it.",
            Self::VersionConflict => "`expected_version` is not the table's current version.",
            Self::TableClosed => "The table has closed.",
            Self::RoomUnavailable => "The Room is full or has started.",
            Self::LimitReached => "You have reached the limit on open tables per owner.",
            Self::AlreadySeated => "You already hold a seat in this Room.",
            Self::NotYourTurn => "Another seat is to act, or play has not started.",
            Self::IllegalAction => "The rules do not allow this action now.",
            Self::InsufficientBalance => "The stake exceeds the account's balance.",
            Self::Unavailable => "The outcome is unknown: the request may have been applied, or may be applied later.",
        }
    }

    /// Builds a [`ToolError`] with this code and `message`.
    pub fn with_message(self, message: impl Into<Cow<'static, str>>) -> ToolError {
        ToolError { code: self, recovery: self.recovery(), message: message.into(), path: None }
    }
}

/// The error that a tool returns to its caller.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{code}: {message}")]
pub struct ToolError {
    pub code: ErrorCode,
    pub recovery: Recovery,
    pub message: Cow<'static, str>,
    /// The path of the invalid argument, such as `action.bets[0].amount`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct ErrorEnvelope<T> {
    error: T,
}

impl ToolError {
    pub fn with_path(self, path: impl Into<String>) -> Self {
        Self { path: Some(path.into()), ..self }
    }

    /// Appends `OMISSION_HINT` to the message. Use it for an optional argument, which clients often fill with
    /// a placeholder such as `""`.
    pub fn suggest_omission(self) -> Self {
        Self { message: format!("{} {OMISSION_HINT}", self.message).into(), ..self }
    }

    /// Returns the text block of an error result: `{"error": {...}}`.
    pub fn to_text(&self) -> String {
        crate::json::to_string(&ErrorEnvelope { error: self })
    }

    pub fn from_text(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str::<ErrorEnvelope<Self>>(text).map(|envelope| envelope.error)
    }
}

impl From<ErrorCode> for ToolError {
    fn from(code: ErrorCode) -> Self {
        code.with_message(code.description())
    }
}
