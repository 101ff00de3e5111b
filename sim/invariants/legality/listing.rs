//! Everything that `get_agent` lists must have been true at some time during the call.

use super::INVARIANT;
use super::limits::is_seat_open;
use super::table_order::{ListCandidate, ListLimits, is_newest_first};
use crate::arena::{AgentListing, OpenRoom, OpenTable};
use crate::games::Flow;
use crate::ids::TableId;
use crate::sim::analysis::CheckerContext;
use crate::sim::history::{Delivery, EventTime};
use crate::sim::invariants::replay::ModelTraces;
use crate::sim::invariants::{CheckResult, ensure};
use crate::sim::request_fields::RequestFields;
use crate::table::AccountKind;

const ROOM_LIMITS: ListLimits = ListLimits { total: 20, per_creator: 4 };

pub(super) fn check_listing(
    context: &CheckerContext<'_>,
    model_traces: &ModelTraces<'_>,
    delivery: &Delivery,
    listing: &AgentListing,
) -> CheckResult {
    let (id, invocation, arrived_at, ended_at) =
        (delivery.id, &delivery.invocation, delivery.arrived_at, delivery.response().time);
    let get_version_range = |table| {
        let max_version =
            context.version_bounds.get_upper_bound(table, ended_at).min(context.get_log(table).len() as u64);
        context.version_bounds.get_lower_bound(table, arrived_at)..=max_version
    };
    let is_accurate = |open: &OpenTable| {
        let Some((&table, model_trace)) = open
            .session_id
            .filter(|id| id.flow() == Flow::Session)
            .xor(open.room_id.filter(|id| id.flow() == Flow::Room))
            .and_then(|id| model_traces.get_key_value(&id))
        else {
            return false;
        };
        let mut states = get_version_range(table)
            .filter(|&version| version > 0)
            .map(|version| (model_trace.get_status(version), model_trace.get_table(version).round()));
        (open.game, open.account, open.rounds)
            == (model_trace.config.game, model_trace.config.account, model_trace.config.rounds)
            && states.any(|state| state == (open.status, open.round))
    };
    let requested_agent = invocation.request().and_then(|request| RequestFields::from_request(request).agent);
    let agents = context.final_state.owners[invocation.owner()].agents.iter().enumerate();
    let expected: Vec<_> = agents
        .filter(|(_, agent)| requested_agent.is_none_or(|requested_agent| requested_agent == agent.id.to_string()))
        .collect();
    let is_complete = listing
        .agents
        .iter()
        .map(|agent| (agent.agent_id, &*agent.name))
        .eq(expected.iter().map(|(_, agent)| (agent.id, &*agent.name)));
    ensure!(is_complete, [id], "{invocation} did not return the requested agents");
    ensure!(
        !delivery.response().tool_response.text.contains(r#""version""#),
        [id],
        "{invocation} returned a table's version, which allows a blind write"
    );
    for (summary, (index, _)) in listing.agents.iter().zip(expected) {
        let (agent, name) = ((invocation.owner(), index), &summary.name);
        ensure!(
            context.disabled_intervals.is_disabled(agent, arrived_at, ended_at) != Some(summary.available),
            [id],
            "{invocation} returned an incorrect enabled state for {name}"
        );
        let is_listed = |table| summary.open_tables.iter().any(|open| open.session_id.or(open.room_id) == Some(table));
        let seats = context.seat_intervals.iter().filter(|seat_interval| seat_interval.agent == agent);
        let open = seats
            .map(|seat_interval| (seat_interval.table, is_seat_open(context, seat_interval, arrived_at, ended_at)));
        let is_complete = open.clone().all(|(table, open)| open != Some(true) || is_listed(table));
        let possible_count = open.filter(|&(table, open)| open != Some(false) && is_listed(table)).count();
        ensure!(
            is_complete && summary.open_tables.iter().all(is_accurate) && possible_count >= summary.open_tables.len(),
            [id],
            "{invocation} returned incorrect open tables for {name}"
        );
    }
    // A real database also contains other runs' Rooms.
    if context.is_simulated {
        let is_correct = context
            .iter_instants(arrived_at, ended_at)
            .any(|time| has_joinable_rooms(context, model_traces, listing, time));
        ensure!(
            is_correct,
            [id],
            "{invocation} does not list the newest Rooms that can be joined, with their free seats"
        );
    }
    Ok(())
}

/// Whether the Rooms in `listing` are correct for `time`.
fn has_joinable_rooms(
    context: &CheckerContext<'_>,
    model_traces: &ModelTraces<'_>,
    listing: &AgentListing,
    time: EventTime,
) -> bool {
    let count_free_seats = |room: TableId| {
        let (model_trace, version) = (model_traces.get(&room)?, context.version_bounds.get_lower_bound(room, time));
        let is_listed = model_trace.config.account == AccountKind::Ranked
            && context.find_seat_interval(room, context.find_creator(room)?.owner, version).is_some();
        is_listed.then(|| model_trace.count_joinable_seats(version)).filter(|&count| count > 0)
    };
    let is_accurate = |room: &OpenRoom| {
        count_free_seats(room.room_id) == Some(room.free_seats.into()) && {
            let config = model_traces[&room.room_id].config;
            (room.game, &room.rules_version, room.seats, room.rounds)
                == (config.game, &config.rules_version, config.seats, config.rounds)
        }
    };
    let joinable = model_traces.keys().filter(|&&room| count_free_seats(room).is_some());
    let candidates = Vec::from_iter(joinable.map(|&room| ListCandidate::new(context, room, 1)));
    let listed = Vec::from_iter(listing.open_rooms.iter().map(|room| room.room_id));
    listing.open_rooms.iter().all(is_accurate) && is_newest_first(&listed, &candidates, ROOM_LIMITS)
}
