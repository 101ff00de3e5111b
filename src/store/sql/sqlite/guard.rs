//! Detects that an open database's files were deleted, replaced or overwritten, and closes the database.
//!
//! SQLite keeps using its descriptors, so it would acknowledge commits that a restart would lose. Deletion
//! and replacement change a path's inode. An overwrite does not, so each open increments a generation
//! number in the file's header, which is lower in any earlier copy.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use parking_lot::{Mutex, RwLock};
use sqlx::AssertSqlSafe;

use super::connect::{build_options, read_pragma, with_connection};
use super::files::{append_suffix, get_directory};
use crate::store::error::{Result, StoreError};
use crate::store::sql::connection::SqlConnection;
use crate::store::sql::open_error::OpenError;
use crate::time::{Clock, SystemClock};

/// A generation is at least the seconds since this Unix time, so that it exceeds those of other
/// databases too. It fits the header's 32 bits until 2088.
const GENERATION_EPOCH: i64 = 1_600_000_000;
const LOCK_RETRY_DELAY: Duration = Duration::from_millis(5);
const LOCK_ATTEMPTS: u32 = 400;

/// Each database holds a read lock on this while it closes.
static CLOSING: RwLock<()> = RwLock::new(());

/// Blocks while another thread closes a SQLite database, so that process exit does not interrupt its checkpoint.
pub fn wait_for_closing_databases() {
    drop(CLOSING.write());
}

/// A device and an inode.
type FileId = (u64, u64);
/// A file's length and modification time. In WAL mode, only a checkpoint changes those of the main file.
type FileVersion = (u64, Option<SystemTime>);

pub(in crate::store::sql) struct FileGuard {
    canonical_path: PathBuf,
    /// The path that a restart would open, then the `-wal` and `-shm` files.
    files: Vec<(PathBuf, FileId)>,
    /// The main file's version and generation at the last successful check.
    verified: Mutex<(FileVersion, i64)>,
    /// This connection keeps the `-wal` and `-shm` files from being deleted, and is closed last.
    connection: futures::lock::Mutex<Option<SqlConnection>>,
    failure: OnceLock<StoreError>,
}

impl FileGuard {
    /// `connection` is open on `canonical_path`, to which `path` resolves, in WAL mode.
    pub(in crate::store::sql) async fn new(
        path: &Path,
        canonical_path: &Path,
        mut connection: SqlConnection,
    ) -> std::result::Result<Self, OpenError> {
        // Reads must work on a full disk. The previous generation then still detects older copies.
        if increment_generation(&mut connection).await.is_err() {
            _ = connection.run_script("ROLLBACK").await;
        }
        let paths =
            [std::path::absolute(path)?, append_suffix(canonical_path, "-wal"), append_suffix(canonical_path, "-shm")];
        let files = paths.into_iter().map(|path| fs::metadata(&path).map(|metadata| (path, get_file_id(&metadata))));
        let version = get_file_version(&fs::metadata(canonical_path)?);
        Ok(Self {
            canonical_path: canonical_path.into(),
            files: files.collect::<io::Result<_>>()?,
            verified: Mutex::new((version, read_main_file_generation(canonical_path).await?)),
            connection: Some(connection).into(),
            failure: OnceLock::new(),
        })
    }

    /// Fails if a restart would not find what this process has written. Such a failure is permanent.
    pub async fn check_files(&self) -> Result<()> {
        if let Some(failure) = self.failure.get() {
            return Err(failure.clone());
        }
        let mut main_version = None;
        for (path, id) in &self.files {
            match fs::metadata(path) {
                Ok(metadata) if get_file_id(&metadata) == *id => {
                    _ = main_version.get_or_insert(get_file_version(&metadata))
                }
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    return Err(StoreError::Unavailable(format!("cannot inspect {}: {error}", path.display())));
                }
                _ => return Err(Box::pin(self.handle_replacement(path)).await),
            }
        }
        match main_version.filter(|&version| version != self.verified.lock().0) {
            Some(version) => Box::pin(self.check_generation(version)).await,
            None => Ok(()),
        }
    }

    /// Checkpoints the WAL into the original main file. That preserves its commits if only the WAL was
    /// deleted, and prevents it from being applied to a replacement file.
    async fn handle_replacement(&self, path: &Path) -> StoreError {
        let mut connection = self.connection.lock().await;
        if let Some(connection) = connection.as_mut().filter(|_| self.failure.get().is_none()) {
            _ = connection.run_script("PRAGMA wal_checkpoint(TRUNCATE)").await;
        }
        self.record_failure(path, "deleted or replaced")
    }

    async fn check_generation(&self, version: FileVersion) -> Result<()> {
        let expected = self.verified.lock().1;
        match read_main_file_generation(&self.canonical_path).await {
            Ok(generation) if generation >= expected => {
                *self.verified.lock() = (version, generation);
                Ok(())
            }
            Ok(_) | Err(OpenError::NotRedealDatabase) => Err(self.record_failure(&self.canonical_path, "overwritten")),
            Err(error) => Err(StoreError::Unavailable(error.to_string())),
        }
    }

    fn record_failure(&self, path: &Path, event: &str) -> StoreError {
        let message = format!("{} was {event} while the database was open; restart this process", path.display());
        self.failure.get_or_init(|| StoreError::Unavailable(message)).clone()
    }
}

/// SQLite's last connection checkpoints and deletes the WAL. If two close concurrently, each detects the
/// other, and neither does so. Processes therefore close under a lock on the directory.
impl Drop for FileGuard {
    fn drop(&mut self) {
        let _closing = CLOSING.read();
        futures::executor::block_on(async {
            let is_intact = self.check_files().await.is_ok();
            let Some(mut connection) = self.connection.get_mut().take() else { return };
            if !is_intact {
                // Closing `connection` would checkpoint into, or delete, the main and `-wal` files at its path, which
                // now belong to another database.
                return std::mem::forget(connection);
            }
            // A passive checkpoint needs no lock, and completes the main file even if the last connection is read-only.
            _ = connection.run_script("PRAGMA wal_checkpoint(PASSIVE)").await;
            let _lock = lock_directory(get_directory(&self.canonical_path));
            _ = connection.close().await;
        });
    }
}

/// Returns `None` if the system cannot lock directories, or if another program keeps `path` locked.
fn lock_directory(path: &Path) -> Option<File> {
    let directory = File::open(path).ok()?;
    for _ in 0..LOCK_ATTEMPTS {
        match directory.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_RETRY_DELAY),
            result => return result.ok().map(|()| directory),
        }
    }
    None
}

async fn increment_generation(connection: &mut SqlConnection) -> std::result::Result<(), OpenError> {
    connection.run_script("BEGIN IMMEDIATE").await?;
    let previous: i64 = read_pragma(connection, "PRAGMA user_version").await?;
    let generation = (previous + 1).max(SystemClock.now().0 / 1000 - GENERATION_EPOCH).min(i32::MAX.into());
    let script = format!("PRAGMA user_version = {generation}; COMMIT; PRAGMA wal_checkpoint(PASSIVE)");
    Ok(connection.run_script(AssertSqlSafe(script)).await?)
}

/// An immutable connection ignores the WAL. `writable_schema` makes it accept a header that counts
/// pages which a checkpoint in progress has yet to append.
async fn read_main_file_generation(path: &Path) -> std::result::Result<i64, OpenError> {
    let options = build_options(path).read_only(true).immutable(true).pragma("writable_schema", "ON");
    with_connection(&options, async |connection| read_pragma(connection, "PRAGMA user_version").await).await
}

fn get_file_version(metadata: &Metadata) -> FileVersion {
    (metadata.len(), metadata.modified().ok())
}

#[cfg(unix)]
fn get_file_id(metadata: &Metadata) -> FileId {
    use std::os::unix::fs::MetadataExt;
    (metadata.dev(), metadata.ino())
}

/// On Windows, a file that SQLite has open cannot be deleted or replaced.
#[cfg(not(unix))]
fn get_file_id(_: &Metadata) -> FileId {
    (0, 0)
}
