//! A tokio runtime that one madsim task polls, so that axum and rmcp run unmodified.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Poll, Wake, Waker};

use futures::StreamExt;
use futures::future::{BoxFuture, poll_fn};
use futures::stream::FuturesUnordered;
use futures::task::AtomicWaker;
use parking_lot::Mutex;

#[derive(Default)]
pub(super) struct TokioBridge {
    pending_jobs: Mutex<Vec<BoxFuture<'static, ()>>>,
    task: AtomicWaker,
}

#[derive(Default)]
struct IdleSignal(AtomicBool, AtomicWaker);

impl TokioBridge {
    pub fn spawn(&self, job: BoxFuture<'static, ()>) {
        self.pending_jobs.lock().push(job);
        self.task.wake();
    }

    /// Returns the waker that must be woken whenever a job is woken from outside the tokio runtime.
    pub fn waker(self: &Arc<Self>) -> Waker {
        self.clone().into()
    }

    /// On each poll, runs the tokio runtime until it is idle.
    pub async fn poll_runtime(self: Arc<Self>) {
        let idle = Arc::new(IdleSignal::default());
        let signal = idle.clone();
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_time().on_thread_park(move || {
            signal.0.store(true, Relaxed);
            signal.1.wake();
        });
        let runtime = builder.build().expect("building a runtime without I/O cannot fail");
        // Jobs do not use `tokio::spawn`, since after a kill tokio drops its tasks in a nondeterministic order.
        let mut jobs = FuturesUnordered::new();
        poll_fn(|context| {
            self.task.register(context.waker());
            jobs.extend(self.pending_jobs.lock().drain(..));
            runtime.block_on(poll_fn(|context| {
                if idle.0.swap(false, Relaxed) {
                    return Poll::Ready(());
                }
                idle.1.register(context.waker());
                while let Poll::Ready(Some(())) = jobs.poll_next_unpin(context) {}
                Poll::Pending
            }));
            Poll::Pending
        })
        .await
    }

    /// Drops the jobs that have not started.
    pub fn clear(&self) {
        drop(std::mem::take(&mut *self.pending_jobs.lock()));
    }
}

impl Wake for TokioBridge {
    fn wake(self: Arc<Self>) {
        self.task.wake();
    }
}
