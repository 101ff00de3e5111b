//! Basic strategy for six decks, a dealer who stands on soft 17, doubling after splits and no
//! surrender.

use super::view::BlackjackView;
use crate::games::strategy::{Strategy, StrategyInput};
use crate::games::{Action, LegalAction, Observation, PublicView};

impl Strategy for BlackjackView {
    fn choose_action(&self, input: &StrategyInput<'_>) -> Action {
        choose_hand_action(self, input.legal_actions).unwrap_or_else(|| input.choose_first_action())
    }
}

/// Returns the action in `legal_actions` that total-dependent basic strategy selects for the active hand, or
/// `None` if `observation` has no active blackjack hand.
pub fn choose_basic_strategy_action(observation: &Observation, legal_actions: &[LegalAction]) -> Option<Action> {
    let PublicView::Blackjack(view) = &observation.public else {
        return None;
    };
    choose_hand_action(view, legal_actions)
}

fn choose_hand_action(view: &BlackjackView, legal_actions: &[LegalAction]) -> Option<Action> {
    let hand = view.hands.get(usize::from(view.active_hand?))?;
    // Only the up card is visible, so the dealer's total is from 2 to 11 (an ace).
    let up_card = view.dealer.total;

    // `Split` is legal only for a pair, so the first card identifies the pair's value.
    let should_split = matches!(
        (hand.cards.first()?.pips(), up_card),
        (1 | 8, _) | (2 | 3 | 7, 2..=7) | (4, 5..=6) | (6, 2..=6) | (9, 2..=6 | 8..=9)
    );
    let (should_double, should_stand) = if hand.soft {
        (
            matches!((hand.total, up_card), (13..=14, 5..=6) | (15..=16, 4..=6) | (17..=18, 3..=6)),
            matches!((hand.total, up_card), (18, 2..=8) | (19.., _)),
        )
    } else {
        (
            matches!((hand.total, up_card), (9, 3..=6) | (10, 2..=9) | (11, 2..=10)),
            matches!((hand.total, up_card), (12, 4..=6) | (13..=16, 2..=6) | (17.., _)),
        )
    };

    let candidates = [
        (should_split, Action::Split),
        (should_double, Action::Double),
        (should_stand, Action::Stand),
        (true, Action::Hit),
    ];
    candidates
        .into_iter()
        .find(|(is_recommended, action)| {
            *is_recommended && legal_actions.iter().any(|legal_action| legal_action.covers_action(action))
        })
        .map(|(_, action)| action)
}
