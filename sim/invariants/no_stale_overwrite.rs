//! Versions form one gapless sequence. An accepted request's `expected_version` is the version before its commit. A
//! request that starts after a response observes at least that response's version. No acknowledged commit is lost.

use std::collections::BTreeMap;

use super::{CheckResult, Invariant, ensure, return_violation};
use crate::sim::analysis::{CheckerContext, find_commit_ending_at};
use crate::sim::history::Delivery;
use crate::sim::request_fields::RequestFields;
use crate::table::Actor;

const INVARIANT: Invariant = Invariant::NoStaleOverwrite;

pub(super) fn check_no_stale_overwrite(context: &CheckerContext<'_>) -> CheckResult {
    for (id, stored) in &context.final_state.tables {
        let (versions, last_version) = (stored.log.iter().map(|entry| entry.version), stored.table.version());
        ensure!(
            versions.clone().eq(1..=last_version),
            [(*id, last_version)],
            "{id} is at version {last_version}, but its log has versions {:?}",
            Vec::from_iter(versions)
        );
    }
    let mut accepted_deliveries: BTreeMap<_, &Delivery> = BTreeMap::new();
    for (delivery, response) in context.history.iter_responses() {
        let (Some((table, version)), invocation) = (delivery.observed_version(), &delivery.invocation) else {
            continue;
        };
        let Some(commit) = find_commit_ending_at(context.get_log(table), version) else {
            let entry_count = context.get_log(table).len();
            return_violation!(
                [delivery.id],
                "{invocation} returned version {version}, but the stored log has {entry_count} entries"
            );
        };
        ensure!(
            context.version_bounds.find_commit_time(table, version).is_none_or(|time| time < response.time),
            [(table, version), delivery.id],
            "{invocation} returned version {version} before the store had committed it"
        );
        if response.tool_response.is_stored {
            continue;
        }
        let Some(request) = invocation.request().filter(|request| request.idempotency_key().is_some()) else {
            check_not_stale(context, delivery, version)?;
            continue;
        };
        let decided_version = commit[0].version - 1;
        if let Some(concurrent_delivery) = accepted_deliveries.insert((table, decided_version), delivery)
            && (concurrent_delivery.invocation.owner(), concurrent_delivery.invocation.key())
                != (invocation.owner(), invocation.key())
        {
            return_violation!(
                [concurrent_delivery.id, delivery.id],
                "{} and {invocation} were both accepted at version {decided_version}",
                concurrent_delivery.invocation
            );
        }
        let expected_version = RequestFields::from_request(request).expected_version.unwrap_or(decided_version);
        ensure!(
            expected_version == decided_version,
            [delivery.id],
            "{invocation} was accepted, although the table was at version {decided_version}"
        );
        check_not_stale(context, delivery, decided_version)?;
    }
    check_no_repeated_decision(context)?;
    check_rejections_not_stale(context)
}

/// A hash covers the version that its entry was decided on, so two entries with one hash are one decision.
fn check_no_repeated_decision(context: &CheckerContext<'_>) -> CheckResult {
    for (&table, stored) in &context.final_state.tables {
        let mut versions = BTreeMap::new();
        for entry in stored.log.iter().filter(|entry| entry.actor == Actor::Clock) {
            if let Some(first_version) = versions.insert(entry.hash, entry.version) {
                return_violation!(
                    [(table, first_version), (table, entry.version)],
                    "one timeout of {table} was committed twice, as versions {first_version} and {}",
                    entry.version
                );
            }
        }
    }
    Ok(())
}

fn check_not_stale(context: &CheckerContext<'_>, delivery: &Delivery, observed_version: u64) -> CheckResult {
    let newest = delivery
        .observed_version()
        .and_then(|(table, _)| context.version_bounds.find_newest(table, delivery.arrived_at));
    let invocation = &delivery.invocation;
    if let Some(newer) = newest.filter(|newest| newest.version > observed_version) {
        return_violation!(
            [newer.delivery, delivery.id],
            "{invocation} observed version {observed_version}, after an earlier response returned version {}",
            newer.version
        );
    }
    let Some((table, _)) = delivery.observed_version() else { return Ok(()) };
    let version = context.version_bounds.get_lower_bound(table, delivery.arrived_at);
    ensure!(
        observed_version >= version,
        [(table, version), delivery.id],
        "{invocation} observed version {observed_version}, but arrived after version {version} was committed"
    );
    Ok(())
}

fn check_rejections_not_stale(context: &CheckerContext<'_>) -> CheckResult {
    for (&(owner, key), outcome) in &context.key_outcomes {
        let receipt = context.final_state.owners[owner].receipts.get(key);
        let Some((table, attempt)) = receipt.and_then(|receipt| receipt.rejection.as_ref()) else { continue };
        let (invocation, decided_version) = (&outcome.first_delivery.invocation, attempt.version);
        let (id, bounds) = (outcome.first_delivery.id, &context.version_bounds);
        ensure!(
            (1..=context.get_log(*table).len() as u64).contains(&decided_version),
            [id],
            "{invocation} was rejected at version {decided_version}, which its table never had"
        );
        if let Some(earlier) = bounds.find_newest(*table, outcome.first_arrived_at) {
            ensure!(
                decided_version >= earlier.version,
                [earlier.delivery, id],
                "{invocation} was rejected at version {decided_version}, after an earlier response returned version {}",
                earlier.version
            );
        }
        if let Some((later_id, version)) = bounds.find_oldest_after(*table, outcome.responded_at) {
            ensure!(
                version >= decided_version,
                [id, later_id],
                "{} observed version {version}, after {invocation} had been rejected at version {decided_version}",
                context.history.deliveries[later_id].invocation
            );
        }
    }
    Ok(())
}
