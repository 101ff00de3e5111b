//! The ranking of poker hands.

use std::cmp::Reverse;

use super::super::card::ACE;
use super::super::{ModelCard, ModelCategory};

/// The stronger hand compares greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HandRank {
    pub category: ModelCategory,
    /// The cards' ranks, from the most frequent and then from the highest.
    ranks: [u8; 5],
}

/// Ranks the best of the 21 five-card hands in seven `cards`.
pub fn rank_best_hand(cards: &[ModelCard]) -> HandRank {
    let omitted_pairs = (0..7).flat_map(|second| (0..second).map(move |first| [first, second]));
    let hand_ranks = omitted_pairs.map(|omitted| {
        let mut indices = (0..7).filter(|index| !omitted.contains(index));
        rank_hand(std::array::from_fn(|_| cards[indices.next().expect("five of seven indices remain")]))
    });
    hand_ranks.max().expect("there are 21 hands")
}

fn rank_hand(cards: [ModelCard; 5]) -> HandRank {
    let count_rank = |rank: u8| cards.iter().filter(|card| card.rank == rank).count();
    let mut counted_ranks = cards.map(|card| (count_rank(card.rank), card.rank));
    counted_ranks.sort_unstable_by_key(|&counted_rank| Reverse(counted_rank));
    let ranks = match counted_ranks.map(|(_, rank)| rank) {
        [ACE, 5, 4, 3, 2] => [5, 4, 3, 2, 1],
        ranks => ranks,
    };
    let is_flush = cards.iter().all(|card| card.suit == cards[0].suit);
    let is_straight = ranks.array_windows().all(|&[higher, lower]| higher == lower + 1);
    let category = match counted_ranks.map(|(count, _)| count) {
        _ if is_straight && is_flush => ModelCategory::StraightFlush,
        [4, 4, 4, 4, 1] => ModelCategory::FourOfAKind,
        [3, 3, 3, 2, 2] => ModelCategory::FullHouse,
        _ if is_flush => ModelCategory::Flush,
        _ if is_straight => ModelCategory::Straight,
        [3, 3, 3, 1, 1] => ModelCategory::ThreeOfAKind,
        [2, 2, 2, 2, 1] => ModelCategory::TwoPair,
        [2, 2, 1, 1, 1] => ModelCategory::Pair,
        _ => ModelCategory::HighCard,
    };
    HandRank { category, ranks }
}
