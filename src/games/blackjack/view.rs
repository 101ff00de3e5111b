//! The public view of a blackjack table: the whole state except the hole card.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hand::HandTotal;
use super::{Blackjack, HandResult};
use crate::games::{Card, Points};

/// The public view of a blackjack table. Until the next bet it has the last round and its results.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BlackjackView {
    pub hands: Vec<HandView>,
    /// The zero-based index of the hand to be played. Absent between rounds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub active_hand: Option<u8>,
    pub dealer: DealerView,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HandView {
    pub cards: Vec<Card>,
    pub total: u8,
    /// Whether `total` counts an ace as 11.
    pub soft: bool,
    pub stake: Points,
    /// The hand's result, present once the round is settled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<HandResult>,
}

/// The dealer's cards that are face up, and their total.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DealerView {
    pub cards: Vec<Card>,
    pub total: u8,
    pub soft: bool,
}

impl Blackjack {
    pub(super) fn view(&self) -> BlackjackView {
        let active_hand = self.active_hand().map(|hand| hand as u8);
        let hands = self.hands.iter().zip(self.results()).map(|(hand, result)| {
            let HandTotal { total, soft } = HandTotal::from_cards(&hand.cards);
            HandView {
                cards: hand.cards.to_vec(),
                total,
                soft,
                stake: hand.stake,
                result: active_hand.is_none().then_some(result),
            }
        });
        let HandTotal { total, soft } = HandTotal::from_cards(&self.dealer);
        BlackjackView {
            hands: hands.collect(),
            active_hand,
            dealer: DealerView { cards: self.dealer.to_vec(), total, soft },
        }
    }
}
