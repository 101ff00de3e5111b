//! Fuzzes the schedule file parser. No schedule is run.

use redeal::sim::Schedule;
use serde_json::Value;

use super::{check_message, json};

pub fn check_schedule_file(text: &str) {
    let schedule = match Schedule::from_text(text) {
        Ok(schedule) => schedule,
        Err(error) => return check_message(&error.to_string()),
    };
    let file: Value = serde_json::from_str(text).expect("a schedule is JSON");
    assert!(json::matches_serialization(text, &file), "a duplicate key was accepted: {text}");
    for equivalent_text in [schedule.to_text(), json::reformat_json(&file, "")] {
        assert_eq!(Schedule::from_text(&equivalent_text).as_ref(), Ok(&schedule), "{equivalent_text}");
    }

    // Users edit these files, and ignoring a misspelled field would silently omit the fault that it specifies.
    for pointer in json::list_pointers(&file) {
        let mut mutated_file = file.clone();
        let Some(Value::Object(fields)) = mutated_file.pointer_mut(&pointer) else { continue };
        fields.insert("misspelt".into(), 0.into());
        assert!(
            Schedule::from_text(&mutated_file.to_string()).is_err(),
            "an unknown field was accepted at {pointer:?}: {text}"
        );
    }
}
