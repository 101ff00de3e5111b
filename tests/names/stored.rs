//! Files that a release wrote use every name in a record, a table's state and a stored response.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use redeal::table::{Table, TableView};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::derived::Signatures;

/// The names that appear only in responses to reads, which are never stored.
const UNSTORED_NAMES: [&str; 7] = ["actions", "flow", "hidden", "room", "rules", "session", "stakes"];

fn read_corpus(directory: &str) -> String {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(directory)).unwrap();
    files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
}

fn assert_lines_round_trip<T: Serialize + DeserializeOwned>(directory: &str) {
    let text = read_corpus(directory);
    assert!(!text.is_empty());
    for line in text.lines() {
        assert_eq!(serde_json::to_string(&serde_json::from_str::<T>(line).unwrap()).unwrap(), line);
    }
}

#[test]
fn stored_table_states_round_trip_byte_for_byte() {
    assert_lines_round_trip::<Table>("states");
}

#[test]
fn stored_responses_round_trip_byte_for_byte() {
    assert_lines_round_trip::<TableView>("responses");
}

#[test]
fn corpus_uses_every_serialized_name_of_games_and_tables() {
    let corpus = ["records", "states", "responses"].map(read_corpus).concat();
    let Signatures(lines) = Signatures::from_directories(&["src/games", "src/table"]);
    let names = lines.iter().flat_map(|line| {
        line.trim_prefix("strum:").split(|character: char| !character.is_alphanumeric() && character != '_')
    });
    let unused = BTreeSet::from_iter(names.filter(|name| !name.is_empty() && !corpus.contains(&format!("\"{name}\""))));
    assert_eq!(unused, BTreeSet::from(UNSTORED_NAMES));
}
