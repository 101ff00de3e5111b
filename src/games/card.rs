//! Playing cards, written as a rank and a suit: `As`, `Td`, `2c`.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use arrayvec::ArrayString;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const RANKS: &[u8; 13] = b"23456789TJQKA";
const SUITS: &[u8; 4] = b"cdhs";

/// One of 52 cards, numbered `2c 2d 2h 2s 3c ... As`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Card(u8);

impl Card {
    /// The rank of an ace.
    pub const ACE: u8 = 14;

    /// Returns the card at `index` in a concatenation of sorted decks.
    pub const fn from_index(index: u16) -> Self {
        Self((index % 52) as u8)
    }

    /// The card's index in a sorted deck, from 0 to 51.
    pub const fn index(self) -> u16 {
        self.0 as u16
    }

    /// The card's rank, from 2 to 14: jack 11, queen 12, king 13, ace 14.
    pub const fn rank(self) -> u8 {
        self.0 / 4 + 2
    }

    /// The card's suit, from 0 to 3: clubs, diamonds, hearts, spades.
    pub const fn suit(self) -> u8 {
        self.0 % 4
    }

    /// The card's base value in blackjack and baccarat: an ace is 1 and a face card 10.
    pub(super) const fn pips(self) -> u8 {
        match self.rank() {
            Self::ACE => 1,
            10.. => 10,
            rank => rank,
        }
    }

    fn to_text(self) -> ArrayString<2> {
        let mut text = ArrayString::new();
        text.push(RANKS[usize::from(self.rank() - 2)].into());
        text.push(SUITS[usize::from(self.suit())].into());
        text
    }
}

/// The error for a string that is not a valid card.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a card is a rank of 23456789TJQKA and then a suit of cdhs, such as \"As\"")]
pub struct ParseCardError;

impl FromStr for Card {
    type Err = ParseCardError;

    fn from_str(text: &str) -> Result<Self, ParseCardError> {
        let [rank, suit] = text.as_bytes() else {
            return Err(ParseCardError);
        };
        let rank = RANKS.iter().position(|r| r == rank).ok_or(ParseCardError)?;
        let suit = SUITS.iter().position(|s| s == suit).ok_or(ParseCardError)?;
        Ok(Self((rank * 4 + suit) as u8))
    }
}

impl fmt::Display for Card {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.to_text())
    }
}

impl fmt::Debug for Card {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Card {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_text())
    }
}

impl<'de> Deserialize<'de> for Card {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = ArrayString::<2>::deserialize(deserializer)?;
        text.parse().map_err(de::Error::custom)
    }
}

impl JsonSchema for Card {
    fn schema_name() -> Cow<'static, str> {
        "Card".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": "^[2-9TJQKA][cdhs]$"})
    }
}

/// A wrapper for hidden cards. `Debug` redacts them, and it does not implement `JsonSchema`, so a view that
/// contains it does not compile.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct FaceDown<T>(pub T);

impl<T> fmt::Debug for FaceDown<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<face down>")
    }
}
