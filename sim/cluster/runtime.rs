//! One server's simulated [`Runtime`].
//!
//! madsim cannot cancel a timer, and each timer that expires changes the order of tasks. Almost every timeout is
//! cancelled, so a timer reaches madsim only when its deadline is near. A cancelled timeout then has no effect on
//! the trace.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use parking_lot::Mutex;

use super::clock::SimClock;
use crate::runtime::Runtime;
use crate::time::Clock;

/// A deadline is near when it is at most this far in the future.
const NEAR_PERIOD: Duration = Duration::from_secs(1);

/// A deadline, and an id that distinguishes the timers that share it.
type TimerKey = (Instant, u64);

pub(super) struct SimTimers {
    clock: SimClock,
    timer_count: AtomicU64,
    /// The timers whose deadlines were not near when they were last polled.
    distant: Mutex<BTreeMap<TimerKey, Waker>>,
}

struct SimRuntime<S> {
    timers: Arc<SimTimers>,
    spawn_task: S,
}

/// Removes a timer from [`SimTimers::distant`] when it is dropped.
struct DistantTimer<'a>(&'a SimTimers, TimerKey);

impl SimTimers {
    pub fn new(clock: SimClock) -> Arc<Self> {
        Arc::new(Self { clock, timer_count: AtomicU64::new(0), distant: Mutex::default() })
    }

    /// Returns a runtime that has these timers, and passes each task to `spawn_task`.
    pub fn create_runtime(
        self: &Arc<Self>,
        spawn_task: impl Fn(BoxFuture<'static, ()>) + Send + Sync + 'static,
    ) -> Arc<dyn Runtime> {
        Arc::new(SimRuntime { timers: self.clone(), spawn_task })
    }

    /// Runs `periodic_task`, and checks the distant timers each time it is polled. A timer expires on time if that
    /// happens within [`NEAR_PERIOD`] before its deadline.
    pub async fn drive_timers(&self, periodic_task: impl Future<Output = ()>) {
        let mut periodic_task = pin!(periodic_task);
        poll_fn(|context| {
            let mut distant = self.distant.lock();
            while let Some(timer) = distant.first_entry().filter(|timer| self.is_near(timer.key().0)) {
                timer.remove().wake();
            }
            drop(distant);
            periodic_task.as_mut().poll(context)
        })
        .await
    }

    async fn sleep_until(self: Arc<Self>, deadline: Instant) {
        let timer = DistantTimer(&self, (deadline, self.timer_count.fetch_add(1, Relaxed)));
        poll_fn(|context| {
            if self.is_near(deadline) {
                return Poll::Ready(());
            }
            self.distant.lock().insert(timer.1, context.waker().clone());
            Poll::Pending
        })
        .await;
        let remaining = deadline.saturating_duration_since(self.clock.now_instant());
        if !remaining.is_zero() {
            self.clock.sleep(remaining).await;
        }
    }

    fn is_near(&self, deadline: Instant) -> bool {
        deadline <= self.clock.now_instant() + NEAR_PERIOD
    }
}

impl<S: Fn(BoxFuture<'static, ()>) + Send + Sync> Runtime for SimRuntime<S> {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        (self.spawn_task)(task);
    }

    fn now(&self) -> Instant {
        self.timers.clock.now_instant()
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
        Box::pin(self.timers.clone().sleep_until(deadline))
    }
}

impl Drop for DistantTimer<'_> {
    fn drop(&mut self) {
        self.0.distant.lock().remove(&self.1);
    }
}
