//! A server retries a deadline whose commit fails with exponential backoff.

use std::collections::BTreeMap;

use super::{CheckResult, Invariant, ensure};
use crate::sim::fault::{NodeFault, StoreFault};
use crate::sim::history::{CALL_TIMEOUT_MS, CLOCK_ROUNDING_MS, History, HistoryEvent};

const INVARIANT: Invariant = Invariant::Liveness;
const FIRST_DELAY_MS: u64 = 250;
const MAX_DELAY_MS: u64 = 60_000;

/// The final phase of a run checks the other direction: that the retry comes.
pub(super) fn check_deadline_backoff(history: &History) -> CheckResult {
    let (mut failure_times, mut jump_times) = (BTreeMap::<_, Vec<u64>>::new(), Vec::new());
    for (time, event) in &history.events {
        match *event {
            HistoryEvent::NodeFault(NodeFault::ClockJump { .. }) => {
                failure_times.clear();
                jump_times.push(time.ms);
            }
            HistoryEvent::Restarted { .. } => failure_times.clear(),
            HistoryEvent::DeadlineFault { server, table, version, fault: StoreFault::CommitFails } => {
                let times = failure_times.entry((server, table, version)).or_default();
                times.push(time.ms);
                // A clock jump starts an additional tick, whose attempt can overlap the timer loop's.
                let extra_tick_count = jump_times.iter().filter(|&&ms| ms + CALL_TIMEOUT_MS >= times[0]).count();
                let retry_count = (times.len() - 1).saturating_sub(extra_tick_count);
                let delays = std::iter::successors(Some(FIRST_DELAY_MS), |delay| Some(MAX_DELAY_MS.min(delay * 2)));
                let min_ms: u64 = delays.take(retry_count).map(|delay| delay - CLOCK_ROUNDING_MS).sum();
                let elapsed_ms = time.ms - times[0];
                ensure!(
                    elapsed_ms >= min_ms,
                    [(table, version - 1)],
                    "a deadline of {table} failed {} times in {elapsed_ms} ms, but its backoff takes at least {min_ms} ms",
                    times.len()
                );
            }
            _ => {}
        }
    }
    Ok(())
}
