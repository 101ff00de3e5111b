//! Who may make each move, and its effect on the seats: joining, starting, acting, leaving, closing and timeouts.

use super::super::effects::ModelEffects;
use super::super::{ModelAction, ModelActor, ModelCloseReason, ModelEvent, ModelHolder, ModelRejection, ModelStatus};
use super::ModelTable;

impl ModelTable {
    /// After a rejection `self` may be partly updated, and must be discarded.
    pub(super) fn execute_move(
        &mut self,
        actor: ModelActor,
        action: &ModelAction,
        ranked_balance: Option<i64>,
        effects: &mut ModelEffects,
    ) -> Result<(), ModelRejection> {
        let owns_seat = match actor {
            ModelActor::Agent { seat } => {
                *action == ModelAction::Join || self.get_holder(seat) == Some(ModelHolder::Agent)
            }
            ModelActor::HouseBot { seat } => self.get_holder(seat) == Some(ModelHolder::HouseBot),
            ModelActor::Clock => true,
        };
        owns_seat.ok_or(ModelRejection::NotOwner)?;
        (self.status != ModelStatus::Closed).ok_or(ModelRejection::TableClosed)?;
        match (actor, action) {
            (ModelActor::Clock, ModelAction::Timeout) => self.apply_timeout(effects),
            (ModelActor::Agent { seat }, ModelAction::Join) => self.join_room(seat, effects),
            (ModelActor::Agent { .. }, ModelAction::Start) => self.start_room(effects),
            (ModelActor::Agent { seat }, ModelAction::Leave) if self.game.is_room() => self.leave_room(seat, effects),
            (ModelActor::Agent { .. }, ModelAction::Close) if !self.game.is_room() => self.close_session(effects),
            (ModelActor::Clock, _) | (_, ModelAction::Leave) => Err(ModelRejection::IllegalAction),
            (ModelActor::Agent { seat } | ModelActor::HouseBot { seat }, _) => {
                self.seats[seat].has_timed_out = false;
                self.play_action(seat, action, ranked_balance, effects)
            }
        }
    }

    pub(super) fn occupy_seat(&mut self, seat: usize, holder: ModelHolder, effects: &mut ModelEffects) {
        self.seats[seat].holder = holder;
        effects.emit_event(ModelEvent::Seated { seat });
    }

    fn join_room(&mut self, seat: usize, effects: &mut ModelEffects) -> Result<(), ModelRejection> {
        let is_available = self.status == ModelStatus::Waiting && self.find_free_seat() == Some(seat);
        is_available.ok_or(ModelRejection::RoomUnavailable)?;
        self.occupy_seat(seat, ModelHolder::Agent, effects);
        Ok(())
    }

    fn start_room(&mut self, effects: &mut ModelEffects) -> Result<(), ModelRejection> {
        (self.status == ModelStatus::Waiting).ok_or(ModelRejection::RoomUnavailable)?;
        let occupied_count = self.seats.iter().filter(|seat| seat.holder != ModelHolder::Free).count();
        (occupied_count >= 2).ok_or(ModelRejection::IllegalAction)?;
        self.begin_round(effects);
        self.advance_rounds(effects);
        Ok(())
    }

    fn leave_room(&mut self, seat: usize, effects: &mut ModelEffects) -> Result<(), ModelRejection> {
        effects.emit_event(ModelEvent::Left { seat });
        if self.status == ModelStatus::Active {
            self.seats[seat].holder = ModelHolder::Left;
            return self.play_action(seat, &ModelAction::Leave, None, effects);
        }
        self.seats[seat].holder = ModelHolder::Free;
        if !self.seats.iter().any(|seat| seat.holder == ModelHolder::Agent) {
            self.close_table(ModelCloseReason::NoAgentLeft, effects);
        }
        Ok(())
    }

    fn close_session(&mut self, effects: &mut ModelEffects) -> Result<(), ModelRejection> {
        self.game.get_timeout_action().is_none().ok_or(ModelRejection::IllegalAction)?;
        self.close_table(ModelCloseReason::Requested, effects);
        Ok(())
    }

    fn play_action(
        &mut self,
        seat: usize,
        action: &ModelAction,
        ranked_balance: Option<i64>,
        effects: &mut ModelEffects,
    ) -> Result<(), ModelRejection> {
        (self.turn() == Some(seat)).ok_or(ModelRejection::NotYourTurn)?;
        let balance = self.get_balance(seat, ranked_balance).unwrap_or(i64::MAX);
        self.game.apply_action(action, balance, &mut self.deck, effects)?;
        self.advance_rounds(effects);
        Ok(())
    }

    fn apply_timeout(&mut self, effects: &mut ModelEffects) -> Result<(), ModelRejection> {
        let Some(seat) = self.turn() else {
            self.close_table(ModelCloseReason::NeverStarted, effects);
            return Ok(());
        };
        // A house bot moves in the same commit as the move before it.
        (self.seats[seat].holder == ModelHolder::Agent).ok_or(ModelRejection::IllegalAction)?;
        effects.emit_event(ModelEvent::TimedOut { seat });
        if !self.game.is_room() {
            while let Some(action) = self.game.get_timeout_action() {
                self.game.apply_action(&action, 0, &mut self.deck, effects)?;
            }
            self.publish_results(effects);
            self.close_table(ModelCloseReason::Idle, effects);
            Ok(())
        } else if self.seats[seat].has_timed_out {
            self.leave_room(seat, effects)
        } else {
            self.seats[seat].has_timed_out = true;
            let action = self.game.get_timeout_action().expect("a seat to act in a Room may check or fold");
            self.play_action(seat, &action, None, effects)
        }
    }
}
