//! All definite responses for one owner's idempotency key belong to one request and are identical, and there is exactly
//! one effect if that response is a success, and none otherwise.

use std::collections::BTreeSet;

use serde_json::json;

use super::{CheckResult, Invariant, ensure, format_difference, return_violation};
use crate::arena::{CreateRoom, OpenSession};
use crate::error::ErrorCode;
use crate::harness::report::MarkedText;
use crate::sim::analysis::{CheckerContext, KeyOutcome};
use crate::sim::display::{Formatted, ResponseSummary};
use crate::sim::history::{Delivery, HistoryEvent};
use crate::sim::request_fields::MutationKind;
use crate::table::{Actor, Move, TableConfig};

const INVARIANT: Invariant = Invariant::SingleEffect;

pub(super) fn check_single_effect(context: &CheckerContext<'_>) -> CheckResult {
    check_responses_identical(context)?;
    check_receipts(context)?;
    check_effects(context)?;
    check_stored_marks(context)
}

fn check_responses_identical(context: &CheckerContext<'_>) -> CheckResult {
    let mut decided_keys = BTreeSet::new();
    for (delivery, response) in context.history.iter_responses() {
        let (id, invocation, summary) = (delivery.id, &delivery.invocation, ResponseSummary(response));
        let Some(key) = invocation.key().map(|key| (invocation.owner(), key)) else { continue };
        let outcome = context.key_outcomes.get(&key);
        if response.parsed.error() == Some(ErrorCode::IdempotencyMismatch) {
            let is_key_used = outcome.is_some_and(|used_key| {
                used_key.first_delivery.invocation.kind != invocation.kind && used_key.first_arrived_at < response.time
            });
            let find_foreign_use = || {
                let mut earlier =
                    context.key_outcomes.iter().filter(|(_, outcome)| outcome.first_arrived_at < response.time);
                earlier
                    .find(|((owner, other_key), _)| *owner != key.0 && *other_key == key.1)
                    .map(|(_, outcome)| outcome.first_delivery)
            };
            ensure!(
                is_key_used,
                [find_foreign_use().map(|other| other.id), id],
                "{invocation} got {summary}, but no other request of its owner has that key{}",
                find_foreign_use().map_or_default(|other| format!("; another owner's does: {}", other.invocation))
            );
        }
        let Some(KeyOutcome { first_delivery, .. }) = outcome.filter(|_| delivery.is_definite()) else { continue };
        if first_delivery.invocation.kind != invocation.kind {
            return report_key_reuse(first_delivery, delivery);
        }
        let (text, first_text) = (&response.tool_response.text, &first_delivery.response().tool_response.text);
        if text != first_text {
            let (before, after) = (ResponseSummary(first_delivery.response()).to_string(), summary.to_string());
            let message = format!("{invocation} got two different responses");
            ensure!(after.starts_with(&before), [first_delivery.id, id], "{message}: {before}, and then {after}");
            let texts = MarkedText::from_difference([("The first response", first_text), ("The later response", text)]);
            return_violation!([first_delivery.id, id, texts], "{message}: {}", format_difference(first_text, text));
        }
        ensure!(
            response.tool_response.is_stored || decided_keys.insert(key),
            [first_delivery.id, id],
            "{invocation} was decided twice: its second response is not marked as stored"
        );
    }
    Ok(())
}

/// Only a response that was read from a receipt is marked as stored.
fn check_stored_marks(context: &CheckerContext<'_>) -> CheckResult {
    for (delivery, response) in context.history.iter_responses() {
        let is_receipt_load = |(_, event): &(_, HistoryEvent)| matches!(*event, HistoryEvent::Loaded { server, receipt: true, .. } if server == delivery.server);
        ensure!(
            !(response.tool_response.is_stored && context.is_simulated)
                || context.history.get_events_between(delivery.arrived_at, response.time).iter().any(is_receipt_load),
            [delivery.id],
            "{} got {}, but its server loaded no receipt",
            delivery.invocation,
            ResponseSummary(response)
        );
    }
    Ok(())
}

/// Reports that `delivery` got a definite response for the idempotency key of another request, `first_delivery`.
fn report_key_reuse(first_delivery: &Delivery, delivery: &Delivery) -> CheckResult {
    let [first, later] = [first_delivery, delivery].map(|delivery| json!(delivery.invocation.request()));
    let mut arguments = [&first, &later].into_iter().filter_map(|call| call["arguments"].as_object()).flatten();
    let difference = arguments
        .find(|(name, _)| first["name"] == later["name"] && first["arguments"][name] != later["arguments"][name]);
    return_violation!(
        [
            first_delivery.id,
            delivery.id,
            MarkedText::from_difference([
                ("The first request", &first.to_string()),
                ("The later request", &later.to_string())
            ])
        ],
        "{} got {}, expected IDEMPOTENCY_MISMATCH: {} has the same key and another {}",
        delivery.invocation,
        ResponseSummary(delivery.response()),
        first_delivery.invocation,
        difference.map_or("tool", |(name, _)| name)
    );
}

fn check_receipts(context: &CheckerContext<'_>) -> CheckResult {
    for (&(owner, key), KeyOutcome { first_delivery, .. }) in &context.key_outcomes {
        let (invocation, response) = (&first_delivery.invocation, first_delivery.response());
        let Some(receipt) = context.final_state.owners[owner].receipts.get(key) else {
            return_violation!(
                [first_delivery.id],
                "{invocation} got {}, but no receipt is stored for its key; unless its commit succeeds, a request must get UNAVAILABLE",
                ResponseSummary(response)
            );
        };
        let matches_receipt =
            receipt.response == response.tool_response.text && receipt.is_error == response.tool_response.is_error;
        ensure!(
            matches_receipt,
            [
                first_delivery.id,
                MarkedText::from_difference([
                    ("The response", &response.tool_response.text),
                    ("The receipt", &receipt.response)
                ])
            ],
            "{invocation} got {}, which differs from its receipt",
            ResponseSummary(response)
        );
    }
    for delivery in &context.history.deliveries {
        let (owner, Some(key)) = (delivery.invocation.owner(), delivery.invocation.key()) else { continue };
        let is_unexplained = context.final_state.owners[owner].receipts.contains_key(key)
            && !context.key_outcomes.contains_key(&(owner, key));
        ensure!(
            !is_unexplained,
            [delivery.id],
            "{} has a receipt, but never got a definite response",
            delivery.invocation
        );
    }
    Ok(())
}

fn check_effects(context: &CheckerContext<'_>) -> CheckResult {
    let mut acknowledged_versions = BTreeSet::new();
    for outcome in context.key_outcomes.values() {
        let Some((table, [entry, ..])) = outcome.effect else { continue };
        let (id, invocation, version) = (outcome.first_delivery.id, &outcome.first_delivery.invocation, entry.version);
        let is_other_table = invocation.kind.table().is_some_and(|requested| requested != table);
        ensure!(!is_other_table, [id], "{invocation} returned another table, {table}");
        let logged_move = Formatted(&entry.action);
        ensure!(
            matches_move(outcome.mutation(), &entry.action),
            [id],
            "{invocation} created version {version}, which is {logged_move}"
        );
        ensure!(
            acknowledged_versions.insert((table, version)),
            [id],
            "{invocation} returned the effect of another request"
        );
    }
    for (&table, stored) in &context.final_state.tables {
        for entry in stored.log.iter().filter(|entry| matches!(entry.actor, Actor::Agent { .. })) {
            let (version, logged_move) = (entry.version, Formatted(&entry.action));
            if acknowledged_versions.contains(&(table, version)) {
                continue;
            }
            let mut candidates = context.key_outcomes.values().filter(|outcome| {
                let version_matches =
                    outcome.fields().expected_version.is_none_or(|requested| requested + 1 == version);
                version_matches
                    && outcome.first_delivery.invocation.kind.table().is_none_or(|id| id == table)
                    && matches_move(outcome.mutation(), &entry.action)
            });
            let message = format!("version {version} of {table} is {logged_move}, which no response acknowledged");
            let Some(KeyOutcome { first_delivery, .. }) = candidates.next() else {
                return_violation!([(table, version)], "{message}")
            };
            return_violation!(
                [first_delivery.id, (table, version)],
                "{message}; {} got {}",
                first_delivery.invocation,
                ResponseSummary(first_delivery.response())
            );
        }
    }
    Ok(())
}

fn matches_move(mutation: MutationKind<'_>, logged_move: &Move) -> bool {
    let opens_table = |expected| matches!(logged_move, Move::Open { terms: config, .. } if *config == expected);
    match mutation {
        MutationKind::OpenSession(&OpenSession { game, account, rounds, ref rules_version, .. }) => {
            let rules_version = rules_version.clone();
            opens_table(TableConfig {
                game,
                rules_version,
                account,
                rounds,
                seats: 1,
                house_bots: 0,
                turn_seconds: None,
            })
        }
        MutationKind::CreateRoom(room @ &CreateRoom { game, account, rounds, seats, .. }) => {
            let (house_bots, turn_seconds) = (room.house_bots.unwrap_or(0), room.turn_seconds.or(Some(120)));
            let rules_version = room.rules_version.clone();
            opens_table(TableConfig { game, rules_version, account, rounds, seats, house_bots, turn_seconds })
        }
        MutationKind::Join => *logged_move == Move::Join,
        MutationKind::Start => *logged_move == Move::Start,
        MutationKind::Act(action) => matches!(logged_move, Move::Action(logged_action) if logged_action == action),
    }
}
