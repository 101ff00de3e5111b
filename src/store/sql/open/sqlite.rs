//! Opens a SQLite file with private permissions and durable writes, for concurrent use with other processes.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sqlx::ConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteSynchronous};

use crate::runtime::TokioRuntime;
use crate::store::sql::connection::SqlConnection;
use crate::store::sql::connection_target::ConnectionTarget;
use crate::store::sql::dialect::Dialect;
use crate::store::sql::migrate::{apply_migrations, build_compatibility_views, read_schema_version};
use crate::store::sql::open_error::OpenError;
use crate::store::sql::open_policy::{BackupPolicy, IfMissing};
use crate::store::sql::pool::Pool;
use crate::store::sql::sql_store::SqlStore;
use crate::store::sql::sqlite::FileGuard;
use crate::store::sql::sqlite::backup::{SET_BACKUP_MARK, is_backup};
use crate::store::sql::sqlite::connect::{
    OPEN_TIMEOUT, build_inspection_options, build_options, build_read_only_options, read_pragma, with_connection,
};
use crate::store::sql::sqlite::files::{
    check_no_orphaned_files, create_private_file, resolve_existing_file, restrict_permissions,
};
use crate::time::{Clock, SystemClock};

pub(in crate::store::sql) const READER_POOL_SIZE: usize = 4;
pub(in crate::store::sql) const WRITER_POOL_SIZE: usize = 1;
pub(in crate::store::sql) const READER_SETTINGS: &str = "PRAGMA query_only = ON";
/// The timeout for another process's write lock. It is shorter than the pool's call timeout.
const BUSY_TIMEOUT: Duration = Duration::from_secs(4);
const SQLITE_BUSY: &str = "5";

pub(super) async fn open_store(
    path: &Path,
    if_missing: IfMissing,
    backup_policy: BackupPolicy,
) -> Result<SqlStore, OpenError> {
    if if_missing == IfMissing::Create {
        check_no_orphaned_files(path)?;
        create_private_file(path)?;
    }
    let canonical_path = resolve_existing_file(path)?;
    with_connection(&build_inspection_options(&canonical_path), async |connection| {
        let has_schema = read_schema_version(connection, if_missing).await? > 0;
        backup_policy.check_backup_mark(has_schema && is_backup(connection).await?)
    })
    .await?;

    restrict_permissions(&canonical_path)?;
    let options = build_options(&canonical_path).synchronous(SqliteSynchronous::Full);
    let mut connection = SqlConnection::Sqlite(options.connect().await?);
    if let Err(error) = prepare_database(&mut connection, if_missing, backup_policy).await {
        _ = connection.close().await;
        return Err(error);
    }
    let guard = Arc::new(FileGuard::new(path, &canonical_path, connection).await?);

    let build_target = |setup_script: &str| ConnectionTarget::Sqlite {
        options: options.clone().busy_timeout(BUSY_TIMEOUT).into(),
        setup_script: setup_script.into(),
        guard: Some(guard.clone()),
    };
    let readers = Pool::new_for_reading(build_target(READER_SETTINGS), READER_POOL_SIZE, Arc::new(TokioRuntime));
    // With infrequent checkpoints, a page that is written many times is copied once, and under 1% of commits wait for
    // one. The size limit truncates a WAL that grew further, because a reader delayed its checkpoint.
    let settings =
        "PRAGMA wal_autocheckpoint = 30000; PRAGMA journal_size_limit = 134217728; PRAGMA cache_size = -8192";
    Ok(SqlStore::new(readers.clone(), Pool::new_for_writing(build_target(settings), WRITER_POOL_SIZE, readers)))
}

pub(super) async fn open_read_only(path: &Path) -> Result<SqlStore, OpenError> {
    let options = build_read_only_options(&resolve_existing_file(path)?);
    let schema =
        with_connection(&options, async |connection| read_schema_version(connection, IfMissing::Fail).await).await?;
    let setup_script = format!("{} {READER_SETTINGS}", build_compatibility_views(schema, Dialect::Sqlite));
    let target =
        ConnectionTarget::Sqlite { options: options.busy_timeout(BUSY_TIMEOUT).into(), setup_script, guard: None };
    let readers = Pool::new_for_reading(target, READER_POOL_SIZE, Arc::new(TokioRuntime));
    Ok(SqlStore::new(readers.clone(), readers))
}

async fn prepare_database(
    connection: &mut SqlConnection,
    if_missing: IfMissing,
    backup_policy: BackupPolicy,
) -> Result<(), OpenError> {
    if backup_policy != BackupPolicy::Reject {
        connection.run_script(SET_BACKUP_MARK).await?;
    }
    enable_wal_mode(connection).await?;
    apply_migrations(connection, if_missing).await?;
    Ok(connection
        .run_script(sqlx::AssertSqlSafe(format!("PRAGMA busy_timeout = {}", BUSY_TIMEOUT.as_millis())))
        .await?)
}

/// Uses a dedicated connection, since on a large file the check exceeds the pool's timeout.
pub(super) async fn check_integrity(options: &SqliteConnectOptions) -> Result<Option<String>, OpenError> {
    let message: String =
        with_connection(options, async |connection| read_pragma(connection, "PRAGMA quick_check(1)").await).await?;
    // The message may be preceded by a header line.
    Ok(message.lines().last().filter(|&message| message != "ok").map(str::to_owned))
}

/// SQLite does not apply the busy timeout to the lock that this pragma needs, to avoid deadlock, so this
/// function retries.
async fn enable_wal_mode(connection: &mut SqlConnection) -> sqlx::Result<()> {
    const RETRY_DELAY: Duration = Duration::from_millis(10);
    let mut elapsed = Duration::ZERO;
    loop {
        match connection.run_script("PRAGMA journal_mode = WAL").await {
            Err(sqlx::Error::Database(error))
                if error.code().as_deref() == Some(SQLITE_BUSY) && elapsed < OPEN_TIMEOUT =>
            {
                SystemClock.sleep(RETRY_DELAY).await;
                elapsed += RETRY_DELAY;
            }
            result => return result,
        }
    }
}
