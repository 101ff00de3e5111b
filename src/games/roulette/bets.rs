//! Aggregation of roulette bets, and their conventional names.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use super::{Color, RouletteBet};
use crate::games::Points;
use crate::games::display::DisplayText;

/// The maximum number of bets listed on the felt. It is exceeded only to list all winning bets.
const MAX_LISTED_BETS: usize = 12;

/// The total stake of one spin on one set of numbers.
#[derive(Clone, Copy)]
pub struct MergedBet {
    /// Bit `n` is set if the bet covers pocket `n`.
    pocket_mask: u64,
    amount: Points,
}

/// A settled spin's bets, as the felt lists them.
#[derive(Default)]
pub struct BetList {
    /// The winning bets, each with its payout including the stake.
    pub won: Vec<(MergedBet, Points)>,
    pub lost: Vec<MergedBet>,
    /// The number of losing bets that are omitted from `lost`.
    pub omitted_count: usize,
    pub omitted_amount: Points,
}

/// Merges `bets` into one bet per distinct set of numbers, sorted by descending amount.
pub fn merge_bets(bets: &[RouletteBet]) -> Vec<MergedBet> {
    let mut amounts = BTreeMap::<u64, Points>::new();
    for bet in bets {
        let pockets = bet.numbers.iter().filter(|number| (0..=36).contains(*number));
        *amounts.entry(pockets.fold(0, |mask, pocket| mask | 1 << pocket)).or_default() += bet.amount;
    }
    let mut merged: Vec<_> =
        amounts.into_iter().map(|(pocket_mask, amount)| MergedBet { pocket_mask, amount }).collect();
    merged.sort_by_key(|bet| Reverse(bet.amount));
    merged
}

impl BetList {
    pub fn new(bets: &[MergedBet], winning_pocket: u8) -> Self {
        let (won, mut lost): (Vec<MergedBet>, Vec<MergedBet>) =
            bets.iter().partition(|bet| bet.covers_pocket(winning_pocket));
        let omitted = lost.split_off(lost.len().min(MAX_LISTED_BETS.saturating_sub(won.len())));
        let won = won.into_iter().map(|bet| (bet, bet.amount * 36 / i64::from(bet.pocket_mask.count_ones())));
        let omitted_amount = omitted.iter().map(|bet| bet.amount).sum();
        Self { won: won.collect(), lost, omitted_count: omitted.len(), omitted_amount }
    }
}

impl MergedBet {
    fn covers_pocket(&self, pocket: u8) -> bool {
        pocket <= 36 && self.pocket_mask >> pocket & 1 == 1
    }

    /// Formats the bet's name, such as `17`, `17/20`, `13–24`, `column 2`, `odd` or `red`.
    pub fn format_name(&self) -> String {
        let pockets: Vec<u8> = (0..=36).filter(|&pocket| self.covers_pocket(pocket)).collect();
        let has_step = |step| pockets.array_windows().all(|[lower, upper]| upper - lower == step);
        match pockets[..] {
            [first, _, _, _, _, .., last] => match first {
                _ if has_step(1) => format!("{first}–{last}"),
                _ if has_step(3) => format!("column {first}"),
                1 if has_step(2) => "odd".into(),
                2 if has_step(2) => "even".into(),
                _ => Color::from_pocket(first).to_string(),
            },
            _ => pockets.iter().map(u8::to_string).collect::<Vec<_>>().join("/"),
        }
    }
}

impl fmt::Display for MergedBet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} on {}", self.amount.to_display_text(), self.format_name())
    }
}
