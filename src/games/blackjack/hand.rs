//! The total of a blackjack hand, and its result and payout against the dealer's hand.

use std::cmp::Ordering;

use arrayvec::ArrayVec;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::games::{Card, Points};

/// The cards of one hand. A hand stands at 21 and every card counts at least 1, so 21 is the capacity.
pub(super) type Cards = ArrayVec<Card, 21>;

/// The total of a set of cards, with one ace counted as 11 if that does not exceed 21.
#[derive(Clone, Copy)]
pub(super) struct HandTotal {
    pub total: u8,
    /// Whether `total` counts an ace as 11.
    pub soft: bool,
}

impl HandTotal {
    pub fn from_cards(cards: &[Card]) -> Self {
        let hard_total: u8 = cards.iter().map(|card| card.pips()).sum();
        let soft = hard_total <= 11 && cards.iter().any(|card| card.rank() == Card::ACE);
        let total = if soft { hard_total + 10 } else { hard_total };
        Self { total, soft }
    }
}

/// One of the seat's hands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Hand {
    pub cards: Cards,
    pub stake: Points,
}

impl Hand {
    pub fn total(&self) -> u8 {
        HandTotal::from_cards(&self.cards).total
    }

    pub fn is_pair(&self) -> bool {
        matches!(self.cards[..], [first, second] if first.pips() == second.pips())
    }

    /// Returns this hand's result against the final `dealer` cards. If `was_split` is true, the hand is never
    /// a natural.
    pub fn compare_with_dealer(&self, dealer: &[Card], was_split: bool) -> HandResult {
        let (total, dealer_total) = (self.total(), HandTotal::from_cards(dealer).total);
        match (!was_split && is_natural(&self.cards), is_natural(dealer)) {
            (true, true) => HandResult::Push,
            (true, false) => HandResult::Natural,
            (false, true) => HandResult::Lose,
            _ if total > 21 => HandResult::Bust,
            _ if dealer_total > 21 => HandResult::Win,
            _ => match total.cmp(&dealer_total) {
                Ordering::Greater => HandResult::Win,
                Ordering::Equal => HandResult::Push,
                Ordering::Less => HandResult::Lose,
            },
        }
    }
}

pub(super) fn is_natural(cards: &[Card]) -> bool {
    cards.len() == 2 && HandTotal::from_cards(cards).total == 21
}

/// The result of a settled blackjack hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum HandResult {
    Natural,
    Win,
    Push,
    Lose,
    Bust,
}

impl HandResult {
    /// Returns the payout for `stake` with this result, including the stake.
    pub(super) fn compute_payout(self, stake: Points) -> Points {
        match self {
            Self::Natural => stake + stake * 3 / 2,
            Self::Win => stake * 2,
            Self::Push => stake,
            Self::Lose | Self::Bust => Points::ZERO,
        }
    }
}
