//! A real database for simulations.
//!
//! Any number of stores share its two connections. Each store has its own batchers and pools, on an injected
//! [`Runtime`]. Only a statement's execution is real, and it blocks the thread, so a simulation observes neither
//! its duration nor a suspension of the process.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sqlx::{AssertSqlSafe, ConnectOptions};

use super::blocking_connection::BlockingConnection;
use super::connection::{SqlConnection, StatementExecutor};
use super::connection_target::ConnectionTarget;
use super::dialect::Dialect;
use super::migrate::apply_migrations;
use super::open::sqlite::{READER_POOL_SIZE, READER_SETTINGS, WRITER_POOL_SIZE};
use super::open_error::OpenError;
use super::open_policy::IfMissing;
use super::pool::Pool;
use super::row::decode_rows;
use super::sql_store::SqlStore;
use super::sqlite::connect::build_options;
use super::statement::sql;
use super::statement_fault::StatementFault;
use crate::runtime::Runtime;
use crate::store::error::Result as StoreResult;

const SQLITE_PAGE_BYTES: u64 = 4_096;
/// These timeouts measure real time, so a suspended process would exceed them.
const DISABLE_POSTGRES_TIMEOUTS: &str = "SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0";

pub struct BlockingDatabase {
    reader: Arc<BlockingConnection>,
    writer: Arc<BlockingConnection>,
    reader_pool_size: usize,
    writer_pool_size: usize,
}

impl BlockingDatabase {
    /// Creates an empty SQLite database of at most `max_bytes`, in memory. It uses no file.
    pub fn create_sqlite(max_bytes: u64) -> Result<Self, OpenError> {
        static DATABASE_COUNT: AtomicU64 = AtomicU64::new(0);
        let name = format!("file:redeal-{}", DATABASE_COUNT.fetch_add(1, Relaxed));
        let options = build_options(Path::new(&name)).in_memory(true).shared_cache(true);
        futures::executor::block_on(async {
            let mut writer = SqlConnection::Sqlite(options.connect().await?);
            apply_migrations(&mut writer, IfMissing::Create).await?;
            let size_limit = format!("PRAGMA max_page_count = {}", max_bytes.div_ceil(SQLITE_PAGE_BYTES));
            writer.run_script(AssertSqlSafe(size_limit)).await?;
            let mut reader = SqlConnection::Sqlite(options.connect().await?);
            reader.run_script(READER_SETTINGS).await?;
            Ok(Self::new(reader, writer, READER_POOL_SIZE, WRITER_POOL_SIZE))
        })
    }

    /// Connects to the PostgreSQL database of `store`, with the same settings. The current tokio runtime drives the
    /// sockets, so it must have a worker thread and outlive the result.
    pub async fn connect_postgres(store: &SqlStore) -> Result<Self, OpenError> {
        let mut reader = store.readers.target.open_connection().await?;
        let mut writer = store.writers.target.open_connection().await?;
        for connection in [&mut reader, &mut writer] {
            connection.run_script(DISABLE_POSTGRES_TIMEOUTS).await?;
        }
        Ok(Self::new(reader, writer, store.readers.size, store.writers.size))
    }

    fn new(reader: SqlConnection, writer: SqlConnection, reader_pool_size: usize, writer_pool_size: usize) -> Self {
        let [reader, writer] = [reader, writer].map(|connection| Arc::new(BlockingConnection::new(connection)));
        Self { reader, writer, reader_pool_size, writer_pool_size }
    }

    /// Creates one server's store, which runs its tasks and timeouts on `runtime`.
    pub fn open_store(&self, runtime: Arc<dyn Runtime>) -> SqlStore {
        let readers =
            Pool::new_for_reading(ConnectionTarget::Injected(self.reader.clone()), self.reader_pool_size, runtime);
        let writer_target = ConnectionTarget::Injected(self.writer.clone());
        SqlStore::new(readers.clone(), Pool::new_for_writing(writer_target, self.writer_pool_size, readers))
    }

    /// Makes the next statement that writes fail, or cancels that if `fault` is `None`.
    pub fn set_write_fault(&self, fault: Option<StatementFault>) {
        *self.writer.next_fault.lock() = fault;
    }

    pub fn is_sqlite(&self) -> bool {
        self.writer.dialect() == Dialect::Sqlite
    }

    /// Returns the number of statements that have been executed.
    pub fn count_statements(&self) -> u64 {
        self.reader.statement_count.load(Relaxed) + self.writer.statement_count.load(Relaxed)
    }

    /// Fails if the host has caused any statement to fail, for example with a full disk or a closed connection.
    pub fn check_host(&self) -> StoreResult<()> {
        self.reader.host_failure.get().or(self.writer.host_failure.get()).cloned().map_or(Ok(()), Err)
    }

    /// Empties a SQLite database. Unlike creating another, this keeps its schema and its prepared statements.
    pub fn clear_sqlite(&self) -> Result<(), OpenError> {
        // A foreign key refers only to a table that was created earlier.
        let query = sql!(
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'redeal_migrations' ORDER BY rowid DESC"
        );
        let tables: Vec<String> =
            decode_rows(self.reader.run_blocking(async |reader| reader.run_statement(query).await)?)?;
        let script = String::from_iter(tables.iter().map(|table| format!("DELETE FROM {table};")));
        Ok(self.writer.run_blocking(async |writer| writer.run_script(AssertSqlSafe(script)).await)?)
    }
}
