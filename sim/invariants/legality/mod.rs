//! A request is rejected exactly when the state that it was decided on requires it, and with the first applicable error
//! in the documented order.

mod discovery;
mod invalid_input;
mod limits;
mod listing;
mod pages;
mod table_order;

use self::limits::{is_at_table_limit, may_be_throttled, may_exceed_quota};
use super::replay::ModelTraces;
use super::{CheckResult, Invariant, ensure, return_violation};
use crate::error::ErrorCode::{self, *};
use crate::games::{Points, Seat};
use crate::ids::TableId;
use crate::json;
use crate::sim::analysis::{CheckerContext, KeyOutcome, sum_postings};
use crate::sim::argument_limits::{has_superseded_rules, list_invalid_arguments};
use crate::sim::display::ResponseSummary;
use crate::sim::history::{Delivery, EventTime};
use crate::sim::invocation::InvocationKind;
use crate::sim::parsed_response::ParsedResponse;
use crate::sim::request_fields::{MutationKind, RequestFields, RequestKind};
use crate::sim::schedule::LATEST_RULES_VERSION;
use crate::store::RejectedRequest;
use crate::table::{Move, Status};

const INVARIANT: Invariant = Invariant::Legality;

/// An error code, and whether its condition holds: `None` if clients cannot determine that.
type ErrorCondition = (ErrorCode, Option<bool>);

pub(super) fn check_legality(context: &CheckerContext<'_>, model_traces: &ModelTraces<'_>) -> CheckResult {
    for (delivery, response) in context.history.iter_responses() {
        if !matches!(response.parsed.error(), Some(Unavailable | Unauthenticated)) {
            // A mutation's definite response is checked once per idempotency key, in the next loop.
            let is_checked_later = delivery.invocation.key().is_some() && delivery.is_definite();
            check_error_precedence(delivery, &build_admission_conditions(context, delivery), is_checked_later)?;
        }
        check_response_content(context, model_traces, delivery)?;
    }
    for (&(owner, key), outcome) in &context.key_outcomes {
        let attempt = context.final_state.owners[owner].receipts[key].rejection.as_ref().map(|(_, attempt)| attempt);
        check_error_precedence(
            outcome.first_delivery,
            &build_mutation_conditions(context, model_traces, outcome, attempt)?,
            false,
        )?;
    }
    Ok(())
}

/// Checks the responses that are neither a view nor an audit page, which `replay` compares with the model.
fn check_response_content(
    context: &CheckerContext<'_>,
    model_traces: &ModelTraces<'_>,
    delivery: &Delivery,
) -> CheckResult {
    match (&delivery.response().parsed, &delivery.invocation.kind) {
        (&ParsedResponse::Error(code), _) => {
            discovery::check_recovery(delivery, code)?;
            if code == InvalidInput { invalid_input::check_invalid_input(delivery) } else { Ok(()) }
        }
        (ParsedResponse::Agents(listing), _) => listing::check_listing(context, model_traces, delivery, listing),
        (_, &InvocationKind::Spectate(page)) if context.is_simulated => {
            pages::check_page(context, model_traces, delivery, page)
        }
        (_, InvocationKind::Tool(request))
            if let RequestKind::Describe(get) = RequestFields::from_request(request).kind
                && context.is_simulated =>
        {
            discovery::check_description(context, delivery, get)
        }
        _ => Ok(()),
    }
}

/// Checks that the response has the error of the first condition that holds. With `allow_stored_errors`, a stored error
/// is treated as a success.
fn check_error_precedence(
    delivery: &Delivery,
    conditions: &[ErrorCondition],
    allow_stored_errors: bool,
) -> CheckResult {
    let (invocation, response) = (&delivery.invocation, delivery.response());
    let error = response.parsed.error().filter(|_| !allow_stored_errors);
    let expected =
        conditions.iter().find(|&&(code, applies)| applies.unwrap_or(error == Some(code))).map(|&(code, _)| code);
    match expected {
        _ if expected == error => Ok(()),
        Some(expected) => {
            return_violation!([delivery.id], "{invocation} got {}, expected {expected}", ResponseSummary(response))
        }
        None => return_violation!([delivery.id], "{invocation} got {}, expected no error", ResponseSummary(response)),
    }
}

fn build_admission_conditions(context: &CheckerContext<'_>, delivery: &Delivery) -> Vec<ErrorCondition> {
    let (invocation, arrived_at, owner) = (&delivery.invocation, delivery.arrived_at, delivery.invocation.owner());
    let mut conditions = vec![(
        RateLimited,
        Some(delivery.response().parsed.error() == Some(RateLimited) && may_be_throttled(context, delivery)),
    )];
    let request = match &invocation.kind {
        InvocationKind::Malformed { code, .. } => return [&conditions[..], &[(*code, Some(true))]].concat(),
        InvocationKind::Spectate(page) => {
            return Vec::from_iter(page.table().map(|table| (NotFound, is_missing(context, Some(table), arrived_at))));
        }
        InvocationKind::Tool(request) => request,
    };
    let fields = RequestFields::from_request(request);
    let is_wrong_flow = fields.table_id().zip(request.tool().flow()).is_some_and(|(table, flow)| table.flow() != flow);
    conditions
        .extend([(InvalidInput, Some(!list_invalid_arguments(request).is_empty())), (WrongFlow, Some(is_wrong_flow))]);
    if let Some(key) = request.idempotency_key() {
        let is_superseded = context.settings.max_rules_version >= LATEST_RULES_VERSION && has_superseded_rules(request);
        let is_new = context.key_outcomes.get(&(owner, key)).is_none_or(|outcome| outcome.responded_at > arrived_at);
        let may_be_over_quota = is_new && may_exceed_quota(context, delivery);
        // `single_effect` decides when a mismatch is correct.
        conditions.extend([
            (IdempotencyMismatch, None),
            (InvalidInput, Some(is_superseded)),
            (QuotaExceeded, (!may_be_over_quota).then_some(false)),
        ]);
    } else if fields.table.is_some() {
        let table = fields.table_id();
        let is_foreign = table.is_some_and(|table| context.find_seat_interval(table, owner, 1).is_none());
        let is_session_read = fields.is_session_read();
        conditions.extend([
            (NotFound, is_missing(context, table, arrived_at)),
            (NotOwner, Some(is_session_read && is_foreign)),
        ]);
    } else if let Some(agent) = fields.agent {
        conditions.extend(build_agent_conditions(context, agent, owner));
    }
    conditions
}

fn build_mutation_conditions(
    context: &CheckerContext<'_>,
    model_traces: &ModelTraces<'_>,
    outcome: &KeyOutcome<'_>,
    attempt: Option<&RejectedRequest>,
) -> CheckResult<Vec<ErrorCondition>> {
    let (fields, owner, first_delivery) = (outcome.fields(), outcome.owner(), outcome.first_delivery);
    let build_disabled_condition = |agent: Option<_>| {
        (
            AgentDisabled,
            agent.and_then(|agent| {
                context.disabled_intervals.is_disabled(agent, outcome.first_arrived_at, outcome.responded_at)
            }),
        )
    };
    let seating = fields.agent.map(|agent| {
        let [missing, foreign] = build_agent_conditions(context, agent, owner);
        let is_at_limit = is_at_table_limit(context, owner, outcome.first_arrived_at, outcome.responded_at);
        let agent = agent.parse().ok().and_then(|agent| context.final_state.find_agent(agent));
        ([missing, foreign, build_disabled_condition(agent)], (LimitReached, is_at_limit))
    });
    if let (None, Some((agent, limit))) = (fields.table, seating) {
        return Ok([&agent[..], &[limit]].concat());
    }
    let decided_version =
        outcome.effect.map(|(_, commit)| commit[0].version - 1).or(attempt.map(|attempt| attempt.version));
    let (Some(table), Some(version)) =
        (fields.table_id().filter(|table| model_traces.contains_key(table)), decided_version)
    else {
        return Ok(vec![(NotFound, is_missing(context, fields.table_id(), outcome.first_arrived_at))]);
    };
    let (model_trace, seat_interval) = (&model_traces[&table], context.find_seat_interval(table, owner, version));
    let balance = seat_interval.and_then(|seat_interval| {
        model_trace.get_stack(version, seat_interval.seat).or_else(|| get_decided_ranked_balance(outcome, attempt))
    });
    if let Some(attempt) = attempt {
        let (tool, action) = (outcome.request.tool().to_string(), fields.action().cloned());
        let omitted_action_bytes =
            action.as_ref().map(|action| json::to_string(action).len() as u64).filter(|&bytes| bytes > 1_024);
        let action = action.filter(|_| omitted_action_bytes.is_none());
        let expected = RejectedRequest {
            version,
            tool,
            code: attempt.code,
            expected_version: fields.expected_version,
            action,
            omitted_action_bytes,
            balance,
        };
        let mut numbers = first_delivery.response().tool_response.text.split(|c: char| !c.is_ascii_digit());
        let reveals_version = attempt.code == VersionConflict && numbers.any(|number| number.parse() == Ok(version));
        ensure!(
            !reveals_version,
            [first_delivery.id],
            "{} got an error that reveals the current version, which allows a blind write",
            first_delivery.invocation
        );
        let matches_record = *attempt == expected && Some(attempt.code) == outcome.error();
        ensure!(
            matches_record,
            [first_delivery.id],
            "{} is incorrectly recorded as {attempt:?}",
            first_delivery.invocation
        );
    }

    let closed = (TableClosed, Some(model_trace.get_status(version) == Status::Closed));
    if let Some((agent, limit)) = seating {
        let (full, seated) = (
            (RoomUnavailable, Some(model_trace.count_joinable_seats(version) == 0)),
            (AlreadySeated, Some(seat_interval.is_some())),
        );
        return Ok([&agent[..], &[closed, full, limit, seated]].concat());
    }
    let may_act = !outcome.mutation().requires_creator() || context.find_seat_interval(table, owner, 1).is_some();
    let Some(seat_interval) = seat_interval.filter(|_| may_act) else { return Ok(vec![(NotOwner, Some(true))]) };
    let stale = (VersionConflict, Some(fields.expected_version != Some(version)));
    let mut conditions = vec![build_disabled_condition(Some(seat_interval.agent)), stale, closed];
    // The model is slow, and its result cannot precede a stale version.
    if fields.expected_version != Some(version) {
        return Ok(conditions);
    }
    let agent_move = match outcome.mutation() {
        MutationKind::OpenSession(_) | MutationKind::CreateRoom(_) | MutationKind::Join => {
            unreachable!("a request for a seat names an agent, and is checked above")
        }
        MutationKind::Start => Move::Start,
        MutationKind::Act(action) => Move::Action(action.clone()),
    };
    match model_trace.find_rejection(version, seat_interval.seat, &agent_move, balance.unwrap_or_default()) {
        Ok(rejection) => conditions.extend(rejection.map(|code| (code, Some(true)))),
        Err(error) => return_violation!(
            [first_delivery.id],
            "{} cannot be checked: sim/reference has no model of its action: {error}",
            first_delivery.invocation
        ),
    }
    Ok(conditions)
}

/// Returns the ranked balance that a request was decided on.
fn get_decided_ranked_balance(outcome: &KeyOutcome<'_>, attempt: Option<&RejectedRequest>) -> Option<Points> {
    let Some((_, commit)) = outcome.effect else { return attempt?.balance.or(Some(Points::ZERO)) };
    Some(outcome.first_delivery.response().parsed.table()?.account?.balance - sum_postings(commit, Seat::SOLE))
}

fn build_agent_conditions(context: &CheckerContext<'_>, agent: &str, owner: usize) -> [ErrorCondition; 2] {
    let found = agent.parse().ok().and_then(|agent| context.final_state.find_agent(agent));
    [(NotFound, Some(found.is_none())), (NotOwner, Some(found.is_some_and(|(agent_owner, _)| agent_owner != owner)))]
}

fn is_missing(context: &CheckerContext<'_>, table: Option<TableId>, arrived_at: EventTime) -> Option<bool> {
    let Some(table) = table.filter(|table| context.final_state.tables.contains_key(table)) else { return Some(true) };
    (context.version_bounds.get_lower_bound(table, arrived_at) > 0).then_some(false)
}
