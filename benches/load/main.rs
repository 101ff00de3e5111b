//! Benchmarks `redeal serve` and the baseline systems in the same run, and prints the tables of
//! docs/performance.md. It needs Linux, Node.js 26 and Python:
//!
//! ```sh
//! .ci/postgres cargo bench --bench load
//! ```

#![expect(clippy::disallowed_methods, reason = "a benchmark reads the machine's clock")]

mod baselines;
mod connection;
mod database_size;
mod echo;
mod engines;
mod fixture;
mod isolation;
mod load_generator;
#[path = "../common/player.rs"]
mod player;
mod process;
#[path = "../common/random_play.rs"]
mod random_play;
mod report;
mod round_trips;
mod sizes;
mod sqlite_baseline;
mod startup;
mod throughput;
mod timing;
mod tools;

use std::time::Duration;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::fixture::DatabaseBackend;

/// The server's allocator, so that the baselines that run in this program are compared fairly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Args {
    /// The suites to run [default: all]
    suites: Vec<BenchSuite>,
    /// The duration of each of a system's three trials
    #[arg(long = "turn", value_name = "DURATION", default_value = "2s", value_parser = humantime::parse_duration)]
    trial_duration: Duration,
    /// The number of actions in the large database
    #[arg(long = "stored", value_name = "COUNT", default_value_t = 1_000_000)]
    #[arg(value_parser = clap::value_parser!(u64).range(database_size::SMALL_ACTION_COUNT..))]
    large_action_count: u64,
    /// Run as a subprocess of another instance of this program
    #[arg(long, hide = true)]
    role: Option<SubprocessRole>,
    /// Ignored unless no suite is named; `cargo bench` passes it
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum BenchSuite {
    Throughput,
    Engines,
    RoundTrips,
    Tools,
    Sizes,
    Isolation,
    StartUp,
    SqliteGrowth,
    PostgresGrowth,
}

#[derive(Clone, Copy, ValueEnum)]
enum SubprocessRole {
    Echo,
    RoundTrips,
}

fn main() -> Result<()> {
    let Args { suites, trial_duration, large_action_count, role, bench } = Args::parse();
    match role {
        Some(SubprocessRole::Echo) => return echo::serve_echo(),
        Some(SubprocessRole::RoundTrips) => return round_trips::simulate_round_trips(trial_duration),
        // `cargo test --all-targets` also runs this binary.
        None if !bench && suites.is_empty() => return Ok(()),
        None => {}
    }
    // The load generator uses one thread, which leaves the other cores to the server.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        report::print_machine_info()?;
        for suite in if suites.is_empty() { BenchSuite::value_variants() } else { &suites } {
            match suite {
                BenchSuite::Throughput => throughput::measure_throughput(trial_duration).await?,
                BenchSuite::Engines => engines::measure_engines(trial_duration).await?,
                BenchSuite::RoundTrips => round_trips::measure_round_trips(trial_duration).await?,
                BenchSuite::Tools => tools::measure_tools(trial_duration).await?,
                BenchSuite::Sizes => sizes::measure_sizes().await?,
                BenchSuite::Isolation => isolation::measure_isolation(trial_duration * 30).await?,
                BenchSuite::StartUp => startup::measure_startup().await?,
                BenchSuite::SqliteGrowth => {
                    database_size::measure_database_sizes(DatabaseBackend::Sqlite, large_action_count, trial_duration)
                        .await?
                }
                BenchSuite::PostgresGrowth => {
                    database_size::measure_database_sizes(DatabaseBackend::Postgres, large_action_count, trial_duration)
                        .await?
                }
            }
        }
        Ok(())
    })
}
