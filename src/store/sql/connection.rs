//! A connection to SQLite or PostgreSQL.

use std::sync::Arc;

use async_trait::async_trait;
use sqlx::{PgConnection, SqlStr, SqliteConnection};

use super::dialect::Dialect;
use super::driver_errors::is_lock_timeout;
use super::postgres::require_durability;
use super::row::SqlRow;
use super::statement::{SqlValue, Statement, sql};

/// Each attempt waits up to 100 ms for a locked row, so all attempts complete within a call's timeout.
const MAX_TRANSACTION_ATTEMPTS: u32 = 30;

/// Executes statements in place of a driver's connection. This is the boundary of a simulation.
#[async_trait]
pub(super) trait StatementExecutor: Send + Sync {
    fn dialect(&self) -> Dialect;
    async fn run_statement(&self, statement: Statement) -> sqlx::Result<Vec<SqlRow>>;
    async fn run_script(&self, text: SqlStr) -> sqlx::Result<()>;
}

pub(super) enum SqlConnection {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
    Injected(Arc<dyn StatementExecutor>),
}

impl SqlConnection {
    pub fn dialect(&self) -> Dialect {
        match self {
            Self::Sqlite(_) => Dialect::Sqlite,
            Self::Postgres(_) => Dialect::Postgres,
            Self::Injected(executor) => executor.dialect(),
        }
    }

    /// Runs a statement to completion. Outside a transaction, that includes its commit.
    pub async fn run_statement(&mut self, Statement { text, arguments }: Statement) -> sqlx::Result<Vec<SqlRow>> {
        macro_rules! bind_and_fetch {
            ($connection:ident, $row:path, $list:expr) => {{
                let query = arguments.into_iter().fold(sqlx::query(text), |query, value| match value {
                    SqlValue::Bool(value) => query.bind(value),
                    SqlValue::Integer(value) => query.bind(value),
                    SqlValue::Text(value) => query.bind(value),
                    SqlValue::Blob(value) => query.bind(value),
                    SqlValue::Lines(lines) => query.bind(lines.as_deref().map($list)),
                    SqlValue::Bools(column) => query.bind($list(column)),
                    SqlValue::Integers(column) => query.bind($list(column)),
                    SqlValue::Texts(column) => query.bind($list(Vec::from_iter(column.iter().map(Option::as_deref)))),
                    SqlValue::Blobs(column) => query.bind($list(Vec::from_iter(column.iter().map(Option::as_deref)))),
                });
                Ok(query.fetch_all($connection).await?.into_iter().map($row).collect())
            }};
        }
        match self {
            Self::Sqlite(connection) => {
                bind_and_fetch!(connection, SqlRow::Sqlite, |list| crate::json::to_string(&list))
            }
            Self::Postgres(connection) => bind_and_fetch!(connection, SqlRow::Postgres, std::convert::identity),
            Self::Injected(executor) => executor.run_statement(Statement { text, arguments }).await,
        }
    }

    /// Runs any number of statements that take no arguments.
    pub async fn run_script(&mut self, text: impl sqlx::SqlSafeStr) -> sqlx::Result<()> {
        let text = text.into_sql_str();
        match self {
            Self::Sqlite(connection) => sqlx::raw_sql(text).execute(connection).await.map(drop),
            Self::Postgres(connection) => sqlx::raw_sql(text).execute(connection).await.map(drop),
            Self::Injected(executor) => executor.run_script(text).await,
        }
    }

    /// Fails unless the connection is open and its next write will be durable.
    pub async fn prepare_for_write(&mut self) -> sqlx::Result<()> {
        match self {
            Self::Sqlite(_) | Self::Injected(_) => Ok(()),
            Self::Postgres(connection) => require_durability(connection).await,
        }
    }

    /// Begins a transaction and acquires `lock`. To roll the transaction back, drop the connection.
    pub async fn begin_transaction(&mut self, lock: String) -> sqlx::Result<()> {
        if self.dialect() == Dialect::Sqlite {
            return self.run_script("BEGIN IMMEDIATE").await;
        }
        self.run_script("BEGIN").await?;
        self.run_statement(sql!("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", lock)).await.map(drop)
    }

    /// Runs `statements` as one transaction under `lock`, and returns the rows of the last.
    ///
    /// Batches of commits may be waiting for `lock`. So a transaction that is blocked by a row lock does not
    /// wait long with `lock` held: it rolls back and retries.
    pub async fn run_transaction(&mut self, lock: &str, statements: &[Statement]) -> sqlx::Result<Vec<SqlRow>> {
        for _ in 1..MAX_TRANSACTION_ATTEMPTS {
            match self.try_transaction(lock, statements).await {
                Err(error) if is_lock_timeout(&error) => self.run_script("ROLLBACK").await?,
                result => return result,
            }
        }
        self.try_transaction(lock, statements).await
    }

    async fn try_transaction(&mut self, lock: &str, statements: &[Statement]) -> sqlx::Result<Vec<SqlRow>> {
        self.begin_transaction(lock.into()).await?;
        if self.dialect() == Dialect::Postgres {
            self.run_script("SET LOCAL lock_timeout = '100ms'").await?;
        }
        let mut rows = Vec::new();
        for statement in statements {
            rows = self.run_statement(statement.clone()).await?;
        }
        self.run_script("COMMIT").await?;
        Ok(rows)
    }

    /// Closes the connection and waits for completion. Dropping a connection does not wait.
    pub async fn close(self) -> sqlx::Result<()> {
        match self {
            Self::Sqlite(connection) => sqlx::Connection::close(connection).await,
            Self::Postgres(connection) => sqlx::Connection::close(connection).await,
            Self::Injected(_) => Ok(()),
        }
    }
}
