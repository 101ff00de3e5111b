//! One server's simulated clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, poll_fn};
use madsim::time::TimeHandle;

use crate::time::{Clock, Timestamp};

/// Noon, UTC, on 1 January 2030.
const START: Timestamp = Timestamp(1_893_499_200_000);

#[derive(Clone)]
pub(super) struct SimClock {
    time: TimeHandle,
    /// The skew plus every clock jump so far. Sleeps ignore it, as real sleeps ignore changes to the system clock.
    pub offset_ms: Arc<AtomicI64>,
    /// An additional waker, which is woken at the end of each sleep.
    pub extra_waker: Option<Waker>,
}

impl SimClock {
    pub fn without_skew() -> Self {
        Self { time: TimeHandle::current(), offset_ms: Arc::default(), extra_waker: None }
    }

    /// The monotonic time, which is the same on every server.
    pub fn now_instant(&self) -> Instant {
        self.time.now_instant()
    }

    pub fn sleep_ms(&self, ms: u64) -> impl Future<Output = ()> + use<> {
        self.create_sleep(Duration::from_millis(ms))
    }

    fn create_sleep(&self, duration: Duration) -> impl Future<Output = ()> + use<> {
        let (mut sleep, mut extra_waker) = (self.time.sleep(duration), self.extra_waker.clone());
        poll_fn(move |context| {
            // A madsim sleep wakes every waker that has polled it.
            if let Some(extra_waker) = extra_waker.take() {
                _ = sleep.poll_unpin(&mut Context::from_waker(&extra_waker));
            }
            sleep.poll_unpin(context)
        })
    }
}

impl Clock for SimClock {
    fn now(&self) -> Timestamp {
        Timestamp(START.0 + self.offset_ms.load(Relaxed)) + self.time.elapsed()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(self.create_sleep(duration))
    }
}
