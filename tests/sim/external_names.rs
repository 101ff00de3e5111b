//! The names that serde and strum derive from the simulator's types. Saved schedules and users' scripts depend on them.

use std::collections::BTreeSet;
use std::fmt::Write;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use redeal::sim::{Bug, CoverageCounters, Invariant, Schedule};
use serde_json::{Value, json};
use strum::VariantArray;

use crate::files::read_corpus;

/// Enough random schedules to contain every field and variant many times.
const RANDOM_SCHEDULE_COUNT: usize = 50;
/// The longer corpus files repeat a few kinds of step hundreds of times.
const MAX_SNAPSHOT_STEPS: usize = 24;

#[test]
fn corpus_uses_every_serialized_name() {
    let (mut runner, mut derived_names) = (TestRunner::deterministic(), BTreeSet::new());
    for (_, &bug) in (0..RANDOM_SCHEDULE_COUNT.max(Bug::VARIANTS.len())).zip(Bug::VARIANTS.iter().cycle()) {
        let mut schedule = Schedule::build_strategy().new_tree(&mut runner).unwrap().current();
        schedule.settings.bug = Some(bug);
        collect_names(&serde_json::from_str(&schedule.to_text()).unwrap(), &mut derived_names);
    }
    let mut corpus_names = BTreeSet::new();
    for (_, text) in read_corpus() {
        collect_names(&serde_json::from_str(&text).unwrap(), &mut corpus_names);
    }
    let missing_names = Vec::from_iter(derived_names.difference(&corpus_names));
    assert!(missing_names.is_empty(), "no file in corpus/schedules uses {missing_names:?}");
}

/// The snapshot uses `Debug`, since a round trip through serde would not detect two swapped names.
#[test]
fn corpus_files_parse_to_their_snapshot() {
    let mut snapshot = String::new();
    // A regression file can be added to the corpus without changing the snapshot.
    let is_pinned =
        |file_name: &str| !Invariant::BUILT_IN.iter().any(|invariant| file_name.starts_with(&format!("{invariant}-")));
    for (file_name, text) in read_corpus().into_iter().filter(|(file_name, _)| is_pinned(file_name)) {
        let Schedule { settings, steps } =
            Schedule::from_text(&text).unwrap_or_else(|error| panic!("{file_name}: {error}"));
        writeln!(snapshot, "{file_name} (step count {})\n  {settings:?}", steps.len()).unwrap();
        steps.iter().take(MAX_SNAPSHOT_STEPS).for_each(|step| writeln!(snapshot, "  {step:?}").unwrap());
    }
    insta::assert_snapshot!(snapshot);
}

#[test]
fn invariant_names_and_counter_names_match_their_snapshot() {
    for invariant in Invariant::BUILT_IN {
        assert_eq!(json!(invariant), invariant.to_string());
    }
    insta::assert_json_snapshot!((Invariant::BUILT_IN, CoverageCounters::with_all_names()));
}

/// Adds every object key and string in `value` to `names`.
fn collect_names(value: &Value, names: &mut BTreeSet<String>) {
    match value {
        Value::String(name) => _ = names.insert(name.clone()),
        Value::Array(items) => items.iter().for_each(|item| collect_names(item, names)),
        Value::Object(fields) => {
            names.extend(fields.keys().cloned());
            fields.values().for_each(|field| collect_names(field, names));
        }
        _ => {}
    }
}
