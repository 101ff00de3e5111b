//! Writes the rows of actions directly to SQLite. It has one writer at a time, so this bounds any server's rate.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, SqliteConnection};
use tempfile::TempDir;

/// Half of the load's connections. The server handles the other half meanwhile.
const ACTIONS_PER_BATCH: u32 = 32;
const BATCH_COUNT: u32 = 16;

pub struct SqliteBaseline {
    connection: SqliteConnection,
    _directory: TempDir,
}

impl SqliteBaseline {
    pub async fn create_tables() -> Result<Self> {
        let directory = TempDir::new()?;
        let options = SqliteConnectOptions::new().filename(directory.path().join("baseline.db"));
        let mut connection = options.create_if_missing(true).connect().await?;
        sqlx::raw_sql(include_str!("baselines/sqlite-tables.sql")).execute(&mut connection).await?;
        Ok(Self { connection, _directory: directory })
    }

    /// Returns actions per second, after a warm-up of a quarter of `duration`.
    pub async fn measure_action_rate(&mut self, duration: Duration) -> Result<f64> {
        self.write_batches_for(duration / 4).await?;
        self.write_batches_for(duration).await
    }

    async fn write_batches_for(&mut self, duration: Duration) -> Result<f64> {
        let (mut batch_count, started) = (0, Instant::now());
        while started.elapsed() < duration {
            let query = sqlx::query(include_str!("baselines/sqlite.sql")).bind(batch_count % BATCH_COUNT);
            let row_count = query.execute(&mut self.connection).await?.rows_affected();
            ensure!(row_count >= u64::from(3 * ACTIONS_PER_BATCH), "a batch wrote only {row_count} rows");
            batch_count += 1;
        }
        Ok(f64::from(batch_count * ACTIONS_PER_BATCH) / started.elapsed().as_secs_f64())
    }
}
