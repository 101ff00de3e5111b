//! The errors of opening a database. No message quotes a URL, which may contain a password.

use std::io;
use std::path::PathBuf;

use super::driver_errors::is_foreign_file;
use crate::store::error::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("expected a SQLite path, such as arena.db, or a postgres:// URL; prefix an ambiguous path with ./")]
    UnknownKind,
    #[error("the PostgreSQL connection settings are not valid: {0}")]
    InvalidUrl(String),
    #[error("there is no Redeal database there; `redeal serve` and `redeal owner add` create one")]
    Missing,
    #[error("it is not a Redeal database, and was not modified")]
    NotRedealDatabase,
    #[error("it is from a newer release of Redeal (schema {found}; this release has {known}), and was not modified")]
    NewerSchema { found: usize, known: usize },
    #[error("no schema in the search path exists, or the role has USAGE on none")]
    NoSchema,
    #[error("it is a backup, whose open tables may since have revealed their seeds; run `redeal restore` on it first")]
    Backup,
    #[error("it is not marked as a backup, and may be a live arena; to close its open tables anyway, add --force")]
    NotBackup,
    #[error("{} already exists, and was not modified", .0.display())]
    Exists(PathBuf),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<sqlx::Error> for OpenError {
    fn from(error: sqlx::Error) -> Self {
        if is_foreign_file(&error) { Self::NotRedealDatabase } else { Self::Store(error.into()) }
    }
}
