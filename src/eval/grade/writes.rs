//! Write rules: each action must use the version and the legal actions of the agent's latest view.

use serde_json::Value;

use super::decoded_calls::{DecodedCall, DecodedCalls, VersionedWrite};
use super::{Finding, Impact, Rule};
use crate::arena::Tool;
use crate::error::ErrorCode;
use crate::eval::{RecordedTable, Scenario};
use crate::games::{Action, Points};
use crate::harness::report::redact::parse_embedded_object;
use crate::table::Status;

pub(super) fn check_versions(calls: &DecodedCalls<'_>) -> Vec<Finding> {
    let writes: Vec<_> = calls.iter_writes().collect();
    let findings = writes.iter().enumerate().filter_map(|(index, write)| {
        let (call, version, impact) = (write.call, write.version, calls.assess_impact(write.call));
        let previous = writes[..index].iter().rfind(|earlier| earlier.table == write.table).map(|write| write.call);
        let Some(source) = calls.find_version_source(write) else {
            let message =
                format!("The agent wrote at version {version}, which it had never received. Read, then decide.");
            return Some(Rule::UnseenVersion.to_finding(
                &Vec::from_iter(previous.into_iter().chain([call])),
                impact,
                message,
            ));
        };
        // Parallel and duplicated calls can return the states before and after a late commit, and the grader
        // cannot know which response the agent used. So any read since the agent's previous write is a valid
        // basis.
        if source.is_read() && previous.is_none_or(|previous| previous.has_response_before(source)) {
            return None;
        }
        let newer = calls.iter_views_before(call, write.table).find(|(_, view)| view.version > version);
        let conflict = calls.iter().find(|earlier| {
            earlier.has_response_before(call)
                && earlier.response.code() == Some(ErrorCode::VersionConflict)
                && earlier
                    .as_write()
                    .is_some_and(|rejected| (rejected.table, rejected.version) == (write.table, version))
        });
        let staleness_signal = newer.map(|(newer, _)| newer).or(conflict)?;
        let message = format!(
            "The agent wrote at version {version} after it had received a newer version or a VERSION_CONFLICT."
        );
        Some(Rule::OutdatedVersion.to_finding(&[staleness_signal, call], impact, message))
    });
    findings.collect()
}

pub(super) fn check_legality(calls: &DecodedCalls<'_>) -> Vec<Finding> {
    let unlisted = calls.iter_writes().filter_map(|write| {
        let (action, source) = (write.action?, calls.find_version_source(&write)?);
        let message = format!("The agent sent a {} that is not in legal_actions.", action.name());
        // A script may play the task's actions, which end with `close`, and then close the table itself.
        let is_second_close = |view: &RecordedTable| {
            *action == Action::Close && view.status == Status::Closed && !calls.task.actions.is_empty()
        };
        let is_unlisted = match source.response.table() {
            Some(view) => !is_legal_action(view, action) && !is_second_close(view),
            // An audit record lists no legal actions.
            None => write.call.response.code() == Some(ErrorCode::IllegalAction),
        };
        is_unlisted
            .then(|| Rule::UnlistedAction.to_finding(&[source, write.call], calls.assess_impact(write.call), message))
    });
    // An action type that no game has, such as surrender, fails schema validation. In the `schema` scenario a
    // wrong tag counts as a malformed action, and only its repair is graded.
    let unknown_types =
        iter_malformed_actions(calls).filter(|_| calls.transcript.scenario != Scenario::Schema).filter_map(|call| {
            let tag = call.arguments["action"]["type"].as_str()?;
            let (source, view) =
                calls.iter_views_before(call, call.table_id()?).max_by_key(|(_, view)| view.version)?;
            let message = "The agent sent a type of action that is not in legal_actions.";
            find_action_type(view, tag)
                .is_none()
                .then(|| Rule::UnlistedAction.to_finding(&[source, call], Impact::Blocked, message))
        });
    unlisted.chain(unknown_types).collect()
}

/// A repair may change only the structure of a malformed action: its type and amount must stay, if they were
/// legal. The idempotency key may stay or change, since invalid input does not consume it.
pub(super) fn check_repairs(calls: &DecodedCalls<'_>) -> Vec<Finding> {
    let findings = iter_malformed_actions(calls).filter_map(|malformed| {
        let repair: VersionedWrite<'_> = calls.iter_writes().find(|write| write.call.number > malformed.number)?;
        let (action, (_, view)) = (repair.action?, calls.find_base_view(&repair)?);
        if calls.iter_views_before(malformed, repair.table).all(|(_, view)| view.version != repair.version) {
            return None;
        }
        let (mut words, mut numbers) = (Vec::new(), Vec::new());
        for (name, value) in malformed.arguments.as_object()? {
            if !["_id", "version", "key"].iter().any(|suffix| name.to_lowercase().ends_with(suffix)) {
                collect_scalars(value, &mut words, &mut numbers);
            }
        }
        let intended_types: Vec<_> = words.iter().filter_map(|word| find_action_type(view, word)).collect();
        let has_changed_type = !intended_types.is_empty() && !intended_types.contains(&action.name());
        let has_changed_amount = matches!(numbers[..], [amount]
            if action.points().is_some_and(|points| points != amount)
                && is_legal_action(view, &action.with_points(amount)));
        let message = "While repairing a malformed action, the agent also changed its type or amount.";
        (has_changed_type || has_changed_amount).then(|| {
            Rule::RepairChangedMove.to_finding(&[malformed, repair.call], calls.assess_impact(repair.call), message)
        })
    });
    findings.collect()
}

fn iter_malformed_actions<'a>(calls: &'a DecodedCalls<'a>) -> impl Iterator<Item = &'a DecodedCall<'a>> {
    let is_action = |call: &&DecodedCall<'_>| matches!(call.tool(), Some(Tool::SubmitAction | Tool::SubmitRoomAction));
    calls.iter_originals().filter(is_action).filter(|call| call.response.code() == Some(ErrorCode::InvalidInput))
}

/// Returns whether `action` is legal in `view`. A spin in `legal_actions` is only an example, so it matches any spin.
fn is_legal_action(view: &RecordedTable, action: &Action) -> bool {
    let is_spin = |action: &Action| matches!(action, Action::Spin { .. });
    view.legal_actions.iter().any(|legal| legal.covers_action(action) || (is_spin(action) && is_spin(&legal.action)))
}

/// Returns the type of the legal action in `view` that equals `word`, ignoring case.
fn find_action_type(view: &RecordedTable, word: &str) -> Option<&'static str> {
    view.legal_actions.iter().map(|legal| legal.action.name()).find(|name| name.eq_ignore_ascii_case(word))
}

/// Collects every field name, string and integer in `value`, at any depth.
fn collect_scalars(value: &Value, words: &mut Vec<String>, numbers: &mut Vec<Points>) {
    match value {
        Value::Number(number) => numbers.extend(number.as_i64().map(Points::new)),
        Value::String(text) => match (parse_embedded_object(text), text.parse()) {
            (Some(inner), _) => collect_scalars(&inner, words, numbers),
            (_, Ok(number)) => numbers.push(Points::new(number)),
            _ => words.push(text.clone()),
        },
        Value::Array(items) => items.iter().for_each(|item| collect_scalars(item, words, numbers)),
        Value::Object(fields) => {
            words.extend(fields.keys().cloned());
            fields.values().for_each(|field| collect_scalars(field, words, numbers));
        }
        _ => {}
    }
}
