//! The `Shoe` trait, a game's only source of randomness.

use super::Card;

/// One round's shuffle.
pub trait Shoe {
    /// Returns the item at `position` of this round's shuffle of `0..size`.
    ///
    /// The result never depends on earlier draws, so a game stores only its next position, and a test can
    /// change one hidden card without changing the others.
    fn draw_item(&mut self, size: u16, position: u16) -> u16;

    /// Returns a uniform integer below `count`, at most once per round. It is independent of the shuffle, so
    /// publishing it reveals nothing about a card.
    fn draw_index(&mut self, count: u16) -> u16;
}

impl dyn Shoe + '_ {
    /// Returns the card at `position` of a shuffle of `deck_count` decks.
    pub(super) fn draw_card(&mut self, deck_count: u16, position: u16) -> Card {
        Card::from_index(self.draw_item(deck_count * 52, position))
    }
}

/// A shoe with a fixed order, for tests. Drawing past its end panics, which detects an extra draw.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ScriptedShoe(Vec<u16>);

impl ScriptedShoe {
    /// Creates a shoe that has `items` at positions 0, 1, 2 and so on.
    pub fn new(items: impl IntoIterator<Item = u16>) -> Self {
        Self(items.into_iter().collect())
    }

    /// Creates a shoe from whitespace-separated cards, such as `"As Kd 7h"`.
    ///
    /// # Panics
    ///
    /// If a token in `text` is not a valid card.
    pub fn from_cards(text: &str) -> Self {
        Self::new(text.split_whitespace().map(|token| match token.parse::<Card>() {
            Ok(card) => card.index(),
            Err(error) => panic!("{token:?}: {error}"),
        }))
    }
}

impl Shoe for ScriptedShoe {
    fn draw_item(&mut self, size: u16, position: u16) -> u16 {
        match self.0.get(usize::from(position)) {
            Some(&item) if item < size => item,
            _ => panic!("the script has no item below {size} at position {position}"),
        }
    }

    fn draw_index(&mut self, _count: u16) -> u16 {
        0
    }
}
