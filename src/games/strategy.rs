//! The trait for a game's default strategy, which house bots and scripted clients play.

use super::{Action, LegalAction, Observation, Points, PrivateView};

/// The inputs of a strategy other than the public view. A strategy has the same information as an agent in its seat.
pub(super) struct StrategyInput<'a> {
    pub private: Option<&'a PrivateView>,
    pub legal_actions: &'a [LegalAction],
    /// The preferred stake. It may be outside the game's limits, but does not exceed the seat's balance.
    pub stake: Points,
    pub random_word: u32,
}

impl StrategyInput<'_> {
    /// Returns the first legal action, with the highest amount in its range that does not exceed `stake`, or with the
    /// minimum if `stake` is below the range.
    pub fn choose_first_action(&self) -> Action {
        let LegalAction { action, range } = &self.legal_actions[0];
        let Some(range) = range else { return action.clone() };
        let step_count = (self.stake.clamp(range.min, range.max) - range.min).get() / range.step.get();
        action.with_points(range.min + range.step * step_count)
    }
}

/// A game's public view implements this trait.
pub(super) trait Strategy {
    /// Chooses a legal action for the seat to act.
    fn choose_action(&self, input: &StrategyInput<'_>) -> Action {
        input.choose_first_action()
    }
}

impl Observation {
    /// Chooses an action by the game's default strategy, with an amount as close to `stake` as the rules allow.
    /// `stake` must not exceed the seat's balance, and `random_word` is any random value.
    ///
    /// # Panics
    ///
    /// May panic if `legal_actions` is empty.
    pub fn choose_action(&self, legal_actions: &[LegalAction], stake: Points, random_word: u32) -> Action {
        let input = StrategyInput { private: self.private.as_ref(), legal_actions, stake, random_word };
        self.public.as_strategy().choose_action(&input)
    }
}

/// Chooses the action of a house bot that is to act: the game's default strategy, with the minimum stake.
pub fn choose_house_action(observation: &Observation, legal_actions: &[LegalAction], random_word: u32) -> Action {
    observation.choose_action(legal_actions, Points::ZERO, random_word)
}
