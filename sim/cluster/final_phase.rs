//! The final phase of a run: advances the clocks until timeouts have closed every table.

use std::collections::BTreeMap;
use std::time::Duration;

use madsim::time::sleep;

use super::network::SimCluster;
use crate::ids::TableId;
use crate::sim::history::HistoryEvent;
use crate::sim::invariant_kind::Invariant;
use crate::sim::invariants::get_timeout_seconds;
use crate::table::Status;

/// Slightly longer than the period of a server's timer loop.
const TICK_INTERVAL: Duration = Duration::from_millis(260);
/// Deadlines of tables on one ranked account fire sequentially, but some expired table must advance within this many
/// ticks.
const MAX_IDLE_TICKS: usize = 3;
/// Timeouts close any table in far fewer ticks than this.
const MAX_TICKS: usize = 10_000;
/// The time in which a tick fires all further batches of deadlines. It is shorter than the delay between ticks.
const BATCHES_DURATION: Duration = Duration::from_millis(100);
const MAX_BACKOFF_SECONDS: u32 = 60;

/// Each clock jump is the smallest after which some deadline must fire, so a deadline that is set too late is detected.
/// A quarter of runs also stop a second or two before that, where one that is set too early fires.
pub(super) async fn advance_until_tables_close(cluster: &SimCluster) {
    skip_deadline_backoff(cluster);
    let (mut open_deadlines, mut idle_ticks) = (compute_deadlines(cluster).await, 0);
    for _ in 0..MAX_TICKS {
        let Some((&table, &deadline)) = open_deadlines.iter().min_by_key(|(_, deadline)| **deadline) else { return };
        let now = cluster.recorder.now().clock_ms;
        let is_early_stop = cluster.settings.entropy.is_multiple_of(4) && deadline >= now + 3_000;
        if is_early_stop {
            cluster.advance_clocks(((deadline - now) / 1_000 - 1) as u32);
            sleep(TICK_INTERVAL).await;
        }
        let now = cluster.recorder.now().clock_ms;
        if deadline > now {
            cluster.advance_clocks((deadline - now).div_ceil(1_000) as u32);
        }
        let expired_at_ms = cluster.recorder.now().clock_ms;
        sleep(TICK_INTERVAL).await;
        let previous_deadlines = std::mem::replace(&mut open_deadlines, compute_deadlines(cluster).await);
        if open_deadlines.values().any(|&deadline| deadline <= expired_at_ms)
            && are_deadlines_independent(cluster).await
        {
            sleep(BATCHES_DURATION).await;
            open_deadlines = compute_deadlines(cluster).await;
            if let Some((&table, _)) = open_deadlines.iter().find(|(_, deadline)| **deadline <= expired_at_ms) {
                // It is not fatal, since an earlier check may find its cause, such as a stale read.
                let message = describe_missed_deadline(cluster, table).await;
                cluster.recorder.record_event(HistoryEvent::ServerViolation(Invariant::Liveness, message));
            }
        }
        idle_ticks = if open_deadlines == previous_deadlines { idle_ticks + 1 } else { 0 };
        if idle_ticks == MAX_IDLE_TICKS {
            cluster.recorder.record_event(HistoryEvent::FatalError(describe_missed_deadline(cluster, table).await));
            return;
        }
    }
    cluster.recorder.record_event(HistoryEvent::FatalError("timeouts did not close every table".into()));
}

/// Whether one tick must fire every expired deadline: none waits for a ranked account's lock, or for a retry.
async fn are_deadlines_independent(cluster: &SimCluster) -> bool {
    let has_ranked_account =
        cluster.fixtures.list_tables().await.iter().any(|table| table.config().uses_ranked_account());
    !has_ranked_account && count_deadline_faults(cluster) == 0
}

/// Says whether the table's stored deadline is wrong, or the servers' timers did not act on it.
async fn describe_missed_deadline(cluster: &SimCluster, table: TableId) -> String {
    let tables = cluster.fixtures.list_tables().await;
    let stored_deadline = tables.iter().find(|stored| stored.id() == table).and_then(|stored| stored.deadline());
    let elapsed_ms = cluster.recorder.now().clock_ms as i64;
    let now_ms = cluster.recorder.lock_history().start.0 + elapsed_ms;
    let cause = match stored_deadline.map(|deadline| now_ms - deadline.0) {
        None => "it has no stored deadline".into(),
        Some(late_ms @ 0..) => {
            format!("its stored deadline passed {late_ms} ms ago, so the servers' timers did not list or commit it")
        }
        Some(late_ms) => format!("its stored deadline is still {} ms away", -late_ms),
    };
    format!("{table} is past its documented deadline, but no timeout fired: {cause}")
}

/// A deadline whose commit failed is retried after a delay, which doubles with each failure.
fn skip_deadline_backoff(cluster: &SimCluster) {
    let fault_count = count_deadline_faults(cluster);
    if fault_count > 0 {
        cluster.advance_clocks(2_u32.saturating_pow(fault_count as u32).min(MAX_BACKOFF_SECONDS));
    }
}

fn count_deadline_faults(cluster: &SimCluster) -> usize {
    let is_deadline_fault = |(_, event): &&(_, HistoryEvent)| matches!(event, HistoryEvent::DeadlineFault { .. });
    cluster.recorder.lock_history().events.iter().filter(is_deadline_fault).count()
}

/// Returns an upper bound on each open table's deadline, on any server's clock.
async fn compute_deadlines(cluster: &SimCluster) -> BTreeMap<TableId, u64> {
    let tables = cluster.fixtures.list_tables().await;
    let history = cluster.recorder.lock_history();
    let open = tables.iter().filter(|table| table.status() != Status::Closed).map(|table| {
        let mut commits = history.commits().filter(|&(_, id, _)| id == table.id());
        let deadline_commit = if table.status() == Status::Waiting { commits.next() } else { commits.next_back() };
        let timeout_ms = u64::from(get_timeout_seconds(table.config(), table.status())) * 1_000;
        (
            table.id(),
            deadline_commit.map_or(0, |(time, ..)| time.clock_ms) + timeout_ms + cluster.settings.max_skew_ms(),
        )
    });
    open.collect()
}
