//! A seat's initial balance, and the sum of its postings.

use crate::games::{Flow, Points, Seat};
use crate::table::{AccountKind, Entry, TableConfig};

/// A seat's initial balance, unless it uses its agent's ranked account.
pub(in crate::sim) const INITIAL_BALANCE: Points = Points::new(1_000);

/// Whether stakes come from the agent's ranked account, which persists after the table closes.
pub(in crate::sim) fn uses_ranked_account(config: &TableConfig) -> bool {
    config.account == AccountKind::Ranked && config.game.flow() == Flow::Session
}

/// Returns the sum of the postings of `seat` in `entries`.
pub(in crate::sim) fn sum_postings(entries: &[Entry], seat: Seat) -> Points {
    let postings = entries.iter().flat_map(|entry| &entry.ledger);
    postings.filter(|posting| posting.seat == seat).map(|posting| posting.amount).sum()
}
