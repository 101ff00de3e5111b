//! The state of a table's state machine: seats, rounds and lifecycle around one game.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TableConfig;
use crate::digest::Digest;
use crate::games::{Action, DealSeed, Flow, LegalAction, Points, Seat, State};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Waiting,
    Active,
    Closed,
}

/// The occupant of a seat.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    Free,
    Agent,
    HouseBot,
    /// The seat's agent left or was removed after play began. Its stack is excluded from later rounds.
    Left,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct SeatState {
    pub holder: Holder,
    /// The seat's points, or `None` in a ranked Session, whose points are in the agent's account.
    pub stack: Option<Points>,
    /// Whether this seat's last turn ended in a timeout.
    #[serde(rename = "silent")]
    pub has_timed_out: bool,
}

/// The part of a table that the deal seed and the logged moves determine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableState {
    #[serde(rename = "terms")]
    pub(super) config: Arc<TableConfig>,
    pub(super) seed: DealSeed,
    pub(super) commitment: Arc<str>,
    pub(super) status: Status,
    pub(super) version: u64,
    pub(super) round: u32,
    #[serde(rename = "chairs")]
    pub(super) seats: Vec<SeatState>,
    pub(super) game: State,
    #[serde(rename = "head")]
    pub(super) head_hash: Digest,
}

impl TableState {
    pub fn config(&self) -> &TableConfig {
        &self.config
    }

    /// The deal seed, which is secret until the table closes.
    pub fn seed(&self) -> &DealSeed {
        &self.seed
    }

    pub fn status(&self) -> Status {
        self.status
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn round(&self) -> u32 {
        self.round
    }

    pub fn get_holder(&self, seat: Seat) -> Option<Holder> {
        self.seats.get(seat.index()).map(|seat_state| seat_state.holder)
    }

    /// The seat that the next joining agent is assigned.
    pub fn free_seat(&self) -> Option<Seat> {
        let mut seats = (0..self.config.seats).map(Seat);
        seats.find(|&seat| self.status == Status::Waiting && self.get_holder(seat) == Some(Holder::Free))
    }

    pub fn turn(&self) -> Option<Seat> {
        self.game.turn().filter(|_| self.status == Status::Active)
    }

    /// Returns the stack of `seat`, or `ranked_balance` if the seat has no stack.
    pub fn get_balance(&self, seat: Seat, ranked_balance: Option<Points>) -> Points {
        self.seats[seat.index()].stack.or(ranked_balance).unwrap_or_default()
    }

    pub fn list_legal_actions(&self, seat: Seat, ranked_balance: Option<Points>) -> Vec<LegalAction> {
        let mut legal_actions = Vec::new();
        if self.turn() == Some(seat) {
            legal_actions = self.game.list_legal_actions(seat, self.get_balance(seat, ranked_balance));
        }
        legal_actions.extend(self.get_exit_action(seat).map(LegalAction::from));
        legal_actions
    }

    /// Returns `Close` or `Leave`, if one is currently legal for `seat`.
    pub(super) fn get_exit_action(&self, seat: Seat) -> Option<Action> {
        match (self.config.game.flow(), self.status) {
            (_, Status::Closed) => None,
            (Flow::Session, _) => (!self.game.has_open_stake()).then_some(Action::Close),
            (Flow::Room, Status::Waiting) => Some(Action::Leave),
            (Flow::Room, Status::Active) => (self.turn() == Some(seat)).then_some(Action::Leave),
        }
    }
}

impl SeatState {
    pub fn is_in_play(&self) -> bool {
        matches!(self.holder, Holder::Agent | Holder::HouseBot) && self.stack != Some(Points::ZERO)
    }
}
