//! The views of a table. Every response is built from these types, and none of them can contain an undealt
//! card, another seat's hidden cards or an owner id.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AccountKind, Holder, Status, Table, TableState};
use crate::games::{Event, Flow, Game, LegalAction, Observation, Points, PublicView, Seat, SeatResult};
use crate::ids::{AccountId, OwnerId, TableId};

/// The view of a table for one owner: the result of every table tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TableView {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<TableId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub room_id: Option<TableId>,
    pub game: Game,
    pub rules_version: String,
    pub status: Status,
    pub version: u64,
    pub round: u32,
    pub rounds: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seats: Option<Vec<SeatView>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_seconds: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub your_seat: Option<Seat>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub your_turn: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<AccountView>,
    pub observation: Observation,
    pub legal_actions: Vec<LegalAction>,
    pub frames: Arc<[Event]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<RoundOutcome>,
    pub seed_commitment: Arc<str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<String>,
}

/// The view of a table for a spectator. It has no ids, ranked balance or legal actions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SpectatorView {
    pub game: Game,
    pub rules_version: String,
    pub account: AccountKind,
    pub status: Status,
    pub version: u64,
    pub round: u32,
    pub rounds: u32,
    pub seats: Vec<SeatView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<Seat>,
    pub public: PublicView,
    pub frames: Arc<[Event]>,
    pub seed_commitment: Arc<str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SeatView {
    pub seat: Seat,
    pub holder: Holder,
    /// The seat's points. Absent for a free seat, and in a ranked Session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack: Option<Points>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AccountView {
    pub id: AccountId,
    pub kind: AccountKind,
    pub balance: Points,
}

/// The results of a settled round.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RoundOutcome {
    pub round: u32,
    pub results: Vec<SeatResult>,
}

impl TableView {
    /// The table's id: `session_id` or `room_id`, whichever is present.
    pub fn id(&self) -> Option<TableId> {
        self.session_id.or(self.room_id)
    }
}

impl Table {
    /// Builds the view for `viewer`. The arena checks authorization before it calls this.
    pub fn build_view(&self, viewer: OwnerId, ranked_balance: Option<Points>) -> TableView {
        let (state, config) = (self.state(), self.config());
        let is_room = config.game.flow() == Flow::Room;
        let seated_player = self.find_seat(viewer);
        let seat = seated_player.map(|(seat, _)| seat);
        TableView {
            session_id: (!is_room).then(|| self.id()),
            room_id: is_room.then(|| self.id()),
            game: config.game,
            rules_version: config.rules_version.clone(),
            status: state.status,
            version: state.version,
            round: state.round,
            rounds: config.rounds,
            seats: is_room.then(|| state.seat_views()),
            turn_seconds: config.turn_seconds,
            your_seat: seat.filter(|_| is_room),
            your_turn: is_room.then(|| seat.is_some() && seat == state.turn()),
            account: seated_player.map(|(seat, player)| AccountView {
                id: player.account,
                kind: config.account,
                balance: state.get_balance(seat, ranked_balance),
            }),
            observation: state.build_observation(seat),
            legal_actions: seat.map_or_default(|seat| state.list_legal_actions(seat, ranked_balance)),
            frames: self.frames.clone(),
            outcome: self.frames.iter().rev().find_map(|frame| match frame {
                Event::RoundSettled { round, results } => {
                    Some(RoundOutcome { round: *round, results: results.clone() })
                }
                _ => None,
            }),
            seed_commitment: state.commitment.clone(),
            seed: state.revealed_seed(),
        }
    }

    pub fn build_spectator_view(&self) -> SpectatorView {
        self.state().build_spectator_view(self.frames.clone())
    }
}

impl TableState {
    /// Returns the observation of `seat`, or the public observation if `seat` is `None`.
    pub fn build_observation(&self, seat: Option<Seat>) -> Observation {
        self.game.build_observation(seat)
    }

    /// Builds the spectator view of this version. `frames` has the events that produced the version.
    pub fn build_spectator_view(&self, frames: Arc<[Event]>) -> SpectatorView {
        SpectatorView {
            game: self.config.game,
            rules_version: self.config.rules_version.clone(),
            account: self.config.account,
            status: self.status,
            version: self.version,
            round: self.round,
            rounds: self.config.rounds,
            seats: self.seat_views(),
            turn: self.turn(),
            public: self.build_observation(None).public,
            frames,
            seed_commitment: self.commitment.clone(),
            seed: self.revealed_seed(),
        }
    }

    pub fn seat_views(&self) -> Vec<SeatView> {
        let seat_states = (0..).map(Seat).zip(&self.seats);
        seat_states
            .map(|(seat, seat_state)| SeatView {
                seat,
                holder: seat_state.holder,
                stack: seat_state.stack.filter(|_| seat_state.holder != Holder::Free),
            })
            .collect()
    }

    pub(super) fn revealed_seed(&self) -> Option<String> {
        (self.status == Status::Closed).then(|| self.seed.expose_secret().to_owned())
    }
}
