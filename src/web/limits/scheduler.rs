//! Rate-limits the work of public pages, so that a worker thread and a database connection remain available for
//! tool calls.
//!
//! Pages run in steps of about a millisecond, each with at most one query in flight. Scheduling is round-robin
//! among work classes, and among the requests within a class.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use strum::EnumCount;
use tokio::sync::{Mutex, Semaphore};

use crate::time::{Clock, Timestamp};

/// The concurrency limit for steps, which is half of SQLite's reader connection count.
const MAX_CONCURRENT_STEPS: usize = 2;
/// The minimum time between the starts of two steps. It covers polls too short for the clock to measure.
const STEP_INTERVAL: Duration = Duration::from_millis(2);
/// The delay of the next step, in milliseconds per millisecond spent polling a step. It limits pages to about a
/// third of one worker thread, even on a slow machine.
const DELAY_PER_BUSY_MS: u32 = 2;
/// The maximum delay of a step, which bounds the effect of a clock jump.
const MAX_DELAY: Duration = Duration::from_millis(100);

/// A scheduling class. A step waits for at most one step of each other class, regardless of that class's backlog.
#[derive(Clone, Copy, EnumCount)]
pub enum WorkClass {
    Listing,
    Table,
    Live,
    Replay,
    Download,
}

pub struct Scheduler {
    clock: Arc<dyn Clock>,
    class_locks: [Mutex<()>; WorkClass::COUNT],
    running_steps: Semaphore,
    next_start: parking_lot::Mutex<Timestamp>,
}

impl Scheduler {
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        let (class_locks, next_start) = Default::default();
        Self { clock, class_locks, running_steps: Semaphore::new(MAX_CONCURRENT_STEPS), next_start }
    }

    /// `step` must not run another step, which would deadlock.
    pub async fn run_step<T>(&self, work_class: WorkClass, step: impl Future<Output = T>) -> T {
        let _class_lock = self.class_locks[work_class as usize].lock().await;
        let _running = self.running_steps.acquire().await.expect("the semaphore is never closed");
        let delay = self.reserve_time(STEP_INTERVAL);
        if !delay.is_zero() {
            self.clock.sleep(delay).await;
        }
        let mut step = pin!(step);
        poll_fn(|context| {
            let start = self.clock.now();
            let poll = step.as_mut().poll(context);
            self.reserve_time(measure_duration(start, self.clock.now()) * DELAY_PER_BUSY_MS);
            poll
        })
        .await
    }

    /// Postpones the next step by `duration`. Returns how long it was already postponed.
    fn reserve_time(&self, duration: Duration) -> Duration {
        let (now, mut next_start) = (self.clock.now(), self.next_start.lock());
        let delay = measure_duration(now, *next_start).min(MAX_DELAY);
        *next_start = now + delay + duration;
        delay
    }
}

/// Returns the time from `start` to `end`, or zero if `end` is before `start`.
fn measure_duration(start: Timestamp, end: Timestamp) -> Duration {
    Duration::from_millis(end.0.saturating_sub(start.0).try_into().unwrap_or_default())
}
