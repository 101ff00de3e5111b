//! Determines whether an owner may have been at one of its limits.

use std::collections::BTreeMap;

use crate::error::ErrorCode;
use crate::sim::analysis::{CheckerContext, SeatInterval, get_utc_day};
use crate::sim::history::{CLOCK_ROUNDING_MS, Delivery, EventTime};
use crate::sim::invocation::InvocationKind;
use crate::time::Timestamp;

/// A call is counted after its token's lookups, each of which takes at most this long on a slow store.
const LOOKUP_MS: u64 = 25;

/// Whether a seat counted as an open table between `from` and `to`, or `None` if that is indeterminate.
pub(super) fn is_seat_open(
    context: &CheckerContext<'_>,
    seat_interval: &SeatInterval<'_>,
    from: EventTime,
    to: EventTime,
) -> Option<bool> {
    let (lower_bound, upper_bound) = (
        context.version_bounds.get_lower_bound(seat_interval.table, from),
        context.version_bounds.get_upper_bound(seat_interval.table, to),
    );
    if seat_interval.outcome.first_arrived_at > to
        || upper_bound < seat_interval.start_version
        || seat_interval.end_version.is_some_and(|end_version| end_version <= lower_bound)
    {
        return Some(false);
    }
    (seat_interval.is_open_at(lower_bound) && seat_interval.is_open_at(upper_bound)).then_some(true)
}

/// Whether `owner` had its maximum number of open tables between `from` and `to`, or `None` if that is indeterminate.
pub(super) fn is_at_table_limit(
    context: &CheckerContext<'_>,
    owner: usize,
    from: EventTime,
    to: EventTime,
) -> Option<bool> {
    let own_seats = context.seat_intervals.iter().filter(|seat_interval| seat_interval.owner == owner);
    let (mut min_count, mut max_count) = (0, 0);
    for is_open in own_seats.map(|seat_interval| is_seat_open(context, seat_interval, from, to)) {
        min_count += u32::from(is_open == Some(true));
        max_count += u32::from(is_open != Some(false));
    }
    let limit = context.settings.limits().open_tables;
    (min_count >= limit || max_count < limit).then_some(min_count >= limit)
}

pub(super) fn may_exceed_quota(context: &CheckerContext<'_>, delivery: &Delivery) -> bool {
    let Some(quota) = context.settings.limits().new_keys_per_day else { return false };
    let get_day = |ms: u64| get_utc_day(Timestamp(context.history.start.0 + ms as i64));
    let days = get_day(delivery.arrived_at.clock_ms)
        ..=get_day(delivery.response().time.clock_ms + 1 + context.settings.max_skew_ms());
    let (owner, receipts) =
        (delivery.invocation.owner(), &context.final_state.owners[delivery.invocation.owner()].receipts);
    let earlier = receipts
        .iter()
        .filter(|(key, _)| context.key_outcomes[&(owner, key.as_str())].first_arrived_at < delivery.response().time);
    let mut key_counts = BTreeMap::<_, u32>::new();
    for day in earlier.map(|(_, receipt)| get_utc_day(receipt.created_at)).filter(|day| days.contains(day)) {
        *key_counts.entry(day).or_default() += 1;
    }
    key_counts.values().any(|&key_count| key_count >= quota)
}

/// Only the same owner's calls to the same server count toward its rate limit and long-poll limit.
pub(super) fn may_be_throttled(context: &CheckerContext<'_>, delivery: &Delivery) -> bool {
    let (limits, arrived_at, ended_at) = (context.settings.limits(), delivery.arrived_at, delivery.response().time);
    let others = context.history.deliveries.iter().rev().filter(|other| {
        let is_same_owner_and_server =
            (other.invocation.owner(), other.server) == (delivery.invocation.owner(), delivery.server);
        is_same_owner_and_server && other.id != delivery.id && other.arrived_at < ended_at
    });
    let may_exceed_rate = limits.calls_per_second.map(u64::from).is_some_and(|rate| {
        let mut counted_times =
            Vec::from_iter(others.clone().filter_map(|other| find_latest_count_ms(other, ended_at)));
        counted_times.sort_unstable();
        let count_refilled_calls = |since_ms| rate * arrived_at.clock_ms.saturating_sub(since_ms) / 1_000;
        counted_times
            .iter()
            .rev()
            .zip(1..)
            .any(|(&since_ms, call_count)| call_count >= rate + count_refilled_calls(since_ms))
    });
    let is_pending_long_poll = |other: &&Delivery| {
        !other.invocation.wait_duration().is_zero()
            && other.response.as_ref().is_none_or(|response| response.time > arrived_at)
    };
    may_exceed_rate
        || !delivery.invocation.wait_duration().is_zero()
            && others.filter(is_pending_long_poll).count() >= limits.waiting_reads as usize
}

/// Returns the latest time, up to `now`, at which `delivery` can have been counted toward the rate limit, or `None` if
/// it was not counted.
fn find_latest_count_ms(delivery: &Delivery, now: EventTime) -> Option<u64> {
    let (invocation, response) = (&delivery.invocation, delivery.response.as_ref());
    let is_uncounted = match response.and_then(|response| response.parsed.error()) {
        Some(ErrorCode::Unauthenticated) => true,
        Some(ErrorCode::RateLimited) => invocation.wait_duration().is_zero(),
        _ => matches!(invocation.kind, InvocationKind::Spectate(_)),
    };
    let ended_at = response.map_or(now, |response| response.time.min(now));
    let counted_ms = delivery.arrived_at.ms + invocation.count_token_lookups() * LOOKUP_MS;
    (!is_uncounted).then(|| ended_at.clock_ms - ended_at.ms.saturating_sub(counted_ms) + CLOCK_ROUNDING_MS)
}
