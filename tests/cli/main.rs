//! End-to-end tests of each command's output, exit status and errors.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/player.rs"]
mod player;

mod owners;
mod records;
mod startup;
mod stdio;

use std::process::Output;

/// Asserts that a command succeeded, and returns its standard output.
#[track_caller]
fn expect_stdout(output: Output) -> String {
    assert_eq!(output.status.code(), Some(0), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Asserts a usage or setup error: status 2, empty standard output, and `expected_message` on standard error.
#[track_caller]
fn assert_usage_error(output: Output, expected_message: &str) {
    assert_eq!((output.status.code(), output.stdout.is_empty()), (Some(2), true), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains(expected_message), "{output:?}");
}
