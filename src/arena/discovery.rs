//! The discovery tools: `describe_arena`, `get_game` and `get_agent`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::decide::require_owned_agent;
use super::{Arena, GetAgent, GetGame, Limits, MAX_BODY_BYTES, MAX_PAGE_ENTRIES};
use crate::error::{ErrorCode, Recovery, ToolError};
use crate::games::{Flow, Game, Guide, Points};
use crate::ids::{AgentId, OwnerId, TableId};
use crate::store::{Agent, SnapshotQuery, TableFilter};
use crate::table::{AccountKind, Holder, MAX_ROUNDS, Status, Table, TableConfig};

const MAX_OPEN_ROOMS: u32 = 20;

const ARENA_SUMMARY: &str =
    "An arena of casino-style games. Points are synthetic: nothing buys, sells, transfers or redeems them.";

const CLIENT_LOOP: [&str; 7] = [
    "Call get_game for the rules and their version, and get_agent for your agent_id.",
    "Open a table: open_session for a Session game; create_room, then start_room, or join_room, for a Room game.",
    "Choose from the latest legal_actions. Submit the action with that table's version as expected_version, and a new idempotency_key.",
    "A mutation returns the full table. In a Room, call get_room with wait_seconds until your_turn is true.",
    "After a timeout or UNAVAILABLE, retry the same request with the same idempotency_key: it is applied at most once, and you get its stored response.",
    "After VERSION_CONFLICT, read the table and decide again with a new idempotency_key. Never increment expected_version without reading.",
    "When status is closed, read the record with audit_session or audit_room.",
];

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ArenaDescription {
    pub about: String,
    pub games: Vec<GameSummary>,
    pub errors: Vec<ErrorSummary>,
    pub limits: PublishedLimits,
    pub client_loop: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct GameSummary {
    pub game: Game,
    pub rules_version: String,
    pub flow: Flow,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ErrorSummary {
    pub code: ErrorCode,
    pub recovery: Recovery,
    pub meaning: String,
    pub stored_under_key: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PublishedLimits {
    pub body_bytes: u64,
    pub rounds_per_table: u32,
    pub entries_per_audit_page: u32,
    pub per_owner: Limits,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AgentListing {
    pub agents: Vec<AgentSummary>,
    /// The newest ranked Rooms with a free seat.
    pub open_rooms: Vec<OpenRoom>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AgentSummary {
    pub agent_id: AgentId,
    pub name: String,
    pub available: bool,
    pub ranked_balance: Points,
    pub open_tables: Vec<OpenTable>,
}

/// A summary of an open table. It deliberately omits the version, which would let a client write without
/// reading the table.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct OpenTable {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<TableId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub room_id: Option<TableId>,
    pub game: Game,
    pub account: AccountKind,
    pub status: Status,
    pub round: u32,
    pub rounds: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct OpenRoom {
    pub room_id: TableId,
    pub game: Game,
    pub rules_version: String,
    pub seats: u8,
    pub free_seats: u8,
    pub rounds: u32,
}

pub(super) fn describe_arena(limits: Limits) -> ArenaDescription {
    let summarize_game =
        |&game: &Game| GameSummary { game, rules_version: game.rules_version().into(), flow: game.flow() };
    let summarize_error = |&code: &ErrorCode| ErrorSummary {
        code,
        recovery: code.recovery(),
        meaning: code.description().into(),
        stored_under_key: code.is_stored(),
    };
    ArenaDescription {
        about: ARENA_SUMMARY.into(),
        games: Game::ALL.iter().map(summarize_game).collect(),
        errors: ErrorCode::VARIANTS.iter().map(summarize_error).collect(),
        limits: PublishedLimits {
            body_bytes: MAX_BODY_BYTES as u64,
            rounds_per_table: MAX_ROUNDS,
            entries_per_audit_page: MAX_PAGE_ENTRIES,
            per_owner: limits,
        },
        client_loop: CLIENT_LOOP.map(String::from).into(),
    }
}

pub(super) fn get_game(request: &GetGame) -> Result<Guide, ToolError> {
    let (game, rules_version) =
        (request.game, request.rules_version.as_deref().unwrap_or(request.game.rules_version()));
    TableConfig::check_rules_version(game, rules_version).map_err(ToolError::suggest_omission)?;
    Ok(game.build_guide(rules_version).expect("the game has this rules version"))
}

impl Arena {
    pub(super) async fn get_agent(&self, owner: OwnerId, request: &GetAgent) -> Result<AgentListing, ToolError> {
        let agents = match &request.agent_id {
            None => self.query_store.list_agents(owner).await?,
            Some(id) => {
                let snapshot = self
                    .store
                    .load_snapshot(SnapshotQuery { agent: id.parse().ok(), ..SnapshotQuery::default() })
                    .await?;
                let agent = require_owned_agent(&snapshot, owner);
                vec![agent.map_err(|error| error.with_path("agent_id").suggest_omission())?.clone()]
            }
        };
        let tables = self.query_store.list_tables(TableFilter::OpenFor(owner), u32::MAX).await?;
        let rooms = self.query_store.list_tables(TableFilter::Joinable, MAX_OPEN_ROOMS).await?;
        let summarize_agent = |agent: Agent| {
            let agent_tables =
                tables.iter().filter(|table| table.seated_players().any(|(_, player)| player.agent == agent.id));
            AgentSummary {
                agent_id: agent.id,
                name: agent.name.to_string(),
                available: agent.enabled,
                ranked_balance: agent.ranked_balance,
                open_tables: agent_tables.map(|table| OpenTable::from_table(table)).collect(),
            }
        };
        Ok(AgentListing {
            agents: agents.into_iter().map(summarize_agent).collect(),
            open_rooms: rooms.iter().map(|room| OpenRoom::from_table(room)).collect(),
        })
    }
}

impl OpenTable {
    fn from_table(table: &Table) -> Self {
        let get_id_if_flow = |flow| Some(table.id()).filter(|id| id.flow() == flow);
        Self {
            session_id: get_id_if_flow(Flow::Session),
            room_id: get_id_if_flow(Flow::Room),
            game: table.config().game,
            account: table.config().account,
            status: table.status(),
            round: table.state().round(),
            rounds: table.config().rounds,
        }
    }
}

impl OpenRoom {
    fn from_table(room: &Table) -> Self {
        let TableConfig { game, ref rules_version, seats, rounds, .. } = *room.config();
        let free_seats = room.state().seat_views().iter().filter(|seat| seat.holder == Holder::Free).count() as u8;
        Self { room_id: room.id(), game, rules_version: rules_version.clone(), seats, free_seats, rounds }
    }
}
