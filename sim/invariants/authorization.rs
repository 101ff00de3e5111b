//! Every effect was requested by the seat's owner, with a valid token, for an enabled agent, within the limits; or was
//! a timeout after its deadline.

use std::collections::BTreeMap;

use super::{CheckResult, Invariant, ensure, return_violation};
use crate::error::ErrorCode;
use crate::games::Event::RoundStarted;
use crate::ids::TableId;
use crate::sim::analysis::{CheckerContext, KeyOutcome, SeatInterval, get_table_config, get_utc_day};
use crate::sim::clients::FORGED_TOKEN;
use crate::sim::history::{CLOCK_ROUNDING_MS, HistoryEvent, VersionSnapshot};
use crate::sim::invocation::InvocationKind;
use crate::sim::request_fields::RequestFields;
use crate::sim::schedule::get_owner_name;
use crate::table::{Actor, Entry, Status, TableConfig};

const INVARIANT: Invariant = Invariant::Authorization;
const MAX_REVOCATION_DELAY_MS: u64 = 2_000;
const ACCESS_TOKEN_LIFETIME_MS: u64 = 60 * 60 * 1_000;

pub(super) fn check_authorization(context: &CheckerContext<'_>) -> CheckResult {
    for outcome in context.key_outcomes.values() {
        check_seat_ownership(context, outcome)?;
    }
    check_tokens(context)?;
    check_owner_limits(context)?;
    check_rate_limit(context)?;
    check_long_poll_limit(context)?;
    context
        .final_state
        .tables
        .iter()
        .try_for_each(|(&table, stored)| check_no_early_timeout(context, table, &stored.log))
}

/// Returns the timeout, in seconds, of a table with this configuration and status.
pub(in crate::sim) fn get_timeout_seconds(config: &TableConfig, status: Status) -> u32 {
    if status == Status::Waiting { 60 * 60 } else { config.turn_seconds.unwrap_or(24 * 60 * 60) }
}

fn check_seat_ownership(context: &CheckerContext<'_>, outcome: &KeyOutcome<'_>) -> CheckResult {
    let Some((table, [entry, ..])) = outcome.effect else { return Ok(()) };
    let (id, invocation, owner) = (outcome.first_delivery.id, &outcome.first_delivery.invocation, outcome.owner());
    let previous_interval = context.find_seat_interval(table, owner, entry.version - 1);
    let is_seat_request = outcome.fields().agent.is_some();
    ensure!(!is_seat_request || previous_interval.is_none(), [id], "{invocation} gave its owner a second seat");
    let seat_interval =
        if is_seat_request { context.find_seat_interval(table, owner, entry.version) } else { previous_interval };
    let Some(seat_interval) =
        seat_interval.filter(|seat_interval| entry.actor == Actor::Agent { seat: seat_interval.seat })
    else {
        return_violation!([id], "{invocation} acted for a seat that its owner does not hold");
    };
    ensure!(seat_interval.agent.0 == owner, [id], "{invocation} seated another owner's agent");
    let is_creator = context.find_seat_interval(table, owner, 1).is_some();
    ensure!(is_creator || !outcome.mutation().requires_creator(), [id], "{invocation} started another owner's Room");

    let includes_entry = |version_snapshot: &VersionSnapshot| {
        version_snapshot.versions.get(&table).is_some_and(|&version| version >= entry.version)
    };
    for interval in context.disabled_intervals.0.iter().filter(|interval| interval.agent == seat_interval.agent) {
        let is_while_disabled = !includes_entry(interval.from.1)
            && interval.until.is_none_or(|(_, version_snapshot)| includes_entry(version_snapshot));
        ensure!(
            !is_while_disabled,
            [id, (table, entry.version)],
            "{invocation} was applied while its agent was disabled"
        );
    }
    Ok(())
}

fn check_tokens(context: &CheckerContext<'_>) -> CheckResult {
    let revocations = context.history.events.iter().filter_map(|(time, event)| match event {
        HistoryEvent::Revoked { token, .. } => Some((&**token, time.clock_ms)),
        _ => None,
    });
    let revoked: BTreeMap<_, _> = revocations.collect();
    let expiries = BTreeMap::from_iter(context.history.events.iter().filter_map(|(time, event)| match event {
        HistoryEvent::AccessTokenIssued { token, .. } => Some((&**token, time.clock_ms + ACCESS_TOKEN_LIFETIME_MS)),
        _ => None,
    }));
    for (delivery, response) in context.history.iter_responses() {
        let (id, invocation, error) = (delivery.id, &delivery.invocation, response.parsed.error());
        let (is_forged, revoked) = (&*invocation.token == FORGED_TOKEN, revoked.get(&*invocation.token));
        let is_expired_at = |clock_ms: u64| {
            let skew_ms = delivery.server as u64 * u64::from(context.settings.skew_ms);
            expiries.get(&*invocation.token).is_some_and(|&expiry_ms| clock_ms + skew_ms >= expiry_ms)
        };
        if error == Some(ErrorCode::Unauthenticated) {
            let may_be_expired = is_expired_at(response.time.clock_ms + CLOCK_ROUNDING_MS);
            ensure!(
                is_forged || revoked.is_some() || may_be_expired,
                [id],
                "{invocation} got UNAUTHENTICATED with a valid token"
            );
        } else if error != Some(ErrorCode::Unavailable) && !matches!(invocation.kind, InvocationKind::Spectate(_)) {
            ensure!(
                !is_expired_at(delivery.arrived_at.clock_ms.saturating_sub(CLOCK_ROUNDING_MS)),
                [id],
                "{invocation} was served with an expired access token"
            );
            let is_invalid_token = is_forged
                || revoked.is_some_and(|since_ms| {
                    delivery.arrived_at.clock_ms > since_ms + MAX_REVOCATION_DELAY_MS + CLOCK_ROUNDING_MS
                });
            ensure!(
                !is_invalid_token,
                [id],
                "{invocation} was served with a token that is revoked or was never issued"
            );
        }
        if let Some((table, version)) = delivery.observed_version()
            && invocation.request().is_some_and(|request| RequestFields::from_request(request).is_session_read())
        {
            ensure!(
                context.find_seat_interval(table, invocation.owner(), version).is_some(),
                [id],
                "{invocation} read another owner's Session"
            );
        }
    }
    Ok(())
}

fn check_owner_limits(context: &CheckerContext<'_>) -> CheckResult {
    let limits = context.settings.limits();
    for (_, event) in &context.history.events {
        let (HistoryEvent::VersionsRead(version_snapshot) | HistoryEvent::AgentToggled { version_snapshot, .. }) =
            event
        else {
            continue;
        };
        let is_open_in_snapshot = |seat_interval: &&SeatInterval<'_>| {
            seat_interval.owner == version_snapshot.owner
                && version_snapshot
                    .versions
                    .get(&seat_interval.table)
                    .is_some_and(|&version| seat_interval.is_open_at(version))
        };
        let open_intervals = context.seat_intervals.iter().filter(is_open_in_snapshot);
        let (count, limit, owner) =
            (open_intervals.clone().count(), limits.open_tables as usize, get_owner_name(version_snapshot.owner));
        if let Some(last) =
            open_intervals.max_by_key(|seat_interval| seat_interval.outcome.responded_at).filter(|_| count > limit)
        {
            return_violation!(
                [last.outcome.first_delivery.id],
                "{owner} had {count} tables open at once, with a limit of {limit}"
            );
        }
    }
    let Some(quota) = limits.new_keys_per_day else { return Ok(()) };
    let mut key_counts = BTreeMap::new();
    for (&(owner, key), outcome) in &context.key_outcomes {
        let created_at = context.final_state.owners[owner].receipts[key].created_at;
        let decision_range = outcome.first_arrived_at.clock_ms.saturating_sub(CLOCK_ROUNDING_MS)
            ..=outcome.responded_at.clock_ms + context.settings.max_skew_ms() + CLOCK_ROUNDING_MS;
        ensure!(
            decision_range.contains(&created_at.0.abs_diff(context.history.start.0)),
            [outcome.first_delivery.id],
            "the receipt of {} has a time outside its request",
            outcome.first_delivery.invocation
        );
        let key_count: &mut u32 = key_counts.entry((owner, get_utc_day(created_at))).or_default();
        *key_count += 1;
        ensure!(
            *key_count <= quota,
            [outcome.first_delivery.id],
            "{} used more than its quota of {quota} idempotency keys per day",
            get_owner_name(owner)
        );
    }
    Ok(())
}

/// In any period between its restarts, a server allows an owner a burst of one second's calls, and then
/// `calls_per_second`.
fn check_rate_limit(context: &CheckerContext<'_>) -> CheckResult {
    let Some(rate) = context.settings.limits().calls_per_second.map(u64::from) else { return Ok(()) };
    let mut served_calls = BTreeMap::new();
    for (time, event) in &context.history.events {
        let delivery = match *event {
            HistoryEvent::Responded { delivery } => &context.history.deliveries[delivery],
            HistoryEvent::Restarted { server } => {
                served_calls.retain(|&(_, other), _| other != server);
                continue;
            }
            _ => continue,
        };
        let (invocation, error) = (&delivery.invocation, delivery.response().parsed.error());
        let is_rejected =
            matches!(error, Some(ErrorCode::RateLimited | ErrorCode::Unauthenticated | ErrorCode::Unavailable));
        if !is_rejected && !matches!(invocation.kind, InvocationKind::Spectate(_)) {
            let arrival_times: &mut Vec<u64> = served_calls.entry((invocation.owner(), delivery.server)).or_default();
            let arrival_ms = delivery.arrived_at.clock_ms;
            arrival_times.insert(arrival_times.partition_point(|&other_ms| other_ms < arrival_ms), arrival_ms);
            let get_max_call_count = |since_ms| rate + rate * (time.clock_ms + CLOCK_ROUNDING_MS - since_ms) / 1_000;
            ensure!(
                arrival_times
                    .iter()
                    .rev()
                    .zip(1..)
                    .all(|(&since_ms, call_count)| call_count <= get_max_call_count(since_ms)),
                [delivery.id],
                "{invocation} was served above the limit of {rate} calls per second"
            );
        }
    }
    Ok(())
}

fn check_long_poll_limit(context: &CheckerContext<'_>) -> CheckResult {
    /// A read that has no response after this many milliseconds has been admitted as a long poll.
    const LONG_POLL_ADMISSION_MS: u64 = 100;
    let long_polls: Vec<_> = context
        .history
        .iter_responses()
        .filter(|(delivery, _)| !delivery.invocation.wait_duration().is_zero())
        .collect();
    for (delivery, _) in &long_polls {
        let (invocation, admitted_ms) = (&delivery.invocation, delivery.arrived_at.ms + LONG_POLL_ADMISSION_MS);
        let concurrent_polls = long_polls.iter().filter(|(other, response)| {
            let is_same_owner_and_server =
                (other.invocation.owner(), other.server) == (invocation.owner(), delivery.server);
            is_same_owner_and_server
                && other.arrived_at <= delivery.arrived_at
                && response.time.ms > admitted_ms
                && response.parsed.error().is_none()
        });
        let limit = context.settings.limits().waiting_reads as usize;
        ensure!(
            concurrent_polls.count() <= limit,
            [delivery.id],
            "{invocation} waited above the limit of {limit} waiting reads"
        );
    }
    Ok(())
}

/// A timeout starts no earlier than the arrival of the request that set its deadline.
fn check_no_early_timeout(context: &CheckerContext<'_>, table: TableId, log: &[Entry]) -> CheckResult {
    let Some(config) = get_table_config(log) else { return Ok(()) };
    let get_arrival_ms = |version| {
        let has_created_version = |outcome: &&KeyOutcome<'_>| {
            outcome.effect.is_some_and(|(id, commit)| (id, commit[0].version) == (table, version))
        };
        context.key_outcomes.values().find(has_created_version).map_or(0, |outcome| outcome.first_arrived_at.clock_ms)
    };
    let (mut status, mut deadline_version, mut last_deadline) = (Status::Waiting, 1, None);
    for entry in log {
        if entry.actor == Actor::Clock {
            let timeout_ms = u64::from(get_timeout_seconds(config, status)) * 1_000;
            let deadline = last_deadline.unwrap_or_else(|| get_arrival_ms(deadline_version)) + timeout_ms;
            let early_ms = deadline.saturating_sub(
                get_latest_commit_time_ms(context, table, entry.version) + context.settings.max_skew_ms(),
            );
            ensure!(
                early_ms == 0,
                [(table, entry.version)],
                "the timeout in version {} of {table} fired at least {early_ms} ms early",
                entry.version
            );
            last_deadline = Some(deadline);
        }
        if entry.events.contains(&RoundStarted { round: 1 }) {
            status = Status::Active;
        }
        if status == Status::Active && matches!(entry.actor, Actor::Agent { .. }) {
            (deadline_version, last_deadline) = (entry.version, None);
        }
    }
    Ok(())
}

fn get_latest_commit_time_ms(context: &CheckerContext<'_>, table: TableId, version: u64) -> u64 {
    let commit_time = context.version_bounds.find_commit_time(table, version);
    let observations =
        context.version_bounds.get_observations(table).iter().filter(|observation| observation.version >= version);
    observations
        .map(|observation| observation.responded_at)
        .chain(commit_time)
        .min()
        .map_or(u64::MAX / 2, |time| time.clock_ms)
}
