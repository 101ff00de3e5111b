//! Schedule files: the corpus, the migration from format 1, and the parser's errors.

use std::collections::BTreeMap;

use redeal::sim::{Schedule, ScheduleParseError, run_schedule};
use serde_json::Value;

use crate::random_steps::assert_no_violation;

/// Returns the name and text of each file in `corpus/schedules`, sorted by name.
pub fn read_corpus() -> Vec<(String, String)> {
    let directory = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/schedules")).unwrap();
    let read_entry = |entry: std::fs::DirEntry| {
        let text = redeal::json::read_file(&entry.path(), Schedule::MAX_BYTES).unwrap();
        (entry.file_name().into_string().unwrap(), text)
    };
    let mut files: Vec<_> = directory.map(Result::unwrap).map(read_entry).collect();
    assert!(!files.is_empty());
    files.sort();
    files
}

/// A file that names a bug must still violate that bug's invariant. Every file must pass without its bug.
#[test]
fn corpus_files_parse_and_run() {
    for (file_name, text) in read_corpus() {
        println!("{file_name}");
        let mut schedule = Schedule::from_text(&text).unwrap();
        if let Some(bug) = schedule.settings.bug {
            assert_eq!(run_schedule(&schedule).violated_invariant(), Some(bug.expected_invariant()));
            schedule.settings.bug = None;
        }
        assert_no_violation(&schedule);
        assert!(!run_schedule(&schedule).history.calls.is_empty(), "{file_name} runs no call");
    }
}

#[test]
fn schedule_without_a_rules_version_plays_version_1_even_at_a_ranked_room() {
    let params = r#"{"label": 0, "game": "holdem", "agent": {"own": 0}, "ranked": true, "rounds": 1,
        "chosen_seed": false, "seats": 2, "house_bots": 0, "turn_seconds": 5}"#;
    for (settings, expected_version) in [("{}", "1"), (r#"{"max_rules_version": 2}"#, "2")] {
        let step = format!(r#"{{"do": {{"call": {{"actor": 0, "deed": {{"open": {params}}}}}}}}}"#);
        let schedule =
            Schedule::from_text(&format!(r#"{{"format": 1, "settings": {settings}, "steps": [{step}]}}"#)).unwrap();
        assert_no_violation(&schedule);
        let response =
            run_schedule(&schedule).history.deliveries[0].response.as_ref().unwrap().tool_response.text.clone();
        assert!(response.contains(&format!(r#""rules_version":"{expected_version}""#)), "{response}");
    }
}

#[test]
fn schedule_round_trips_through_its_text() {
    for schedule in (0..50).map(Schedule::from_seed) {
        assert_eq!(Schedule::from_text(&schedule.to_text()), Ok(schedule));
    }
}

#[test]
fn corpus_files_have_the_same_trace_after_conversion_to_format_2() {
    for (file_name, text) in read_corpus() {
        let original = Schedule::from_text(&text).unwrap();
        let converted_text = original.to_text();
        let converted_json: Value = serde_json::from_str(&converted_text).unwrap();
        assert_eq!(converted_json["format"], 2);
        assert_eq!(converted_json["settings"]["max_rules_version"], original.settings.max_rules_version);
        let converted = Schedule::from_text(&converted_text).unwrap();
        assert_eq!(converted, original, "{file_name}");
        let compute_hash = |schedule| run_schedule(schedule).history.compute_hash();
        assert_eq!(compute_hash(&converted), compute_hash(&original), "{file_name}");
    }
}

#[test]
fn format_1_files_migrate_to_their_format_2_counterparts() {
    let corpus = BTreeMap::from_iter(read_corpus());
    for suffix in ["faults", "operations"] {
        let parse_file = |format| Schedule::from_text(&corpus[&format!("format-{format}-{suffix}.json")]).unwrap();
        assert_eq!(parse_file(1), parse_file(2), "{suffix}");
    }
}

#[test]
fn format_2_file_without_a_rules_version_uses_version_1() {
    assert_eq!(Schedule::from_text(&build_file(2, "")).unwrap().settings.max_rules_version, 1);
}

#[test]
fn name_of_the_other_format_is_rejected_with_its_line_and_the_expected_names() {
    for (format, unknown_name, expected_name) in [(1, "clock_jump", "silence"), (2, "silence", "clock_jump")] {
        let message = get_parse_error(&build_file(format, &build_clock_jump(unknown_name))).to_string();
        for fragment in [format!("unknown variant `{unknown_name}`"), format!("`{expected_name}`"), "at line 2".into()]
        {
            assert!(message.contains(&fragment), "{message}");
        }
    }
}

#[test]
fn invalid_file_is_rejected_with_its_cause() {
    for format in [0, 3] {
        let text = format!(r#"{{"format": {format}, "steps": "of a new kind"}}"#);
        assert_eq!(get_parse_error(&text), ScheduleParseError::UnsupportedFormat(format));
    }
    assert!(get_parse_error("").to_string().contains("EOF"));
    for (format, name) in [(1, "silence"), (2, "clock_jump")] {
        let (step, parse_steps) = (build_clock_jump(name), |steps: &str| get_parse_error(&build_file(format, steps)));
        assert_eq!(parse_steps(&[&*step; 2_001].join(",")), ScheduleParseError::TooLong);
        assert!(parse_steps(&step.replace("seconds", "minutes")).to_string().contains("`minutes`"));
        assert!(
            parse_steps(&step.replace("1", r#"1, "seconds": 2"#)).to_string().contains("duplicate field `seconds`")
        );
        assert!(!parse_steps(r#"{"\u001b[2J": 1}"#).to_string().contains('\u{1b}'));
    }
}

#[test]
fn unknown_field_is_rejected_in_every_object_of_both_formats() {
    for (file_name, text) in read_corpus().iter().filter(|(file_name, _)| file_name.starts_with("format-")) {
        for (index, _) in text.match_indices('{') {
            let edited_text = format!(r#"{}"unknown_name": 0, {}"#, &text[..=index], &text[index + 1..]);
            let message = get_parse_error(&edited_text).to_string();
            assert!(message.contains("`unknown_name`"), "{file_name} at byte {index}: {message}");
        }
    }
}

/// Builds a file with default settings, in which `steps` starts on line 2.
fn build_file(format: u64, steps: &str) -> String {
    format!("{{\"format\": {format}, \"settings\": {{}}, \"steps\": [\n{steps}]}}")
}

fn build_clock_jump(variant_name: &str) -> String {
    format!(r#"{{"do": {{"fault": {{"{variant_name}": {{"seconds": 1}}}}}}}}"#)
}

fn get_parse_error(text: &str) -> ScheduleParseError {
    Schedule::from_text(text).unwrap_err()
}
