//! A connection pool that limits the number of connections, the number of queued calls and each call's duration.
//!
//! sqlx's pool pings each connection on release. That doubles the round trips, and during a network
//! partition the ping never completes, so the pool permanently loses the connection's permit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures::future::{BoxFuture, select};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::call_limits::{CALL_TIMEOUT, MAX_CALLS, build_overload_error, build_stopped_error, build_timeout_error};
use super::connection::SqlConnection;
use super::connection_target::ConnectionTarget;
use super::dialect::Dialect;
use super::driver_errors::{is_disconnection, is_storage_failure};
use super::postgres::read_backend_id;
use super::row::SqlRow;
use super::statement::{Statement, sql};
use crate::runtime::Runtime;
use crate::store::error::{Result, StoreError};

/// Firewalls and load balancers drop idle connections without notice, usually after several minutes.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const BACKEND_POLL_INTERVAL: Duration = Duration::from_millis(500);

pub(super) struct Pool {
    /// The maximum number of connections.
    pub size: usize,
    pub target: ConnectionTarget,
    pub runtime: Arc<dyn Runtime>,
    /// Set when the database rejects a write because the disk is full or the database is read-only.
    pub has_storage_failure: AtomicBool,
    /// In a pool for writing: the pool through which it monitors its backends.
    readers: Option<Arc<Self>>,
    idle: Mutex<Vec<PooledConnection>>,
    connection_permits: Semaphore,
    call_permits: Arc<Semaphore>,
}

struct PooledConnection {
    connection: SqlConnection,
    /// The server process of a PostgreSQL connection for writing.
    backend_id: Option<i64>,
    last_used: Instant,
}

pub(super) enum PoolError {
    /// A reused connection was already closed. The operation was probably not run, but may have been.
    Disconnected(StoreError),
    Other(StoreError),
}

impl From<StoreError> for PoolError {
    fn from(error: StoreError) -> Self {
        Self::Other(error)
    }
}

impl From<PoolError> for StoreError {
    fn from((PoolError::Disconnected(error) | PoolError::Other(error)): PoolError) -> Self {
        error
    }
}

type PoolResult<T> = std::result::Result<T, PoolError>;

impl Pool {
    pub fn new_for_reading(target: ConnectionTarget, size: usize, runtime: Arc<dyn Runtime>) -> Arc<Self> {
        Self::new(target, size, runtime, None)
    }

    pub fn new_for_writing(target: ConnectionTarget, size: usize, readers: Arc<Self>) -> Arc<Self> {
        Self::new(target, size, readers.runtime.clone(), Some(readers))
    }

    fn new(target: ConnectionTarget, size: usize, runtime: Arc<dyn Runtime>, readers: Option<Arc<Self>>) -> Arc<Self> {
        let (connections, calls) = (Semaphore::new(size), Arc::new(Semaphore::new(MAX_CALLS)));
        let (has_storage_failure, idle) = Default::default();
        Arc::new(Self {
            size,
            target,
            runtime,
            has_storage_failure,
            readers,
            idle,
            connection_permits: connections,
            call_permits: calls,
        })
    }

    pub fn dialect(&self) -> Dialect {
        self.target.dialect()
    }

    /// Runs `statement`. A read that fails on a closed connection is retried on a new one.
    pub async fn run_statement(self: &Arc<Self>, statement: Statement) -> Result<Vec<SqlRow>> {
        if self.readers.is_none() {
            let statement = statement.clone();
            match self.with_unchecked_connection(|connection| Box::pin(connection.run_statement(statement))).await {
                Err(PoolError::Disconnected(_)) => {}
                result => return Ok(result?),
            }
        }
        self.with_connection(|connection| Box::pin(connection.run_statement(statement))).await
    }

    /// Runs `operation` on a pooled connection. In a pool for writing, the connection is first checked to
    /// be open and durable.
    pub async fn with_connection<T, F>(self: &Arc<Self>, operation: F) -> Result<T>
    where
        T: Send + 'static,
        F: for<'a> FnOnce(&'a mut SqlConnection) -> BoxFuture<'a, sqlx::Result<T>> + Send + 'static,
    {
        Ok(self.spawn_operation(self.readers.is_some(), operation).await?)
    }

    /// Like [`Self::with_connection`], but skips the check and its round trip.
    pub async fn with_unchecked_connection<T, F>(self: &Arc<Self>, operation: F) -> PoolResult<T>
    where
        T: Send + 'static,
        F: for<'a> FnOnce(&'a mut SqlConnection) -> BoxFuture<'a, sqlx::Result<T>> + Send + 'static,
    {
        self.spawn_operation(false, operation).await
    }

    /// `operation` runs as a separate task, so that cancelling the caller neither aborts a transaction nor
    /// discards a connection.
    async fn spawn_operation<T, F>(self: &Arc<Self>, checks_connection: bool, operation: F) -> PoolResult<T>
    where
        T: Send + 'static,
        F: for<'a> FnOnce(&'a mut SqlConnection) -> BoxFuture<'a, sqlx::Result<T>> + Send + 'static,
    {
        let call = self.call_permits.clone().try_acquire_owned().map_err(|_| build_overload_error())?;
        let (pool, deadline) = (self.clone(), self.runtime.now() + CALL_TIMEOUT);
        let receiver = self.runtime.spawn_with_output(async move {
            let result = pool.run_operation(deadline, checks_connection, operation).await;
            drop((pool, call));
            result
        });
        let result = self.runtime.run_with_deadline(deadline, receiver).await.map_err(|_| build_timeout_error())?;
        result.map_err(|_| build_stopped_error())?
    }

    /// If `operation` fails or times out, its connection is dropped, which rolls back its transaction. The
    /// idle connections are dropped too: after a restart or a partition, each would fail one more call.
    async fn run_operation<T>(
        &self,
        deadline: Instant,
        checks_connection: bool,
        operation: impl for<'a> FnOnce(&'a mut SqlConnection) -> BoxFuture<'a, sqlx::Result<T>>,
    ) -> PoolResult<T> {
        let _permit = self
            .runtime
            .run_with_deadline(deadline, self.connection_permits.acquire())
            .await
            .map_err(|_| build_timeout_error())?;
        self.target.check_files().await?;
        let checkout = self.runtime.run_with_deadline(deadline, self.acquire_connection(checks_connection)).await;
        let (mut pooled, is_reused) =
            checkout.unwrap_or_else(|_| Err(build_timeout_error())).inspect_err(|_| self.idle.lock().clear())?;

        let mut running = operation(&mut pooled.connection);
        let Ok(result) = self.runtime.run_with_deadline(deadline, &mut running).await else {
            self.idle.lock().clear();
            select(running, self.wait_for_backend(pooled.backend_id)).await;
            return Err(build_timeout_error().into());
        };
        drop(running);
        let value = result.map_err(|error| {
            self.idle.lock().clear();
            self.has_storage_failure.fetch_or(is_storage_failure(&error), Ordering::Relaxed);
            if is_reused && is_disconnection(&error) {
                PoolError::Disconnected(error.into())
            } else {
                PoolError::Other(error.into())
            }
        })?;
        self.idle.lock().push(PooledConnection { last_used: self.runtime.now(), ..pooled });
        if self.readers.is_some() {
            self.target.check_files().await?;
        }
        Ok(value)
    }

    /// Returns a connection, and whether it was reused without a check, and so may have been closed.
    async fn acquire_connection(&self, checks_connection: bool) -> Result<(PooledConnection, bool)> {
        if let Some(mut pooled) = self.take_idle_connection() {
            if !checks_connection {
                return Ok((pooled, true));
            }
            match pooled.connection.prepare_for_write().await {
                Ok(()) => return Ok((pooled, false)),
                Err(error) if is_disconnection(&error) => self.idle.lock().clear(),
                Err(error) => return Err(error.into()),
            }
        }
        let mut connection = Box::pin(self.target.open_connection()).await?;
        let backend_id = match &mut connection {
            SqlConnection::Postgres(connection) if self.readers.is_some() => Some(read_backend_id(connection).await?),
            _ => None,
        };
        if checks_connection {
            connection.prepare_for_write().await?;
        }
        Ok((PooledConnection { connection, backend_id, last_used: self.runtime.now() }, false))
    }

    fn take_idle_connection(&self) -> Option<PooledConnection> {
        let mut idle = self.idle.lock();
        if self.dialect() == Dialect::Postgres {
            let now = self.runtime.now();
            idle.retain(|pooled| now - pooled.last_used < IDLE_TIMEOUT);
        }
        idle.pop()
    }

    /// Returns once the backend is known not to be running a statement.
    ///
    /// A backend that waits for a synchronous standby ignores `statement_timeout` and its client's
    /// disconnection. Its connection must count against the pool's size for as long as it waits.
    /// Terminating it would make a commit visible that no standby has.
    fn wait_for_backend(&self, backend_id: Option<i64>) -> BoxFuture<'_, ()> {
        let query = "SELECT 1 FROM pg_stat_activity
                     WHERE pid = $1 AND pid <> pg_backend_pid() AND (state = 'active' OR wait_event = 'SyncRep')";
        Box::pin(async move {
            let Some((readers, backend_id)) = self.readers.as_ref().zip(backend_id) else { return };
            while !readers.run_statement(sql!(query, backend_id)).await.is_ok_and(|rows| rows.is_empty()) {
                self.runtime.sleep(BACKEND_POLL_INTERVAL).await;
            }
        })
    }
}

/// Waits until each SQLite connection has closed, so that the file guard's is the last.
impl Drop for Pool {
    fn drop(&mut self) {
        if self.dialect() == Dialect::Sqlite {
            for pooled in self.idle.get_mut().drain(..) {
                _ = futures::executor::block_on(pooled.connection.close());
            }
        }
    }
}
