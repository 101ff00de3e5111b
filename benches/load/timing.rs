//! Duration measurements and their percentiles.

use std::time::{Duration, Instant};

use anyhow::Result;

pub async fn measure_duration<T>(operation: impl Future<Output = Result<T>>) -> Result<Duration> {
    let started = Instant::now();
    operation.await?;
    Ok(started.elapsed())
}

pub const SAMPLE_COUNT: u32 = 21;

/// Runs `operation` `SAMPLE_COUNT` times, and returns the median duration.
pub async fn measure_median<T>(mut operation: impl AsyncFnMut() -> Result<T>) -> Result<Duration> {
    let mut durations = Vec::new();
    for _ in 0..SAMPLE_COUNT {
        durations.push(measure_duration(operation()).await?);
    }
    Ok(compute_median(&durations))
}

pub fn compute_percentile(durations: &[Duration], percent: usize) -> Duration {
    *durations.to_vec().select_nth_unstable(durations.len() * percent / 100).1
}

pub fn compute_median(durations: &[Duration]) -> Duration {
    compute_percentile(durations, 50)
}
