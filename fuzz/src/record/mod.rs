//! Fuzzes the parsers of user-supplied files: record verification and schedule parsing.
//!
//! An input that starts with a zero byte describes a table to play and a mutation of its record. Any other
//! input is a file, which is passed to both parsers.

#[cfg(madsim)]
mod schedule;
mod table;

use arbitrary::{Arbitrary, Result, Unstructured};
use redeal::digest::Digest;
use redeal::table::{Entry, Record};
use serde_json::{Value, json};

use super::json;

/// The maximum length of an error message, regardless of the size of the file that it quotes.
const MAX_MESSAGE_BYTES: usize = 2000;

pub fn check_input(bytes: &[u8]) {
    match bytes {
        [0, choices @ ..] => _ = check_mutated_record(&mut Unstructured::new(choices)),
        file => check_file(&String::from_utf8_lossy(file)),
    }
}

/// Parses `input` as JSON and mutates one of its values.
pub fn mutate_input(input: &[u8], unstructured: &mut Unstructured<'_>) -> Result<Vec<u8>> {
    let mut file = serde_json::from_slice(input).map_err(|_| arbitrary::Error::IncorrectFormat)?;
    json::mutate_json(&mut file, unstructured)?;
    Ok(file.to_string().into_bytes())
}

fn check_file(text: &str) {
    verify_record(text);
    #[cfg(madsim)]
    schedule::check_schedule_file(text);
}

#[derive(Arbitrary)]
enum MutationKind {
    Value,
    /// Mutates a value, like `Value`, and then recomputes the hash chain.
    Forgery,
    /// Replaces `remove_count` bytes at `offset` with the first `length` bytes of `insert`.
    Splice {
        offset: u16,
        remove_count: u8,
        insert: [u8; 4],
        length: u8,
    },
    /// Duplicates a key. A lenient parser would ignore one of its two values.
    DuplicateKey {
        key_index: u16,
        value: u8,
    },
}

fn check_mutated_record(unstructured: &mut Unstructured<'_>) -> Result<()> {
    let (mutation_kind, choices): (MutationKind, [u8; 24]) = unstructured.arbitrary()?;
    let exported = table::generate_record(unstructured)?;
    let (original, text) = (json!(exported), redeal::json::to_string(&exported));
    assert_eq!(Record::verify_text(&json::reformat_json(&original, "")), Ok(exported));

    let mutated = match mutation_kind {
        MutationKind::Value | MutationKind::Forgery => {
            let mut record = original.clone();
            json::mutate_json(&mut record, &mut Unstructured::new(&choices))?;
            if matches!(mutation_kind, MutationKind::Forgery) {
                // A forged record may be the valid record of another table, which `verify_record` checks.
                verify_record(&recompute_hashes(record).to_string());
                return Ok(());
            }
            record.to_string()
        }
        MutationKind::Splice { offset, remove_count, insert, length } => {
            let (mut bytes, start) = (text.clone().into_bytes(), usize::from(offset) % text.len());
            let end = text.len().min(start + usize::from(remove_count));
            bytes.splice(start..end, insert.into_iter().take(usize::from(length % 5)));
            String::from_utf8_lossy_owned(bytes)
        }
        MutationKind::DuplicateKey { key_index, value } => {
            let (end, _) = text.match_indices("\":").cycle().nth(usize::from(key_index % 1024)).unwrap();
            let key = &text[text[..end].rfind('"').unwrap_or(0)..=end];
            let value = ["null", "0", r#""hit""#][usize::from(value % 3)];
            format!("{}:{value},{key}{}", &text[..=end], &text[end + 1..])
        }
    };
    assert_eq!(verify_record(&mutated), json::matches_serialization(&mutated, &original), "{mutated}\nwas\n{text}");
    Ok(())
}

/// Returns whether `text` verifies, and asserts that it does so only if a table can produce that record.
fn verify_record(text: &str) -> bool {
    let result = Record::verify_text(text);
    match &result {
        Ok(record) => {
            assert!(
                json::matches_serialization(text, &json!(table::rebuild_record(record))),
                "an invalid record verified: {text}"
            )
        }
        Err(error) => check_message(&error.to_string()),
    }
    result.is_ok()
}

/// Asserts that `message` is safe for a terminal, since it may quote an untrusted file.
fn check_message(message: &str) {
    assert!(message.len() <= MAX_MESSAGE_BYTES, "`message` has {} bytes", message.len());
    assert!(!message.contains(char::is_control), "a control character in {message:?}");
}

/// Recomputes the hash of each entry of `record` from its content and the previous hash.
fn recompute_hashes(mut record: Value) -> Value {
    let mut head = Digest::default();
    for entry in record.get_mut("entries").and_then(Value::as_array_mut).into_iter().flatten() {
        let Ok(typed) = serde_json::from_value::<Entry>(entry.clone()) else { break };
        let text = redeal::json::to_string(&typed);
        let (body, _) = text.rsplit_once(r#","hash":"#).unwrap();
        head = head.chain_bytes(format!("{body}}}"));
        *entry = json!(Entry { hash: head, ..typed });
    }
    record
}
