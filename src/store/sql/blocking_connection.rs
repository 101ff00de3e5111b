//! A connection that blocks its caller's thread until each statement completes.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use async_trait::async_trait;
use parking_lot::Mutex;
use sqlx::SqlStr;
use tokio::task::coop::unconstrained;

use super::connection::{SqlConnection, StatementExecutor};
use super::dialect::Dialect;
use super::driver_errors::is_host_failure;
use super::row::SqlRow;
use super::statement::Statement;
use super::statement_fault::StatementFault;
use crate::store::error::StoreError;

pub(super) struct BlockingConnection {
    connection: Mutex<SqlConnection>,
    dialect: Dialect,
    pub statement_count: AtomicU64,
    /// The first error that the host caused.
    pub host_failure: OnceLock<StoreError>,
    /// The fault of the next statement.
    pub next_fault: Mutex<Option<StatementFault>>,
}

impl BlockingConnection {
    pub fn new(connection: SqlConnection) -> Self {
        let (dialect, connection) = (connection.dialect(), Mutex::new(connection));
        let (statement_count, host_failure, next_fault) = Default::default();
        Self { connection, dialect, statement_count, host_failure, next_fault }
    }

    pub fn run_blocking<T>(
        &self,
        operation: impl AsyncFnOnce(&mut SqlConnection) -> sqlx::Result<T>,
    ) -> sqlx::Result<T> {
        self.statement_count.fetch_add(1, Relaxed);
        // Inside a tokio task, an exhausted cooperative budget would defer a wakeup until this call returns.
        let result = futures::executor::block_on(unconstrained(operation(&mut self.connection.lock())));
        result.inspect_err(|error| {
            if is_host_failure(error) {
                _ = self.host_failure.set(StoreError::Unavailable(error.to_string()));
            }
        })
    }
}

#[async_trait]
impl StatementExecutor for BlockingConnection {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    async fn run_statement(&self, statement: Statement) -> sqlx::Result<Vec<SqlRow>> {
        let run_statement = || self.run_blocking(async |connection| connection.run_statement(statement).await);
        let Some(fault) = self.next_fault.lock().take() else { return run_statement() };
        if fault == StatementFault::ResponseLost {
            run_statement()?;
        }
        Err(fault.to_driver_error())
    }

    async fn run_script(&self, text: SqlStr) -> sqlx::Result<()> {
        self.run_blocking(async |connection| connection.run_script(text).await)
    }
}
