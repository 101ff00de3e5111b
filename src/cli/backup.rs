//! `redeal backup`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::arguments::build_path_parser;
use super::database::DatabaseArg;
use super::output::OutputArgs;
use super::verify::verify_database_at_url;
use crate::arena::VerificationReport;
use crate::store::{DatabaseUrl, PendingBackup};
use crate::terminal::format_count;

/// Write a verified copy of a SQLite database, which may be in use
#[derive(clap::Args)]
pub struct Args {
    /// The file to create; it must not exist
    #[arg(value_parser = build_path_parser())]
    file: PathBuf,
    /// Write the copy even if it does not verify; the exit status is still 1
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    database: DatabaseArg,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub async fn run_command(self) -> Result<ExitCode> {
        let DatabaseUrl::Sqlite(source) = self.database.resolve_url()? else {
            bail!("`redeal backup` copies SQLite databases; for PostgreSQL, use pg_dump as in docs/databases.md");
        };
        let (backup, report) = copy_and_verify_database(&source, &self.file).await?;
        if let Some(difference) = report.difference.as_ref().filter(|_| !self.force) {
            return report_difference(&self.output, difference, "no backup was written; --force overrides this");
        }
        backup.persist().with_context(|| format!("cannot create {}", self.file.display()))?;
        if let Some(difference) = &report.difference {
            return report_difference(&self.output, difference, "the backup was written with this damage");
        }
        let (file, tables, entries) = (self.file.to_string_lossy(), report.tables, report.entries);
        let result = json!({"verified": true, "file": file, "tables": tables, "entries": entries});
        let (tables, entries) = (format_count(tables, "table"), format_count(entries, "entry"));
        self.output.print_success(&result, format_args!("wrote and verified {file}: {tables}, {entries}"))
    }
}

pub async fn copy_and_verify_database(
    source: &Path,
    destination: &Path,
) -> Result<(PendingBackup, VerificationReport)> {
    let backup = PendingBackup::create(source, destination).await;
    let backup = backup.with_context(|| format!("cannot copy {} to {}", source.display(), destination.display()))?;
    let report = verify_database_at_url(&DatabaseUrl::Sqlite(backup.path().into())).await?;
    Ok((backup, report))
}

pub fn report_difference(output: &OutputArgs, difference: &str, consequence: &str) -> Result<ExitCode> {
    let result = json!({"verified": false, "difference": difference});
    output.print_result(&result, format_args!("not verified: {difference}\n{consequence}")).and(Ok(ExitCode::FAILURE))
}
