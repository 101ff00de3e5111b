//! Admission control: a fixed number of requests run, and the rest wait briefly or get 503.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{Either, select};
use tokio::sync::Semaphore;

use crate::time::Clock;
use crate::web::page::{PageError, Result};

/// A waiting request occupies a connection that cannot be evicted, so all queues together must stay
/// well below the server's connection limit.
const MAX_WAITING_REQUESTS: usize = 256;
const WAIT_TIMEOUT: Duration = Duration::from_secs(2);

pub struct RequestQueue {
    clock: Arc<dyn Clock>,
    running: Semaphore,
    running_or_waiting: Semaphore,
    run_timeout: Duration,
}

impl RequestQueue {
    pub fn new(clock: Arc<dyn Clock>, max_running: usize, run_timeout: Duration) -> Self {
        let running_or_waiting = Semaphore::new(max_running + MAX_WAITING_REQUESTS);
        Self { clock, running: Semaphore::new(max_running), running_or_waiting, run_timeout }
    }

    /// Runs `request` in order of arrival. Fails with 503 if the queue is full or a timeout expires.
    pub async fn run_request<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        let _queued = self.running_or_waiting.try_acquire().map_err(|_| PageError::overloaded())?;
        let permit = self.run_with_timeout(WAIT_TIMEOUT, self.running.acquire()).await?;
        let _running = permit.expect("the semaphore is never closed");
        self.run_with_timeout(self.run_timeout, request).await?
    }

    async fn run_with_timeout<T>(&self, timeout: Duration, future: impl Future<Output = T>) -> Result<T> {
        let deadline = self.clock.now() + timeout;
        let timer = async {
            while let Ok(remaining_ms @ 1..) = u64::try_from(deadline.0 - self.clock.now().0) {
                self.clock.sleep(Duration::from_millis(remaining_ms)).await;
            }
        };
        match select(pin!(future), pin!(timer)).await {
            Either::Left((output, _)) => Ok(output),
            Either::Right(_) => Err(PageError::overloaded()),
        }
    }
}
