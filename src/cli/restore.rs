//! `redeal restore`

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::arguments::build_path_parser;
use super::backup::{copy_and_verify_database, report_difference};
use super::database::DatabaseArg;
use super::output::OutputArgs;
use super::verify::verify_database_at_url;
use crate::arena::{Dependencies, close_open_tables};
use crate::store::{DatabaseUrl, SqlStore};
use crate::terminal::{format_count, print_diagnostic};

/// The credential kinds that a restore retains: passwords, the first-start record, and sign-in throttles.
/// Any other kind may have been revoked or used since the backup.
const RETAINED_CREDENTIAL_KINDS: &[&str] = &["lock", "first_start", "attempts"];

/// Make a backup safe to serve: verify it, close its open tables and revoke its tokens
#[derive(clap::Args)]
pub struct Args {
    /// A SQLite backup to copy to --database, which must not exist; without it, --database is restored in place
    #[arg(value_parser = build_path_parser())]
    file: Option<PathBuf>,
    /// Keep the backup's tokens, sign-ins, links and invitations, even those revoked or used since
    #[arg(long)]
    keep_tokens: bool,
    /// Restore a database even if it is not marked as a backup, or does not verify
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    database: DatabaseArg,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub async fn run_command(self) -> Result<ExitCode> {
        let database_url = self.database.resolve_url()?;
        let (copy, report) = match (&self.file, &database_url) {
            (None, _) => (None, verify_database_at_url(&database_url).await?),
            (Some(file), DatabaseUrl::Sqlite(path)) => {
                copy_and_verify_database(file, path).await.map(|(copy, report)| (Some(copy), report))?
            }
            (Some(_), DatabaseUrl::Postgres(_)) => {
                bail!("load a PostgreSQL database with pg_restore, then run `redeal restore` without FILE");
            }
        };
        match &report.difference {
            Some(difference) if self.force => print_diagnostic(format_args!("not verified: {difference}")),
            Some(difference) => {
                return report_difference(&self.output, difference, "nothing was restored; --force overrides this");
            }
            None => {}
        }
        if let Some(copy) = copy {
            copy.persist().with_context(|| format!("cannot create {database_url}"))?;
        }

        // The database is marked as a backup until the last step, so an interrupted restore cannot be served.
        let store = SqlStore::open_for_restore(&database_url, self.force).await;
        let store = Arc::new(store.with_context(|| format!("cannot restore {database_url}"))?);
        let closed = close_open_tables(&Dependencies::new(store.clone())).await?;
        for damage in &closed.damage_messages {
            print_diagnostic(format_args!("skipped {damage}"));
        }
        if !self.keep_tokens {
            store.revoke_all_access(RETAINED_CREDENTIAL_KINDS).await?;
        }
        store.finish_restore().await?;

        let mut summary =
            format!("restored {database_url}, and closed {}", format_count(closed.table_count, "open table"));
        if !self.keep_tokens {
            summary += "\nEvery token and sign-in is revoked. Owners sign in again, or get one from `redeal owner token NAME`.";
        }
        let result = json!({
            "verified": report.difference.is_none(),
            "closed_tables": closed.table_count,
            "tokens_revoked": !self.keep_tokens,
        });
        self.output.print_success(&result, summary)
    }
}
