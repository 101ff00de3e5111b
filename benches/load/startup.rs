//! Measures the time from spawning a process until it can serve requests, on SQLite.

use std::time::Duration;

use anyhow::Result;

use crate::connection::BenchStdioConnection;
use crate::fixture::start_server;
use crate::report::{format_duration, print_heading, print_row};
use crate::timing::{SAMPLE_COUNT, compute_median, measure_duration};

pub async fn measure_startup() -> Result<()> {
    print_heading("Start-up", &["", "Making its database", "Opening it"]);
    let time_serve = async |database: &str| Ok(start_server(database)?.startup_time);
    measure_start_command("`redeal serve`, until it listens", time_serve).await?;
    let time_stdio = async |database: &str| measure_duration(BenchStdioConnection::spawn_server(database)).await;
    measure_start_command("`redeal stdio`, to the end of its handshake", time_stdio).await
}

/// `time_start` starts a process on the given database, and returns how long that took.
async fn measure_start_command(name: &str, time_start: impl AsyncFn(&str) -> Result<Duration>) -> Result<()> {
    let (directory, mut creation_times, mut opening_times) = (tempfile::tempdir()?, Vec::new(), Vec::new());
    for index in 0..SAMPLE_COUNT {
        let database = directory.path().join(index.to_string()).display().to_string();
        creation_times.push(time_start(&database).await?);
        opening_times.push(time_start(&database).await?);
    }
    print_row(name, &[creation_times, opening_times].map(|times| format_duration(compute_median(&times))));
    Ok(())
}
