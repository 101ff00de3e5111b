//! Tests of the simulator: the sweep, planted bug detection, schedule files and the command.

#[cfg(madsim)]
mod altered_responses;
#[cfg(madsim)]
mod bugs;
#[cfg(madsim)]
mod ci_options;
#[cfg(madsim)]
mod command;
#[cfg(madsim)]
#[path = "../common/mod.rs"]
mod common;
#[cfg(madsim)]
mod coverage;
#[cfg(madsim)]
mod debugging;
#[cfg(madsim)]
mod determinism;
#[cfg(madsim)]
mod external_names;
#[cfg(madsim)]
mod files;
#[cfg(madsim)]
mod pages;
#[cfg(madsim)]
mod random_steps;
#[cfg(madsim)]
mod real_time;
#[cfg(madsim)]
mod scenarios;
#[cfg(madsim)]
mod sql_stores;
#[cfg(madsim)]
mod sweep;
#[cfg(madsim)]
mod watchdog;

#[cfg(all(madsim_supported, not(madsim)))]
#[test]
fn build_includes_the_simulator() {
    panic!("this build has no simulator, since RUSTFLAGS replaced .cargo/config.toml. Use RUSTFLAGS=\"--cfg madsim\"");
}

#[cfg(not(madsim_supported))]
#[test]
fn command_explains_why_this_target_has_no_simulator() {
    let output =
        std::process::Command::new(env!("CARGO_BIN_EXE_redeal")).args(["sim", "--seed", "1"]).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(2), "{message}");
    assert!(message.starts_with("error: this build has no simulator: madsim, its runtime, "), "{message}");
}
