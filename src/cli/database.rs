//! The `--database` option.

use std::env::{self, VarError};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::arguments::expand_home;
use crate::arena::Dependencies;
use crate::store::{DatabaseUrl, IfMissing, SqlStore};

/// This variable is not read through clap, which would treat it as `--database`, and reject `serve --demo`
/// whenever it is set.
const DATABASE_VARIABLE: &str = "REDEAL_DATABASE";

#[derive(clap::Args)]
pub struct DatabaseArg {
    /// A SQLite path or a postgres:// URL [default: $REDEAL_DATABASE, or else a SQLite file in your data directory]
    #[arg(long, global = true, value_name = "PATH|URL")]
    pub database: Option<String>,
}

impl DatabaseArg {
    /// Opens the database, and creates it if it does not exist.
    pub async fn open_or_create(&self) -> Result<Dependencies> {
        Ok(Dependencies::new(Arc::new(self.open_store(IfMissing::Create).await?)))
    }

    /// Opens a database that must exist, so that a mistyped path is not treated as an empty arena.
    pub async fn open_existing(&self) -> Result<Dependencies> {
        Ok(Dependencies::new(Arc::new(self.open_store(IfMissing::Fail).await?)))
    }

    /// Opens a database for a command that only lists its rows, and so must not upgrade it.
    pub async fn open_for_listing(&self) -> Result<Dependencies> {
        Ok(Dependencies::new(Arc::new(self.open_read_only().await?)))
    }

    pub fn resolve_url(&self) -> Result<DatabaseUrl> {
        match (&self.database, env::var(DATABASE_VARIABLE)) {
            (Some(database), _) => parse_database_url(database),
            (None, Ok(database)) if !database.is_empty() => parse_database_url(&database).context(DATABASE_VARIABLE),
            (None, Err(VarError::NotUnicode(_))) => bail!("{DATABASE_VARIABLE} is not UTF-8"),
            (None, _) => {
                let directory = dirs::data_local_dir()
                    .context("cannot determine the user's data directory; specify a database with --database")?;
                Ok(DatabaseUrl::Sqlite(directory.join("redeal").join("redeal.db")))
            }
        }
    }

    /// Formats the `--database` option with which another command opens the same database. A URL is
    /// replaced with a placeholder, since it may contain a password.
    pub fn format_option(&self) -> Result<String> {
        Ok(match (&self.database, self.resolve_url()?) {
            (None, _) => String::new(),
            (Some(_), DatabaseUrl::Sqlite(path)) => {
                format!(" --database {}", shlex::try_quote(&path.to_string_lossy())?)
            }
            (Some(_), DatabaseUrl::Postgres(_)) => " --database URL".into(),
        })
    }

    /// Opens a database or a backup without changing it.
    pub async fn open_read_only(&self) -> Result<SqlStore> {
        open_read_only(&self.resolve_url()?).await
    }

    pub async fn open_store(&self, if_missing: IfMissing) -> Result<SqlStore> {
        let database_url = self.resolve_url()?;
        SqlStore::open(&database_url, if_missing).await.with_context(|| format!("cannot open {database_url}"))
    }
}

pub async fn open_read_only(database_url: &DatabaseUrl) -> Result<SqlStore> {
    SqlStore::open_read_only(database_url).await.with_context(|| format!("cannot open {database_url}"))
}

fn parse_database_url(address: &str) -> Result<DatabaseUrl> {
    Ok(match address.parse()? {
        DatabaseUrl::Sqlite(path) => DatabaseUrl::Sqlite(expand_home(path)?),
        database_url => database_url,
    })
}
