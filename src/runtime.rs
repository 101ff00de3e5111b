//! Injectable task spawning and timeouts. Only [`TokioRuntime`] uses tokio's scheduler and timers.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures::future::{BoxFuture, Either, select};
use tokio::sync::oneshot;
use tokio::task::coop::unconstrained;

/// A server's task scheduler and monotonic timers. Unlike a [`Clock`](crate::time::Clock), its time never jumps.
pub trait Runtime: Send + Sync {
    /// Starts a task that runs independently of its caller.
    fn spawn(&self, task: BoxFuture<'static, ()>);
    fn now(&self) -> Instant;
    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()>;
}

/// The deadline passed before the future completed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DeadlineExceeded;

impl dyn Runtime {
    pub fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        self.sleep_until(self.now() + duration)
    }

    /// Spawns `task`, and returns the receiver of its output. Dropping the receiver does not cancel the task.
    pub fn spawn_with_output<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let (sender, receiver) = oneshot::channel();
        self.spawn(Box::pin(async move { _ = sender.send(task.await) }));
        receiver
    }

    /// Runs `future`, and drops it at `deadline`. A future that is ready completes even after its deadline, and
    /// one that is ready at once creates no timer.
    pub async fn run_with_deadline<F: Future>(
        &self,
        deadline: Instant,
        future: F,
    ) -> Result<F::Output, DeadlineExceeded> {
        match select(pin!(future), pin!(async { self.sleep_until(deadline).await })).await {
            Either::Left((output, _)) => Ok(output),
            Either::Right(_) => Err(DeadlineExceeded),
        }
    }

    /// Like [`Self::run_with_deadline`], with a deadline that is `timeout` from now.
    pub fn run_with_timeout<F: Future>(
        &self,
        timeout: Duration,
        future: F,
    ) -> impl Future<Output = Result<F::Output, DeadlineExceeded>> {
        self.run_with_deadline(self.now() + timeout, future)
    }
}

/// The tokio runtime of the calling task, which must have timers enabled.
#[derive(Debug, Clone, Copy)]
pub struct TokioRuntime;

#[expect(clippy::disallowed_methods, reason = "this is the adapter for tokio's tasks and timers")]
impl Runtime for TokioRuntime {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        tokio::spawn(task);
    }

    fn now(&self) -> Instant {
        tokio::time::Instant::now().into_std()
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
        // A timeout must expire even if the future that it limits exhausts the task's cooperative budget.
        Box::pin(unconstrained(tokio::time::sleep_until(deadline.into())))
    }
}
