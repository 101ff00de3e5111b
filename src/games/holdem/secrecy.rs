//! The specification of which Hold'em cards are visible.

use crate::games::secrecy::{PositionSet, RoundKnowledge, RoundLog, build_position_set};
use crate::games::{Event, Seat};

/// The observers' own hole cards and the dealt board are visible, as are the hands in a showdown. A folded hand never is.
pub(super) fn compute_knowledge(round: &RoundLog<'_>, observers: &[Seat]) -> RoundKnowledge {
    let get_hole_positions = |seat: Seat| build_position_set(2 * seat.index(), 2);
    let (mut dealt, mut folded, mut board_count): (PositionSet, PositionSet, _) = (0, 0, 0);
    for event in &round.events {
        match event {
            Event::BlindPosted { seat, .. } => dealt |= get_hole_positions(*seat),
            Event::Folded { seat } => folded |= get_hole_positions(*seat),
            Event::Board { cards, .. } => board_count += cards.len(),
            _ => {}
        }
    }
    let mut visible = build_position_set(2 * round.seat_count, board_count);
    visible |= observers.iter().copied().map(get_hole_positions).sum::<PositionSet>();

    let settled_hands = round.results.unwrap_or_default().iter().map(|result| get_hole_positions(result.seat));
    let live_hands = settled_hands.filter(|hand| hand & folded == 0);
    if live_hands.clone().count() > 1 {
        visible |= live_hands.sum::<PositionSet>();
    }
    RoundKnowledge { dealt, visible, redraw_constraint: None }
}
