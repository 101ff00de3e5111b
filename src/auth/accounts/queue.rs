//! Admission control for requests that hash a password, so that they cannot starve tool calls.
//!
//! Each [`HashPriority`] has its own bounded queue and runs one request at a time, database writes included.
//! All share one hashing thread, which is idle for three quarters of the time.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard, Semaphore, SemaphorePermit};

use super::AccountError;
use crate::time::{Clock, Timestamp};

const QUEUE_CAPACITY: usize = 32;
/// The idle time after a hash, as a multiple of its duration.
const IDLE_RATIO: u32 = 3;
/// Bounds the idle time if the clock jumps.
const MAX_IDLE_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(super) enum HashPriority {
    Anonymous,
    ProofOfWork,
    /// The request has a valid login session or invitation.
    Authenticated,
}

pub(super) struct HashQueue {
    clock: Arc<dyn Clock>,
    queues: [AdmissionQueue; 3],
    /// The earliest start of the next hash. Locked while a hash runs.
    next_start: Arc<Mutex<Timestamp>>,
}

struct AdmissionQueue {
    slots: Semaphore,
    running: Mutex<()>,
}

/// The right to hash a password, held by the request at the head of one queue.
pub(super) struct HashPermit<'a> {
    queue: &'a HashQueue,
    _slot: SemaphorePermit<'a>,
    _running: MutexGuard<'a, ()>,
}

impl HashQueue {
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        let queues =
            std::array::from_fn(|_| AdmissionQueue { slots: Semaphore::new(QUEUE_CAPACITY), running: Mutex::new(()) });
        Self { clock, queues, next_start: Arc::new(Mutex::new(Timestamp(0))) }
    }

    /// Fails immediately if the queue of `priority` is full.
    pub async fn acquire_permit(&self, priority: HashPriority) -> Result<HashPermit<'_>, AccountError> {
        let AdmissionQueue { slots, running } = &self.queues[priority as usize];
        let slot = slots.try_acquire().map_err(|_| AccountError::Busy)?;
        Ok(HashPermit { queue: self, _slot: slot, _running: running.lock().await })
    }

    pub fn count_requests(&self, priority: HashPriority) -> u32 {
        (QUEUE_CAPACITY - self.queues[priority as usize].slots.available_permits()) as u32
    }
}

impl HashPermit<'_> {
    #[expect(clippy::disallowed_methods, reason = "a hash needs a real thread, and signing in is not simulated")]
    pub async fn run_blocking<T: Send + 'static>(&self, hash: impl FnOnce() -> T + Send + 'static) -> T {
        let (clock, mut next_start) = (self.queue.clock.clone(), self.queue.next_start.clone().lock_owned().await);
        clock.sleep(measure_interval(clock.now(), *next_start).min(MAX_IDLE_TIME)).await;
        // The task outlives a request that is dropped, so it holds the lock itself.
        let task = tokio::task::spawn_blocking(move || {
            let started_at = clock.now();
            let (output, finished_at) = (hash(), clock.now());
            *next_start = finished_at + measure_interval(started_at, finished_at) * IDLE_RATIO;
            output
        });
        task.await.expect("hashing does not panic")
    }
}

/// Returns the time from `start` to `end`, or zero if `end` is before `start`.
fn measure_interval(start: Timestamp, end: Timestamp) -> Duration {
    Duration::from_millis((end.0 - start.0).try_into().unwrap_or(0))
}
