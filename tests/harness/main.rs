//! Tests of the harness, on systems other than the arena.

#![expect(clippy::disallowed_methods, reason = "these tests run in real time")]

#[cfg(unix)]
mod process;
mod proxy;
mod proxy_fixture;
mod shrink;
