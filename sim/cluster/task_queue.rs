//! A FIFO executor that runs inside one poll of a madsim task. Its tasks take no simulated time, and do not change
//! the order of madsim's tasks.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::task::coop::unconstrained;

#[derive(Default)]
pub(super) struct TaskQueue {
    spawned: Mutex<Vec<BoxFuture<'static, ()>>>,
    is_woken: AtomicBool,
}

impl TaskQueue {
    pub fn spawn(&self, task: BoxFuture<'static, ()>) {
        self.spawned.lock().push(task);
        self.is_woken.store(true, Relaxed);
    }

    /// Runs `future` and the spawned tasks until none can make progress, and then drops them. Returns the output of
    /// `future` if it completed.
    pub fn run_until_stalled<T>(self: &Arc<Self>, future: impl Future<Output = T>) -> Option<T> {
        let waker = Waker::from(self.clone());
        let context = &mut Context::from_waker(&waker);
        // The caller may be a tokio task, whose cooperative budget must neither limit nor count these polls.
        let (mut future, mut tasks, mut output) = (pin!(unconstrained(future)), FuturesUnordered::new(), None);
        loop {
            if output.is_none()
                && let Poll::Ready(value) = future.as_mut().poll(context)
            {
                output = Some(value);
            }
            tasks.extend(self.spawned.lock().drain(..).map(unconstrained));
            while let Poll::Ready(Some(())) = tasks.poll_next_unpin(context) {}
            if !self.is_woken.swap(false, Relaxed) {
                return output;
            }
        }
    }

    /// Drops the tasks that have not started.
    pub fn clear(&self) {
        drop(std::mem::take(&mut *self.spawned.lock()));
    }
}

impl Wake for TaskQueue {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Relaxed);
    }
}
