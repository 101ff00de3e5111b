//! End-to-end tests of `redeal sim`.

use std::path::Path;
use std::process::Command;

use redeal::sim::{Bug, Simulator, Sweep};
use serde_json::{Value, json};
use strum::VariantArray;

/// Runs `redeal sim`, and returns its exit status, standard output and standard error.
pub fn run_sim(directory: &Path, arguments: &str) -> (i32, String, String) {
    let output = crate::common::build_redeal_command()
        .current_dir(directory)
        .arg("sim")
        .args(arguments.split_whitespace())
        .output()
        .unwrap();
    let decode_utf8 = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), decode_utf8(output.stdout), decode_utf8(output.stderr))
}

pub fn run_sim_json(directory: &Path, arguments: &str) -> (i32, Value) {
    let (status, output, stderr) = run_sim(directory, &format!("{arguments} --json"));
    (status, serde_json::from_str(&output).unwrap_or_else(|_| panic!("{output}{stderr}")))
}

#[test]
fn subprocess_produces_the_same_trace_hash() {
    let directory = tempfile::tempdir().unwrap();
    let in_process = Sweep::new(Simulator::default(), 900, 40).run_seeds().unwrap();
    let (status, subprocess) = run_sim_json(directory.path(), "--from 900 --seeds 40 --jobs 3");
    assert_eq!(
        (status, &subprocess["trace_hash"], &subprocess["failures"]),
        (0, &json!(in_process.trace_hash), &json!([]))
    );
    assert_eq!((&subprocess["schedules"], &subprocess["requests"]), (&json!(40), &json!(in_process.coverage.requests)));
    assert_eq!(
        run_sim_json(directory.path(), "--seed 900").1["trace_hash"],
        run_sim_json(directory.path(), "--from 900 --seeds 1").1["trace_hash"]
    );
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
}

#[test]
fn each_printed_command_reproduces_the_failure() {
    let directory = tempfile::tempdir().unwrap();
    let (status, report, _) = run_sim(directory.path(), "--from 0 --bug receipt-written-apart");
    assert_eq!(status, 1);
    let commands: Vec<_> = report.lines().filter_map(|line| line.strip_prefix("  redeal sim ")).collect();
    assert_eq!(commands.len(), 2, "{report}");
    for command in commands {
        let (status, result) = run_sim_json(directory.path(), command);
        let failure = &result["failures"][0];
        assert_eq!((status, &failure["invariant"]), (1, &json!("single_effect")), "{command}");
        assert!(failure["steps"].as_u64().unwrap() <= 12);
        assert!(directory.path().join(failure["file"].as_str().unwrap()).exists());
    }
    let page = std::fs::read_to_string(directory.path().join("timeline.html")).unwrap();
    assert!(page.contains("single_effect is violated") && !page.contains("<script"));

    let test_commands = Vec::from_iter(report.lines().filter_map(|line| line.split_once(" cargo test --test sim ")));
    let first_command = report.lines().skip_while(|line| !line.starts_with("To ")).nth(1).unwrap();
    assert!(test_commands.len() == 2 && first_command.starts_with("  REDEAL_FILE=/"), "{report}");
    for (variables, filter) in test_commands {
        let variables = shlex::split(variables).unwrap();
        let variables = variables.iter().map(|variable| variable.split_once('=').unwrap());
        let rerun = Command::new(std::env::current_exe().unwrap()).arg(filter).envs(variables).output().unwrap();
        let output = String::from_utf8(rerun.stdout).unwrap();
        assert!(!rerun.status.success() && output.contains("violates single_effect"), "{output}");
        assert!(output.contains("0 passed; 1 failed"), "the filter selects other tests: {output}");
    }
}

#[test]
fn failure_report_matches_its_snapshot() {
    let directory = tempfile::tempdir().unwrap();
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/schedules/duplicate-told-stale.json");
    let saved = std::fs::read_to_string(file).unwrap().replace('\n', "\r\n");
    std::fs::write(directory.path().join("edited.json"), format!("\u{feff}{saved}")).unwrap();
    let (status, output, _) = run_sim(directory.path(), "edited.json");
    assert_eq!(status, 1);
    let directory_path = directory.path().canonicalize().unwrap();
    insta::assert_snapshot!(output.split_once("\n\n").unwrap().1.replace(directory_path.to_str().unwrap(), "$PWD"));
}

#[test]
fn html_directory_is_created_and_a_write_error_hides_no_violation() {
    let directory = tempfile::tempdir().unwrap();
    let schedule = concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/schedules/duplicate-told-stale.json");
    std::fs::copy(schedule, directory.path().join("failing.json")).unwrap();
    // The second run replaces the first one's page. The third cannot write, since its path is a directory.
    for (path, is_written) in [("new/page.html", true), ("new/page.html", true), ("new", false)] {
        let (status, output, stderr) = run_sim(directory.path(), &format!("failing.json --html {path}"));
        assert!(status == 1 && output.contains("violates single_effect"), "{path}: {output}{stderr}");
        assert_eq!((directory.path().join(path).is_file(), stderr.contains("cannot write")), (is_written, !is_written));
    }
}

#[test]
fn saved_schedule_that_was_edited_is_not_overwritten() {
    let directory = tempfile::tempdir().unwrap();
    let save_failure = || {
        let (_, result) = run_sim_json(directory.path(), "--from 0 --bug receipt-written-apart");
        directory.path().join(result["failures"][0]["file"].as_str().unwrap())
    };
    let first_path = save_failure();
    assert_eq!(save_failure(), first_path);
    std::fs::write(&first_path, "edited").unwrap();
    assert_ne!(save_failure(), first_path);
    assert_eq!(std::fs::read_to_string(first_path).unwrap(), "edited");
}

#[test]
fn list_bugs_matches_its_snapshot() {
    let (status, names) = run_sim_json(Path::new("."), "--list-bugs");
    assert_eq!(status, 0);
    insta::assert_json_snapshot!(names);
    // serde, strum and clap each derive a bug's name separately.
    assert_eq!(names, json!(Vec::from_iter(Bug::VARIANTS.iter().map(Bug::to_string))));
    assert!(Bug::VARIANTS.iter().all(|bug| clap::ValueEnum::from_str(&bug.to_string(), false) == Ok(*bug)));
}

#[test]
fn invalid_input_is_a_usage_error_that_names_its_cause() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("list.json"), "[]").unwrap();
    let cases = [
        ("missing.json", "cannot read missing.json"),
        ("list.json", "not a schedule"),
        ("--bug stale-reed", "stale-read"),
        ("--seed 1 --seeds 2", "cannot be used with"),
        ("--seed 12g", "a seed is"),
        ("--seed 18446744073709551616", "a seed is"),
        ("--shard 1/2", "--from"),
        ("--from 0 --shard 0/2", "a shard is"),
        ("--from 0 --shard 3/2", "a shard is"),
        ("--seed 1 --junit list.json", "not a report"),
        ("--seed 1 --schedule-hash 0123456789", "now generates the schedule"),
        ("--seed 1 --schedule-hash abc", "10 hexadecimal digits"),
        ("--seed 1 --run-timeout 1ms", "the minimum is 1s"),
        ("--seeds 0", "--seeds"),
        ("--for soon", "--for"),
        ("--store arena.db", "memory, sqlite or"),
        ("--seed 1 --html list.json/page.html", "cannot write"),
        ("--seed 1 --html list.json", "not a timeline page"),
    ];
    for (arguments, cause) in cases {
        let (status, output, stderr) = run_sim(directory.path(), arguments);
        assert_eq!((status, &*output), (2, ""), "{arguments}");
        assert!(stderr.contains(cause), "{arguments}: {stderr}");
    }
}
