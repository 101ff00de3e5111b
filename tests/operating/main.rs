//! Server tests over TCP: races, multiple servers, malformed input, overload and shutdown.

#![expect(clippy::disallowed_methods, reason = "these tests run in real time")]

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/player.rs"]
mod player;

mod corruption;
mod envelope;
mod fixture;
mod isolation;
mod multi_server;
mod observability;
mod outage;
mod overload;
mod races;
mod request_limits;
mod standings;
