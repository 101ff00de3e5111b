//! Measures each feature at its minimum and maximum size, on SQLite.

mod evaluation;
mod play;
mod records;
mod timeline;
mod user_servers;

use std::time::Duration;

use anyhow::Result;

use crate::fixture::{DatabaseBackend, ServerFixture};
use crate::report::{format_count, format_duration, format_megabytes, print_heading, print_row};

pub async fn measure_sizes() -> Result<()> {
    print_heading("Small and large", &["", "Small", "Time", "Large", "Time"]);
    let fixture = ServerFixture::new(DatabaseBackend::Sqlite).await?;
    play::measure_play(&fixture).await?;
    records::measure_record_reads(&fixture).await?;
    evaluation::measure_evaluation().await?;
    user_servers::measure_user_servers().await?;
    if cfg!(madsim_supported) {
        timeline::measure_timeline_page().await?;
    }
    println!("\nThe server's peak memory was {}.", format_megabytes(fixture.server.read_peak_memory()?));
    fixture.tear_down().await
}

/// Calls `measure` with each of the two `sizes`, and prints the durations as one row.
async fn measure_at_sizes(
    name: &str,
    sizes: [u32; 2],
    mut measure: impl AsyncFnMut(u32) -> Result<Duration>,
) -> Result<()> {
    let mut cells = Vec::new();
    for size in sizes {
        cells.extend([format_count(size.into()), format_duration(measure(size).await?)]);
    }
    print_row(name, &cells);
    Ok(())
}
