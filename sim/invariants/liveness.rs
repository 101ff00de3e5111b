//! Nothing panics or hangs. After the workload, every request gets a definite response and every table closes. A long
//! poll returns when there is an update, and not before. A call times out or is shed exactly when its limit requires it.

use super::replay::ModelTraces;
use super::{CheckResult, Invariant, Violation, ensure, return_violation};
use crate::error::ErrorCode;
use crate::sim::analysis::CheckerContext;
use crate::sim::fault::{NodeFault, RequestFault, StoreFault};
use crate::sim::history::{CALL_TIMEOUT_MS, Delivery, EventTime, History, HistoryEvent};
use crate::sim::invocation::InvocationKind;
use crate::sim::parsed_response::ParsedResponse;
use crate::table::Status;

const INVARIANT: Invariant = Invariant::Liveness;
/// Two periods of a server's timer loop, plus their store calls.
const MAX_NOTIFICATION_DELAY_MS: u64 = 600;
/// The duration of a store call when no fault is active.
const STORE_CALL_MS: u64 = 2;
const SLOW_STORE_CALL_MS: u64 = 20;
/// A call's timeout has started, and it counts as concurrent, within this time of its arrival, even on a slow store.
const MAX_ADMISSION_MS: u64 = 50;

pub(super) fn check_no_fatal_error(history: &History) -> CheckResult {
    for (_, event) in &history.events {
        match event {
            HistoryEvent::FatalError(message) => return_violation!([], "{message}"),
            &HistoryEvent::Responded { delivery } => {
                let Delivery { invocation, response, .. } = &history.deliveries[delivery];
                if let Some(ParsedResponse::Unparseable(parse_error)) =
                    response.as_ref().map(|response| &response.parsed)
                {
                    return_violation!(
                        [delivery],
                        "the response to {invocation} does not match its tool's output schema: {parse_error}"
                    );
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// Reports the first failed check of a server's locks, caches or timers.
pub(super) fn check_no_server_violation(history: &History) -> CheckResult {
    history.events.iter().try_for_each(|(_, event)| match event {
        HistoryEvent::ServerViolation(invariant, message) => Err(Violation::new(*invariant, message.clone())),
        _ => Ok(()),
    })
}

pub(super) fn check_liveness(context: &CheckerContext<'_>, model_traces: &ModelTraces<'_>) -> CheckResult {
    for (delivery, response) in context.history.iter_responses() {
        if !delivery.invocation.wait_duration().is_zero() {
            check_long_poll(context, model_traces, delivery)?;
        }
        if !context.is_simulated {
            continue;
        }
        ensure!(
            response.time.ms <= delivery.get_timeout_ms() + MAX_ADMISSION_MS,
            [delivery.id],
            "{} got its response {} ms after its timeout",
            delivery.invocation,
            response.time.ms - delivery.get_timeout_ms()
        );
        match response.parsed.error() {
            None => check_call_is_within_limit(context, delivery)?,
            Some(_) if delivery.is_shed() => check_shed_call_is_above_limit(context, delivery)?,
            Some(ErrorCode::Unavailable) => check_unavailable_has_cause(context.history, delivery)?,
            Some(_) => {}
        }
    }
    for (owner, stored) in context.final_state.owners.iter().enumerate() {
        let open = context
            .seat_intervals
            .iter()
            .filter(|seat_interval| seat_interval.owner == owner && seat_interval.end_version.is_none());
        let (mut expected, mut counted): (Vec<_>, _) =
            (open.map(|seat_interval| seat_interval.table).collect(), stored.open_tables.clone());
        [&mut expected, &mut counted].into_iter().for_each(|tables| tables.sort());
        let miscounted =
            counted.iter().chain(&expected).filter(|table| counted.contains(table) != expected.contains(table));
        ensure!(
            counted == expected,
            [Vec::from_iter(miscounted.map(|&table| (table, context.get_log(table).len() as u64)))],
            "an owner's limit counts {counted:?}, but its open tables are {expected:?}"
        );
    }
    Ok(())
}

fn check_long_poll(context: &CheckerContext<'_>, model_traces: &ModelTraces<'_>, delivery: &Delivery) -> CheckResult {
    let Some((table, returned_version)) = delivery.observed_version() else { return Ok(()) };
    let (id, invocation, arrived_at, ended_at) =
        (delivery.id, &delivery.invocation, delivery.arrived_at, delivery.response().time);
    let model_trace = &model_traces[&table];
    let is_update = |since_version: u64, version: u64| {
        let mut seats = context
            .seat_intervals
            .iter()
            .filter(|seat_interval| seat_interval.table == table && seat_interval.is_held_at(version));
        let status = model_trace.get_status(version);
        status == Status::Closed
            || status != model_trace.get_status(since_version)
            || seats.any(|seat| {
                seat.start_version > since_version
                    || (seat.owner == invocation.owner() && Some(seat.seat) == model_trace.get_turn(version))
            })
    };
    let (elapsed_ms, requested_ms) = (ended_at.ms - arrived_at.ms, invocation.wait_duration().as_millis() as u64);
    let min_version = context.version_bounds.get_lower_bound(table, arrived_at).max(1);
    ensure!(
        is_update(min_version, returned_version) || elapsed_ms >= requested_ms,
        [id],
        "{invocation} returned after {elapsed_ms} ms, with no update"
    );

    ensure!(
        !context.is_simulated || elapsed_ms <= requested_ms + MAX_ADMISSION_MS + SLOW_STORE_CALL_MS,
        [id],
        "{invocation} returned after {elapsed_ms} ms, although it waits for {requested_ms} ms"
    );

    // The read has looked up its token and loaded its table by this time.
    let loaded_ms = arrived_at.ms + (invocation.count_token_lookups() + 1) * STORE_CALL_MS;
    if !context.is_simulated || get_store_recovery_ms(context.history, loaded_ms) >= arrived_at.ms {
        return Ok(());
    }
    let commits = || context.history.commits().filter(|&(time, id, _)| id == table && time < ended_at);
    let Some((.., loaded_version)) = commits().rfind(|(time, ..)| time.ms <= loaded_ms) else {
        return Ok(());
    };
    let recovery_ms = get_store_recovery_ms(context.history, ended_at.ms);
    if let Some((time, _, version)) = commits().find(|&(.., version)| version > returned_version) {
        let age_ms = ended_at.ms.saturating_sub(time.ms.max(recovery_ms));
        ensure!(
            age_ms < MAX_NOTIFICATION_DELAY_MS,
            [(table, version), id],
            "{invocation} returned version {returned_version}, {age_ms} ms after version {version} was committed"
        );
    }
    let first_lasting_update = commits()
        .rev()
        .take_while(|&(.., version)| version >= loaded_version && is_update(loaded_version, version))
        .last();
    let expected = first_lasting_update
        .map_or(arrived_at.ms + requested_ms, |(time, ..)| time.ms.clamp(arrived_at.ms, arrived_at.ms + requested_ms));
    let late_ms = ended_at.ms.saturating_sub(expected.max(recovery_ms));
    ensure!(
        late_ms < MAX_NOTIFICATION_DELAY_MS,
        [id],
        "{invocation} returned {late_ms} ms after its update or timeout"
    );
    Ok(())
}

/// The arena must retry a conflict itself. Only a store failure may leave a request's outcome indeterminate.
fn check_unavailable_has_cause(history: &History, delivery: &Delivery) -> CheckResult {
    let (arrived_at, ended_at) = (delivery.arrived_at, delivery.response().time);
    let is_request_fault = |(_, event): &(EventTime, HistoryEvent)| match *event {
        HistoryEvent::RequestFault { server, fault, .. } => server == delivery.server && !is_hang(fault),
        _ => false,
    };
    // A commit that hangs holds its ranked account's lock, so the calls that wait for that lock can time out too.
    let is_overlapping_hang = |(time, event): &(EventTime, HistoryEvent)| match *event {
        HistoryEvent::RequestFault { server, fault, .. } => {
            server == delivery.server
                && is_hang(fault)
                && *time < ended_at
                && time.ms + CALL_TIMEOUT_MS >= arrived_at.ms
        }
        _ => false,
    };
    let has_cause = history.get_events_between(arrived_at, ended_at).iter().any(is_request_fault)
        || get_store_recovery_ms(history, ended_at.ms) >= arrived_at.ms
        || delivery.has_timed_out() && history.events.iter().any(is_overlapping_hang);
    ensure!(
        has_cause,
        [delivery.id],
        "{} got UNAVAILABLE after {} ms, but no fault explains it",
        delivery.invocation,
        ended_at.ms - arrived_at.ms
    );
    Ok(())
}

fn is_hang(fault: RequestFault) -> bool {
    fault.as_store().is_some_and(StoreFault::is_hang)
}

/// Counts the calls that were certainly in progress when `delivery` succeeded.
fn check_call_is_within_limit(context: &CheckerContext<'_>, delivery: &Delivery) -> CheckResult {
    let Some(limit) = context.settings.max_concurrent_calls().filter(|_| is_limited_call(delivery)) else {
        return Ok(());
    };
    let ended_ms = delivery.response().time.ms;
    let others = iter_other_limited_calls(context.history, delivery).filter(|other| {
        other.arrived_at.ms + MAX_ADMISSION_MS < ended_ms
            && other.response.as_ref().is_some_and(|response| response.time.ms > ended_ms + 1)
    });
    ensure!(
        others.count() < limit.into(),
        [delivery.id],
        "{} was served above the limit of {limit} concurrent calls",
        delivery.invocation
    );
    Ok(())
}

/// Counts the calls that may have been in progress when `delivery` was shed.
fn check_shed_call_is_above_limit(context: &CheckerContext<'_>, delivery: &Delivery) -> CheckResult {
    let others = iter_other_limited_calls(context.history, delivery).filter(|other| {
        other.arrived_at < delivery.response().time
            && other.response.as_ref().is_none_or(|response| response.time.ms + 1 >= delivery.arrived_at.ms)
    });
    let other_count = others.count();
    ensure!(
        is_limited_call(delivery)
            && context.settings.max_concurrent_calls().is_some_and(|limit| other_count >= limit.into()),
        [delivery.id],
        "{} was rejected for overload, with at most {other_count} other calls in progress",
        delivery.invocation
    );
    Ok(())
}

fn iter_other_limited_calls<'a>(history: &'a History, delivery: &'a Delivery) -> impl Iterator<Item = &'a Delivery> {
    let is_other_call = |other: &&Delivery| other.server == delivery.server && other.id != delivery.id;
    history.deliveries.iter().filter(is_other_call).filter(|other| is_limited_call(other))
}

/// Pages and long polls do not count toward the limit on concurrent calls.
fn is_limited_call(Delivery { invocation, .. }: &Delivery) -> bool {
    !matches!(invocation.kind, InvocationKind::Spectate(_)) && invocation.wait_duration().is_zero()
}

/// Returns the time by which every store outage and slowdown that started by `ms` has ended.
fn get_store_recovery_ms(history: &History, ms: u64) -> u64 {
    let end_times =
        history.events.iter().take_while(|(time, _)| time.ms <= ms).filter_map(|(time, event)| match *event {
            HistoryEvent::NodeFault(NodeFault::StoreOutage { ms, .. } | NodeFault::SlowStore { ms, .. }) => {
                Some(time.ms + u64::from(ms) + 2)
            }
            _ => None,
        });
    end_times.max().unwrap_or(0)
}
