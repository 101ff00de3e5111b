//! Measures the evaluator's overhead, using a reference agent with negligible latency.

use anyhow::Result;

use super::measure_at_sizes;
use crate::process::{build_redeal_command, capture_stdout};
use crate::timing::{measure_duration, measure_median};

const SEED_COUNTS: [u32; 2] = [1, 100];

pub async fn measure_evaluation() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let run_redeal =
        async |arguments: &[&str]| capture_stdout(build_redeal_command(arguments, "").current_dir(&directory)).await;
    measure_at_sizes(
        "`redeal eval --agent careful --jobs 32`, by seeds of every scenario",
        SEED_COUNTS,
        async |seeds| {
            let seeds = seeds.to_string();
            measure_duration(run_redeal(&[
                "eval", "--agent", "careful", "--jobs", "32", "--seeds", &seeds, "--out", &seeds,
            ]))
            .await
        },
    )
    .await?;
    measure_at_sizes("`redeal compare`, by seeds", SEED_COUNTS, async |seeds| {
        let report_directory = seeds.to_string();
        measure_median(async || run_redeal(&["compare", &report_directory, &report_directory]).await).await
    })
    .await
}
