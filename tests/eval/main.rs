//! Tests of the retrying client and the evaluator.

#![expect(clippy::disallowed_methods, reason = "these tests run in real time")]

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/player.rs"]
mod player;

mod cli;
mod client;
#[cfg(unix)]
mod commands;
mod compare;
mod effects;
mod external_names;
mod fault_free_scenarios;
mod fixture;
#[cfg(unix)]
mod large_calls;
mod mock_provider;
mod model;
#[cfg(unix)]
mod options;
#[cfg(unix)]
mod output_directory;
mod pages;
#[cfg(target_os = "linux")]
mod processes;
mod providers;
mod recovery;
mod reference;
mod reports;
mod resume;
#[cfg(unix)]
mod secrets;
#[cfg(unix)]
mod shell_agent;
#[cfg(target_os = "linux")]
mod tools;
