//! A playing card.

use std::fmt;

use serde::{Serialize, Serializer};

pub const ACE: u8 = 14;

/// A card, which serializes as text such as `As`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ModelCard {
    /// From 2 to 14, which is the ace.
    pub rank: u8,
    /// An index into `cdhs`.
    pub suit: u8,
}

impl ModelCard {
    /// Item `k` of a deck is card `k % 52` in the order `2c 2d 2h 2s 3c ... As`.
    pub fn from_item(item: u16) -> Self {
        let index = (item % 52) as u8;
        Self { rank: 2 + index / 4, suit: index % 4 }
    }

    fn to_ascii(self) -> [u8; 2] {
        [b"23456789TJQKA"[usize::from(self.rank - 2)], b"cdhs"[usize::from(self.suit)]]
    }
}

impl fmt::Display for ModelCard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&String::from_utf8_lossy(&self.to_ascii()))
    }
}

impl Serialize for ModelCard {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&String::from_utf8_lossy(&self.to_ascii()))
    }
}
