//! Temporary databases, for simulations on PostgreSQL, tests and benchmarks.

use std::sync::Arc;

use sqlx::AssertSqlSafe;
use tempfile::TempDir;
use url::Url;

use super::database_url::DatabaseUrl;
use super::open::postgres;
use super::open_error::OpenError;
use super::open_policy::IfMissing;
use super::postgres::PostgresConfig;
use super::sql_store::SqlStore;
use crate::entropy::{SystemEntropy, generate_bytes};

const DEADLOCK_DETECTED: &str = "40P01";

/// A new, empty database, isolated from all others.
pub struct TempDatabase {
    pub store: Arc<SqlStore>,
    /// The `--database` value that opens this database. It contains the URL's password, if there was one.
    pub address: String,
    storage: TempStorage,
}

enum TempStorage {
    Directory(TempDir),
    Schema { name: String, server: Box<PostgresConfig> },
}

impl TempDatabase {
    /// Creates a SQLite file in a temporary directory, which is removed on drop.
    pub async fn create_sqlite() -> Result<Self, OpenError> {
        let directory = tempfile::Builder::new().prefix("redeal-").tempdir()?;
        let path = directory.path().join("scratch.db");
        let store = SqlStore::open(&DatabaseUrl::Sqlite(path.clone()), IfMissing::Create).await?.into();
        Ok(Self { store, address: path.display().to_string(), storage: TempStorage::Directory(directory) })
    }

    /// Creates a schema with a random name in the database at `url`. Only [`Self::drop_database`] removes it.
    pub async fn create_postgres(url: &str) -> Result<Self, OpenError> {
        let server: PostgresConfig = url.parse()?;
        let name = format!("redeal_scratch_{}", const_hex::encode(generate_bytes::<8>(&SystemEntropy)));
        let mut address = Url::parse(url).expect("`url` was parsed above");
        address.query_pairs_mut().append_pair("options", &format!("-csearch_path={name}"));
        let database_url = address.as_str().parse()?;

        run_ddl_script(&server, format!("CREATE SCHEMA {name}")).await?;
        let storage = TempStorage::Schema { name, server: server.into() };
        match SqlStore::open(&database_url, IfMissing::Create).await {
            Ok(store) => Ok(Self { store: store.into(), address: address.into(), storage }),
            Err(error) => {
                _ = storage.remove_storage().await;
                Err(error)
            }
        }
    }

    /// Removes the database and all its data.
    pub async fn drop_database(self) -> Result<(), OpenError> {
        drop(self.store);
        self.storage.remove_storage().await
    }
}

impl TempStorage {
    async fn remove_storage(self) -> Result<(), OpenError> {
        match self {
            Self::Directory(directory) => Ok(directory.close()?),
            Self::Schema { name, server } => run_ddl_script(&server, format!("DROP SCHEMA {name} CASCADE")).await,
        }
    }
}

async fn run_ddl_script(server: &PostgresConfig, script: String) -> Result<(), OpenError> {
    let mut connection = postgres::connect_for_migration(server).await?;
    // Dropping a schema locks its tables one at a time, and can deadlock with a call that is still running.
    while let Err(error) = connection.run_script(AssertSqlSafe(script.as_str())).await {
        if error.as_database_error().and_then(|error| error.code()).as_deref() != Some(DEADLOCK_DETECTED) {
            return Err(error.into());
        }
    }
    Ok(connection.close().await?)
}
