//! `redeal export`

use std::process::ExitCode;

use anyhow::Result;

use super::database::DatabaseArg;
use super::output::{OutputArgs, print_line};
use crate::ids::TableId;

/// Print a closed table's record, which anyone can verify
#[derive(clap::Args)]
pub struct Args {
    /// A Session's or a Room's id
    id: TableId,
    #[command(flatten)]
    database: DatabaseArg,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub async fn run_command(self) -> Result<ExitCode> {
        let record = crate::arena::export_record(&self.database.open_read_only().await?, self.id).await?;
        // Both output formats are JSON, which terminal escaping would corrupt.
        print_line(if self.output.json {
            serde_json::to_string(&record)
        } else {
            serde_json::to_string_pretty(&record)
        }?)?;
        Ok(ExitCode::SUCCESS)
    }
}
