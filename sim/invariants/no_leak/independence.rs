//! No deal seed can be derived from public data.
//!
//! Each random seed and each id must be one whole output of the entropy source. Those outputs are independent, so a seed
//! is then independent of every id, of the time, and of the other tables' seeds. `replay` has already checked that no
//! two tables share a seed, that a commitment is only a hash, and that each round is shuffled from a stream of its own.

use super::INVARIANT;
use crate::sim::analysis::CheckerContext;
use crate::sim::invariants::replay::get_chosen_seed;
use crate::sim::invariants::{CheckResult, ensure};

/// `entropy_draws` has each output of the run's entropy source.
pub(in crate::sim::invariants) fn check_seeds_independent(
    context: &CheckerContext<'_>,
    entropy_draws: &[Vec<u8>],
) -> CheckResult {
    let is_drawn = |digits: &str| const_hex::decode(digits).is_ok_and(|bytes| entropy_draws.contains(&bytes));
    for seat_interval in &context.seat_intervals {
        let (table, outcome) = (seat_interval.table, &seat_interval.outcome);
        let (id, invocation) = (outcome.first_delivery.id, &outcome.first_delivery.invocation);
        let account = outcome.first_delivery.response().parsed.table().and_then(|view| view.account);
        for public_id in [table.to_string()].into_iter().chain(account.map(|account| account.id.to_string())) {
            ensure!(
                public_id.split_once('_').is_some_and(|(_, digits)| is_drawn(digits)),
                [id],
                "{invocation} returned {public_id}, which is not an output of the entropy source and may reveal a seed"
            );
        }
        if seat_interval.start_version == 1 && get_chosen_seed(outcome).is_none() {
            ensure!(
                is_drawn(context.final_state.tables[&table].table.state().seed().expose_secret()),
                [id],
                "{invocation} got a deal seed that is not an output of the entropy source, so it may be predictable"
            );
        }
    }
    Ok(())
}
