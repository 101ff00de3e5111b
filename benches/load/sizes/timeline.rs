//! Measures how long the simulator takes to run a schedule and write its timeline page.

use std::fs;

use anyhow::Result;
use serde_json::json;

use super::measure_at_sizes;
use crate::process::{build_redeal_command, capture_stdout};
use crate::timing::measure_duration;

const STEPS_PER_TABLE: u32 = 250;

pub async fn measure_timeline_page() -> Result<()> {
    let open = json!({"open": {
        "label": 1, "game": "blackjack", "agent": {"own": 0}, "ranked": false, "rounds": 250,
        "chosen_seed": false, "seats": 2, "house_bots": 0, "turn_seconds": 5,
    }});
    let play = json!({"play": {"table": {"own": 1}, "choice": 0, "stake": 0}});
    let build_step = |index: u32| {
        let operation = if index.is_multiple_of(STEPS_PER_TABLE) { &open } else { &play };
        let faults = Vec::from_iter(index.is_multiple_of(3).then_some("response_lost"));
        json!({"do": {"call": {"client": index / STEPS_PER_TABLE * 3, "operation": operation, "faults": faults}}})
    };
    measure_at_sizes("`redeal sim FILE --html`, by steps", [10, 2_000], async |step_count| {
        let (directory, steps) = (tempfile::tempdir()?, Vec::from_iter((0..step_count).map(build_step)));
        let schedule = json!({"format": 2, "settings": {"servers": 3}, "steps": steps});
        fs::write(directory.path().join("schedule.json"), schedule.to_string())?;
        let mut command = build_redeal_command(&["sim", "schedule.json", "--html", "timeline.html"], "");
        measure_duration(capture_stdout(command.current_dir(&directory))).await
    })
    .await
}
