//! How a pool opens its connections.

use std::sync::Arc;

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions};

use super::connection::{SqlConnection, StatementExecutor};
use super::dialect::Dialect;
use super::postgres::PostgresConfig;
use super::sqlite::FileGuard;
use crate::store::error::Result;

/// A pool's connection options, and the script that each new connection runs.
#[derive(Clone)]
pub(super) enum ConnectionTarget {
    Sqlite { options: Box<SqliteConnectOptions>, setup_script: String, guard: Option<Arc<FileGuard>> },
    Postgres { config: Box<PostgresConfig>, setup_script: String },
    Injected(Arc<dyn StatementExecutor>),
}

impl ConnectionTarget {
    pub fn dialect(&self) -> Dialect {
        match self {
            Self::Sqlite { .. } => Dialect::Sqlite,
            Self::Postgres { .. } => Dialect::Postgres,
            Self::Injected(executor) => executor.dialect(),
        }
    }

    pub async fn open_connection(&self) -> sqlx::Result<SqlConnection> {
        let (mut connection, setup_script) = match self {
            Self::Sqlite { options, setup_script, .. } => {
                (SqlConnection::Sqlite(options.connect().await?), setup_script)
            }
            Self::Postgres { config, setup_script } => (SqlConnection::Postgres(config.connect().await?), setup_script),
            Self::Injected(executor) => return Ok(SqlConnection::Injected(executor.clone())),
        };
        connection.run_script(AssertSqlSafe(setup_script.clone())).await?;
        Ok(connection)
    }

    /// Fails if the database's files are no longer those that were opened.
    pub async fn check_files(&self) -> Result<()> {
        match self {
            Self::Sqlite { guard: Some(guard), .. } => guard.check_files().await,
            _ => Ok(()),
        }
    }
}
