//! The reference model reproduces every table and its hash chain from the deal seed and the moves, and every response
//! matches the model's table.

use std::collections::BTreeMap;

use super::{CheckResult, Invariant, Violation, ensure, format_difference, return_violation};
use crate::arena::AuditPage;
use crate::games::{Flow, Seat};
use crate::harness::report::MarkedText;
use crate::ids::TableId;
use crate::json;
use crate::sim::analysis::{CheckerContext, KeyOutcome, ModelTrace, get_table_config};
use crate::sim::display::Formatted;
use crate::sim::final_state::StoredTable;
use crate::sim::history::Delivery;
use crate::sim::parsed_response::{ParsedAuditPage, ParsedResponse, ParsedTable};
use crate::sim::reference::{ModelError, ModelObserver};
use crate::sim::request_fields::{MutationKind, RequestFields, RequestKind};
use crate::table::{Actor, Entry, Replay};

const INVARIANT: Invariant = Invariant::Replay;
const ACCOUNT_PREFIX: &str = r#""account":{"#;

pub(super) type ModelTraces<'a> = BTreeMap<TableId, ModelTrace<'a>>;

pub(super) fn replay_tables<'a>(context: &CheckerContext<'a>) -> CheckResult<ModelTraces<'a>> {
    let model_traces: ModelTraces<'a> = context
        .final_state
        .tables
        .iter()
        .map(|(&id, stored)| Ok((id, replay_table(id, stored)?)))
        .collect::<CheckResult<_>>()?;
    for seat_interval in context.seat_intervals.iter().filter(|seat_interval| seat_interval.start_version == 1) {
        let chosen_seed = get_chosen_seed(&seat_interval.outcome);
        let (open_delivery, seed) =
            (seat_interval.outcome.first_delivery, model_traces[&seat_interval.table].seed.expose_secret());
        let is_unique_random = seed.len() == 64
            && model_traces.values().filter(|model_trace| model_trace.seed.expose_secret() == seed).count() == 1;
        ensure!(
            chosen_seed.map_or(is_unique_random, |chosen_seed| chosen_seed == seed),
            [open_delivery.id],
            "{} got the wrong deal seed",
            open_delivery.invocation
        );
    }
    Ok(model_traces)
}

/// Returns the deal seed that a request to open a table specifies.
pub(super) fn get_chosen_seed<'a>(outcome: &KeyOutcome<'a>) -> Option<&'a str> {
    match outcome.mutation() {
        MutationKind::OpenSession(open) => open.seed.as_deref(),
        MutationKind::CreateRoom(create) => create.seed.as_deref(),
        MutationKind::Join | MutationKind::Start | MutationKind::Act(_) => None,
    }
}

fn replay_table(table: TableId, stored: &StoredTable) -> CheckResult<ModelTrace<'_>> {
    let (log, seed) = (&stored.log, stored.table.state().seed());
    let Some(config) = get_table_config(log) else {
        return_violation!([(table, 1)], "the log of {table} does not start with an `open` entry")
    };
    let mut model_trace = ModelTrace::new(config, seed);
    for (entry, previous_version) in log.iter().zip(0..) {
        let (version, logged_move) = (entry.version, Formatted(&entry.action));
        model_trace
            .replay_entry(entry)
            .map_err(|error| build_entry_violation(table, entry, error).with_evidence((table, version)))?;
        let expected = match model_trace.compute_bot_move(previous_version) {
            Ok(expected) => expected,
            Err(error) => {
                return_violation!([(table, version)], "the arena cannot decode the model's view of {table}: {error}")
            }
        };
        let logged_bot_move = matches!(entry.actor, Actor::HouseBot { .. }).then_some(&entry.action);
        ensure!(
            logged_bot_move == expected.as_ref(),
            [(table, version)],
            "version {version} of {table} is {logged_move}, expected the house bot's move {expected:?}"
        );
    }
    // Uses `finish` rather than `finish_at`, so that a bug in `finish_at` cannot also disable this check.
    match Replay::new(seed.clone(), log).and_then(Replay::replay_remaining_entries) {
        Ok(play) => {
            ensure!(
                play == *stored.table.state(),
                [(table, stored.table.version())],
                "{table} has a stored state that differs from the replay of its log"
            )
        }
        Err(error) => return_violation!([(table, stored.table.version())], "{table} does not verify: {error}"),
    }
    // Timeouts close most tables after the last request, so no response has this view.
    let actual = json::to_string(&stored.table.build_spectator_view());
    let expected = json::to_string(&model_trace.get_table(log.len() as u64).build_spectator_view());
    ensure!(
        actual == expected,
        [
            (table, stored.table.version()),
            MarkedText::from_difference([("The last view", &actual), ("The model's", &expected)])
        ],
        "the last view of {table} differs from the model's: {}",
        format_difference(&actual, &expected)
    );
    Ok(model_trace)
}

fn build_entry_violation(table: TableId, entry: &Entry, error: ModelError) -> Violation {
    let (version, logged_move) = (entry.version, Formatted(&entry.action));
    match error {
        ModelError::RejectedMove { .. } => {
            let message =
                format!("version {version} of {table} is {logged_move}, which the rules do not allow in that state");
            Violation::new(Invariant::Legality, message)
        }
        ModelError::EntryMismatch { expected, actual, .. } => {
            let message = format!(
                "version {version} of {table} differs from the model's result for {logged_move}: {}",
                format_difference(&actual, &expected)
            );
            // The hash follows from the other fields, and would extend the marked span to the end of the entry.
            let contents = [&actual, &expected].map(|entry| entry.rsplit_once(r#","hash":"#).unwrap_or_default().0);
            let [actual, expected] = if contents[0] == contents[1] { [&*actual, &*expected] } else { contents };
            Violation::new(INVARIANT, message)
                .with_evidence(MarkedText::from_difference([("The stored entry", actual), ("The model's", expected)]))
        }
        _ => Violation::new(INVARIANT, format!("version {version} of {table} cannot be checked: {error}")),
    }
}

pub(super) fn check_responses(context: &CheckerContext<'_>, model_traces: &ModelTraces<'_>) -> CheckResult {
    // A read often repeats the previous view of its table and owner, which need not be rebuilt.
    let mut previous_views = BTreeMap::new();
    for (delivery, response) in context.history.iter_responses() {
        let (id, invocation) = (delivery.id, &delivery.invocation);
        let is_repeat = invocation.key().is_some_and(|key| {
            context.key_outcomes.get(&(invocation.owner(), key)).is_some_and(|outcome| outcome.first_delivery.id != id)
        });
        let Some((table, version)) = delivery.observed_version().filter(|_| !is_repeat) else { continue };
        ensure!(
            invocation.kind.table().is_none_or(|requested_table| requested_table == table),
            [id],
            "{invocation} returned another table"
        );
        let view = &response.tool_response.text;
        if response.parsed.table().is_some() && previous_views.insert((table, invocation.owner()), view) == Some(view) {
            continue;
        }
        let (model_trace, log) = (&model_traces[&table], context.get_log(table));
        let bot_to_act = model_trace.find_bot_turn(version).is_some();
        ensure!(!bot_to_act, [id], "{invocation} returned a table at a house bot's turn");
        let expected = match &response.parsed {
            ParsedResponse::Table(table_view) => {
                let seat = context
                    .find_seat_interval(table, invocation.owner(), version)
                    .map(|seat_interval| seat_interval.seat);
                format_table_view(model_trace, table_view, seat)
            }
            ParsedResponse::Audit(returned_page) => {
                let log = &log[..version as usize];
                json::to_string(&build_audit_page(context, delivery, model_trace, log, returned_page)?)
            }
            _ => json::to_string(&model_trace.get_table(version).build_spectator_view()),
        };
        let text = &*response.tool_response.text;
        ensure!(
            text == expected,
            [id, MarkedText::from_difference([("The response", text), ("The model's", &expected)])],
            "{invocation} differs from the replay of version {version}: {}",
            format_difference(text, &expected)
        );
    }
    Ok(())
}

/// The model has no ids and no ranked balance, so those are copied from `table_view`. `conservation` has already
/// checked the account.
fn format_table_view(model_trace: &ModelTrace<'_>, table_view: &ParsedTable, seat: Option<Seat>) -> String {
    let observer = seat.map_or(ModelObserver::Spectator, |seat| ModelObserver::Seat(seat.index()));
    let ranked_balance = table_view.account.map(|account| account.balance.get());
    let mut view = json::to_string(&model_trace.get_table(table_view.version).build_view(observer, ranked_balance));
    if let (Some(account), Some(index)) = (table_view.account, view.find(ACCOUNT_PREFIX)) {
        view.insert_str(index + ACCOUNT_PREFIX.len(), &format!(r#""id":"{}","#, account.id));
    }
    let id_field = if model_trace.config.game.flow() == Flow::Room { "room_id" } else { "session_id" };
    view.insert_str(1, &format!(r#""{id_field}":"{}","#, table_view.id));
    view
}

/// `log` ends at the page's version.
fn build_audit_page(
    context: &CheckerContext<'_>,
    delivery: &Delivery,
    model_trace: &ModelTrace<'_>,
    log: &[Entry],
    returned_page: &ParsedAuditPage,
) -> CheckResult<AuditPage> {
    let (id, invocation) = (delivery.id, &delivery.invocation);
    let Some(RequestKind::Audit(page)) = invocation.request().map(|request| RequestFields::from_request(request).kind)
    else {
        unreachable!("only the response to an audit is parsed as a page")
    };
    let (after, limit) = (page.after_version.unwrap_or(0), page.limit.unwrap_or(100) as usize);
    let (max_entry_bytes, max_attempt_bytes) = if page.limit.is_some() { (32_000, 8_000) } else { (8_000, 2_000) };
    let (mut entries, mut entry_bytes) = (Vec::new(), 0);
    for entry in log.iter().skip(after as usize).take(limit) {
        entry_bytes += json::count_bytes(entry);
        if entry_bytes > max_entry_bytes && !entries.is_empty() {
            break;
        }
        entries.push(entry.clone());
    }
    let is_on_page = |version| entries.iter().any(|entry| entry.version == version);

    let (skip, page_capacity) = (page.after_attempt.unwrap_or(0) as usize, limit.min(100));
    let list_rejections = |predicate: &dyn Fn(&KeyOutcome<'_>) -> bool| {
        let own_outcomes = context
            .key_outcomes
            .iter()
            .filter(|((owner, _), outcome)| *owner == invocation.owner() && predicate(outcome));
        let attempts = own_outcomes
            .filter_map(|((owner, key), _)| context.final_state.owners[*owner].receipts[*key].rejection.as_ref());
        let page_attempts =
            attempts.filter(|(table, attempt)| Some(*table) == invocation.kind.table() && is_on_page(attempt.version));
        let mut page_attempts = Vec::from_iter(page_attempts.map(|(_, attempt)| attempt));
        page_attempts.sort_by_key(|attempt| attempt.version);
        page_attempts
    };
    let certain_attempts = list_rejections(&|outcome| outcome.responded_at < delivery.arrived_at);
    let possible_attempts = list_rejections(&|outcome| outcome.first_arrived_at < delivery.response().time);
    let [expected, max_count] =
        [&certain_attempts, &possible_attempts].map(|attempts| attempts.len().saturating_sub(skip));
    let (count, attempt_bytes) =
        (returned_page.attempts.len(), returned_page.attempts.iter().map(json::count_bytes).sum::<usize>());
    let stored = context.final_state.owners[invocation.owner()]
        .receipts
        .values()
        .filter_map(|receipt| receipt.rejection.as_ref());
    let would_overflow =
        || stored.clone().any(|(_, attempt)| attempt_bytes + json::count_bytes(attempt) > max_attempt_bytes);
    let is_complete = attempt_bytes <= max_attempt_bytes
        && match returned_page.next_after_attempt {
            None => (expected..=max_count.min(page_capacity)).contains(&count),
            Some(next) => {
                next as usize == skip + count
                    && max_count > count
                    && (count == page_capacity || count < page_capacity && would_overflow())
            }
        };
    let is_ordered = returned_page.attempts.is_sorted_by_key(|attempt| attempt.version)
        && returned_page.attempts.iter().all(|attempt| is_on_page(attempt.version));
    ensure!(
        is_ordered,
        [id],
        "{invocation} returned rejected attempts that are unsorted or outside its page's versions"
    );
    ensure!(
        is_complete,
        [id],
        "{invocation} returned an incorrect page of rejected attempts: it has {count}, and the caller has {expected} for those versions"
    );
    // The order of the attempts at one version is unspecified.
    let mut unreturned = possible_attempts.clone();
    let is_each_returned_once = returned_page.attempts.iter().all(|attempt| {
        unreturned.iter().position(|&other| other == attempt).map(|index| unreturned.swap_remove(index)).is_some()
    });
    let starts_at_offset = certain_attempts.len() < possible_attempts.len()
        || returned_page
            .attempts
            .iter()
            .zip(certain_attempts.iter().skip(skip))
            .all(|(returned, expected)| returned.version == expected.version);
    ensure!(
        is_each_returned_once && starts_at_offset,
        [id],
        "{invocation} returned other rejected attempts than those after the first {skip}"
    );
    let version = returned_page.version;
    Ok(AuditPage {
        game: model_trace.config.game,
        rules_version: model_trace.config.rules_version.clone(),
        status: model_trace.get_status(version),
        version,
        next_after_version: entries.last().map(|entry| entry.version).filter(|&last| last < version),
        entries,
        attempts: returned_page.attempts.clone(),
        next_after_attempt: returned_page.next_after_attempt,
    })
}
