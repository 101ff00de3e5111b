//! The official Python and TypeScript SDKs, and the official conformance tool, as
//! `.ci/steps/50-clients` installs them under `target/ci/clients`.

use std::path::Path;
use std::process::Command;

use crate::common::{ServerProcess, TestDatabase};

const PROJECT_ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn build_python_command(major: u8) -> Command {
    let mut command = Command::new(format!("{PROJECT_ROOT}/target/ci/clients/python{major}/bin/python"));
    command.arg(format!("{PROJECT_ROOT}/tests/clients/python/play.py"));
    command
}

fn build_node_command(arguments: &[&str]) -> Command {
    let directory = Path::new(PROJECT_ROOT).join("target/ci/clients/typescript");
    let mut command = Command::new("node");
    command.current_dir(directory).args(arguments);
    command
}

/// Runs the script over HTTP and then over stdio, and returns the standard output of each run.
fn run_over_both_transports(build_command: impl Fn() -> Command) -> [String; 2] {
    let database = TestDatabase::new_temporary();
    let (server, owner) = (ServerProcess::spawn(&database), database.add_owner("ann"));
    let url = server.build_url("/mcp");
    let http = [&*url, &owner.token];
    let stdio = ["stdio", env!("CARGO_BIN_EXE_redeal"), "stdio", "--database", &database.address];
    let outputs = [&http[..], &stdio].map(|arguments| {
        let output = build_command().args(arguments).output().expect("`.ci/run clients` has installed the SDKs");
        assert!(output.status.success(), "{}: {}", arguments[0], String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().into()
    });
    assert_eq!(database.run_json_command(&["verify"])["tables"], 8);
    outputs
}

#[test]
#[ignore = "needs Python: run `.ci/run clients`"]
fn python_1_plays_every_game_after_a_handshake() {
    assert_eq!(run_over_both_transports(|| build_python_command(1)), ["2025-11-25"; 2]);
}

#[test]
#[ignore = "needs Python: run `.ci/run clients`"]
fn python_2_plays_every_game_without_a_handshake() {
    assert_eq!(run_over_both_transports(|| build_python_command(2)), ["2026-07-28"; 2]);
}

#[test]
#[ignore = "needs Node: run `.ci/run clients`"]
fn typescript_1_plays_every_game() {
    run_over_both_transports(|| build_node_command(&["play.js", "1"]));
}

#[test]
#[ignore = "needs Node: run `.ci/run clients`"]
fn typescript_2_plays_every_game() {
    run_over_both_transports(|| build_node_command(&["play.js", "2"]));
}

#[test]
#[ignore = "needs Node: run `.ci/run clients`"]
fn conformance_passes_except_for_the_expected_failures() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    let token = server.database.add_owner("ann").token;
    assert!(build_node_command(&["conformance.js", &server.build_url("/mcp"), &token]).status().unwrap().success());
}
