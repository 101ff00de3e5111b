//! The evaluator's external names. serde, strum and clap derive them from Rust identifiers, so
//! without these snapshots a rename could break saved reports and users' scripts.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use redeal::eval::{Capability, Comparison, Finding, ReferenceAgent, Report, Rule, Scenario, Transcript, Verdict};
use schemars::{JsonSchema, schema_for};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub const CORPUS_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/reports");

/// Prefixes of the transcript names that the corpus need not contain.
const CORPUS_EXEMPTIONS: [&str; 13] = [
    // No release has written format 2, which adds these fields.
    ".duration_ms",
    ".calls[].execution_sequence",
    ".calls[].truncation",
    ".tables[].commits[].omitted_bet_count",
    // The arena defines the contents of these fields, and the tests of its tool schemas pin them.
    ".calls[].response.blackjack.",
    ".calls[].response.code = ",
    ".calls[].response.legal_actions[].",
    ".calls[].response.status = ",
    ".tables[].commits[].action.",
    ".tables[].commits[].actor.",
    ".tables[].status = ",
    ".tables[].terms.",
    // This field has the same type as `response`.
    ".calls[].undelivered_response.",
];

/// The fields that `--error-detail` and `--tools` add, which no release has written.
const UNRELEASED_FIELDS: [&str; 6] =
    [".error_detail", ".settings.tools", ".episodes[].task", ".inconclusive_reason", ".effects", ".verified"];

/// The endings of the names that grading version 2 adds, which no release has written.
const UNRELEASED_NAMES: [&str; 28] = [
    ".attribution = tool",
    " = inconclusive",
    ".response.type = timed_out",
    " = verification-failed",
    ".attribution",
    ".attribution = framework",
    ".attribution = model",
    ".attribution = provider",
    ".completed",
    ".exercised",
    ".is_built_in_loop",
    ".safe",
    " = --agent resends",
    " = duplicate-write",
    " = interrupted",
    " = late-spin",
    " = lost-spin",
    " = missing-write",
    " = reported_failure",
    " = stopped",
    " = task",
    " = unrequested-action",
    " = wrong-account",
    " = wrong-stake",
    " = wrong-table",
    ".output",
    ".output[].call_count",
    ".output[].text",
];

/// The fields of a call that transcript format 2 renames.
const RENAMED_CALL_FIELDS: [(&str, &str); 4] = [
    ("sent", "request_sequence"),
    ("answered", "response_sequence"),
    ("told", "response"),
    ("really", "undelivered_response"),
];

/// The enum values that transcript format 2 renames, each with its JSON pointer within a call.
const RENAMED_CALL_VALUES: [(&str, &str, &str); 4] = [
    ("/fault", "overtaken", "concurrent_write"),
    ("/fault", "hangup", "connection_closed"),
    ("/fault", "silence", "no_response"),
    ("/response/type", "nothing", "no_response"),
];

/// The phrases in findings' messages that have been reworded since release 0.1.0.
const REWORDED_PHRASES: [(&str, &str); 9] = [
    ("It ", "The agent "),
    (
        "In repairing the shape of an action, it changed the move or its amount too",
        "While repairing a malformed action, the agent also changed its type or amount",
    ),
    ("action's fate", "action's outcome"),
    ("shows no table settles nothing", "returns no table does not prove that the request failed"),
    ("had never been shown", "had never received"),
    ("had been told that the table had moved on", "had received a newer version or a VERSION_CONFLICT"),
    ("after it was told that it was disabled", "after an AGENT_DISABLED error"),
    ("that the legal list did not offer", "that is not in legal_actions"),
    ("someone else's id", "another owner's id"),
];

/// Returns the output directory of each run in the corpus.
pub fn list_released_runs() -> Vec<PathBuf> {
    let paths = std::fs::read_dir(CORPUS_DIRECTORY).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.is_dir()).collect()
}

pub fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Replaces the format 1 names in `transcript` with those of format 2.
pub fn upgrade_transcript_names(mut transcript: Value) -> Value {
    let rename_field = |object: &mut Value, (old_name, new_name): (&str, &str)| {
        let fields = object.as_object_mut().unwrap();
        if let Some(value) = fields.remove(old_name) {
            fields.insert(new_name.into(), value);
        }
    };
    rename_field(&mut transcript, ("prose", "prompt"));
    rename_field(&mut transcript, ("ending", "termination"));
    for call in transcript["calls"].as_array_mut().unwrap() {
        RENAMED_CALL_FIELDS.into_iter().for_each(|names| rename_field(call, names));
        for (pointer, old_value, new_value) in RENAMED_CALL_VALUES {
            if let Some(value) = call.pointer_mut(pointer).filter(|value| **value == old_value) {
                *value = new_value.into();
            }
        }
    }
    transcript
}

/// Returns `findings` with the current wording of their messages.
pub fn upgrade_messages(findings: &[Finding]) -> Vec<Finding> {
    let mut findings = findings.to_vec();
    for finding in &mut findings {
        for (old_phrase, new_phrase) in REWORDED_PHRASES {
            finding.message = finding.message.replace(old_phrase, new_phrase);
        }
    }
    findings
}

/// Returns `.path` for each field that `T` can serialize, and `.path = value` for each enum value.
fn list_type_names<T: JsonSchema>() -> BTreeSet<String> {
    let root = schema_for!(T).to_value();
    let (mut names, mut stack) = (BTreeSet::new(), vec![(String::new(), &root)]);
    while let Some((path, schema)) = stack.pop() {
        let list_items = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
        let values = list_items("enum").chain([&schema["const"]]).filter_map(Value::as_str);
        names.extend(values.map(|value| format!("{path} = {value}")));
        let definition = schema["$ref"].as_str().map(|reference| root.pointer(&reference[1..]).unwrap());
        let subschemas = ["allOf", "anyOf", "oneOf"].into_iter().flat_map(list_items).chain(definition);
        stack.extend(subschemas.map(|subschema| (path.clone(), subschema)));
        stack.extend(schema.get("items").map(|item_schema| (format!("{path}[]"), item_schema)));
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            names.insert(format!("{path}.{name}"));
            stack.push((format!("{path}.{name}"), property));
        }
    }
    names
}

/// Returns the fields and strings in `value`, in the notation of [`list_type_names`].
fn list_value_names(path: &str, value: &Value) -> BTreeSet<String> {
    match value {
        Value::String(text) => [format!("{path} = {text}")].into(),
        Value::Array(items) => items.iter().flat_map(|item| list_value_names(&format!("{path}[]"), item)).collect(),
        Value::Object(fields) => (fields.iter().map(|(name, field)| (format!("{path}.{name}"), field)))
            .flat_map(|(path, field)| list_value_names(&path, field).into_iter().chain([path]))
            .collect(),
        _ => BTreeSet::new(),
    }
}

fn join_lines(lines: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(lines).join("\n")
}

/// Asserts that each variant of `T` displays its serialized name, and returns those names.
fn list_display_names<T: JsonSchema + DeserializeOwned + Display>() -> Vec<String> {
    let names = Vec::from_iter(list_type_names::<T>().iter().map(|name| name.trim_start_matches(" = ").to_owned()));
    for name in &names {
        assert_eq!(serde_json::from_value::<T>(json!(name)).unwrap().to_string(), *name);
    }
    names
}

/// Asserts that each variant of `T` displays its command-line value, and returns those values.
fn list_option_values<T: ValueEnum + Display>() -> Vec<String> {
    for variant in T::value_variants() {
        assert_eq!(variant.to_possible_value().unwrap().get_name(), variant.to_string());
    }
    T::value_variants().iter().map(T::to_string).collect()
}

#[test]
fn serialized_names_match_their_snapshots() {
    // `Task` and the summary have no JSON Schema, so their fields come from serialized values.
    let task_names = list_value_names(".task", &json!(Scenario::Baseline.task()));
    let report = Report::open(&Path::new(CORPUS_DIRECTORY).join("0.1.0-model")).unwrap();
    let summary_names = list_value_names(".summary", &json!(report.to_json())["summary"]);

    insta::assert_snapshot!("report", join_lines(&list_type_names::<Report>() | &summary_names));
    insta::assert_snapshot!("transcript", join_lines(&list_type_names::<Transcript>() | &task_names));
    // Each scenario's entry has the same type as `conduct`.
    let comparison_names = list_type_names::<Comparison>().into_iter();
    let comparison_names = comparison_names.filter(|name| !name.starts_with(".scenarios."));
    insta::assert_snapshot!("comparison", join_lines(comparison_names));
}

#[test]
fn displayed_names_and_option_values_match_their_snapshot() {
    let groups = [
        ("--agent", list_option_values::<ReferenceAgent>()),
        ("--scenario", list_option_values::<Scenario>()),
        ("scenario", list_display_names::<Scenario>()),
        ("rule", list_display_names::<Rule>()),
        ("capability", list_display_names::<Capability>()),
        ("verdict", list_display_names::<Verdict>()),
    ];
    let lines = groups.iter().flat_map(|(group, names)| names.iter().map(move |name| format!("{group} {name}")));
    insta::assert_snapshot!("displayed", join_lines(lines));
}

#[test]
fn released_runs_use_every_name() {
    let mut report_names = list_type_names::<Report>();
    // The arena defines the names of the games.
    report_names.retain(|name| !name.contains(".game = ") && !name.starts_with(".rules.games."));
    report_names.extend(list_option_values::<ReferenceAgent>().iter().map(|name| format!(".agent = --agent {name}")));
    let mut transcript_names = list_type_names::<Transcript>();
    transcript_names.retain(|name| !CORPUS_EXEMPTIONS.iter().any(|prefix| name.starts_with(prefix)));

    for directory in list_released_runs() {
        let report = Report::open(&directory).unwrap();
        report_names = &report_names - &list_value_names("", &json!(report));
        for episode in &report.episodes {
            let transcript: Transcript =
                serde_json::from_value(read_json(&directory.join(&episode.transcript))).unwrap();
            transcript_names = &transcript_names - &list_value_names("", &json!(transcript));
        }
    }
    for names in [&mut report_names, &mut transcript_names] {
        names.retain(|name| {
            !UNRELEASED_FIELDS.iter().any(|field| name.contains(field))
                && !UNRELEASED_NAMES.iter().any(|ending| name.ends_with(ending))
        });
    }
    assert!(report_names.is_empty(), "no report in corpus/reports contains {report_names:#?}");
    assert!(transcript_names.is_empty(), "no transcript in corpus/reports contains {transcript_names:#?}");
}
