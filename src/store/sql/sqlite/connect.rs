//! SQLite's connection options, and connections outside any pool.

use std::path::Path;
use std::time::Duration;

use sqlx::ConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;

use super::files::{append_suffix, get_directory, is_writable};
use crate::store::sql::call_limits::MAX_BATCH_SIZE;
use crate::store::sql::connection::SqlConnection;
use crate::store::sql::open_error::OpenError;
use crate::store::sql::row::{Decode, decode_rows};
use crate::store::sql::statement::sql;

/// The busy timeout while opening, when another process may be running a migration.
pub(in crate::store::sql) const OPEN_TIMEOUT: Duration = Duration::from_secs(60);

pub(in crate::store::sql) fn build_options(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new()
        .filename(path)
        // On macOS, an ordinary fsync does not flush the drive's cache.
        .pragma("fullfsync", "ON")
        .pragma("temp_store", "MEMORY")
        .busy_timeout(OPEN_TIMEOUT)
        .statement_cache_capacity(MAX_BATCH_SIZE + 100)
        .row_buffer_size(1024)
        .disable_statement_logging()
}

/// Options for a connection that leaves the files unchanged. On closing, a writable connection removes a
/// WAL that it created, but would also checkpoint an existing WAL into the main file.
pub(in crate::store::sql) fn build_inspection_options(path: &Path) -> SqliteConnectOptions {
    build_options(path).read_only(append_suffix(path, "-wal").exists())
}

/// Like [`build_inspection_options`], but also supports a write-protected file or directory, where SQLite
/// could not create or could not remove a WAL. Without a WAL, the main file is complete.
pub(in crate::store::sql) fn build_read_only_options(path: &Path) -> SqliteConnectOptions {
    if append_suffix(path, "-wal").exists() || is_writable(path) && is_writable(get_directory(path)) {
        build_inspection_options(path)
    } else {
        build_options(path).read_only(true).immutable(true)
    }
}

pub(in crate::store::sql) async fn read_pragma<T: Decode + Default>(
    connection: &mut SqlConnection,
    query: &'static str,
) -> Result<T, OpenError> {
    Ok(decode_rows(connection.run_statement(sql!(query)).await?)?.into_iter().next().unwrap_or_default())
}

/// Runs `operation` on a dedicated connection, which is closed whether or not it succeeds.
pub(in crate::store::sql) async fn with_connection<T>(
    options: &SqliteConnectOptions,
    operation: impl AsyncFnOnce(&mut SqlConnection) -> Result<T, OpenError>,
) -> Result<T, OpenError> {
    let mut connection = SqlConnection::Sqlite(options.connect().await?);
    let result = operation(&mut connection).await;
    connection.close().await?;
    result
}
