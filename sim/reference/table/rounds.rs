//! The sequence of rounds, and when a table closes.

use std::mem;
use std::sync::Arc;

use super::super::deck::ModelDeck;
use super::super::effects::ModelEffects;
use super::super::{ModelCloseReason, ModelEvent, ModelHolder, ModelOutcome, ModelStatus};
use super::{INITIAL_BALANCE, ModelTable};

impl ModelTable {
    pub(super) fn begin_round(&mut self, effects: &mut ModelEffects) {
        self.status = ModelStatus::Active;
        effects.emit_event(ModelEvent::RoundStarted { round: self.round() });
        self.game.begin_round(&self.list_playing_stacks(effects), &self.seed, &mut self.deck, effects);
    }

    /// If the game has settled its round, closes the table or begins the next round. That round can settle at once,
    /// when the blinds leave no seat with a decision.
    pub(super) fn advance_rounds(&mut self, effects: &mut ModelEffects) {
        while self.publish_results(effects) {
            if let Some(reason) = self.find_close_reason(effects) {
                return self.close_table(reason, effects);
            }
            let next_deck = ModelDeck::new(&self.seed, self.round() + 1, self.game.deck_size());
            self.past_deals.push(Arc::new(mem::replace(&mut self.deck, next_deck).deal));
            self.begin_round(effects);
        }
    }

    /// Emits `round_settled` if the game has settled its round, and returns whether it has.
    pub(super) fn publish_results(&self, effects: &mut ModelEffects) -> bool {
        let results = mem::take(&mut effects.results);
        let is_settled = !results.is_empty();
        if is_settled {
            effects.emit_event(ModelEvent::RoundSettled(ModelOutcome { round: self.round(), results }));
        }
        is_settled
    }

    pub(super) fn close_table(&mut self, reason: ModelCloseReason, effects: &mut ModelEffects) {
        self.status = ModelStatus::Closed;
        effects.emit_event(ModelEvent::Closed { reason });
    }

    fn find_close_reason(&self, effects: &ModelEffects) -> Option<ModelCloseReason> {
        let seats = self.seats.iter().zip(self.list_playing_stacks(effects));
        let holders = Vec::from_iter(seats.filter(|&(_, stack)| stack > 0).map(|(seat, _)| seat.holder));
        if self.round() == self.terms.rounds {
            Some(ModelCloseReason::RoundsPlayed)
        } else if self.game.is_room() && !holders.contains(&ModelHolder::Agent) {
            Some(ModelCloseReason::NoAgentLeft)
        } else if self.game.is_room() && holders.len() < 2 {
            Some(ModelCloseReason::OneSeatLeft)
        } else {
            None
        }
    }

    /// Lists each Room seat's stack after the postings in `effects`, with 0 for a seat that is free or has been left.
    fn list_playing_stacks(&self, effects: &ModelEffects) -> Vec<i64> {
        let stacks = self.seats.iter().enumerate().map(|(index, seat)| match seat.holder {
            ModelHolder::Free | ModelHolder::Left => 0,
            ModelHolder::Agent | ModelHolder::HouseBot => {
                let postings = effects.ledger.iter().filter(|posting| posting.seat == index);
                INITIAL_BALANCE + seat.net + postings.map(|posting| posting.amount).sum::<i64>()
            }
        });
        stacks.collect()
    }
}
