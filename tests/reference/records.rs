//! Replays the golden records in the model, and checks that it rejects altered ones.

use std::assert_matches;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::differential::model::{ModelError, ModelRejection, ModelReplay, ModelStatus};

#[test]
fn every_golden_record_replays_to_a_closed_table() {
    let paths = Vec::from_iter(get_records_directory().read_dir().unwrap().map(|entry| entry.unwrap().path()));
    assert!(!paths.is_empty());
    for path in paths {
        let replay = replay_record(&read_record(&path)).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        assert_eq!(replay.latest_table().unwrap().status(), ModelStatus::Closed, "{}", path.display());
    }
}

#[test]
fn altered_output_is_an_entry_mismatch() {
    for (pointer, value) in [("/ledger/0/amount", json!(-1)), ("/events/1/card", json!("2c")), ("/hash", json!(""))] {
        let result = replay_altered_record("blackjack-1.json", &format!("/entries/1{pointer}"), value);
        assert_matches!(result, Err(ModelError::EntryMismatch { version: 2, .. }), "{pointer}");
    }
}

#[test]
fn wrong_seed_is_a_mismatch_of_the_first_entry() {
    let result = replay_altered_record("blackjack-1.json", "/seed", json!("another seed"));
    assert_matches!(result, Err(ModelError::EntryMismatch { version: 1, .. }));
}

#[test]
fn illegal_house_bot_move_is_rejected() {
    for (field, value, expected) in [
        ("action", json!({"type": "check"}), ModelRejection::IllegalAction),
        ("action", json!({"type": "leave"}), ModelRejection::IllegalAction),
        ("actor", json!({"type": "house_bot", "seat": 2}), ModelRejection::NotYourTurn),
        ("actor", json!({"type": "agent", "seat": 1}), ModelRejection::NotOwner),
        ("actor", json!({"type": "house_bot", "seat": 99}), ModelRejection::NotOwner),
    ] {
        let result = replay_altered_record("holdem-2.json", &format!("/entries/2/{field}"), value);
        assert_matches!(result, Err(ModelError::RejectedMove { version: 3, rejection, .. }) if rejection == expected);
    }
}

#[test]
fn game_or_rules_version_without_a_model_is_named_in_the_error() {
    let error = replay_altered_record("holdem-2.json", "/entries/0/action/terms/game", json!("dice")).unwrap_err();
    assert_eq!(error.to_string(), r#"sim/reference has no model of game "dice" with rules version "2""#);
    let result = replay_altered_record("holdem-2.json", "/entries/0/action/terms/rules_version", json!("3"));
    assert_matches!(result, Err(ModelError::UnmodelledGame { rules_version, .. }) if rules_version == "3");
}

#[test]
fn invalid_first_entry_is_an_error() {
    for (name, value) in [("rounds", 0), ("seats", 10), ("house_bots", 5), ("turn_seconds", 4)] {
        let result = replay_altered_record("holdem-2.json", &format!("/entries/0/action/terms/{name}"), json!(value));
        assert_matches!(result, Err(ModelError::InvalidTerms { field }) if field == name);
    }
    let replay_first_action = |action| replay_altered_record("holdem-2.json", "/entries/0/action", action);
    assert_matches!(replay_first_action(json!({"type": "start"})), Err(ModelError::MissingOpen));
    assert_matches!(replay_first_action(json!("open")), Err(ModelError::MalformedEntry(_)));
}

pub fn replay_golden_record(name: &str) -> ModelReplay {
    replay_record(&read_record(&get_records_directory().join(name))).unwrap()
}

fn replay_altered_record(name: &str, pointer: &str, value: Value) -> Result<ModelReplay, ModelError> {
    let mut record = read_record(&get_records_directory().join(name));
    *record.pointer_mut(pointer).unwrap() = value;
    replay_record(&record)
}

fn replay_record(record: &Value) -> Result<ModelReplay, ModelError> {
    let mut replay = ModelReplay::new(record["seed"].as_str().unwrap());
    for entry in record["entries"].as_array().unwrap() {
        replay.replay_entry(entry)?;
    }
    Ok(replay)
}

fn read_record(path: &Path) -> Value {
    std::fs::read_to_string(path).unwrap().parse().unwrap()
}

fn get_records_directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus/records")
}
