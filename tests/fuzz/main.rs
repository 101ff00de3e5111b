//! Runs the fuzz targets on their seed corpora and on a few mutations of them, without libFuzzer.

#[path = "../../fuzz/src/lib.rs"]
mod targets;

use std::panic::catch_unwind;
use std::path::{Path, PathBuf};

use targets::mutation::{self, Mutator};
#[cfg(madsim)]
use targets::schedule;
use targets::{engine, record, schema};

const MAX_INPUT_BYTES: usize = 16384;

#[test]
fn schema_target_passes_on_seed_corpus() {
    check_seeds("schema", schema::check_input);
}

#[test]
fn engine_target_passes_on_seed_corpus() {
    check_seeds("engine", engine::check_input);
}

#[test]
fn record_target_passes_on_seed_corpus() {
    check_seeds("record", record::check_input);
}

#[cfg(madsim)]
#[test]
fn schedule_target_passes_on_seed_corpus() {
    check_seeds("schedule", schedule::check_input);
}

#[test]
fn schema_target_passes_on_mutated_seeds() {
    check_mutations("schema", schema::check_input, schema::mutate_input, 100);
}

#[test]
fn record_target_passes_on_mutated_seeds() {
    check_mutations("record", record::check_input, record::mutate_input, 400);
}

#[cfg(madsim)]
#[test]
fn schedule_target_passes_on_mutated_seeds() {
    check_mutations("schedule", schedule::check_input, schedule::mutate_input, 40);
}

fn check_seeds(target: &str, check: fn(&[u8])) {
    for (path, input) in read_seeds(target) {
        assert!(catch_unwind(|| check(&input)).is_ok(), "{} fails", path.display());
    }
}

fn check_mutations(target: &str, check: fn(&[u8]), mutator: Mutator, mutation_count: u32) {
    let mut changed_count = 0;
    for (seed, (path, input)) in (0..mutation_count).zip(read_seeds(target).iter().cycle()) {
        let Some(output) = mutation::apply_mutator(mutator, input, MAX_INPUT_BYTES, seed) else { continue };
        let passed = catch_unwind(|| check(&output)).is_ok();
        assert!(passed, "this mutation of {} fails:\n{}", path.display(), String::from_utf8_lossy(&output));
        changed_count += usize::from(output != *input);
    }
    assert!(changed_count > 0, "`mutator` changed no input");
}

fn read_seeds(target: &str) -> Vec<(PathBuf, Vec<u8>)> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus/fuzz").join(target);
    let mut paths: Vec<_> = directory.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty(), "{} contains no seed files", directory.display());
    paths.sort();
    paths.into_iter().map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
}
