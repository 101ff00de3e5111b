//! The stored table aggregate: the table state, the player in each seat and the next deadline.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Actor, Entry, Holder, House, Move, ROOM_START_TIMEOUT, SESSION_IDLE_TIMEOUT, Status, TableConfig, TableState,
};
use crate::error::ToolError;
use crate::games::{DealSeed, Event, Points, Seat};
use crate::ids::{AccountId, AgentId, OwnerId, TableId};
use crate::time::Timestamp;

/// The owner, agent and account of a seat.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Player {
    pub owner: OwnerId,
    pub agent: AgentId,
    pub account: AccountId,
}

/// The external inputs of a transition.
#[derive(Clone, Copy)]
pub struct TransitionContext<'a> {
    pub house: &'a dyn House,
    pub now: Timestamp,
    /// The balance of the agent's persistent account, for a ranked Session.
    pub ranked_balance: Option<Points>,
}

/// The table and log entries after a move and the house bots' subsequent moves. They are committed atomically.
#[derive(Debug)]
pub struct TransitionResult {
    pub table: Table,
    pub entries: Vec<Entry>,
}

/// A Session or a Room. It contains hidden cards and the deal seed, so clients get only a
/// [view](Table::build_view).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Table {
    id: TableId,
    creator: OwnerId,
    opened_at: Timestamp,
    deadline: Option<Timestamp>,
    /// The players, indexed by seat. One who leaves during play is retained, since its last round must still
    /// be scored.
    players: Vec<Option<Player>>,
    #[serde(rename = "play")]
    state: TableState,
    /// See [`Self::scored_stake`]. State format 1 lacks it, since its standings counted settled rounds only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    scored_stake: Option<Points>,
    /// The events of the latest transition.
    pub(super) frames: Arc<[Event]>,
}

impl Table {
    /// Opens a table with `creator` in seat 0. `config` must have passed [`TableConfig::validate_fields`].
    pub fn open(
        id: TableId,
        config: TableConfig,
        seed: DealSeed,
        creator: Player,
        context: TransitionContext<'_>,
    ) -> TransitionResult {
        let mut players = vec![None; config.seats.into()];
        players[0] = Some(creator);
        let (state, entry) = TableState::open(config, seed, context.house);
        let (creator, opened_at) = (creator.owner, context.now);
        let table =
            Self { id, creator, opened_at, deadline: None, players, state, scored_stake: None, frames: Arc::default() };
        table.finish_transition(entry, context)
    }

    /// Assigns `player` to `seat`, which must be [`TableState::free_seat`].
    pub fn seat_player(
        &self,
        seat: Seat,
        player: Player,
        context: TransitionContext<'_>,
    ) -> Result<TransitionResult, ToolError> {
        let mut result = self.apply_move(Actor::Agent { seat }, Move::Join, context)?;
        result.table.players[seat.index()] = Some(player);
        Ok(result)
    }

    pub fn apply_move(
        &self,
        actor: Actor,
        action: Move,
        context: TransitionContext<'_>,
    ) -> Result<TransitionResult, ToolError> {
        let mut table = self.clone();
        let entry = table.state.apply_move(actor, action, context.ranked_balance, context.house)?;
        if let Actor::Agent { seat } = actor
            && table.state.get_holder(seat) == Some(Holder::Free)
        {
            table.players[seat.index()] = None;
        }
        Ok(table.finish_transition(entry, context))
    }

    /// Applies house bot moves until it is an agent's turn or the table closes, then sets the deadline.
    fn finish_transition(mut self, first_entry: Entry, context: TransitionContext<'_>) -> TransitionResult {
        let mut entries = vec![first_entry];
        let state = &mut self.state;
        while let Some(seat) = state.turn().filter(|&seat| state.get_holder(seat) == Some(Holder::HouseBot)) {
            let (observation, legal_actions) = (
                state.game.build_observation(Some(seat)),
                state.game.list_legal_actions(seat, state.get_balance(seat, None)),
            );
            let action =
                context.house.choose_bot_action(&state.seed, state.round, state.version, &observation, &legal_actions);
            let entry = state.apply_move(Actor::HouseBot { seat }, Move::Action(action), None, context.house);
            entries.push(entry.expect("a house bot makes only legal moves"));
        }
        self.frames = entries.iter().flat_map(|entry| entry.events.iter().cloned()).collect();
        self.scored_stake =
            Some(state.game.open_stake()).filter(|&stake| stake > Points::ZERO && state.config.uses_ranked_account());
        self.deadline = match (state.status, state.config.turn_seconds) {
            (Status::Waiting, _) => Some(self.opened_at + ROOM_START_TIMEOUT),
            (Status::Active, Some(turn_seconds)) => Some(context.now + Duration::from_secs(turn_seconds.into())),
            (Status::Active, None) => Some(context.now + SESSION_IDLE_TIMEOUT),
            (Status::Closed, _) => None,
        };
        TransitionResult { table: self, entries }
    }

    pub fn id(&self) -> TableId {
        self.id
    }

    pub fn creator(&self) -> OwnerId {
        self.creator
    }

    pub fn opened_at(&self) -> Timestamp {
        self.opened_at
    }

    /// The time at which a timeout is applied if no seat moves first. It is `None` only for a closed table.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.deadline
    }

    /// The stake of a ranked Session's current round. The standings count it as lost until the round settles,
    /// so leaving a losing hand unsettled does not improve a standing.
    pub fn scored_stake(&self) -> Points {
        self.scored_stake.unwrap_or_default()
    }

    pub fn state(&self) -> &TableState {
        &self.state
    }

    pub fn config(&self) -> &TableConfig {
        self.state.config()
    }

    pub fn status(&self) -> Status {
        self.state.status
    }

    pub fn version(&self) -> u64 {
        self.state.version
    }

    /// Returns the player in `seat`, including one who left during play.
    pub fn get_player(&self, seat: Seat) -> Option<Player> {
        *self.players.get(seat.index())?
    }

    /// The seats that agents currently hold, with their players.
    pub fn seated_players(&self) -> impl Iterator<Item = (Seat, Player)> {
        let seats = (0..self.config().seats).map(Seat);
        let agent_seats = seats.filter(|&seat| self.state.get_holder(seat) == Some(Holder::Agent));
        agent_seats.filter_map(|seat| Some((seat, self.get_player(seat)?)))
    }

    pub fn find_seat(&self, owner: OwnerId) -> Option<(Seat, Player)> {
        self.seated_players().find(|(_, player)| player.owner == owner)
    }

    /// Whether the table has a free seat, and its creator is still seated to start it.
    pub fn is_joinable(&self) -> bool {
        self.state.free_seat().is_some() && self.find_seat(self.creator).is_some()
    }
}
