//! Classification of the driver's errors.

use sqlx::sqlite::SqliteError;

use crate::store::error::StoreError;

pub(super) const LOCK_NOT_AVAILABLE: &str = "55P03";
const SQLITE_NOMEM: u32 = 7;
const SQLITE_READONLY: u32 = 8;
const SQLITE_IOERR: u32 = 10;
const SQLITE_FULL: u32 = 13;
const SQLITE_NOTADB: u32 = 26;

/// Whether the server, a pooler or the network closed the connection.
pub(super) fn is_disconnection(error: &sqlx::Error) -> bool {
    // Class 08 is `connection_exception`. 57P01 to 57P05 are the reasons for ending a session.
    matches!(error, sqlx::Error::Io(_)) || has_sqlstate(error, &["08", "57P0"])
}

pub(super) fn is_lock_timeout(error: &sqlx::Error) -> bool {
    has_sqlstate(error, &[LOCK_NOT_AVAILABLE])
}

/// Whether the database cannot store any write, regardless of its content.
pub(super) fn is_storage_failure(error: &sqlx::Error) -> bool {
    // `read_only_sql_transaction`, `disk_full`, and the class `system_error`.
    has_sqlstate(error, &["25006", "53100", "58"])
        || matches!(get_sqlite_code(error), Some(SQLITE_READONLY | SQLITE_IOERR | SQLITE_FULL))
}

/// Whether the cause is the machine, the network or another client, and not the statement.
pub(super) fn is_host_failure(error: &sqlx::Error) -> bool {
    // The classes `insufficient_resources`, `operator_intervention` and `system_error`, and `transaction_timeout`.
    is_disconnection(error)
        || is_lock_timeout(error)
        || has_sqlstate(error, &["53", "57", "58", "25P04"])
        || matches!(get_sqlite_code(error), Some(SQLITE_NOMEM | SQLITE_IOERR | SQLITE_FULL))
}

pub(super) fn is_foreign_file(error: &sqlx::Error) -> bool {
    get_sqlite_code(error) == Some(SQLITE_NOTADB)
}

fn has_sqlstate(error: &sqlx::Error, prefixes: &[&str]) -> bool {
    let error = error.as_database_error().filter(|error| error.try_downcast_ref::<SqliteError>().is_none());
    error.and_then(|error| error.code()).is_some_and(|code| prefixes.iter().any(|prefix| code.starts_with(prefix)))
}

/// The primary result code, which is the low byte of the extended one.
fn get_sqlite_code(error: &sqlx::Error) -> Option<u32> {
    let error = error.as_database_error().filter(|error| error.try_downcast_ref::<SqliteError>().is_some())?;
    Some(error.code()?.parse::<u32>().ok()? & 0xff)
}

/// sqlx's messages contain no statement argument and no part of a URL.
impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}
