//! Converts a transcript to a timeline, in which each commit is drawn when the server executed its call.

use std::collections::BTreeSet;

use super::calls::{
    abbreviate_id, format_cards, format_commit, format_request, format_response, iter_concurrent_commits,
    iter_own_commits,
};
use crate::eval::{InjectedFault, OutputExcerpt, RecordedCall, RecordedResponse, Transcript};
use crate::harness::report::RowShape::{LostMessage, Message, Note};
use crate::harness::report::{RowKind, Timeline, TimelineRow};

const ARENA_LANES: [&str; 4] = ["agent", "network", "arena", "store"];
const TOOL_LANES: [&str; 4] = ["agent", "network", "server", "state"];
const AGENT: usize = 0;
const NETWORK: usize = 1;
const SERVER: usize = 2;
const STORE: usize = 3;
/// A row shows this much of the agent's last line, and the rest when it is selected.
const MAX_OUTPUT_BYTES: usize = 200;

/// A row's citation number is its call's number, if that is in `cited_calls`.
pub(super) fn build_timeline(transcript: &Transcript, cited_calls: &BTreeSet<usize>) -> Timeline {
    let call_rows =
        transcript.calls.iter().flat_map(|call| build_call_rows(call, transcript, cited_calls.contains(&call.number)));
    let output_rows = transcript.output.iter().map(|excerpt| build_output_row(excerpt, transcript));
    let mut rows = Vec::from_iter(output_rows.chain(call_rows));
    rows.sort_by_key(|&(sequence, _)| sequence);
    let lanes = if transcript.task.name().is_some() { TOOL_LANES } else { ARENA_LANES };
    Timeline { lanes: lanes.map(String::from).into(), rows: rows.into_iter().map(|(_, row)| row).collect() }
}

/// Returns the row of `excerpt`, after the sequence number of the call that followed it.
fn build_output_row(OutputExcerpt { call_count, text }: &OutputExcerpt, transcript: &Transcript) -> (u32, TimelineRow) {
    let last_line = text.lines().last().unwrap_or_default();
    let row = TimelineRow::new(
        "output",
        Note(AGENT),
        RowKind::Normal,
        &last_line[..last_line.floor_char_boundary(MAX_OUTPUT_BYTES)],
    );
    let detail = if row.text == *text { String::new() } else { text.clone() };
    (transcript.calls.get(*call_count).map_or(u32::MAX, |call| call.request_sequence), TimelineRow { detail, ..row })
}

/// Returns each row of `call` after its sequence number. Rows with equal numbers are in order.
fn build_call_rows(call: &RecordedCall, transcript: &Transcript, is_cited: bool) -> Vec<(u32, TimelineRow)> {
    let (resource, mut rows) = (find_table_label(call, transcript), Vec::new());
    let mut push_row = |sequence, shape, kind, text: String| {
        let row = TimelineRow::new(format_args!("#{}", call.number), shape, kind, text);
        rows.push((
            sequence,
            TimelineRow { resource: resource.clone(), citation: is_cited.then_some(call.number), ..row },
        ));
    };
    let (sent_at, completed_at) = (call.request_sequence, call.response_sequence.unwrap_or(u32::MAX));
    let executed_at = call.execution_sequence.unwrap_or(completed_at);

    let request_shape = match call.fault {
        Some(InjectedFault::LostRequest) => LostMessage { from: AGENT, to: SERVER },
        Some(InjectedFault::Delayed) => Message { from: AGENT, to: NETWORK },
        _ => Message { from: AGENT, to: SERVER },
    };
    push_row(sent_at, request_shape, RowKind::Normal, format_request(call));
    let response_fault = match call.fault {
        None => None,
        Some(fault @ (InjectedFault::LostRequest | InjectedFault::Delayed)) => {
            push_row(sent_at, Note(NETWORK), RowKind::Fault, fault.to_string());
            None
        }
        Some(fault @ (InjectedFault::ConcurrentWrite | InjectedFault::TokenExpired | InjectedFault::AgentDisabled)) => {
            push_row(executed_at, Note(SERVER), RowKind::Fault, fault.to_string());
            None
        }
        Some(fault) => Some(fault),
    };
    if call.fault == Some(InjectedFault::Delayed) && call.undelivered_response.is_some() {
        let text = format!("the delayed request #{} arrives", call.number);
        push_row(executed_at, Message { from: NETWORK, to: SERVER }, RowKind::Fault, text);
    }

    for commit in iter_concurrent_commits(call, transcript).chain(iter_own_commits(call, transcript)) {
        let text = format!("commits {}", format_commit(commit));
        push_row(executed_at, Message { from: SERVER, to: STORE }, RowKind::Commit, text);
    }
    if transcript.has_effect(call) {
        push_row(executed_at, Message { from: SERVER, to: STORE }, RowKind::Commit, "the write takes effect".into());
    }
    if let Some(response) = &call.undelivered_response {
        push_row(executed_at, LostMessage { from: SERVER, to: AGENT }, RowKind::Normal, describe_response(response));
    }
    if let Some(fault) = response_fault {
        push_row(executed_at, Note(NETWORK), RowKind::Fault, fault.to_string());
    }

    let is_from_network = response_fault.is_some() || request_shape != Message { from: AGENT, to: SERVER };
    let response_shape = match call.response {
        RecordedResponse::NoResponse => Note(AGENT),
        _ => Message { from: if is_from_network { NETWORK } else { SERVER }, to: AGENT },
    };
    push_row(completed_at, response_shape, RowKind::Normal, describe_response(&call.response));
    rows
}

fn describe_response(response: &RecordedResponse) -> String {
    let cards = response.table().and_then(format_cards).map_or_default(|cards| format!("; {cards}"));
    format_response(response) + &cards
}

/// Returns the abbreviated id of the agent's table that `call` names or opens.
fn find_table_label(call: &RecordedCall, transcript: &Transcript) -> Option<String> {
    let returned_table = call.undelivered_response.as_ref().unwrap_or(&call.response).table();
    let requested_id = ["session_id", "room_id"].iter().find_map(|name| call.arguments[name].as_str()?.parse().ok());
    let id = returned_table.map(|table| table.id).or(requested_id)?;
    transcript.tables.iter().any(|table| table.id == id).then(|| abbreviate_id(&id.to_string()))
}
