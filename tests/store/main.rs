//! Contract tests for the three stores, and tests that are specific to SQLite or PostgreSQL.
//!
//! The PostgreSQL tests are ignored by default: `.ci/postgres cargo test --test store -- --ignored`.

#![expect(clippy::disallowed_methods, reason = "these tests run in real time")]

#[macro_use]
mod fixture;

mod backup;
mod cluster;
mod commit;
#[path = "../common/mod.rs"]
mod common;
#[cfg(unix)]
mod connections;
mod contention;
mod corpus;
mod credentials;
mod durability;
mod files;
mod health;
mod helpers;
mod identity;
#[path = "../common/player.rs"]
mod player;
mod postgres;
mod processes;
mod queries;
mod races;
mod sql;
mod sqlite;
mod table_cache;
mod tls;
mod upgrades;
