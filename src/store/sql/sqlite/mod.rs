//! SQLite's files, connection options and backups.

pub(super) mod backup;
pub(super) mod connect;
pub(super) mod files;
mod guard;

pub use backup::PendingBackup;
pub(super) use guard::FileGuard;
pub use guard::wait_for_closing_databases;
