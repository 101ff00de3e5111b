//! The server under test: how it is configured, started in a sandbox, called and stopped.

mod client;
mod environment;
mod instance;
mod launcher;
mod mcp_config;
#[cfg(unix)]
mod npx_cache;
mod package_runner;
mod proxied;
mod shell;
mod spec;
mod tools;
mod transport;
mod workspace;

pub use client::{CallError, McpClient};
pub use instance::ServerInstance;
pub use launcher::{Launcher, ServerDescription};
pub use mcp_config::ConfigSource;
pub use proxied::ProxiedServer;
pub use shell::ShellOutput;
pub use spec::ServerSpec;
pub use tools::{ToolInfo, ToolKind};
pub use workspace::Workspace;
