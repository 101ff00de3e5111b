//! A poker hand evaluator without lookup tables. Each suit is a bit mask of ranks, and bitwise operations on
//! the four masks detect pairs, trips and straights.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::games::Card;

/// The category of a poker hand, ordered weakest first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Category {
    HighCard,
    Pair,
    TwoPair,
    ThreeOfAKind,
    Straight,
    Flush,
    FullHouse,
    FourOfAKind,
    StraightFlush,
}

/// The value of a poker hand. The greater value wins, and equal values tie.
// The derived `Ord` is correct: of two masks with equal bit counts, the greater has the higher ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Strength {
    category: Category,
    /// The mask of the ranks that form the category.
    category_ranks: u16,
    kickers: u16,
}

impl Strength {
    /// Evaluates the best five-card hand in `cards`, which has up to seven distinct cards.
    pub fn from_cards(cards: &[Card]) -> Self {
        let suits = build_suit_masks(cards);
        let [c, d, h, s] = suits;
        let ranks = c | d | h | s;
        let paired_ranks = (c & d) | (h & s) | ((c | d) & (h | s));
        let tripled_ranks = (c & d & (h | s)) | (h & s & (c | d));
        let quads = c & d & h & s;
        let build_strength = |category, category_ranks, kickers| Self { category, category_ranks, kickers };

        // Seven cards cannot hold both a flush and a full house or four of a kind.
        if let Some(flush) = suits.into_iter().find(|suit| suit.count_ones() >= 5) {
            return match find_straight(flush) {
                Some(top) => build_strength(Category::StraightFlush, top, 0),
                None => build_strength(Category::Flush, keep_highest_ranks(5, flush), 0),
            };
        }
        if quads != 0 {
            return build_strength(Category::FourOfAKind, quads, keep_highest_ranks(1, ranks ^ quads));
        }
        let trips = keep_highest_ranks(1, tripled_ranks);
        if trips != 0 && paired_ranks != trips {
            return build_strength(Category::FullHouse, trips, keep_highest_ranks(1, paired_ranks ^ trips));
        }
        if let Some(top) = find_straight(ranks) {
            return build_strength(Category::Straight, top, 0);
        }
        if trips != 0 {
            return build_strength(Category::ThreeOfAKind, trips, keep_highest_ranks(2, ranks ^ trips));
        }
        let pairs = keep_highest_ranks(2, paired_ranks);
        match pairs.count_ones() {
            2 => build_strength(Category::TwoPair, pairs, keep_highest_ranks(1, ranks ^ pairs)),
            1 => build_strength(Category::Pair, pairs, keep_highest_ranks(3, ranks ^ pairs)),
            _ => build_strength(Category::HighCard, keep_highest_ranks(5, ranks), 0),
        }
    }

    pub fn category(self) -> Category {
        self.category
    }

    /// The highest rank in `category_ranks`: 8 for two pair, eights and sevens.
    pub(super) fn top_rank(self) -> u8 {
        self.category_ranks.checked_ilog2().unwrap_or(0) as u8
    }
}

/// Returns a mask for each suit, in which bit `r` is set if `cards` has rank `r` in that suit.
pub(super) fn build_suit_masks(cards: &[Card]) -> [u16; 4] {
    let mut suits = [0; 4];
    for card in cards {
        suits[usize::from(card.suit())] |= 1 << card.rank();
    }
    suits
}

/// Returns the top rank of the highest straight in `ranks`, as a one-bit mask.
fn find_straight(ranks: u16) -> Option<u16> {
    // An ace also plays as rank 1.
    let ranks = ranks | (ranks >> Card::ACE) << 1;
    let tops = ranks & ranks << 1 & ranks << 2 & ranks << 3 & ranks << 4;
    tops.checked_ilog2().map(|top| 1 << top)
}

/// Clears all but the `count` highest set bits of `ranks`.
fn keep_highest_ranks(count: u32, mut ranks: u16) -> u16 {
    for _ in count..ranks.count_ones() {
        ranks &= ranks - 1;
    }
    ranks
}
