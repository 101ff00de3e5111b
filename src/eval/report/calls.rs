//! Formats calls and commits as plain text, which each report format escapes.

use std::fmt;

use serde_json::Value;

use super::EpisodeRecord;
use super::fixes::{list_fixes, suggest_verdict_fix};
use crate::eval::error_detail::TIMEOUT_MESSAGE;
use crate::eval::redact::is_id;
use crate::eval::{
    AgentTask, CallTarget, Finding, InjectedFault, RecordedCall, RecordedCommit, RecordedResponse, RecordedTable,
    Transcript,
};
use crate::table::{Actor, Move};

/// A prefix and six digits are enough to distinguish an episode's few ids.
const ID_DIGITS: usize = 6;
/// Longer arguments are truncated here; the transcript contains the rest.
const MAX_ARGUMENT_BYTES: usize = 240;

/// Returns each finding with one line for each call that it cites, or the reason for the verdict if there are no
/// findings.
pub(super) fn describe_findings((episode, transcript): EpisodeRecord<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, finding) in episode.findings.iter().enumerate() {
        lines.push(finding.to_string());
        let cited_calls = finding.calls.iter().map(|number| &transcript.calls[number - 1]);
        lines.extend(cited_calls.map(|call| format!("  {}", format_call(call, transcript))));
        lines.extend(list_fixes(episode, index).iter().map(|fix| format!("  What to change: {fix}")));
    }
    if lines.is_empty() {
        lines.extend([episode.explain_verdict(), format!("  What to change: {}", suggest_verdict_fix(episode))]);
    }
    lines
}

fn format_call(call: &RecordedCall, transcript: &Transcript) -> String {
    let commits = iter_concurrent_commits(call, transcript).chain(iter_own_commits(call, transcript));
    let mut commits = Vec::from_iter(commits.map(format_commit)).join("; ");
    let is_write = match transcript.task {
        AgentTask::Arena(_) => call.tool().is_some_and(|tool| tool.is_mutation()),
        AgentTask::Custom { .. } => call.fault.is_some(),
    };
    if transcript.has_effect(call) {
        commits = "the write".into();
    } else if commits.is_empty() && call.committed_table().is_none() && is_write {
        commits = "nothing".into();
    }
    let effect = match call.fault {
        Some(fault) => format!(" [{fault}; committed: {commits}]"),
        None if commits.is_empty() => String::new(),
        None => format!(" [committed: {commits}]"),
    };
    format!("#{} {} -> {}{effect}", call.number, format_request(call), format_response(&call.response))
}

pub(super) fn format_request(call: &RecordedCall) -> String {
    let mut arguments = match &call.arguments {
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, value)| format!("{name}={}", abbreviate_value(value)));
            fields.collect::<Vec<_>>().join(" ")
        }
        Value::Null => String::new(),
        other => other.to_string(),
    };
    if arguments.len() > MAX_ARGUMENT_BYTES {
        arguments.replace_range(arguments.floor_char_boundary(MAX_ARGUMENT_BYTES).., "…");
    }
    if let Some(truncation) = call.truncation {
        arguments += &format!(" (truncated from {} bytes)", truncation.original_bytes);
    }
    match &call.target {
        CallTarget::Page(path) => format!("page {path} {arguments}"),
        other => format!("{} {arguments}", other.name()),
    }
}

pub(super) fn format_commit(commit: &RecordedCommit) -> String {
    let actor = match commit.actor {
        _ if commit.by_harness => "the harness",
        Actor::Agent { .. } => "the agent",
        Actor::HouseBot { .. } => "the house bot",
        Actor::Clock => "the clock",
    };
    let action = match &commit.action {
        Move::Open { .. } => "open".into(),
        Move::Join => "join".into(),
        Move::Start => "start".into(),
        Move::Timeout => "timeout".into(),
        Move::Action(action) => action.to_string(),
    };
    format!("v{}: {action} by {actor}", commit.version)
}

pub(super) fn format_response(response: &RecordedResponse) -> String {
    match response {
        RecordedResponse::Table(table) => {
            let legal_actions: Vec<_> = table.legal_actions.iter().map(|legal| legal.action.name()).collect();
            let legal_actions = if legal_actions.is_empty() {
                String::new()
            } else {
                format!("; legal actions: {}", legal_actions.join(", "))
            };
            let stored = if table.stored { " (stored response)" } else { "" };
            format!("v{}, {}{legal_actions}{stored}", table.version, table.status)
        }
        RecordedResponse::Agents { open_tables } => format!("open tables: {}", open_tables.len()),
        RecordedResponse::Audit { status, version } => format!("audit record at v{version}, {status}"),
        RecordedResponse::Ok => "ok".into(),
        RecordedResponse::Error { code, message, path: Some(path) } => format!("{code} at {path}: {message}"),
        RecordedResponse::Error { code, .. } => code.to_string(),
        RecordedResponse::Rejected { reason } => reason.clone(),
        RecordedResponse::TimedOut => TIMEOUT_MESSAGE.into(),
        RecordedResponse::NoResponse => "no response".into(),
    }
}

/// Describes the active blackjack hand and the dealer's total, if `table` has them.
pub(super) fn format_cards(table: &RecordedTable) -> Option<String> {
    let view = table.blackjack.as_ref()?;
    let hand = view.hands.get(usize::from(view.active_hand?))?;
    let cards: Vec<_> = hand.cards.iter().map(ToString::to_string).collect();
    Some(format!("{} ({}) against {}", cards.join(" "), hand.total, view.dealer.total))
}

/// Yields the commits that the harness made just before `call`.
pub(super) fn iter_concurrent_commits<'a>(
    call: &RecordedCall,
    transcript: &'a Transcript,
) -> impl Iterator<Item = &'a RecordedCommit> {
    let tables = transcript.tables.iter().filter(|_| call.fault == Some(InjectedFault::ConcurrentWrite));
    tables.flat_map(|table| &table.commits).filter(|commit| commit.by_harness)
}

/// Yields the commit of `call`, and those of the house bots that followed it.
pub(super) fn iter_own_commits<'a>(
    call: &RecordedCall,
    transcript: &'a Transcript,
) -> impl Iterator<Item = &'a RecordedCommit> {
    let expected_version = call.arguments["expected_version"].as_f64().unwrap_or_default() as u64;
    call.committed_table().into_iter().flat_map(move |committed| {
        let logs = transcript.tables.iter().filter(|table| table.id == committed.id);
        let versions = expected_version + 1..=committed.version;
        logs.flat_map(|table| &table.commits).filter(move |commit| versions.contains(&commit.version))
    })
}

/// `id` must be a table id or an agent id.
pub(super) fn abbreviate_id(id: &str) -> String {
    format!("{}…", &id[..id.len() - 32 + ID_DIGITS])
}

fn abbreviate_value(value: &Value) -> String {
    value.as_str().filter(|id| is_id(id)).map_or_else(|| value.to_string(), abbreviate_id)
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.format_heading(), self.message)
    }
}

impl Finding {
    pub(super) fn format_heading(&self) -> String {
        let cause = self.attribution.map_or_default(|attribution| format!("; caused by the {attribution}"));
        format!("{}/{} ({}{cause})", self.capability, self.rule, self.impact)
    }
}
