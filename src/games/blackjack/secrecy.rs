//! The specification of which blackjack cards are visible. It counts cards from the actions, so that an event which
//! leaks a card cannot make that card visible.

use crate::games::secrecy::{RoundKnowledge, RoundLog, build_position_set};
use crate::games::{Action, Card, Seat, Shoe};

const UP_CARD_POSITION: u16 = 1;
const HOLE_CARD_POSITION: u16 = 3;

/// Every dealt card except the hole card is visible, and settling the round reveals the hole card.
pub(super) fn compute_knowledge(round: &RoundLog<'_>, _observers: &[Seat]) -> RoundKnowledge {
    if round.results.is_some() {
        return RoundKnowledge::ALL_VISIBLE;
    }
    let count_dealt_cards = |action: &&Action| match action {
        Action::Bet { .. } => 4,
        Action::Split => 2,
        Action::Hit | Action::Double => 1,
        _ => 0,
    };
    let dealt = build_position_set(0, round.actions.iter().map(count_dealt_cards).sum());
    let visible = dealt & !(1 << HOLE_CARD_POSITION);
    RoundKnowledge { dealt, visible, redraw_constraint: (dealt != 0).then_some(is_valid_redraw) }
}

/// The dealer peeks, so it is public that a hand in play does not face a natural. The redrawn hole card must also
/// differ in rank from the original, so that a leak of only its value is detected.
fn is_valid_redraw(original: &mut dyn Shoe, redrawn: &mut dyn Shoe) -> bool {
    let draw_rank = |shoe: &mut dyn Shoe, position| shoe.draw_card(super::DECKS, position).rank();
    let (up_rank, hole_rank) = (draw_rank(redrawn, UP_CARD_POSITION), draw_rank(redrawn, HOLE_CARD_POSITION));
    let is_natural = up_rank.max(hole_rank) == Card::ACE && (10..Card::ACE).contains(&up_rank.min(hole_rank));
    hole_rank != draw_rank(original, HOLE_CARD_POSITION) && !is_natural
}
