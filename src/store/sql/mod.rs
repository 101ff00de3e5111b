//! One store implementation for SQLite and PostgreSQL.
//!
//! Each query is written once, in the SQL that both support, with `$1`, `$2`... as its parameters. They
//! differ only in how they are opened (`open/`) and in the trigger that applies a commit
//! (`migrations/`). SQLite is compiled with the options in `.cargo/config.toml`.

mod batcher;
mod blocking_connection;
mod blocking_database;
mod call_limits;
mod commit;
mod compression;
mod connection;
mod connection_target;
mod contention;
mod credentials;
mod database_url;
mod dialect;
mod driver_errors;
mod health;
mod identity;
mod load;
mod migrate;
mod open;
mod open_error;
mod open_policy;
mod pool;
mod postgres;
mod queries;
mod restore;
mod row;
mod sql_store;
mod sqlite;
mod statement;
mod statement_fault;
mod store;
mod temp_database;

pub use blocking_database::BlockingDatabase;
pub use database_url::DatabaseUrl;
pub use open_error::OpenError;
pub use open_policy::IfMissing;
pub use postgres::PostgresConfig;
pub use sql_store::SqlStore;
pub use sqlite::{PendingBackup, wait_for_closing_databases};
pub use statement_fault::StatementFault;
pub use temp_database::TempDatabase;
