//! `redeal verify`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::arguments::build_path_parser;
use super::database::{DatabaseArg, open_read_only};
use super::output::OutputArgs;
use crate::arena::{VerificationReport, verify_database};
use crate::store::DatabaseUrl;
use crate::table::Record;
use crate::terminal::format_count;

/// Replay a record, or every table and the ledger of a database, and report the first difference
#[derive(clap::Args)]
pub struct Args {
    /// A record from `redeal export`; without one, the database is verified
    #[arg(conflicts_with = "database", value_parser = build_path_parser())]
    file: Option<PathBuf>,
    #[command(flatten)]
    database: DatabaseArg,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub async fn run_command(self) -> Result<ExitCode> {
        let (mut result, text) = match &self.file {
            Some(file) => verify_record_file(file)?,
            None => self.verify_selected_database().await?,
        };
        let difference = result.get("difference").and_then(|difference| difference.as_str()).map(str::to_owned);
        result["verified"] = difference.is_none().into();
        match difference {
            None => self.output.print_success(&result, format_args!("verified: {text}")),
            Some(difference) => {
                self.output.print_result(&result, format_args!("not verified: {difference}")).and(Ok(ExitCode::FAILURE))
            }
        }
    }

    async fn verify_selected_database(&self) -> Result<(serde_json::Value, String)> {
        let report = verify_database_at_url(&self.database.resolve_url()?).await?;
        let counts = [(report.tables, "table"), (report.entries, "entry"), (report.accounts, "ranked account")];
        let mut text = counts.map(|(count, noun)| format_count(count, noun)).join(", ");
        if report.accounts_in_play > 0 {
            text += &format!(
                "; {} more were modified during verification, and their totals are unchecked",
                report.accounts_in_play
            );
        }
        Ok((serde_json::to_value(report)?, text))
    }
}

/// Checks the integrity of a database's file and replays its tables, without writing.
pub async fn verify_database_at_url(database_url: &DatabaseUrl) -> Result<VerificationReport> {
    let store = open_read_only(database_url).await?;
    // A replay reads only part of a file. File corruption takes precedence, since it can cause any replay error.
    Ok(match tokio::join!(store.check_integrity(), verify_database(&store)) {
        (Ok(Some(damage)), _) => VerificationReport {
            difference: Some(format!("the file is damaged: {damage}")),
            ..VerificationReport::default()
        },
        (integrity_result, report) => integrity_result.and(Ok(report?))?,
    })
}

fn verify_record_file(file: &Path) -> Result<(serde_json::Value, String)> {
    let text =
        crate::json::read_file(file, Record::MAX_BYTES).with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(!text.starts_with("SQLite format 3\0"), "{} is a database; name it with --database", file.display());
    Ok(match Record::verify_text(&text) {
        Ok(Record { game, rules_version, entries, .. }) => {
            let head_hash = entries.last().map_or_default(|entry| entry.hash);
            let entry_count = format_count(entries.len() as u64, "entry");
            let text = format!("{game}, rules version {rules_version}, {entry_count}, ending in {head_hash}");
            (json!({"game": game, "rules_version": rules_version, "entries": entries.len(), "hash": head_hash}), text)
        }
        Err(error) => (json!({"difference": error.to_string()}), String::new()),
    })
}
