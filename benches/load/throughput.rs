//! Measures durable actions per second, compared with echo servers and with direct database access.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use redeal::table::AccountKind::{Practice, Ranked};

use crate::baselines::{self, Pgbench};
use crate::fixture::{DatabaseBackend, ServerFixture};
use crate::load_generator::{LoadGenerator, TRIAL_COUNT};
use crate::process::{BenchServer, build_self_command};
use crate::report::{format_count, format_duration, format_megabytes, format_ratio, print_heading, print_row};
use crate::sqlite_baseline::SqliteBaseline;
use crate::timing::compute_percentile;

pub async fn measure_throughput(trial_duration: Duration) -> Result<()> {
    static IS_FINISHED: AtomicBool = AtomicBool::new(false);
    compare_servers("Actions over HTTP", trial_duration).await?;
    std::thread::spawn(|| {
        while !IS_FINISHED.load(Relaxed) {
            std::hint::spin_loop();
        }
    });
    let result = compare_servers("Actions over HTTP, beside one busy core", trial_duration).await;
    IS_FINISHED.store(true, Relaxed);
    result
}

async fn compare_servers(title: &str, trial_duration: Duration) -> Result<()> {
    let (typescript, rmcp) =
        (baselines::start_typescript_echo().await?, BenchServer::spawn_process(build_self_command("echo")?)?);
    let (sqlite, postgres) =
        (ServerFixture::new(DatabaseBackend::Sqlite).await?, ServerFixture::new(DatabaseBackend::Postgres).await?);
    let (pgbench, mut sqlite_baseline) = (Pgbench::create_tables().await?, SqliteBaseline::create_tables().await?);
    let mut generators = [
        ("Echo on the official TypeScript SDK", LoadGenerator::with_echo_clients(&typescript)?),
        ("Echo on rmcp", LoadGenerator::with_echo_clients(&rmcp)?),
        ("Redeal on SQLite", LoadGenerator::with_players(&sqlite, Practice).await?),
        ("Redeal on SQLite, ranked", LoadGenerator::with_players(&sqlite, Ranked).await?),
        ("Redeal on PostgreSQL", LoadGenerator::with_players(&postgres, Practice).await?),
        ("Redeal on PostgreSQL, ranked", LoadGenerator::with_players(&postgres, Ranked).await?),
    ];
    let (mut pgbench_rate, mut sqlite_rate) = (0.0, 0.0);
    for _ in 0..TRIAL_COUNT {
        for (_, generator) in &mut generators {
            generator.run_trial(trial_duration).await?;
        }
        sqlite_rate += sqlite_baseline.measure_action_rate(trial_duration).await? / f64::from(TRIAL_COUNT);
        pgbench_rate += pgbench.measure_transaction_rate(trial_duration).await? / f64::from(TRIAL_COUNT);
    }

    let columns = ["", "Calls a second", "÷ TypeScript", "÷ database alone", "p99", "Server CPU a call", "Peak memory"];
    print_heading(title, &columns);
    let typescript_rate = generators[0].1.calls_per_second();
    for (name, generator) in &generators {
        let rate = generator.calls_per_second();
        let database_rate = [(&sqlite, sqlite_rate), (&postgres, pgbench_rate)]
            .into_iter()
            .find_map(|(fixture, rate)| (generator.server.url == fixture.server.url).then_some(rate));
        let cells = [
            format_count(rate),
            format_ratio(rate, typescript_rate),
            database_rate.map_or_default(|database_rate| format_ratio(rate, database_rate)),
            format_duration(compute_percentile(&generator.latencies, 99)),
            format_duration(generator.cpu_time_per_call()),
            format_megabytes(generator.server.read_peak_memory()?),
        ];
        print_row(name, &cells);
    }
    for (name, rate) in
        [("SQLite alone, three rows an action", sqlite_rate), ("pgbench, one read and one write", pgbench_rate)]
    {
        let cells = [vec![format_count(rate), format_ratio(rate, typescript_rate)], vec![String::new(); 4]];
        print_row(name, &cells.concat());
    }
    pgbench.drop_database().await?;
    sqlite.tear_down().await?;
    postgres.tear_down().await
}
