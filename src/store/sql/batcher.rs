//! Statement batching: calls of one kind that arrive while a statement runs are combined into the next one.
//!
//! A batch of commits needs one disk write, and a batch of loads one round trip. There is no batching
//! delay: a call on an idle queue runs immediately, as a batch of one. No call joins a statement that has
//! started, so a snapshot is never older than the call that requested it.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use sqlx::error::ErrorKind;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::call_limits::{MAX_BATCH_SIZE, MAX_CALLS, build_overload_error, build_stopped_error, run_with_timeout};
use super::contention::ContentionTracker;
use super::dialect::Dialect;
use super::driver_errors::is_lock_timeout;
use super::pool::{Pool, PoolError};
use super::row::{Decode, SqlRow};
use super::statement::Statement;
use crate::store::error::Result;

/// The minimum size of a full batch. Another worker starts when the queue has more than this many calls for
/// each running worker.
const QUEUED_CALLS_PER_WORKER: usize = 24;

pub(super) trait BatchItem: Send + Sync + Sized + 'static {
    /// Builds a statement that returns at most one row for each of `items`, whose first column is the
    /// item's index. The statement must be idempotent.
    fn build_statement(dialect: Dialect, items: &[&Self]) -> Statement;

    /// Keys that this item shares with the items that probably need the same rows.
    fn contention_keys(&self) -> &[String] {
        &[]
    }
}

pub(super) struct Batcher<C> {
    pool: Arc<Pool>,
    queue: Mutex<BatchQueue<C>>,
    call_permits: Arc<Semaphore>,
    contention: ContentionTracker,
}

struct BatchQueue<C> {
    pending: VecDeque<PendingItem<C>>,
    /// The number of worker tasks. Each runs until the queue is empty.
    worker_count: usize,
}

struct PendingItem<C> {
    item: C,
    permit: OwnedSemaphorePermit,
    sender: oneshot::Sender<BatchResponse<C>>,
}

enum BatchResponse<C> {
    Finished(Result<Option<SqlRow>>),
    /// The item was not applied, and must be retried in a batch of one.
    Isolated(C, OwnedSemaphorePermit),
}

impl<C> PendingItem<C> {
    fn isolate_item(self) {
        _ = self.sender.send(BatchResponse::Isolated(self.item, self.permit));
    }
}

impl<C: BatchItem> Batcher<C> {
    pub fn new(pool: Arc<Pool>) -> Arc<Self> {
        let queue = Mutex::new(BatchQueue { pending: VecDeque::new(), worker_count: 0 });
        Arc::new(Self {
            contention: ContentionTracker::new(pool.runtime.clone()),
            pool,
            queue,
            call_permits: Arc::new(Semaphore::new(MAX_CALLS)),
        })
    }

    /// Queues `item`, and returns its row, if any, once its statement has completed. Each caller decodes
    /// its own row, so a damaged row fails no other call.
    pub async fn submit_item<T: Decode>(self: &Arc<Self>, item: C) -> Result<Option<T>> {
        let permit = self.call_permits.clone().try_acquire_owned().map_err(|_| build_overload_error())?;
        let (sender, receiver) = oneshot::channel();
        if self.enqueue_item(PendingItem { item, permit, sender }) {
            self.pool.runtime.spawn(Box::pin(self.clone().drain_queue()));
        }
        let row = run_with_timeout(&*self.pool.runtime, async {
            match receiver.await.map_err(|_| build_stopped_error())? {
                BatchResponse::Finished(result) => result,
                BatchResponse::Isolated(item, _permit) => Box::pin(self.run_single_item(&item)).await,
            }
        });
        row.await?.map(|row| row.decode_row::<(usize, T)>().map(|(_, rest)| rest)).transpose()
    }

    /// Returns whether to start another worker task.
    fn enqueue_item(&self, pending: PendingItem<C>) -> bool {
        let mut queue = self.queue.lock();
        queue.pending.push_back(pending);
        let starts_worker =
            queue.worker_count < self.pool.size && queue.pending.len() > QUEUED_CALLS_PER_WORKER * queue.worker_count;
        queue.worker_count += usize::from(starts_worker);
        starts_worker
    }

    async fn drain_queue(self: Arc<Self>) {
        while let Some(batch) = self.take_next_batch() {
            let items = Vec::from_iter(batch.iter().map(|pending| &pending.item));
            let results = match self.run_batch(&items).await {
                Ok(Some(results)) => results,
                Ok(None) => {
                    batch.into_iter().for_each(PendingItem::isolate_item);
                    continue;
                }
                Err(error) => batch.iter().map(|_| Err(error.clone())).collect(),
            };
            for (pending, result) in batch.into_iter().zip(results) {
                _ = pending.sender.send(BatchResponse::Finished(result));
            }
        }
    }

    /// Items whose callers have timed out or been cancelled are dropped, so that the queue drains quickly
    /// after a stall.
    fn take_next_batch(&self) -> Option<Vec<PendingItem<C>>> {
        let mut queue = self.queue.lock();
        // A batch takes half of a long queue, so that its responses are sent while the database processes the rest.
        let batch_size = (queue.pending.len() / 2).clamp(QUEUED_CALLS_PER_WORKER, MAX_BATCH_SIZE);
        let mut batch = Vec::new();
        while batch.len() < batch_size
            && let Some(pending) = queue.pending.pop_front()
        {
            if pending.item.contention_keys().iter().any(|key| self.contention.is_blocked(key)) {
                pending.isolate_item();
            } else if !pending.sender.is_closed() {
                batch.push(pending);
            }
        }
        queue.worker_count -= usize::from(batch.is_empty());
        Some(batch).filter(|batch| !batch.is_empty())
    }

    async fn run_single_item(&self, item: &C) -> Result<Option<SqlRow>> {
        let attempt = || async { self.run_batch(&[item]).await?.and_then(|mut results| results.pop()).transpose() };
        self.contention.run_isolated(item.contention_keys(), attempt).await
    }

    /// Returns a result for each item, or `None` if the statement was rolled back for a cause that may
    /// affect only some: a locked row, or a constraint violation in a batch of several.
    async fn run_batch(&self, items: &[&C]) -> Result<Option<Vec<Result<Option<SqlRow>>>>> {
        match self.run_batch_once(items).await {
            Ok(rows) => Ok(rows.map(|rows| rows.into_iter().map(Ok).collect())),
            Err(PoolError::Other(error)) => Err(error),
            // If the first attempt was applied, the retry returns no row for it. So only an item that has a
            // row has a definite result.
            Err(PoolError::Disconnected(error)) => {
                let rows = self.run_batch_once(items).await?.ok_or_else(|| error.clone())?;
                Ok(Some(rows.into_iter().map(|row| row.map(Some).ok_or_else(|| error.clone())).collect()))
            }
        }
    }

    async fn run_batch_once(&self, items: &[&C]) -> std::result::Result<Option<Vec<Option<SqlRow>>>, PoolError> {
        let (statement, batch_size) = (C::build_statement(self.pool.dialect(), items), items.len());
        let rows = self.pool.with_unchecked_connection(move |connection| {
            Box::pin(async move {
                match connection.run_statement(statement).await {
                    Err(error) if is_lock_timeout(&error) => Ok(None),
                    Err(sqlx::Error::Database(error)) if batch_size > 1 && error.kind() != ErrorKind::Other => Ok(None),
                    rows => rows.map(Some),
                }
            })
        });
        Ok(rows.await?.map(|rows| order_rows_by_index(rows, batch_size)).transpose()?)
    }
}

fn order_rows_by_index(rows: Vec<SqlRow>, batch_size: usize) -> Result<Vec<Option<SqlRow>>> {
    let mut indexed_rows: Vec<_> = (0..batch_size).map(|_| None).collect();
    for row in rows {
        let index: usize = row.decode_row()?;
        indexed_rows[index] = Some(row);
    }
    Ok(indexed_rows)
}
