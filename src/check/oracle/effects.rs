//! Compares the effects of a trial's writes with those in its references.

use std::rc::Rc;

use super::verdict::ViolationDetail;
use crate::check::property::Property;
use crate::check::trial::{Measurement, MeasurementKey, Trial, TrialOutcome, TrialStep};
use crate::terminal::format_count;

const LOCKOUT_CALL_COUNT: usize = 8;

/// Whether `outcome` can be a violation, which only its references can tell.
pub(super) fn is_suspect(property: Property, outcome: &TrialOutcome) -> bool {
    let mut measurements = outcome.measurements.values();
    match property {
        Property::SingleEffect => measurements.any(|measurement| measurement.occurrence_count > 1),
        Property::Liveness => outcome.failure.as_ref().is_some_and(|failure| failure.call.is_some()),
        _ => {
            measurements.any(|measurement| measurement.missing_count > 0)
                || outcome.rejection_after_crash.is_some()
                || outcome.failure.as_ref().is_some_and(|failure| failure.is_after_crash)
        }
    }
}

/// Two processes that block each other lose no acknowledged write, so this is only a warning.
pub(super) fn describe_lockout(trial: &Trial, outcome: &TrialOutcome) -> Option<String> {
    let tool = &trial.writers.first().filter(|_| trial.property == Property::MultiProcessSafety)?.call.tool;
    let calls = outcome.history.operations.iter().filter(|operation| operation.request.tool == *tool);
    let mut last_responses = calls.rev().take(LOCKOUT_CALL_COUNT).map(|operation| operation.response());
    let is_locked_out = last_responses.all(|response| matches!(response, Some(Ok(reply)) if reply.resembles_error()));
    (is_locked_out && !outcome.acknowledged_markers.is_empty()).then(|| {
        format!(
            "with two processes, every later call of `{tool}` failed: they block each other, or a limit was reached"
        )
    })
}

/// No reference may have a failure.
pub(super) fn find_violation(
    trial: &Trial,
    outcome: &TrialOutcome,
    references: &[Rc<TrialOutcome>],
) -> Option<ViolationDetail> {
    match trial.property {
        Property::SingleEffect => find_second_effect(trial, outcome, references),
        Property::Liveness => describe_failure(outcome, "when the same calls are sequential, each gets a response"),
        _ => find_lost_write(trial, outcome, references).or_else(|| find_broken_server(outcome, references)),
    }
}

fn find_lost_write(trial: &Trial, outcome: &TrialOutcome, references: &[Rc<TrialOutcome>]) -> Option<ViolationDetail> {
    let has_race = trial.steps.iter().any(TrialStep::is_race);
    outcome.measurements.iter().find_map(|(&key, actual)| {
        let expected = list_expected(references, key)?;
        let min_visible_count = expected.iter().map(|expected| expected.visible_count).min()?;
        let max_missing_count = expected.iter().map(|expected| expected.missing_count).max()?;
        let is_lost = match find_first_lossy_round(references, key).filter(|_| has_race) {
            None => actual.visible_count < min_visible_count || actual.missing_count > max_missing_count,
            // A list with a limit, in an order that may be random, proves a loss only well before it is full.
            Some(round) if round > 1 => 2 * key.round <= round && actual.missing_count > 0,
            // Each write replaces the previous one.
            Some(_) => {
                actual.visible_count == 0 && iter_rounds(references, key).all(|(_, other)| other.visible_count > 0)
            }
        };
        (is_lost && actual.missing_count > 0).then(|| {
            let (write_tool, read_tool) = get_tool_names(trial, key);
            let acknowledged_count = actual.writes.iter().filter(|write| write.is_acknowledged).count();
            let (circumstance, reference) = match trial.property {
                Property::CrashSafety => ("after a crash", "after a graceful restart"),
                Property::MultiProcessSafety => ("with two processes", "with one process and sequential calls"),
                _ if has_race => ("after concurrent calls", "after sequential calls"),
                _ => ("just after the response", "a second later"),
            };
            let message = format!(
                "`{write_tool}` acknowledged {}; {circumstance}, `{read_tool}` shows {}, but {reference} it shows \
                 {min_visible_count}",
                format_count(acknowledged_count as u64, "write"),
                actual.visible_count,
            );
            cite_measurement(message, key, actual)
        })
    })
}

fn find_second_effect(
    trial: &Trial,
    outcome: &TrialOutcome,
    references: &[Rc<TrialOutcome>],
) -> Option<ViolationDetail> {
    outcome.measurements.iter().find_map(|(&key, actual)| {
        let [expected] = list_expected(references, key)?[..] else { return None };
        let is_comparable = expected.visible_count > 0 && expected.writes.iter().all(|write| write.is_acknowledged);
        (is_comparable && actual.occurrence_count > expected.occurrence_count).then(|| {
            let (write_tool, read_tool) = get_tool_names(trial, key);
            let message = format!(
                "`{write_tool}` claims to be idempotent, but after a retry `{read_tool}` shows its effect {}, against {} \
                 after one call",
                format_count(actual.occurrence_count as u64, "time"),
                expected.occurrence_count
            );
            cite_measurement(message, key, actual)
        })
    })
}

fn find_broken_server(outcome: &TrialOutcome, references: &[Rc<TrialOutcome>]) -> Option<ViolationDetail> {
    if outcome.failure.as_ref().is_some_and(|failure| failure.is_after_crash) {
        let evidence = describe_failure(outcome, "after a graceful restart, it works")?;
        return Some(ViolationDetail { message: format!("after a crash, {}", evidence.message), ..evidence });
    }
    let (marker, call) = outcome.rejection_after_crash?;
    references.iter().all(|reference| reference.acknowledged_markers.contains(&marker)).then(|| {
        let tool = &outcome.history.operations[call].request.tool;
        let message = format!("after a crash, `{tool}` keeps failing; after a graceful restart, it succeeds");
        ViolationDetail { message, calls: vec![call], ..ViolationDetail::default() }
    })
}

fn describe_failure(outcome: &TrialOutcome, reference_description: &str) -> Option<ViolationDetail> {
    let failure = outcome.failure.as_ref()?;
    let message = format!("{}; {reference_description}", failure.message);
    Some(ViolationDetail { message, calls: Vec::from_iter(failure.call), ..ViolationDetail::default() })
}

/// Returns `None` if a reference lacks this measurement, as one does that has none of the round's writes.
fn list_expected(references: &[Rc<TrialOutcome>], key: MeasurementKey) -> Option<Vec<&Measurement>> {
    references.iter().map(|reference| reference.measurements.get(&key)).collect()
}

fn iter_rounds(references: &[Rc<TrialOutcome>], key: MeasurementKey) -> impl Iterator<Item = (usize, &Measurement)> {
    let measurements = references.iter().flat_map(|reference| &reference.measurements);
    let same_observer =
        measurements.filter(move |(other, _)| (other.writer, other.observer) == (key.writer, key.observer));
    same_observer.map(|(other, measurement)| (other.round, measurement))
}

/// Finds the first round in which the observer misses a write even in a reference.
fn find_first_lossy_round(references: &[Rc<TrialOutcome>], key: MeasurementKey) -> Option<usize> {
    iter_rounds(references, key).filter(|(_, measurement)| measurement.missing_count > 0).map(|(round, _)| round).min()
}

fn cite_measurement(message: String, key: MeasurementKey, measurement: &Measurement) -> ViolationDetail {
    let write_calls = measurement.writes.iter().flat_map(|write| &write.calls);
    let calls = write_calls.chain(&measurement.read_calls).copied().collect();
    ViolationDetail { message, calls, measurement: Some((key.round, measurement.clone())), responses: None }
}

fn get_tool_names(trial: &Trial, key: MeasurementKey) -> (&str, &str) {
    let writer = &trial.writers[key.writer];
    (&writer.call.tool, &writer.observers[key.observer].call.tool)
}
