//! Running one schedule to debug it: logs, exports and hand-written files.

use redeal::games::Game;
use redeal::sim::{ClientCall, ClientId, Schedule, ScheduleBuilder, Selector, StoreFault};
use serde_json::json;
use tempfile::TempDir;

use crate::command::{run_sim, run_sim_json};
use crate::common::build_redeal_command;

/// Returns a directory that has the schedule in `schedule.json`.
fn save_schedule(builder: ScheduleBuilder) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("schedule.json"), builder.build().to_text()).unwrap();
    directory
}

#[test]
fn log_events_are_in_the_trace_with_their_time_and_server() {
    let mut builder = ScheduleBuilder::default();
    builder.settings.servers = 2;
    let table = builder.open_table(ClientId::A1, Game::Roulette);
    builder.add_call(ClientCall {
        server: 1,
        ..ClientCall::new_play(ClientId::A1, table).with_fault(StoreFault::CommitFails)
    });
    let directory = save_schedule(builder);
    for transport in ["direct", "http"] {
        let run_with_log = |directives| {
            let mut command = build_redeal_command();
            command.args(["sim", "schedule.json", "--no-shrink", "--trace", "--transport", transport]);
            String::from_utf8(command.env("REDEAL_LOG", directives).current_dir(&directory).output().unwrap().stdout)
                .unwrap()
        };
        let (trace, is_log_line) = (run_with_log("warn"), |line: &&str| line.contains("WARN redeal::arena"));
        let lines = Vec::from_iter(trace.lines());
        let index = lines.iter().position(is_log_line).unwrap_or_else(|| panic!("{trace}"));
        assert!(lines[index].contains(" ms  server 2 ") && lines[index].contains("a simulated failure"), "{trace}");
        assert!(lines[index - 1].contains("the commit fails") && lines[index + 1].contains("UNAVAILABLE"), "{trace}");
        // Logging changes nothing else, not even the trace hash.
        assert!(run_with_log("").lines().eq(trace.lines().filter(|line| !is_log_line(line))));
    }
}

#[test]
fn exported_schedule_has_the_trace_of_its_seed() {
    let directory = tempfile::tempdir().unwrap();
    let (status, text, _) = run_sim(directory.path(), "--seed 7 --export");
    assert_eq!((status, &text), (0, &Schedule::from_seed(7).to_text()));
    std::fs::write(directory.path().join("7.json"), text).unwrap();
    let [file_hash, seed_hash] =
        ["7.json", "--seed 7"].map(|source| run_sim_json(directory.path(), source).1["trace_hash"].take());
    assert_eq!(file_hash, seed_hash);
}

#[test]
fn no_shrink_reports_and_saves_the_whole_schedule() {
    let directory = tempfile::tempdir().unwrap();
    let (status, result) = run_sim_json(directory.path(), "--seed 7 --bug deadline-never-fires --no-shrink");
    assert_eq!((status, &result["failures"][0]["steps"]), (1, &json!(Schedule::from_seed(7).size())));
    assert!(directory.path().join(result["failures"][0]["file"].as_str().unwrap()).exists());
}

#[test]
fn file_in_which_no_call_runs_exits_with_status_3() {
    let mut builder = ScheduleBuilder::default();
    builder.add_call(ClientCall::new_play(ClientId::A1, Selector::Own(0)));
    let directory = save_schedule(builder);
    let (status, output, _) = run_sim(directory.path(), "schedule.json");
    assert!(status == 3 && output.contains("skipped step 1: its owner has no table"), "{output}");
    assert_eq!(run_sim_json(directory.path(), "schedule.json").1["skipped_steps"], 1);
}

#[test]
fn file_whose_calls_do_not_overlap_gets_a_warning() {
    for (is_race, expected_warning_count) in [(false, 1), (true, 0)] {
        let mut builder = ScheduleBuilder::default();
        let table = builder.open_table(ClientId::A1, Game::Roulette);
        let calls = [ClientId::A1, ClientId::A2].map(|client| ClientCall::new_play(client, table));
        _ = if is_race { builder.add_race(calls) } else { calls.map(|call| builder.add_call(call)) };
        let (status, result) = run_sim_json(save_schedule(builder).path(), "schedule.json");
        assert_eq!((status, result["warnings"].as_array().unwrap().len()), (0, expected_warning_count));
    }
}
