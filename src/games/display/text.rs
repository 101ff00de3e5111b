//! Display formatting of the values that all games share.

use std::fmt::Display;

use crate::games::{Card, CloseReason, Game, Points};

pub trait DisplayText {
    fn to_display_text(&self) -> String;
}

pub fn capitalize_first_letter(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

/// Formats the snake-case name of `variant` as capitalized words: `two_pair` as `Two pair`.
pub fn format_variant_name(variant: impl Display) -> String {
    capitalize_first_letter(&variant.to_string().replace('_', " "))
}

impl DisplayText for Game {
    fn to_display_text(&self) -> String {
        capitalize_first_letter(self.display_name())
    }
}

impl DisplayText for CloseReason {
    fn to_display_text(&self) -> String {
        let reason = match self {
            Self::RoundsPlayed => "every round has been played",
            Self::Requested => "the agent asked",
            Self::Idle => "the agent fell silent",
            Self::NeverStarted => "nobody started it",
            Self::NoAgentLeft => "no agent is left",
            Self::OneSeatLeft => "one seat is left",
        };
        reason.into()
    }
}

impl DisplayText for u64 {
    fn to_display_text(&self) -> String {
        match self {
            0..1_000 => self.to_string(),
            _ => format!("{},{:03}", (self / 1_000).to_display_text(), self % 1_000),
        }
    }
}

impl DisplayText for Points {
    fn to_display_text(&self) -> String {
        format!("{}{}", if self.get() < 0 { "−" } else { "" }, self.get().unsigned_abs().to_display_text())
    }
}

/// Formatting of a net gain or loss.
pub trait SignedDisplay {
    fn to_signed_text(&self) -> String;
    /// The CSS class that sets the amount's colour.
    fn css_class(&self) -> &'static str;
}

impl SignedDisplay for Points {
    fn to_signed_text(&self) -> String {
        format!("{}{}", if self.get() > 0 { "+" } else { "" }, self.to_display_text())
    }

    fn css_class(&self) -> &'static str {
        match self.get() {
            1.. => "gain",
            0 => "even",
            _ => "loss",
        }
    }
}

/// The displayed rank and suit of a card.
pub struct CardFace {
    pub rank: String,
    pub symbol: char,
    pub suit: &'static str,
    /// The accessible name, for screen readers.
    pub name: String,
}

pub trait ToCardFace {
    fn to_card_face(&self) -> CardFace;
}

impl ToCardFace for Card {
    fn to_card_face(&self) -> CardFace {
        let (symbol, suit) =
            [('♣', "clubs"), ('♦', "diamonds"), ('♥', "hearts"), ('♠', "spades")][usize::from(self.suit())];
        let (rank, name) = match self.rank() {
            number @ ..=10 => (number.to_string(), number.to_string()),
            high_rank => {
                let name = ["Jack", "Queen", "King", "Ace"][usize::from(high_rank - 11)];
                (name[..1].into(), name.into())
            }
        };
        CardFace { rank, symbol, suit, name: format!("{name} of {suit}") }
    }
}
