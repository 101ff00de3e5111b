//! `redeal supervise`, which the harness starts for each child process.

use std::process::ExitCode;

use anyhow::Result;

use super::signals::create_shutdown_token;
use crate::harness::process::supervise_command;

/// Internal: supervise a command for the `redeal` that started this process
#[derive(clap::Args)]
pub struct Args {
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

impl Args {
    pub async fn run_command(self) -> Result<ExitCode> {
        supervise_command(&self.command, create_shutdown_token()?).await.map(|()| ExitCode::SUCCESS)
    }
}
