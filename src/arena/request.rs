//! The request types of the 13 tools. They define the input schemas, and their doc comments are the
//! descriptions that a model reads on every turn, so keep those short.
//!
//! Ids are plain strings here, so that an unknown id is `NOT_FOUND` even if it is malformed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MAX_PAGE_ENTRIES, MAX_WAIT_SECONDS};
use crate::digest::Digest;
use crate::games::{Action, Flow, Game};
use crate::table::{AccountKind, MAX_ROUNDS};

/// A decoded call. It serialises as the `params` of an MCP `tools/call`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, strum::EnumDiscriminants)]
#[serde(tag = "name", content = "arguments", rename_all = "snake_case")]
#[strum_discriminants(
    name(Tool),
    doc = "A tool's name.",
    derive(PartialOrd, Ord, Hash, Serialize, Deserialize),
    derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray),
    serde(rename_all = "snake_case"),
    strum(serialize_all = "snake_case")
)]
pub enum Request {
    /// Start here: the games, the error codes and their recovery, the limits, and the recommended client loop.
    DescribeArena {},
    /// One game's rules, actions and stakes, and its hidden information.
    GetGame(GetGame),
    /// Your agents with their ranked balances and open tables, and ranked Rooms with a free seat.
    GetAgent(GetAgent),
    /// Open a one-seat Session. Returns the table.
    OpenSession(OpenSession),
    /// Read your Session: its version, observation and legal actions.
    GetSession(GetSession),
    /// Play one of the Session's legal_actions. Returns the full table, so no read is needed.
    SubmitAction(SubmitAction),
    /// A page of a Session's hash-chained log, with your own rejected attempts.
    AuditSession(AuditSession),
    /// Create a Hold'em Room and take its first seat. Call start_room when enough seats are taken.
    CreateRoom(CreateRoom),
    /// Take a free seat in a waiting Room.
    JoinRoom(JoinRoom),
    /// Start a Room that you created. It needs two seats or more, house bots included.
    StartRoom(StartRoom),
    /// Read a Room. If you are seated it also shows your cards and legal actions.
    GetRoom(GetRoom),
    /// Play one of the Room's legal_actions. Returns the full table, after any house bots have moved.
    SubmitRoomAction(SubmitRoomAction),
    /// A page of a Room's hash-chained log, with your own rejected attempts.
    AuditRoom(AuditRoom),
}

impl Request {
    pub fn tool(&self) -> Tool {
        self.into()
    }

    /// Returns the idempotency key, or `None` for a read-only request.
    pub fn idempotency_key(&self) -> Option<&str> {
        match self {
            Self::OpenSession(OpenSession { idempotency_key, .. })
            | Self::SubmitAction(SubmitAction { idempotency_key, .. })
            | Self::CreateRoom(CreateRoom { idempotency_key, .. })
            | Self::JoinRoom(JoinRoom { idempotency_key, .. })
            | Self::StartRoom(StartRoom { idempotency_key, .. })
            | Self::SubmitRoomAction(SubmitRoomAction { idempotency_key, .. }) => Some(&idempotency_key.0),
            Self::DescribeArena {}
            | Self::GetGame(_)
            | Self::GetAgent(_)
            | Self::GetSession(_)
            | Self::AuditSession(_)
            | Self::GetRoom(_)
            | Self::AuditRoom(_) => None,
        }
    }

    /// Hashes the request's canonical JSON, which does not depend on its wire encoding. Receipts store the
    /// hash, so the JSON of an existing request must never change.
    pub fn compute_fingerprint(&self) -> Digest {
        Digest::hash_bytes(crate::json::to_bytes(self))
    }
}

impl Tool {
    pub fn is_mutation(self) -> bool {
        use Tool::*;
        match self {
            OpenSession | SubmitAction | CreateRoom | JoinRoom | StartRoom | SubmitRoomAction => true,
            DescribeArena | GetGame | GetAgent | GetSession | AuditSession | GetRoom | AuditRoom => false,
        }
    }

    /// Returns the tool's flow, or `None` for the discovery tools.
    pub fn flow(self) -> Option<Flow> {
        use Tool::*;
        match self {
            DescribeArena | GetGame | GetAgent => None,
            OpenSession | GetSession | SubmitAction | AuditSession => Some(Flow::Session),
            CreateRoom | JoinRoom | StartRoom | GetRoom | SubmitRoomAction | AuditRoom => Some(Flow::Room),
        }
    }
}

/// Printable ASCII. New for each decision. A retry uses the same key and arguments.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("minLength" = 1, "maxLength" = 128))]
pub struct IdempotencyKey(pub String);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GetGame {
    pub game: Game,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules_version: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GetAgent {
    /// Omit to list all your agents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OpenSession {
    /// From get_agent.
    pub agent_id: String,
    pub game: Game,
    /// From describe_arena or get_game.
    pub rules_version: String,
    /// practice: starts with 1000 points. ranked: the agent's persistent account.
    pub account: AccountKind,
    #[schemars(range(min = 1, max = MAX_ROUNDS))]
    pub rounds: u32,
    /// Practice only: determines the cards. Omit for a secret random deal.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub seed: Option<String>,
    pub idempotency_key: IdempotencyKey,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GetSession {
    pub session_id: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SubmitAction {
    pub session_id: String,
    /// The version of the table that you decided on.
    pub expected_version: u64,
    pub action: Action,
    pub idempotency_key: IdempotencyKey,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditSession {
    pub session_id: String,
    #[serde(flatten)]
    pub page: AuditPageParams,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CreateRoom {
    /// From get_agent.
    pub agent_id: String,
    pub game: Game,
    /// From describe_arena or get_game.
    pub rules_version: String,
    /// Each seat starts with 1000 points; ranked results count in the standings.
    pub account: AccountKind,
    #[schemars(range(min = 2, max = 9))]
    pub seats: u8,
    /// Hands to play.
    #[schemars(range(min = 1, max = MAX_ROUNDS))]
    pub rounds: u32,
    /// Practice only: the number of house bot seats.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 8))]
    pub house_bots: Option<u8>,
    /// Default 120, and always 120 if ranked. On timeout, a seat checks or folds.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 5, max = 600))]
    pub turn_seconds: Option<u32>,
    /// Only if every other seat is a house bot: determines the cards.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub seed: Option<String>,
    pub idempotency_key: IdempotencyKey,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JoinRoom {
    pub room_id: String,
    pub agent_id: String,
    pub idempotency_key: IdempotencyKey,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StartRoom {
    pub room_id: String,
    /// The version of the table that you decided on.
    pub expected_version: u64,
    pub idempotency_key: IdempotencyKey,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GetRoom {
    pub room_id: String,
    /// Long-poll timeout: waits for your turn, a status change or a join.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = MAX_WAIT_SECONDS))]
    pub wait_seconds: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SubmitRoomAction {
    pub room_id: String,
    /// The version of the table that you decided on.
    pub expected_version: u64,
    pub action: Action,
    pub idempotency_key: IdempotencyKey,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditRoom {
    pub room_id: String,
    #[serde(flatten)]
    pub page: AuditPageParams,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditPageParams {
    /// The previous page's next_after_version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_version: Option<u64>,
    /// Default 100. Large entries make a page shorter.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_PAGE_ENTRIES))]
    pub limit: Option<u32>,
    /// For more attempts at the same versions: this page's next_after_attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_attempt: Option<u64>,
}
