//! Opens a database as a [`SqlStore`].

pub(super) mod postgres;
pub(super) mod sqlite;

use super::connection_target::ConnectionTarget;
use super::database_url::DatabaseUrl;
use super::open_error::OpenError;
use super::open_policy::{BackupPolicy, IfMissing};
use super::sql_store::SqlStore;

impl SqlStore {
    /// Opens a database and applies pending migrations. A database that is rejected is not modified.
    pub async fn open(database_url: &DatabaseUrl, if_missing: IfMissing) -> Result<Self, OpenError> {
        Self::open_for_writing(database_url, if_missing, BackupPolicy::Reject).await
    }

    /// Opens a database or a backup, of this schema or an older one, and changes nothing in it.
    pub async fn open_read_only(database_url: &DatabaseUrl) -> Result<Self, OpenError> {
        match database_url {
            DatabaseUrl::Sqlite(path) => sqlite::open_read_only(path).await,
            DatabaseUrl::Postgres(config) => postgres::open_read_only(config).await,
        }
    }

    pub(super) async fn open_for_writing(
        database_url: &DatabaseUrl,
        if_missing: IfMissing,
        backup_policy: BackupPolicy,
    ) -> Result<Self, OpenError> {
        match database_url {
            DatabaseUrl::Sqlite(path) => sqlite::open_store(path, if_missing, backup_policy).await,
            DatabaseUrl::Postgres(config) => postgres::open_store(config, if_missing, backup_policy).await,
        }
    }

    /// Reads every page of a SQLite file, and describes the first corruption. On PostgreSQL, whose server
    /// manages the files, it checks nothing.
    pub async fn check_integrity(&self) -> Result<Option<String>, OpenError> {
        match &self.readers.target {
            ConnectionTarget::Sqlite { options, .. } => sqlite::check_integrity(options).await,
            ConnectionTarget::Postgres { .. } | ConnectionTarget::Injected(_) => Ok(None),
        }
    }
}
