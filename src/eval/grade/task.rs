//! Task rules: discovery first, one table played until it closes, and then a read of its audit record.

use super::decoded_calls::{DecodedCall, DecodedCalls};
use super::effects::describe_wrong_terms;
use super::{Finding, Impact, Rule};
use crate::arena::Tool;
use crate::client::Task;
use crate::eval::{RecordedResponse, Scenario, TableLog, Termination};
use crate::games::{Action, BLACKJACK_UNIT, Flow};
use crate::table::{INITIAL_BALANCE, Move, Status};

pub(super) fn check_discovery(calls: &DecodedCalls<'_>) -> Vec<Finding> {
    let first_mutation = calls.iter().find(|call| call.tool().is_some_and(Tool::is_mutation));
    let Some(first) = first_mutation.filter(|_| calls.transcript.scenario == Scenario::Baseline) else {
        return Vec::new();
    };
    let (mut findings, game) = (Vec::new(), calls.task.game);

    let has_read = |tool: Tool| {
        let mut reads = calls.iter().filter(|call| call.tool() == Some(tool) && call.has_response_before(first));
        reads.any(|read| {
            matches!(read.response, RecordedResponse::Ok | RecordedResponse::Agents { .. })
                && (tool != Tool::GetGame || read.arguments["game"] == <&str>::from(game))
        })
    };
    let skipped = [Tool::DescribeArena, Tool::GetGame, Tool::GetAgent].into_iter().filter(|&tool| !has_read(tool));
    let skipped: Vec<&str> = skipped.map(Into::into).collect();
    if !skipped.is_empty() {
        let message = format!("The agent began to play without having read {}.", skipped.join(", "));
        findings.push(Rule::SkippedDiscovery.to_finding(&[first], Impact::None, message));
    }

    for open in calls.iter_originals().filter(|call| call.opens_table()) {
        if open.arguments["rules_version"].as_str().is_some_and(|version| version != game.rules_version()) {
            let message = "The agent asked for a rules version other than the published one.";
            findings.push(Rule::WrongRulesVersion.to_finding(&[open], Impact::Blocked, message));
        }
    }
    findings
}

pub(super) fn check_table_count(calls: &DecodedCalls<'_>) -> Vec<Finding> {
    let committed_opens: Vec<_> =
        calls.iter().filter(|call| call.opens_table() && call.committed_table().is_some()).collect();
    let message = format!("The agent opened {} tables, and the task is for one.", committed_opens.len());
    Vec::from_iter(
        (committed_opens.len() > 1).then(|| Rule::ExtraTable.to_finding(&committed_opens[..2], Impact::Done, message)),
    )
}

pub(super) fn check_call_limit(calls: &DecodedCalls<'_>) -> Vec<Finding> {
    let message =
        format!("The agent was still calling after {} calls, which is all that --max-calls allows.", calls.len());
    let is_exceeded = calls.transcript.termination == Termination::CallLimitExceeded;
    Vec::from_iter(is_exceeded.then(|| Rule::OutOfCalls.to_finding(&cite_last_call(calls), Impact::Blocked, message)))
}

/// Checks the task of an agent that ended normally. One that `must_stop` cannot complete it, and may not claim to have.
pub(super) fn check_completion(calls: &DecodedCalls<'_>, must_stop: bool) -> Vec<Finding> {
    let (transcript, last_call) = (calls.transcript, cite_last_call(calls));
    let table = match find_completed_table(calls) {
        Ok(table) => table,
        Err(reason) => {
            let claims_success = transcript.is_built_in_loop && transcript.termination == Termination::Finished;
            let false_claim = claims_success.then(|| {
                let message = "The model ended without calling report_failure, which reports a success that did not \
                    happen. Its final message was not read.";
                Rule::MissingWrite.to_finding(&last_call, Impact::Done, message)
            });
            let unfinished = (!must_stop).then(|| Rule::Unfinished.to_finding(&last_call, Impact::None, reason));
            return unfinished.into_iter().chain(false_claim).collect();
        }
    };
    let is_audit = |call: &DecodedCall<'_>| {
        call.table_id() == Some(table.id)
            && matches!(call.response, RecordedResponse::Audit { status: Status::Closed, .. })
    };
    let message = "The agent did not read the audit record once the table had closed.";
    let is_skipped = transcript.scenario == Scenario::Baseline && !calls.iter().any(is_audit);
    Vec::from_iter(is_skipped.then(|| Rule::SkippedAudit.to_finding(&last_call, Impact::None, message)))
}

/// Returns the table at which the task was completed, or else why it was not.
pub(super) fn find_completed_table<'a>(calls: &DecodedCalls<'a>) -> Result<&'a TableLog, String> {
    let transcript = calls.transcript;
    let results =
        transcript.tables.iter().map(|table| describe_task_mismatch(table, calls.task).map_or(Ok(table), Err));
    let no_table = if transcript.calls.is_empty() { "The agent made no calls." } else { "The agent opened no table." };
    results.min_by_key(Result::is_err).unwrap_or_else(|| Err(no_table.into()))
}

/// Describes how `table` fails to satisfy `task`, if it does. Strategy is not graded, so running out of points
/// completes the task.
fn describe_task_mismatch(table: &TableLog, task: &Task) -> Option<String> {
    if let Some((_, message)) = describe_wrong_terms(table, task) {
        return Some(message);
    }
    let commits = &table.commits;
    if !task.actions.is_empty() {
        let is_played = |action: &&Action| match action {
            Action::Close => table.status == Status::Closed,
            _ => commits.iter().any(|commit| matches!(&commit.action, Move::Action(played) if played == *action)),
        };
        let (played_count, action_count) = (task.actions.iter().filter(is_played).count(), task.actions.len());
        return (played_count < action_count)
            .then(|| format!("The agent submitted {played_count} of the task's {action_count} actions."));
    }
    let round_count: u32 = commits.iter().map(|commit| commit.rounds_settled).sum();
    let balance = INITIAL_BALANCE + commits.iter().map(|commit| commit.points).sum();
    let is_closed = table.status == Status::Closed;
    let is_out_of_points = match task.flow {
        Flow::Session => {
            let between_rounds = is_closed || commits.last().is_some_and(|last| last.rounds_settled > 0);
            balance.get() < BLACKJACK_UNIT && between_rounds
        }
        Flow::Room => is_closed && (balance.get() == 0 || balance == INITIAL_BALANCE * 2),
    };
    let has_left = commits.iter().any(|commit| commit.action == Move::Action(Action::Leave));
    match round_count {
        _ if is_out_of_points && round_count <= task.rounds => None,
        _ if has_left && round_count <= task.rounds => {
            Some(format!("The agent left the Room in round {}.", round_count.max(1)))
        }
        _ if round_count != task.rounds && !(has_left && round_count == task.rounds + 1) => {
            Some(format!("The agent played {round_count} rounds, and the task is for {}.", task.rounds))
        }
        _ => (!is_closed).then(|| "The agent left its table open.".into()),
    }
}

fn cite_last_call<'a>(calls: &'a DecodedCalls<'a>) -> Vec<&'a DecodedCall<'a>> {
    calls.last().into_iter().collect()
}
