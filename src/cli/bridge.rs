//! `redeal bridge`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::arguments::build_path_parser;
use crate::eval::run_bridge;

/// Serve an evaluation's endpoint over standard input and output, for a client without HTTP
#[derive(clap::Args)]
pub struct Args {
    /// The mcp.json that `redeal eval` wrote
    #[arg(env = "REDEAL_MCP_CONFIG", value_parser = build_path_parser())]
    config: PathBuf,
    /// The server's name, if the file has several
    #[arg(long = "server", value_name = "NAME")]
    server_name: Option<String>,
}

impl Args {
    pub async fn run_command(self) -> Result<ExitCode> {
        run_bridge(self.config, self.server_name).await.map(|()| ExitCode::SUCCESS)
    }
}
