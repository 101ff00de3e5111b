//! A table's log in the [reference model](crate::sim::reference), queried with the arena's types. The two share no
//! type, so a compound value is converted through its JSON.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::ErrorCode;
use crate::games::{DealSeed, LegalAction, Observation, Points, Seat, choose_house_action};
use crate::json;
use crate::sim::reference::{
    ModelActor, ModelError, ModelHolder, ModelObserver, ModelRejection, ModelReplay, ModelStatus, ModelTable,
};
use crate::table::{Entry, Move, Status, TableConfig};

/// The model's table at each version, starting at version 1.
pub(in crate::sim) struct ModelTrace<'a> {
    pub config: &'a TableConfig,
    pub seed: &'a DealSeed,
    replay: ModelReplay,
}

impl<'a> ModelTrace<'a> {
    pub fn new(config: &'a TableConfig, seed: &'a DealSeed) -> Self {
        Self { config, seed, replay: ModelReplay::new(seed.expose_secret()) }
    }

    /// Appends the next version, unless `entry` differs from the model's.
    pub fn replay_entry(&mut self, entry: &Entry) -> Result<(), ModelError> {
        self.replay.replay_entry(entry).map(drop)
    }

    pub fn get_table(&self, version: u64) -> &ModelTable {
        self.replay.get_table(version).expect("`version` is in the table's log")
    }

    pub fn get_status(&self, version: u64) -> Status {
        match self.get_table(version).status() {
            ModelStatus::Waiting => Status::Waiting,
            ModelStatus::Active => Status::Active,
            ModelStatus::Closed => Status::Closed,
        }
    }

    pub fn get_turn(&self, version: u64) -> Option<Seat> {
        self.get_table(version).turn().map(|seat| Seat(seat as u8))
    }

    /// Returns the points of `seat`, or `None` if it is free or plays with a ranked account.
    pub fn get_stack(&self, version: u64, seat: Seat) -> Option<Points> {
        self.get_table(version).get_balance(seat.index(), None).map(Points::new)
    }

    /// Counts the seats that an agent can take, which is 0 once the table has started or closed.
    pub fn count_joinable_seats(&self, version: u64) -> usize {
        let table = self.get_table(version);
        let is_joinable =
            |&seat: &usize| table.status() == ModelStatus::Waiting && table.get_holder(seat) == Some(ModelHolder::Free);
        (0..table.terms().seats).filter(is_joinable).count()
    }

    /// Returns the seat to act, if a house bot holds it.
    pub fn find_bot_turn(&self, version: u64) -> Option<usize> {
        let table = self.replay.get_table(version)?;
        table.turn().filter(|&seat| table.get_holder(seat) == Some(ModelHolder::HouseBot))
    }

    /// Computes the move of the house bot that is to act at `version`. The strategy is the arena's, but its inputs are
    /// the model's, so the move may depend only on what the bot's seat is shown.
    pub fn compute_bot_move(&self, version: u64) -> serde_json::Result<Option<Move>> {
        let Some(seat) = self.find_bot_turn(version) else { return Ok(None) };
        let table = self.get_table(version);
        let observation: Observation = convert_value(&table.build_observation(ModelObserver::Seat(seat)))?;
        let legal_actions: Vec<LegalAction> = convert_value(&table.list_legal_actions(seat, None))?;
        Ok(Some(Move::Action(choose_house_action(&observation, &legal_actions, table.draw_bot_word()))))
    }

    /// Returns the error code that the rules give for `agent_move` by `seat`, which has `balance`, or `None` if they
    /// allow the move. Fails if the model lacks that type of action.
    pub fn find_rejection(
        &self,
        version: u64,
        seat: Seat,
        agent_move: &Move,
        balance: Points,
    ) -> serde_json::Result<Option<ErrorCode>> {
        let actor = ModelActor::Agent { seat: seat.index() };
        let result = self.get_table(version).check_move(actor, &convert_value(agent_move)?, Some(balance.get()));
        Ok(result.err().map(|rejection| match rejection {
            ModelRejection::NotOwner => ErrorCode::NotOwner,
            ModelRejection::TableClosed => ErrorCode::TableClosed,
            ModelRejection::RoomUnavailable => ErrorCode::RoomUnavailable,
            ModelRejection::NotYourTurn => ErrorCode::NotYourTurn,
            ModelRejection::IllegalAction => ErrorCode::IllegalAction,
            ModelRejection::InsufficientBalance => ErrorCode::InsufficientBalance,
        }))
    }
}

fn convert_value<T: DeserializeOwned>(value: &impl Serialize) -> serde_json::Result<T> {
    serde_json::from_str(&json::to_string(value))
}
