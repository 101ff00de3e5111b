//! Isolates calls that wait for a locked row from all other calls.
//!
//! 1. Another client locks a row, and a batch reaches its lock timeout on it.
//! 2. Each call of the batch is retried singly. Those that need the row time out again, and their
//!    keys are recorded as blocked.
//! 3. Later calls with a blocked key join no batch. They run one at a time for each key, on a
//!    limited number of connections, until one succeeds.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard, Semaphore};

use crate::runtime::Runtime;
use crate::store::error::{Result, StoreError};

/// The period for which a call is retried while a row that it needs stays locked.
const RETRY_PERIOD: Duration = Duration::from_millis(500);
/// The period for which a key counts as blocked after a lock timeout.
const BLOCKED_PERIOD: Duration = Duration::from_secs(1);
const MAX_CONNECTIONS: usize = 2;

pub(super) struct ContentionTracker {
    runtime: Arc<dyn Runtime>,
    blocked_until: Mutex<BTreeMap<String, Instant>>,
    queues: Mutex<BTreeMap<String, Weak<AsyncMutex<()>>>>,
    connections: Semaphore,
}

impl ContentionTracker {
    pub fn new(runtime: Arc<dyn Runtime>) -> Self {
        let (blocked_until, queues) = Default::default();
        Self { runtime, blocked_until, queues, connections: Semaphore::new(MAX_CONNECTIONS) }
    }

    pub fn is_blocked(&self, key: &str) -> bool {
        self.blocked_until.lock().get(key).is_some_and(|&until| self.runtime.now() < until)
    }

    /// Retries `attempt`, which returns `None` after a lock timeout. `keys` are locked in slice order,
    /// which must be consistent between calls.
    pub async fn run_isolated<T, F>(&self, keys: &[String], attempt: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<Option<T>>>,
    {
        let deadline = self.runtime.now() + RETRY_PERIOD;
        let check_deadline = || {
            let has_expired = self.runtime.now() >= deadline && keys.iter().all(|key| self.is_blocked(key));
            let format_message = || format!("another transaction has locked a row needed for {}", keys.join(", "));
            (!has_expired).ok_or_else(|| StoreError::Unavailable(format_message()))
        };
        loop {
            let mut guards = Vec::new();
            for key in keys {
                guards.push(self.lock_key(key).await);
                check_deadline()?;
            }
            let _permit = self.connections.acquire().await;
            check_deadline()?;
            let result = attempt().await?;
            self.record_attempt(keys, result.is_none());
            if let Some(value) = result {
                return Ok(value);
            }
        }
    }

    async fn lock_key(&self, key: &str) -> OwnedMutexGuard<()> {
        let queue = {
            let mut queues = self.queues.lock();
            queues.get(key).and_then(Weak::upgrade).unwrap_or_else(|| {
                let queue = Arc::default();
                queues.retain(|_, queue| queue.strong_count() > 0);
                queues.insert(key.into(), Arc::downgrade(&queue));
                queue
            })
        };
        queue.lock_owned().await
    }

    fn record_attempt(&self, keys: &[String], is_blocked: bool) {
        let (mut blocked_until, now) = (self.blocked_until.lock(), self.runtime.now());
        blocked_until.retain(|key, until| now < *until && !keys.contains(key));
        if is_blocked {
            blocked_until.extend(keys.iter().map(|key| (key.clone(), now + BLOCKED_PERIOD)));
        }
    }
}
