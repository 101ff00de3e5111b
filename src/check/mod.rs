//! `redeal check`: tests any MCP server for lost writes, duplicate effects and leaks, without a model of it.
//!
//! 1. `server` starts it in a sandbox, on a fresh state directory each time.
//! 2. `discovery` finds valid calls, and for each write the reads that show its effect.
//! 3. `workloads` turns those into trials with races and faults, which `trial` executes.
//! 4. `oracle` compares a trial with sequential, fault-free runs of the same calls.
//! 5. `finding` confirms and shrinks a violation, and `report` saves it with its [`Reproducer`].
//!
//! `redeal eval --tools` starts servers with `server` too, and observes them with `state`.
//!
//! It depends on the harness, and not on the arena.

#![expect(clippy::disallowed_methods, reason = "a check runs real processes in real time")]

mod discovery;
mod finding;
mod oracle;
mod property;
mod reply;
mod report;
mod reproducer;
mod result;
mod run;
mod search;
mod server;
mod session;
mod state;
mod success;
mod template;
mod trial;
mod words;
mod workloads;
mod writer;

pub use discovery::{is_idempotency_key, read_example_calls};
pub use property::Property;
pub use reply::ToolReply;
pub use report::{ReportView, open_output_directory};
pub use reproducer::Reproducer;
pub use result::{CheckReport, CheckVerdict};
pub use run::{CheckRun, CheckSettings};
pub use server::{
    ConfigSource, Launcher, McpClient, ProxiedServer, ServerSpec, ShellOutput, ToolInfo, ToolKind, Workspace,
};
pub use state::{Determinism, EffectRelation, ObservedEffect, StateObserver};
pub use template::STATE_DIRECTORY;
