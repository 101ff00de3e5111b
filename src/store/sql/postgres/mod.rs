//! PostgreSQL's connection settings, TLS and session settings.

#![expect(clippy::disallowed_methods, reason = "a simulation opens its connections before it starts")]

mod config;
mod parameters;
mod session;
mod tls;
mod tunnel;

pub use config::PostgresConfig;
pub(super) use session::{MIGRATION_SETTINGS, POOL_SETTINGS, read_backend_id, require_durability};
