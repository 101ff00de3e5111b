//! Checks every invariant on thousands of fault schedules, by running the working tree's `redeal sim`.
//!
//! Each variable in `VALUE_OPTIONS` and `FLAG_OPTIONS` sets the option of the same name: `REDEAL_SEED=7` is `--seed 7`,
//! and `REDEAL_NO_SHRINK=1` is `--no-shrink`. `REDEAL_FILE` is a schedule file or a directory.

use std::path::Path;
use std::process::Command;

const DEFAULT_SEED_COUNT: u64 = 5_000;
const VALUE_OPTIONS: [&str; 12] = [
    "seed",
    "seeds",
    "from",
    "for",
    "shard",
    "transport",
    "store",
    "bug",
    "schedule-hash",
    "run-timeout",
    "html",
    "junit",
];
const FLAG_OPTIONS: [&str; 3] = ["no-shrink", "trace", "keep-going"];

#[test]
fn every_invariant_holds_on_swarm_schedules() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_redeal"));
    command.args(["sim", "--save-in"]).arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("failures"));
    command.args(VALUE_OPTIONS.iter().filter_map(|name| Some(format!("--{name}={}", read_option(name)?))));
    let is_flag_set = |name: &&&str| read_option(name).is_some_and(|value| value != "0" && value != "false");
    command.args(FLAG_OPTIONS.iter().filter(is_flag_set).map(|name| format!("--{name}")));

    let has_option = |name| read_option(name).is_some();
    if !has_option("seed") && !has_option("file") {
        command.args((!has_option("from")).then_some("--from=0"));
        command.args((!has_option("seeds") && !has_option("for")).then(|| format!("--seeds={DEFAULT_SEED_COUNT}")));
        let is_short =
            read_option("seeds").is_some_and(|count| count.parse().is_ok_and(|count: u64| count < DEFAULT_SEED_COUNT));
        let is_partial = is_short
            || ["for", "shard", "transport"].into_iter().any(has_option)
            || read_option("store").is_some_and(|store| store == "memory");
        command.args((!is_partial).then_some("--require-coverage"));
    }
    let status = command.arg("--").args(read_option("file")).status().unwrap();
    assert!(status.success(), "`redeal sim` failed with {status}; its report is above");
}

fn read_option(name: &str) -> Option<String> {
    let value = std::env::var(format!("REDEAL_{}", name.to_uppercase().replace('-', "_"))).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}
