//! Maps the six mutating tools to four intents, so that Sessions and Rooms share one commit path.

use super::request::{CreateRoom, OpenSession, Request};
use crate::error::{ErrorCode, ToolError};
use crate::games::{Action, DealSeed, Flow};
use crate::ids::{AgentId, TableId};
use crate::table::{TURN_SECONDS, TableConfig};

/// A validated mutation. An id is `None` if its string does not parse. That case is `NOT_FOUND`, which is
/// stored under the idempotency key, so it is reported later than `INVALID_INPUT`.
pub(super) enum Intent<'a> {
    Open { agent_id: Option<AgentId>, config: TableConfig, seed: Option<DealSeed> },
    Join { table_id: Option<TableId>, agent_id: Option<AgentId> },
    Start { table_id: Option<TableId>, expected_version: u64 },
    Act { table_id: Option<TableId>, expected_version: u64, action: &'a Action },
}

impl<'a> Intent<'a> {
    /// Validates `request` and `key`, as far as that is possible without loading state.
    pub fn from_request(request: &'a Request, key: &str) -> Result<Self, ToolError> {
        if !key.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            return Err(ErrorCode::InvalidInput
                .with_message("idempotency_key must be printable ASCII.")
                .with_path("idempotency_key"));
        }
        Ok(match request {
            Request::OpenSession(OpenSession { agent_id, game, rules_version, account, rounds, seed, .. }) => {
                let config = TableConfig {
                    game: *game,
                    rules_version: rules_version.clone(),
                    account: *account,
                    rounds: *rounds,
                    seats: 1,
                    house_bots: 0,
                    turn_seconds: None,
                };
                Self::build_open_intent(agent_id, config, seed.as_deref())?
            }
            Request::CreateRoom(room @ CreateRoom { agent_id, game, rules_version, account, rounds, seed, .. }) => {
                let config = TableConfig {
                    game: *game,
                    rules_version: rules_version.clone(),
                    account: *account,
                    rounds: *rounds,
                    seats: room.seats,
                    house_bots: room.house_bots.unwrap_or(0),
                    turn_seconds: Some(room.turn_seconds.unwrap_or(TURN_SECONDS)),
                };
                Self::build_open_intent(agent_id, config, seed.as_deref())?
            }
            Request::JoinRoom(join) => Self::Join {
                table_id: parse_table_id(&join.room_id, Flow::Room)?,
                agent_id: join.agent_id.parse().ok(),
            },
            Request::StartRoom(start) => Self::Start {
                table_id: parse_table_id(&start.room_id, Flow::Room)?,
                expected_version: start.expected_version,
            },
            Request::SubmitAction(submit) => Self::Act {
                table_id: parse_table_id(&submit.session_id, Flow::Session)?,
                expected_version: submit.expected_version,
                action: &submit.action,
            },
            Request::SubmitRoomAction(submit) => Self::Act {
                table_id: parse_table_id(&submit.room_id, Flow::Room)?,
                expected_version: submit.expected_version,
                action: &submit.action,
            },
            Request::DescribeArena {}
            | Request::GetGame(_)
            | Request::GetAgent(_)
            | Request::GetSession(_)
            | Request::AuditSession(_)
            | Request::GetRoom(_)
            | Request::AuditRoom(_) => unreachable!("only a mutation has a key"),
        })
    }

    fn build_open_intent(agent_id: &str, config: TableConfig, seed: Option<&str>) -> Result<Self, ToolError> {
        config.validate_fields()?;
        if seed.is_some() && !config.allows_chosen_seed() {
            let message = "seed requires a practice account and, in a Room, house bots in all other seats.";
            return Err(ErrorCode::InvalidInput.with_message(message).with_path("seed").suggest_omission());
        }
        Ok(Self::Open { agent_id: agent_id.parse().ok(), config, seed: seed.map(DealSeed::from_text) })
    }

    pub fn table_id(&self) -> Option<TableId> {
        match *self {
            Self::Open { .. } => None,
            Self::Join { table_id, .. } | Self::Start { table_id, .. } | Self::Act { table_id, .. } => table_id,
        }
    }

    /// The agent to seat, for `Open` and `Join`.
    pub fn agent_id(&self) -> Option<AgentId> {
        match *self {
            Self::Open { agent_id, .. } | Self::Join { agent_id, .. } => agent_id,
            Self::Start { .. } | Self::Act { .. } => None,
        }
    }

    pub fn expected_version(&self) -> Option<u64> {
        match *self {
            Self::Open { .. } | Self::Join { .. } => None,
            Self::Start { expected_version, .. } | Self::Act { expected_version, .. } => Some(expected_version),
        }
    }

    pub fn action(&self) -> Option<&'a Action> {
        match *self {
            Self::Act { action, .. } => Some(action),
            _ => None,
        }
    }
}

/// Parses a table id passed to a tool of `flow`. Returns `None` if `text` is malformed, and `WRONG_FLOW` if
/// the id belongs to the other flow.
pub(super) fn parse_table_id(text: &str, flow: Flow) -> Result<Option<TableId>, ToolError> {
    let id = text.parse::<TableId>().ok();
    if id.is_none_or(|id| id.flow() == flow) {
        return Ok(id);
    }
    Err(match flow {
        Flow::Session => {
            ErrorCode::WrongFlow.with_message("session_id is a Room's id: use the Room tools.").with_path("session_id")
        }
        Flow::Room => {
            ErrorCode::WrongFlow.with_message("room_id is a Session's id: use the Session tools.").with_path("room_id")
        }
    })
}
