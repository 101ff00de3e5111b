//! What each observer of a table is shown, may do, and may know.

use super::super::knowledge::RoundDeal;
use super::super::{
    ModelAccount, ModelAction, ModelEvent, ModelHolder, ModelKnowledge, ModelLegalAction, ModelObservation,
    ModelObserver, ModelSeat, ModelSpectatorView, ModelStatus, ModelView,
};
use super::ModelTable;

impl ModelTable {
    /// Lists the actions of `seat`, in the arena's order.
    pub fn list_legal_actions(&self, seat: usize, ranked_balance: Option<i64>) -> Vec<ModelLegalAction> {
        let has_turn = self.turn() == Some(seat);
        let mut actions = Vec::new();
        if has_turn {
            actions = self.game.list_legal_actions(self.get_balance(seat, ranked_balance).unwrap_or(i64::MAX));
        }
        if self.get_holder(seat) == Some(ModelHolder::Agent) {
            if self.game.is_room() && (has_turn || self.status == ModelStatus::Waiting) {
                actions.push(ModelAction::Leave.into());
            } else if has_turn && self.game.get_timeout_action().is_none() {
                actions.push(ModelAction::Close.into());
            }
        }
        actions
    }

    /// An agent that has left its seat gets a spectator's observation.
    pub fn build_observation(&self, observer: ModelObserver) -> ModelObservation {
        self.game.build_observation(self.find_held_seat(observer).map_or(ModelObserver::Spectator, ModelObserver::Seat))
    }

    /// An agent that has left its seat gets a spectator's view.
    pub fn build_view(&self, observer: ModelObserver, ranked_balance: Option<i64>) -> ModelView {
        let (held_seat, is_room) = (self.find_held_seat(observer), self.game.is_room());
        let build_account =
            |seat| ModelAccount { kind: self.terms.account, balance: self.get_balance(seat, ranked_balance) };
        ModelView {
            game: self.terms.game.clone(),
            rules_version: self.terms.rules_version.clone(),
            status: self.status,
            version: self.version,
            round: self.round(),
            rounds: self.terms.rounds,
            seats: is_room.then(|| self.list_seats()),
            turn_seconds: self.terms.turn_seconds,
            your_seat: held_seat.filter(|_| is_room),
            your_turn: is_room.then(|| held_seat.is_some() && held_seat == self.turn()),
            account: held_seat.map(build_account),
            observation: self.build_observation(observer),
            legal_actions: held_seat.map_or_default(|seat| self.list_legal_actions(seat, ranked_balance)),
            frames: self.frames.clone(),
            outcome: self.frames.iter().rev().find_map(|event| match event {
                ModelEvent::RoundSettled(outcome) => Some(outcome.clone()),
                _ => None,
            }),
            seed_commitment: self.seed.commitment.clone(),
            seed: self.get_revealed_seed(),
        }
    }

    pub fn build_spectator_view(&self) -> ModelSpectatorView {
        ModelSpectatorView {
            game: self.terms.game.clone(),
            rules_version: self.terms.rules_version.clone(),
            account: self.terms.account,
            status: self.status,
            version: self.version,
            round: self.round(),
            rounds: self.terms.rounds,
            seats: self.list_seats(),
            turn: self.turn(),
            public: self.build_observation(ModelObserver::Spectator).public,
            frames: self.frames.clone(),
            seed_commitment: self.seed.commitment.clone(),
            seed: self.get_revealed_seed(),
        }
    }

    /// Returns what `observer` may know of the deck of `round`, from 1, at this version. Nothing is known of a later
    /// round. An agent that has left still knows the cards that its seat was dealt.
    ///
    /// This excludes what follows from the deal seed, which a closed table reveals and a practice table's creator may
    /// have chosen.
    pub fn build_knowledge(&self, observer: ModelObserver, round: u32) -> ModelKnowledge {
        match round.checked_sub(1).and_then(|index| self.past_deals.get(index as usize)) {
            Some(deal) => deal.build_knowledge(observer),
            None if round == self.round() => self.deck.deal.build_knowledge(observer),
            None => RoundDeal::new(self.game.deck_size()).build_knowledge(observer),
        }
    }

    fn list_seats(&self) -> Vec<ModelSeat> {
        let build_seat =
            |seat| ModelSeat { seat, holder: self.seats[seat].holder, stack: self.get_balance(seat, None) };
        (0..self.seats.len()).map(build_seat).collect()
    }

    fn get_revealed_seed(&self) -> Option<String> {
        (self.status == ModelStatus::Closed).then(|| self.seed.text.clone())
    }

    fn find_held_seat(&self, observer: ModelObserver) -> Option<usize> {
        let ModelObserver::Seat(seat) = observer else { return None };
        matches!(self.get_holder(seat), Some(ModelHolder::Agent | ModelHolder::HouseBot)).then_some(seat)
    }
}
