//! The SQL store's pools and batchers, and the ways in which its methods run statements.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::batcher::Batcher;
use super::call_limits::run_with_timeout;
use super::commit::CommitRow;
use super::health::WriteProbe;
use super::load::LoadRow;
use super::pool::Pool;
use super::row::{Decode, decode_rows};
use super::statement::Statement;
use crate::store::error::Result;

/// The concurrency limit for writes other than commits, which may wait for a locked row and must leave
/// connections for commits.
const MAX_ACCOUNT_WRITES: usize = 3;

/// A durable database. Its calls need a tokio runtime with timers.
pub struct SqlStore {
    pub(super) readers: Arc<Pool>,
    pub(super) writers: Arc<Pool>,
    pub(super) loads: Arc<Batcher<LoadRow>>,
    pub(super) commits: Arc<Batcher<CommitRow>>,
    account_writes: Semaphore,
    pub(super) write_probe: WriteProbe,
}

impl SqlStore {
    pub(super) fn new(readers: Arc<Pool>, writers: Arc<Pool>) -> Self {
        let (loads, commits) = (Batcher::new(readers.clone()), Batcher::new(writers.clone()));
        let (account_writes, write_probe) = (Semaphore::new(MAX_ACCOUNT_WRITES), WriteProbe::default());
        Self { readers, writers, loads, commits, account_writes, write_probe }
    }

    /// Returns all rows of `query`.
    pub(super) async fn fetch_all<T: Decode>(&self, query: Statement) -> Result<Vec<T>> {
        // PostgreSQL accepts NUL neither in stored text nor in a parameter, so no row can match.
        if query.contains_nul() {
            return Ok(Vec::new());
        }
        decode_rows(self.readers.run_statement(query).await?)
    }

    /// Returns the first row of `query`, if any.
    pub(super) async fn fetch_optional<T: Decode>(&self, query: Statement) -> Result<Option<T>> {
        Ok(self.fetch_all(query).await?.into_iter().next())
    }

    /// Runs a writing `statement` durably, and returns the rows of its `RETURNING` clause.
    pub(super) async fn execute_returning<T: Decode>(&self, statement: Statement) -> Result<Vec<T>> {
        decode_rows(self.limit_account_writes(self.writers.run_statement(statement)).await?)
    }

    async fn limit_account_writes<T>(&self, write: impl Future<Output = Result<T>>) -> Result<T> {
        run_with_timeout(&*self.writers.runtime, async {
            let _permit = self.account_writes.acquire().await;
            write.await
        })
        .await
    }

    /// Like [`Self::execute_returning`], but returns whether `RETURNING` produced any row.
    pub(super) async fn execute_write(&self, statement: Statement) -> Result<bool> {
        Ok(!self.execute_returning::<()>(statement).await?.is_empty())
    }

    /// Runs `statements` as one transaction, and returns whether the last produced any row.
    ///
    /// Transactions with the same `lock` are serialized, so each sees the writes of the previous one. If
    /// `lock` is an owner's or an agent's id, the transaction is also serialized with its commits.
    pub(super) async fn execute_transaction(&self, lock: impl ToString, statements: Vec<Statement>) -> Result<bool> {
        let lock = lock.to_string();
        let transaction = self.writers.with_connection(move |connection| {
            Box::pin(async move { connection.run_transaction(&lock, &statements).await })
        });
        Ok(!self.limit_account_writes(transaction).await?.is_empty())
    }
}
