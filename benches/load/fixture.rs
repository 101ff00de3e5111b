//! A temporary database with a `redeal serve` process.

use anyhow::{Context, Result};
use redeal::arena::Dependencies;
use redeal::auth::Provisioner;
use redeal::entropy::SystemEntropy;
use redeal::ids::OwnerId;
use redeal::store::{DatabaseUrl, TempDatabase};
use sqlx::ConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;

use crate::connection::BenchHttpConnection;
use crate::player::UNREACHABLE_RATE_LIMIT;
use crate::process::{BenchServer, build_redeal_command};

#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum DatabaseBackend {
    #[strum(to_string = "SQLite")]
    Sqlite,
    #[strum(to_string = "PostgreSQL")]
    Postgres,
}

pub fn get_postgres_url() -> Result<String> {
    std::env::var("REDEAL_TEST_POSTGRES").context("REDEAL_TEST_POSTGRES is not set; run this under .ci/postgres")
}

impl DatabaseBackend {
    pub async fn create_temp_database(self) -> Result<TempDatabase> {
        Ok(match self {
            Self::Sqlite => TempDatabase::create_sqlite().await?,
            Self::Postgres => TempDatabase::create_postgres(&get_postgres_url()?).await?,
        })
    }
}

pub struct ServerFixture {
    pub server: BenchServer,
    pub database: TempDatabase,
}

impl ServerFixture {
    pub async fn new(backend: DatabaseBackend) -> Result<Self> {
        Self::from_database(backend.create_temp_database().await?)
    }

    pub fn from_database(database: TempDatabase) -> Result<Self> {
        Ok(Self { server: start_server(&database.address)?, database })
    }

    /// Creates an owner, and returns its token.
    pub async fn create_owner_token(&self) -> Result<String> {
        let dependencies = Dependencies::new(self.database.store.clone());
        let (owner, _) = Provisioner(&dependencies).add_owner(&OwnerId::random(&SystemEntropy).to_string()).await?;
        Ok(Provisioner(&dependencies).issue_token(owner.id).await?.expose_secret().into())
    }

    /// Creates an owner, and returns a connection with its token.
    pub async fn connect_new_owner(&self) -> Result<BenchHttpConnection> {
        BenchHttpConnection::new(&self.server.url, &self.create_owner_token().await?)
    }

    /// Returns the size of the database in bytes, excluding its write-ahead log.
    pub async fn query_database_bytes(&self) -> Result<f64> {
        let bytes: i64 = match self.database.address.parse()? {
            DatabaseUrl::Sqlite(path) => {
                let mut connection = SqliteConnectOptions::new().filename(path).connect().await?;
                let size_query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
                sqlx::query_scalar(size_query).fetch_one(&mut connection).await?
            }
            DatabaseUrl::Postgres(options) => {
                let size_query = "SELECT sum(pg_total_relation_size(oid))::BIGINT FROM pg_class
                            WHERE relkind = 'r' AND relnamespace = current_schema()::REGNAMESPACE";
                sqlx::query_scalar(size_query).fetch_one(&mut options.connect().await?).await?
            }
        };
        Ok(bytes as f64)
    }

    pub async fn tear_down(self) -> Result<()> {
        drop(self.server);
        Ok(self.database.drop_database().await?)
    }
}

pub fn start_server(database: &str) -> Result<BenchServer> {
    let arguments = ["serve", "--listen", "127.0.0.1:0", "--rate-limit", &UNREACHABLE_RATE_LIMIT.to_string()];
    BenchServer::spawn_process(build_redeal_command(&arguments, database))
}
