//! Unmodified records verify, and verification of a modified record reports the path of the difference.
//!
//! The golden records in corpus/records pin the rules. A change that makes one fail verification needs a new
//! rules version, because users have exported records of the old version.

use std::fs;
use std::path::PathBuf;

use redeal::games::Game;
use redeal::table::{Record, VerifyError};
use serde_json::{Value, json};

use crate::fixture::{InMemoryFixture, list_game_names};

/// Returns the JSON pointer of every descendant of `value`, whose own pointer is `prefix`.
fn list_json_pointers(value: &Value, prefix: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(key, field)| (format!("{prefix}/{key}"), field)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (format!("{prefix}/{index}"), item)).collect()
        }
        _ => Vec::new(),
    };
    children
        .into_iter()
        .flat_map(|(prefix, value)| [list_json_pointers(value, &prefix), vec![prefix]].concat())
        .collect()
}

fn mutate_value(value: &Value) -> Value {
    match value.clone() {
        Value::Bool(flag) => json!(!flag),
        Value::Number(number) => json!(number.as_i64().unwrap() + 1),
        Value::String(mut text) => {
            let last = if text.pop() == Some('0') { "1" } else { "0" };
            json!(text + last)
        }
        Value::Array(mut items) => json!(if items.pop().is_some() { items } else { vec![json!(0)] }),
        object => crate::player::merge_fields(object, json!({"note": "added"})),
    }
}

#[tokio::test]
async fn modifying_any_record_field_fails_verification_at_its_entry() {
    for game in list_game_names() {
        let fixture = InMemoryFixture::new();
        let closed = fixture.add_player("ann").await.play_seeded_table(game, "tampered", 2).await;
        let id = crate::player::get_table_id(&closed).parse().unwrap();
        let record = json!(redeal::arena::export_record(&*fixture.dependencies.store, id).await.unwrap());
        Record::verify_text(&record.to_string()).unwrap();

        for pointer in list_json_pointers(&record, "") {
            let mut tampered = record.clone();
            *tampered.pointer_mut(&pointer).unwrap() = mutate_value(record.pointer(&pointer).unwrap());
            let expected_path = match pointer.split('/').collect::<Vec<_>>()[1..] {
                ["entries", index, ..] => format!("entries[{index}]"),
                [field, ..] => field.into(),
                [] => unreachable!(),
            };
            match Record::verify_text(&tampered.to_string()) {
                Err(VerifyError::Mismatch { path, .. }) if path.starts_with(&expected_path) => {}
                actual => panic!("{game}, {pointer}: {:?}", actual.map(|_| "verified")),
            }
        }
    }
}

#[test]
fn every_golden_record_verifies_and_every_rules_version_has_one() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/records")).unwrap();
    let verify_file = |path: PathBuf| {
        Record::verify_text(&fs::read_to_string(&path).unwrap()).unwrap_or_else(|error| panic!("{path:?}: {error}"))
    };
    let records: Vec<Record> = files.map(|file| file.unwrap().path()).map(verify_file).collect();
    for &game in Game::ALL {
        let has_record =
            records.iter().any(|record| record.game == game && record.rules_version == game.rules_version());
        assert!(has_record, "corpus/records has no record of the current {game} rules version; export one");
    }
}
