//! The command-line interface, with one module for each subcommand.
//!
//! Results go to standard output and progress to standard error. The exit status is 0 on success, 1 if a
//! check failed, 2 for a usage or setup error, and 3 if too little was tested for a pass.

#![expect(clippy::disallowed_methods, reason = "commands run only on a real machine")]

mod agent;
mod arguments;
mod backup;
mod bridge;
mod check;
mod compare;
mod completions;
mod database;
mod demo;
mod eval;
mod eval_tools;
mod export;
mod launch;
mod output;
mod owner;
mod restore;
mod sandbox;
mod serve;
mod signals;
#[cfg_attr(not(madsim), path = "no_sim.rs")]
mod sim;
mod standings;
mod stdio;
#[cfg(unix)]
mod supervise;
mod verify;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tokio::runtime::Builder;
use tracing_subscriber::prelude::*;

use crate::logging::{LOG_VARIABLE, create_level_filter, create_target_filter};
use crate::terminal::print_diagnostic;

/// An arena, a fault simulator and an evaluator for AI agents that act through MCP.
#[derive(Parser)]
#[command(name = "redeal", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Args),
    Stdio(stdio::Args),
    Owner(owner::Args),
    Agent(agent::Args),
    Standings(standings::Args),
    Export(export::Args),
    Verify(verify::Args),
    Backup(backup::Args),
    Restore(restore::Args),
    Sim(sim::Args),
    Check(Box<check::Args>),
    Eval(Box<eval::Args>),
    Bridge(bridge::Args),
    Compare(compare::Args),
    Completions(completions::Args),
    #[command(hide = true)]
    Sandbox(sandbox::Args),
    #[cfg(unix)]
    #[command(hide = true)]
    Supervise(supervise::Args),
}

/// The definition of every subcommand and option.
pub fn build_command() -> clap::Command {
    Cli::command()
}

pub fn main() -> ExitCode {
    let matches = arguments::ignore_empty_variables(build_command()).get_matches();
    let result = match Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command {
        Command::Serve(args) => run_on_runtime(args.configure_runtime(), args.run_command()),
        Command::Stdio(args) => run_on_default_runtime(args.run_command()),
        Command::Owner(args) => run_on_default_runtime(args.run_command()),
        Command::Agent(args) => run_on_default_runtime(args.run_command()),
        Command::Standings(args) => run_on_default_runtime(args.run_command()),
        Command::Export(args) => run_on_default_runtime(args.run_command()),
        Command::Verify(args) => run_on_default_runtime(args.run_command()),
        Command::Backup(args) => run_on_default_runtime(args.run_command()),
        Command::Restore(args) => run_on_default_runtime(args.run_command()),
        Command::Check(args) => run_on_default_runtime(args.run_command()),
        Command::Eval(args) => run_on_default_runtime(args.run_command()),
        Command::Bridge(args) => run_on_default_runtime(args.run_command()),
        Command::Sim(args) => args.run_command(),
        Command::Sandbox(args) => args.run_command(),
        Command::Compare(args) => args.run_command(),
        Command::Completions(args) => args.run_command(),
        #[cfg(unix)]
        Command::Supervise(args) => run_on_runtime(Builder::new_current_thread(), args.run_command()),
    };
    result.unwrap_or_else(|error| {
        print_diagnostic(format_args!("error: {error:#}"));
        ExitCode::from(2)
    })
}

fn run_on_default_runtime(command: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    run_on_runtime(Builder::new_multi_thread(), command)
}

fn run_on_runtime(mut runtime: Builder, command: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    tracing_subscriber::fmt()
        .with_env_filter(create_level_filter(&std::env::var(LOG_VARIABLE).unwrap_or_default()))
        .with_writer(std::io::stderr)
        .with_ansi(false)
        // The subscriber would report a closed standard error to standard error, and panic.
        .log_internal_errors(false)
        .finish()
        .with(create_target_filter())
        .init();
    let runtime = runtime.enable_all().build()?;
    let result = runtime.block_on(command);
    // A task may still own the database, and closes it when dropped. The shutdown has a timeout because a
    // read of standard input cannot be cancelled, and must not keep the process alive.
    runtime.shutdown_timeout(Duration::from_secs(1));
    crate::store::wait_for_closing_databases();
    result
}
