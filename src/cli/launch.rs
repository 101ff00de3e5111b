//! The options by which `check` and `eval --tools` start someone's server.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::arguments::build_path_parser;
use crate::check::{ConfigSource, STATE_DIRECTORY, ServerSpec};
use crate::terminal::print_diagnostic;

#[derive(clap::Args)]
pub struct LaunchArgs {
    /// Pass this variable to the server, which inherits no others; may be repeated
    #[arg(long, value_name = "NAME[=VALUE]")]
    pub env: Vec<String>,
    /// Copy this directory's contents into each new {state_dir}
    #[arg(long, value_name = "DIR", value_parser = build_path_parser())]
    pub fixture: Option<PathBuf>,
    /// Run this shell command before each fresh start, to reset external state
    #[arg(long, value_name = "COMMAND")]
    pub reset_command: Option<String>,
    /// A client's credential for an HTTP server; `check` takes two, for clients that must not see each other's data
    #[arg(long = "client-header", value_name = "HEADER: VALUE")]
    pub client_headers: Vec<String>,
    /// Let the server make outgoing connections
    #[arg(long)]
    pub allow_network: bool,
    /// Let the server write to this file or directory; may be repeated
    #[arg(long, value_name = "PATH", value_parser = build_path_parser())]
    pub allow_write: Vec<PathBuf>,
}

impl LaunchArgs {
    /// The command's relative paths start from `directory`.
    pub fn build_spec(&self, command: Vec<String>, url: Option<String>, directory: &Path) -> Result<ServerSpec> {
        self.extend_spec(ServerSpec { command, url, ..ServerSpec::default() }, directory)
    }

    /// `url` replaces that of the configuration.
    pub fn build_configured_spec(&self, config: ConfigSource, url: Option<String>) -> Result<ServerSpec> {
        let (server, mut env) = (config.read_server()?, Vec::new());
        let is_passed = |name: &String| self.env.iter().any(|variable| variable.split('=').next() == Some(name));
        for (name, value) in server.env.iter().filter(|(name, _)| !is_passed(name)) {
            // A value with a placeholder was written for Redeal. Any other can be a credential for a real service.
            if value.as_ref().is_some_and(|value| value.contains(STATE_DIRECTORY) || value.contains("{port}")) {
                env.push(name.clone());
            } else {
                print_diagnostic(format_args!("note: the server does not get {name} unless --env names it"));
            }
        }
        let (command, url, config) = (server.command, url.or(server.url), Some(config));
        self.extend_spec(ServerSpec { command, url, env, config, ..ServerSpec::default() }, &server.directory)
    }

    fn extend_spec(&self, spec: ServerSpec, directory: &Path) -> Result<ServerSpec> {
        let to_absolute = |path: &PathBuf| std::path::absolute(path);
        let mut spec = ServerSpec {
            env: [&spec.env[..], &self.env].concat(),
            fixture: self.fixture.as_ref().map(to_absolute).transpose()?,
            reset_command: self.reset_command.clone(),
            client_headers: self.client_headers.clone(),
            allow_network: self.allow_network,
            allow_write: self.allow_write.iter().map(to_absolute).collect::<io::Result<_>>()?,
            ..spec
        };
        spec.resolve_paths(directory);
        Ok(spec)
    }
}

/// Returns whether the server runs in the sandbox, and fails if it cannot and the user does not allow that.
pub fn confirm_sandbox(spec: &ServerSpec, allows_unsandboxed: bool) -> Result<bool> {
    let Err(reason) = spec.check_sandbox() else { return Ok(true) };
    let risk = format!("{reason:#}, so generated calls could change or delete any data that the server can reach");
    if !allows_unsandboxed {
        ensure!(io::stdin().is_terminal() && io::stderr().is_terminal(), "{risk}; --allow-unsandboxed accepts that");
        print_diagnostic(format_args!("warning: {risk}. Continue? [y/N]"));
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(matches!(&*answer.trim().to_lowercase(), "y" | "yes"), "the server was not started");
    }
    Ok(false)
}
