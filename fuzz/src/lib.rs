//! The bodies of the fuzz targets. Each `check_input` accepts any bytes, and panics if they expose a bug.
//!
//! This crate does not use libFuzzer, so `tests/fuzz` includes this file and runs it on stable Rust.

#![cfg(any(madsim, test))]

pub mod engine;
mod json;
pub mod mutation;
pub mod record;
#[cfg(madsim)]
pub mod schedule;
pub mod schema;
