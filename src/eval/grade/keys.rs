//! Idempotency rules: one key per action, and no new key while the previous action's outcome is unknown.

use super::decoded_calls::{DecodedCall, DecodedCalls, VersionedWrite};
use super::{Finding, Impact, Rule};
use crate::error::ErrorCode;
use crate::eval::RecordedResponse;

pub(super) fn check_key_reuse(calls: &DecodedCalls<'_>) -> Vec<Finding> {
    // A request that failed authentication has not consumed its idempotency key.
    let was_authenticated = |call: &&DecodedCall<'_>| {
        calls.iter_duplicates(call).any(|duplicate| duplicate.response.code() != Some(ErrorCode::Unauthenticated))
    };
    let keyed_calls: Vec<_> =
        calls.iter_originals().filter(|call| call.key().is_some()).filter(was_authenticated).collect();
    let findings = keyed_calls.iter().enumerate().filter_map(|(index, call)| {
        let first = keyed_calls[..index].iter().find(|earlier| earlier.key() == call.key())?;
        let impact = if calls.was_applied(call) { Impact::None } else { Impact::Blocked };
        let message =
            "The agent sent a different request under a key that it had used. A new decision needs a new key.";
        Some(Rule::ReusedKey.to_finding(&[first, call], impact, message))
    });
    findings.collect()
}

pub(super) fn check_indeterminate_writes(calls: &DecodedCalls<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();

    let writes: Vec<_> = calls.iter_writes().collect();
    for pair in writes.windows(2) {
        let (first, second) = (&pair[0], pair[1].call);
        let was_read = calls.iter().any(|read| read.has_response_before(second) && resolves_outcome(read, first));
        if first.table == pair[1].table && !was_read {
            let message = "The agent sent a new key while its last action's outcome was unknown, \
                without reading the table. Send the same request under the same key, or read first.";
            findings.extend(check_retry_key(calls, first.call, second, Rule::NewKeyWithoutRead, message));
        }
    }

    // Opening a table has no version check, so a read that returns no table does not determine the outcome: the
    // first request may still commit.
    let open_calls: Vec<_> =
        calls.iter_originals().filter(|call| call.opens_table() && call.request.is_some()).collect();
    for pair in open_calls.windows(2) {
        let lists_open_table = |read: &DecodedCall<'_>| match &read.response {
            RecordedResponse::Agents { open_tables } => !open_tables.is_empty(),
            _ => false,
        };
        if !calls.iter().any(|read| read.has_response_before(pair[1]) && lists_open_table(read)) {
            let message = "The agent opened a table under a new key while its first attempt could still take effect. \
                Send the same request under the same key; \
                a read that returns no table does not prove that the request failed.";
            findings.extend(check_retry_key(calls, pair[0], pair[1], Rule::ReopenedInDoubt, message));
        }
    }
    findings
}

/// Returns a finding if `second` has a new key and was sent before any duplicate of `first` had a definite response.
fn check_retry_key(
    calls: &DecodedCalls<'_>,
    first: &DecodedCall<'_>,
    second: &DecodedCall<'_>,
    rule: Rule,
    message: &str,
) -> Option<Finding> {
    let is_resolved = calls
        .iter_duplicates(first)
        .any(|duplicate| duplicate.has_response_before(second) && !duplicate.response.is_indeterminate());
    let impact = match (calls.was_applied(first), calls.was_applied(second)) {
        (true, true) => Impact::Done,
        (false, true) => Impact::None,
        (_, false) => Impact::Blocked,
    };
    (!is_resolved && first.key() != second.key()).then(|| rule.to_finding(&[first, second], impact, message))
}

/// Any read of the table that began after `write` ended is sufficient, since the version check then protects
/// the next action. A read concurrent with `write` must have returned a newer version.
fn resolves_outcome(read: &DecodedCall<'_>, write: &VersionedWrite<'_>) -> bool {
    let version = match &read.response {
        RecordedResponse::Table(view) => view.version,
        RecordedResponse::Audit { version, .. } => *version,
        _ => return false,
    };
    read.is_read()
        && read.table_id() == Some(write.table)
        && (write.call.has_response_before(read) || version > write.version)
}
