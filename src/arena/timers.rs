//! A server's background tasks: firing deadlines, and polling for other servers' commits.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use futures::future::{FutureExt, join, join_all, join3, select};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::Arena;
use crate::error::ToolError;
use crate::ids::TableId;
use crate::time::Timestamp;

/// The delay between ticks, which bounds the lateness of a deadline or of another server's update.
const TICK_INTERVAL: Duration = Duration::from_millis(250);
/// A tick that blocks on a dead database connection is cancelled after this time, so that the next can use
/// another connection.
const TICK_TIMEOUT: Duration = Duration::from_secs(10);
const TABLE_BATCH_SIZE: u32 = 30;
/// Bounds a tick when tables remain expired because their commits keep conflicting.
const MAX_BATCHES_PER_TICK: u32 = 64;
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);

/// Tables whose deadline failed to fire. A corrupt or locked row stays first among the expired tables, so it
/// is skipped between retries, with exponential backoff.
#[derive(Default)]
pub(super) struct DeadlineBackoff(Mutex<BTreeMap<TableId, DeadlineRetry>>);

struct DeadlineRetry {
    delay: Duration,
    not_before: Timestamp,
}

impl DeadlineBackoff {
    /// Returns the sorted ids of the tables to skip at `now`.
    fn list_delayed_tables(&self, now: Timestamp) -> Vec<TableId> {
        let mut retries = self.0.lock();
        // A table that has not failed again within `MAX_RETRY_DELAY` no longer has an expired deadline.
        retries.retain(|_, retry| retry.not_before + MAX_RETRY_DELAY > now);
        retries.iter().filter(|(_, retry)| retry.not_before > now).map(|(&table, _)| table).collect()
    }

    fn record_result(&self, table: TableId, succeeded: bool, now: Timestamp) {
        let mut retries = self.0.lock();
        let previous = retries.remove(&table);
        if !succeeded {
            let delay = previous.map_or(TICK_INTERVAL, |previous| MAX_RETRY_DELAY.min(previous.delay * 2));
            retries.insert(table, DeadlineRetry { delay, not_before: now + delay });
        }
    }
}

impl Arena {
    /// Runs the timers indefinitely. Every server calls this.
    pub async fn run_timers(&self) {
        self.run_timers_until(CancellationToken::new()).await;
    }

    /// Runs the timers until `stop` is cancelled, and then calls [`Self::cancel_long_polls`]. A tick in
    /// progress completes.
    pub async fn run_timers_until(&self, stop: CancellationToken) {
        // The two loops are independent, so that a backlog of deadlines does not delay long polls.
        let (deadline_loop, refresh_loop) = (
            self.repeat_tick(&stop, || self.fire_deadlines()),
            self.repeat_tick(&stop, || self.refresh_watched_tables()),
        );
        join3(deadline_loop, refresh_loop, stop.cancelled().map(|()| self.cancel_long_polls())).await;
    }

    /// Runs one iteration of both timers.
    pub async fn run_tick(&self) {
        _ = join(self.fire_deadlines(), self.refresh_watched_tables()).await;
    }

    /// Runs `tick` repeatedly and ignores its result: a store error is logged where it occurs, and the next
    /// tick retries.
    async fn repeat_tick<F: Future>(&self, stop: &CancellationToken, tick: impl Fn() -> F) {
        while !stop.is_cancelled() {
            select(pin!(tick()), self.clock.sleep(TICK_TIMEOUT)).await;
            stop.run_until_cancelled(self.clock.sleep(TICK_INTERVAL)).await;
        }
    }

    async fn fire_deadlines(&self) -> Result<(), ToolError> {
        self.account_locks.remove_unused_locks();
        for _ in 0..MAX_BATCHES_PER_TICK {
            let now = self.clock.now();
            let delayed = self.deadline_backoff.list_delayed_tables(now);
            let mut expired = self.store.list_expired_tables(now, TABLE_BATCH_SIZE + delayed.len() as u32).await?;
            expired.retain(|table| delayed.binary_search(table).is_err());
            expired.truncate(TABLE_BATCH_SIZE as usize);
            let fire_deadline = async |&table: &TableId| {
                let result = self.fire_deadline(table).await;
                self.deadline_backoff.record_result(table, result.is_ok(), self.clock.now());
            };
            join_all(expired.iter().map(fire_deadline)).await;
            if expired.len() < TABLE_BATCH_SIZE as usize {
                break;
            }
        }
        Ok(())
    }

    async fn refresh_watched_tables(&self) -> Result<(), ToolError> {
        let known_versions = self.watchers.list_watched_versions();
        if known_versions.is_empty() {
            return Ok(());
        }
        let ids: Vec<_> = known_versions.keys().copied().collect();
        let current_versions = self.store.read_versions(&ids).await?;
        let updated: Vec<_> =
            current_versions.into_iter().filter(|(id, version)| *version > known_versions[id]).collect();
        for batch in updated.chunks(TABLE_BATCH_SIZE as usize) {
            // Load errors are skipped: they are already logged, and must not delay updates of the other tables.
            for table in join_all(batch.iter().map(|&(id, _)| self.load_table(id))).await.iter().flatten() {
                self.watchers.publish_table(table);
            }
        }
        Ok(())
    }
}
