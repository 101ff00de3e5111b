//! The baseline systems that are not written in Rust. Each is installed at a pinned version under `target/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use redeal::games::Game;
use redeal::store::TempDatabase;
use tokio::process::Command;

use crate::fixture::DatabaseBackend;
use crate::process::{BenchServer, capture_stdout};

fn get_source_path(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/load/baselines").join(file)
}

fn get_install_path(directory: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(directory)
}

pub async fn start_typescript_echo() -> Result<BenchServer> {
    let directory = get_install_path("typescript-echo");
    fs::create_dir_all(&directory)?;
    for file in ["package.json", "package-lock.json", "echo.mjs"] {
        fs::copy(get_source_path(file), directory.join(file))?;
    }
    capture_stdout(Command::new("npm").args(["ci", "--omit=dev", "--prefer-offline"]).current_dir(&directory)).await?;
    let mut command = Command::new("node");
    command.arg(directory.join("echo.mjs"));
    BenchServer::spawn_process(command)
}

pub struct OpenSpiel(PathBuf);

impl OpenSpiel {
    pub async fn install_package() -> Result<Self> {
        let (directory, python) = (get_install_path("openspiel"), get_install_path("openspiel/bin/python"));
        if !python.exists() {
            capture_stdout(Command::new("python3").args(["-m", "venv"]).arg(directory)).await?;
        }
        // OpenSpiel's native library needs none of the package's dependencies.
        capture_stdout(Command::new(&python).args(["-m", "pip", "install", "--no-deps", "open_spiel==2.0.2"])).await?;
        Ok(Self(python))
    }

    /// Returns rounds per second.
    pub async fn measure_round_rate(&self, game: Game, duration: Duration) -> Result<f64> {
        let arguments = [game.to_string(), duration.as_secs_f64().to_string()];
        Ok(capture_stdout(Command::new(&self.0).arg(get_source_path("random_play.py")).args(arguments))
            .await?
            .trim()
            .parse()?)
    }
}

/// Runs an action's database reads and writes directly, without a server.
pub struct Pgbench(TempDatabase);

impl Pgbench {
    pub async fn create_tables() -> Result<Self> {
        let temp_database = DatabaseBackend::Postgres.create_temp_database().await?;
        let mut psql = Command::new("psql");
        capture_stdout(
            psql.args([&temp_database.address, "--set=ON_ERROR_STOP=on", "--file"])
                .arg(get_source_path("pgbench-tables.sql")),
        )
        .await?;
        Ok(Self(temp_database))
    }

    /// Returns transactions per second.
    pub async fn measure_transaction_rate(&self, duration: Duration) -> Result<f64> {
        let mut pgbench = Command::new("pgbench");
        pgbench
            .args(["--no-vacuum", "--protocol=prepared", "--client=32", "--file"])
            .arg(get_source_path("pgbench.sql"));
        let report =
            capture_stdout(pgbench.arg(format!("--time={}", duration.as_secs().max(1))).arg(&self.0.address)).await?;
        let rate = report.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next());
        Ok(rate.context("pgbench reported no rate")?.parse()?)
    }

    pub async fn drop_database(self) -> Result<()> {
        Ok(self.0.drop_database().await?)
    }
}
