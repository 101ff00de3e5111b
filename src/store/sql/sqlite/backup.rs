//! SQLite backups, and the mark that prevents serving a backup before it is restored.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::connect::{build_options, build_read_only_options, read_pragma, with_connection};
use super::files::{check_no_orphaned_files, create_private_directory, get_directory, resolve_existing_file};
use crate::store::sql::connection::SqlConnection;
use crate::store::sql::migrate::read_schema_version;
use crate::store::sql::open_error::OpenError;
use crate::store::sql::open_policy::IfMissing;
use crate::store::sql::statement::sql;

/// The mark is in the file header, so that a backup's schema is unchanged and the release that wrote it can
/// still read it.
pub(in crate::store::sql) const SET_BACKUP_MARK: &str = "PRAGMA application_id = 0x52444C42";
pub(in crate::store::sql) const CLEAR_BACKUP_MARK: &str = "PRAGMA application_id = 0";

/// A live database is always in WAL mode, and the copy that any tool's `VACUUM INTO` makes is not.
pub(in crate::store::sql) async fn is_backup(connection: &mut SqlConnection) -> Result<bool, OpenError> {
    Ok(read_pragma::<i64>(connection, "PRAGMA application_id").await? != 0
        || read_pragma::<String>(connection, "PRAGMA journal_mode").await? != "wal")
}

/// A snapshot of a database, marked as a backup, in a temporary file. Dropping it deletes the file.
pub struct PendingBackup {
    file: NamedTempFile,
    destination: PathBuf,
}

impl PendingBackup {
    /// Copies `source`, which may be in use and is only read, into the directory of `destination`.
    pub async fn create(source: &Path, destination: &Path) -> Result<Self, OpenError> {
        let source = resolve_existing_file(source)?;
        // SQLite would apply another database's stale WAL to the copy.
        check_no_orphaned_files(destination)?;
        if destination.symlink_metadata().is_ok() {
            return Err(OpenError::Exists(destination.into()));
        }
        create_private_directory(get_directory(destination))?;
        let directory = get_directory(destination).canonicalize()?;
        let file = tempfile::Builder::new().prefix(".redeal-").suffix(".partial").tempfile_in(directory)?;
        let name =
            file.path().to_str().ok_or_else(|| io::Error::new(ErrorKind::InvalidInput, "the path is not UTF-8"))?;
        with_connection(&build_read_only_options(&source), async |connection| {
            read_schema_version(connection, IfMissing::Fail).await?;
            Ok(connection.run_statement(sql!("VACUUM INTO $1", name)).await.map(drop)?)
        })
        .await?;
        with_connection(&build_options(file.path()), async |connection| {
            connection.run_script(SET_BACKUP_MARK).await?;
            // Generation 0 is the lowest, so a server detects it if this file overwrites its database.
            Ok(connection.run_script("PRAGMA user_version = 0").await?)
        })
        .await?;
        Ok(Self { file, destination: destination.into() })
    }

    /// The path of the temporary file.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// Moves the file to its destination, durably. It never replaces a file.
    pub fn persist(self) -> io::Result<()> {
        self.file.as_file().sync_all()?;
        self.file.persist_noclobber(&self.destination)?;
        #[cfg(unix)]
        std::fs::File::open(get_directory(&self.destination))?.sync_all()?;
        Ok(())
    }
}
