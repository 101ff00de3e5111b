//! The coverage points that are detected in the events of a whole round.

use crate::games::{Event, HandResult, Points, Side};
use crate::table::Entry;

const BIG_BLIND: Points = Points::new(10);

type RoundPredicate = fn(&[&Event]) -> bool;

pub(super) const ROUND_COVERAGE_POINTS: [(&str, RoundPredicate); 7] = [
    ("resplit", |round| count_splits(round) >= 2),
    ("four_hands", |round| count_splits(round) == 3),
    ("push", |round| round.iter().any(|event| matches!(event, Event::HandSettled { result: HandResult::Push, .. }))),
    ("baccarat_tie", |round| round.iter().any(|event| matches!(event, Event::Coup { winner: Side::Tie, .. }))),
    ("short_all_in", has_short_all_in),
    ("split_pot", |round| iter_pot_shares(round).next().is_some()),
    ("odd_point", |round| iter_pot_shares(round).any(|(left, right)| left != right)),
];

/// Returns the name of a point once for each round of `log` that reaches it.
pub(super) fn list_reached_points(log: &[Entry]) -> Vec<&'static str> {
    let events = Vec::from_iter(log.iter().flat_map(|entry| &entry.events));
    let rounds = events.split(|event| matches!(event, Event::RoundStarted { .. }));
    let points = rounds.flat_map(|round| ROUND_COVERAGE_POINTS.iter().filter(move |(_, is_reached)| is_reached(round)));
    points.map(|(name, _)| *name).collect()
}

fn count_splits(round: &[&Event]) -> usize {
    round.iter().filter(|event| matches!(event, Event::Split { .. })).count()
}

/// Whether a raise was less than a full raise, which is legal only for an all-in.
fn has_short_all_in(round: &[&Event]) -> bool {
    let (mut price, mut full_raise) = (BIG_BLIND, BIG_BLIND);
    for event in round {
        match **event {
            Event::Board { .. } => (price, full_raise) = (Points::new(0), BIG_BLIND),
            Event::Raised { to, .. } if to - price < full_raise => return true,
            Event::Raised { to, .. } => (price, full_raise) = (to, to - price),
            _ => {}
        }
    }
    false
}

/// Yields the amounts of each two consecutive winners of one pot.
fn iter_pot_shares(round: &[&Event]) -> impl Iterator<Item = (Points, Points)> {
    round.windows(2).filter_map(|pair| match (pair[0], pair[1]) {
        (Event::PotWon { pot, amount, .. }, Event::PotWon { pot: next_pot, amount: next_amount, .. }) => {
            (pot == next_pot).then_some((*amount, *next_amount))
        }
        _ => None,
    })
}
