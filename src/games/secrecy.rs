//! The types in which a game specifies who may know which card, and a shoe that redraws all other cards.
//!
//! A game's specification is written from its rules, and reads only the round's log, never its state or a view. The
//! property tests replay a round with a [`RedrawnShoe`]: an output that changes is a leak. The simulator uses that shoe
//! too, but takes the visible positions from its reference model.

use super::{Action, Event, SeatResult, SeededShoe, Shoe};

/// A bit set of positions in one round's shoe. No round deals more than 128 cards.
pub type PositionSet = u128;

/// Returns the set of the `count` positions that start at `first_position`.
pub(super) const fn build_position_set(first_position: usize, count: usize) -> PositionSet {
    ((1 << count) - 1) << first_position
}

/// The public log of one round so far.
#[derive(Default)]
pub struct RoundLog<'a> {
    /// The number of seats at the table, including those that sit out.
    pub seat_count: usize,
    pub actions: Vec<&'a Action>,
    pub events: Vec<&'a Event>,
    /// The results, once the round is settled.
    pub results: Option<&'a [SeatResult]>,
}

/// What a set of observers may know about one round's shoe. The default is that nothing is dealt or visible.
#[derive(Clone, Copy, Default)]
pub struct RoundKnowledge {
    /// The positions that the log proves to be dealt.
    pub dealt: PositionSet,
    /// The positions whose cards the observers may know.
    pub visible: PositionSet,
    /// Restricts the redrawn deals, if the rules publish a fact about a hidden card.
    pub redraw_constraint: Option<RedrawConstraint>,
}

/// Whether the `redrawn` shoe is a valid alternative to the `original`.
type RedrawConstraint = fn(original: &mut dyn Shoe, redrawn: &mut dyn Shoe) -> bool;

impl RoundKnowledge {
    /// The knowledge of a settled round that reveals all its cards.
    pub const ALL_VISIBLE: Self = Self { dealt: 0, visible: PositionSet::MAX, redraw_constraint: None };

    /// Whether a dealt card is hidden from the observers.
    pub fn has_hidden_cards(&self) -> bool {
        self.dealt & !self.visible != 0
    }
}

/// A shoe that replaces each hidden card with the one `shift` hidden positions later.
pub struct RedrawnShoe {
    original: SeededShoe,
    visible: PositionSet,
    shift: usize,
}

impl RedrawnShoe {
    /// The number of shifts to try, which exceeds the size of every shoe.
    const MAX_SHIFT_COUNT: usize = 1_024;

    /// Uses the lowest shift from `min_shift` that satisfies `knowledge.redraw_constraint`.
    ///
    /// # Panics
    ///
    /// If no shift satisfies the constraint.
    pub fn new(original: SeededShoe, knowledge: &RoundKnowledge, min_shift: usize) -> Self {
        let mut redrawn = Self { original, visible: knowledge.visible, shift: min_shift };
        if let Some(is_valid) = knowledge.redraw_constraint {
            let mut original = redrawn.original.clone();
            while !is_valid(&mut original, &mut redrawn) {
                redrawn.shift += 1;
                assert!(redrawn.shift - min_shift < Self::MAX_SHIFT_COUNT, "`redraw_constraint` rejects every deal");
            }
        }
        redrawn
    }

    /// Returns the position in the original shuffle of `0..size` whose item this shoe deals at `position`.
    pub fn map_position(&self, size: u16, position: u16) -> u16 {
        let is_hidden = |&position: &u16| self.visible.checked_shr(position.into()).is_none_or(|bits| bits & 1 == 0);
        let mut later_positions = (0..size).cycle().skip(position.into()).filter(is_hidden);
        if is_hidden(&position) { later_positions.nth(self.shift).unwrap_or(position) } else { position }
    }
}

impl Shoe for RedrawnShoe {
    fn draw_item(&mut self, size: u16, position: u16) -> u16 {
        let original_position = self.map_position(size, position);
        self.original.draw_item(size, original_position)
    }

    /// The drawn index is public, so it is unchanged.
    fn draw_index(&mut self, count: u16) -> u16 {
        self.original.draw_index(count)
    }
}
