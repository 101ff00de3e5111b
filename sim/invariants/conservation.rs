//! Points are conserved: postings sum to each round's results, balances equal their postings and are never negative,
//! and practice tables never change a ranked account.

use std::collections::BTreeMap;

use super::{CheckResult, Invariant, ensure};
use crate::games::{Event, Flow, Points, Seat};
use crate::ids::TableId;
use crate::sim::analysis::{
    CheckerContext, INITIAL_BALANCE, KeyOutcome, SeatInterval, compute_standings, get_table_config, sum_postings,
    uses_ranked_account,
};
use crate::sim::history::{Delivery, EventTime};
use crate::sim::parsed_response::ParsedResponse;
use crate::store::Agent;
use crate::table::{Actor, Entry};

const INVARIANT: Invariant = Invariant::Conservation;

pub(super) fn check_conservation(context: &CheckerContext<'_>) -> CheckResult {
    for (&table, stored) in &context.final_state.tables {
        check_round_totals(table, &stored.log)?;
    }
    check_response_accounts(context)?;
    for (owner, stored) in context.final_state.owners.iter().enumerate() {
        for (index, agent) in stored.agents.iter().enumerate() {
            check_ranked_account(context, (owner, index), agent)?;
        }
    }
    check_standings(context)
}

/// An entry that settles a round can also post the next round's blinds, so totals are compared when the table closes.
fn check_round_totals(table: TableId, log: &[Entry]) -> CheckResult {
    let (mut posted, mut settled) = (BTreeMap::<Seat, Points>::new(), BTreeMap::<Seat, Points>::new());
    for entry in log {
        for posting in &entry.ledger {
            let seat_total = posted.entry(posting.seat).or_default();
            *seat_total += posting.amount;
            let is_overdrawn = !log_uses_ranked_account(log) && INITIAL_BALANCE + *seat_total < Points::ZERO;
            ensure!(
                !is_overdrawn,
                [(table, entry.version)],
                "version {} of {table} overdraws seat {}",
                entry.version,
                posting.seat
            );
        }
        for event in &entry.events {
            match event {
                Event::RoundSettled { round, results } => {
                    let sum: Points = results.iter().map(|result| result.net).sum();
                    ensure!(
                        table.flow() == Flow::Session || sum == Points::ZERO,
                        [(table, entry.version)],
                        "round {round} of {table} nets {sum}"
                    );
                    results.iter().for_each(|result| *settled.entry(result.seat).or_default() += result.net);
                }
                Event::Closed { .. } => {
                    [&mut posted, &mut settled]
                        .into_iter()
                        .for_each(|seats| seats.retain(|_, sum| *sum != Points::ZERO));
                    ensure!(
                        posted == settled,
                        [list_settling_entries(table, log)],
                        "{table} closed with postings of {}, but its rounds' results are {}",
                        format_seat_totals(&posted),
                        format_seat_totals(&settled)
                    );
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn check_response_accounts(context: &CheckerContext<'_>) -> CheckResult {
    let mut accounts = BTreeMap::new();
    for (delivery, response) in context.history.iter_responses() {
        let (Some(table_view), id, invocation) = (response.parsed.table(), delivery.id, &delivery.invocation) else {
            continue;
        };
        let (Some(account), Some(seat_interval)) =
            (table_view.account, context.find_seat_interval(table_view.id, invocation.owner(), table_view.version))
        else {
            continue;
        };
        let (log, (owner, index)) = (context.get_log(table_view.id), seat_interval.agent);
        if log_uses_ranked_account(log) {
            ensure!(
                account.id == context.final_state.owners[owner].agents[index].account,
                [id],
                "{invocation} returned an account other than its agent's"
            );
            continue;
        }
        let seat = (table_view.id, seat_interval.start_version);
        let is_ranked_account =
            context.final_state.owners[owner].agents.iter().any(|agent| agent.account == account.id);
        let is_shared = *accounts.entry(account.id).or_insert(seat) != seat;
        ensure!(
            !is_ranked_account && !is_shared,
            [id],
            "{invocation} returned an account that is not exclusive to its seat"
        );
        let (reported_balance, expected) =
            (account.balance, INITIAL_BALANCE + sum_postings(&log[..table_view.version as usize], seat_interval.seat));
        ensure!(
            reported_balance == expected,
            [id],
            "{invocation} returned a balance of {reported_balance}, expected {expected} from its postings"
        );
    }
    Ok(())
}

/// Each commit changes the balance from one value to another, and its response reports the second. In some order, the
/// commits must therefore form a path from `bankroll` to the stored balance.
fn check_ranked_account(context: &CheckerContext<'_>, agent_index: (usize, usize), agent: &Agent) -> CheckResult {
    let uses_account = |seat_interval: &&SeatInterval<'_>| {
        seat_interval.agent == agent_index && log_uses_ranked_account(context.get_log(seat_interval.table))
    };
    let tables: Vec<_> =
        context.seat_intervals.iter().filter(uses_account).map(|seat_interval| seat_interval.table).collect();
    let (name, stored, bankroll) = (&agent.name, agent.ranked_balance, Points::new(context.settings.bankroll.into()));
    let expected = bankroll + tables.iter().map(|&table| sum_postings(context.get_log(table), Seat::SOLE)).sum();
    ensure!(
        stored == expected && expected >= Points::ZERO,
        [list_agent_entries(context, |agent| agent == agent_index)],
        "{name} has {stored} ranked points, expected {expected} from its postings"
    );

    let mut degree_differences = BTreeMap::from([(bankroll, 1_i64)]);
    *degree_differences.entry(stored).or_default() -= 1;
    let mut start_balances = Vec::new();
    for outcome in context.key_outcomes.values() {
        let Some((_, commit)) = outcome.effect.filter(|(table, _)| tables.contains(table)) else { continue };
        let Some(account) = outcome.first_delivery.response().parsed.table().and_then(|table_view| table_view.account)
        else {
            continue;
        };
        let mut balance = account.balance - sum_postings(commit, Seat::SOLE);
        *degree_differences.entry(balance).or_default() -= 1;
        *degree_differences.entry(account.balance).or_default() += 1;
        start_balances.push((balance, outcome.first_delivery));
        for posting in commit.iter().flat_map(|entry| &entry.ledger) {
            balance += posting.amount;
            ensure!(
                balance >= Points::ZERO,
                [outcome.first_delivery.id],
                "{} overdraws {name}",
                outcome.first_delivery.invocation
            );
        }
    }
    // No response reports the balance before or after a timeout's commit, so each such commit can explain one gap.
    let is_timeout_with_postings = |entry: &&Entry| entry.actor == Actor::Clock && !entry.ledger.is_empty();
    let timeout_commit_count =
        tables.iter().flat_map(|&table| context.get_log(table)).filter(is_timeout_with_postings).count();
    let gap_count: i64 = degree_differences.values().filter(|difference| **difference > 0).sum();
    for (start_balance, delivery) in
        start_balances.into_iter().filter(|(start_balance, _)| degree_differences[start_balance] < 0)
    {
        ensure!(
            gap_count <= timeout_commit_count as i64,
            [delivery.id],
            "{} was decided on a balance of {start_balance} points, which {name} did not have",
            delivery.invocation
        );
    }
    for (delivery, _) in context.history.iter_responses() {
        let Some(reported_balance) = find_reported_balance(context, delivery, agent, &tables) else { continue };
        let is_possible = if context.is_simulated {
            let get_balance = |time| {
                bankroll + tables.iter().map(|&table| sum_postings(context.get_log_at(table, time), Seat::SOLE)).sum()
            };
            list_balance_instants(context, delivery).into_iter().any(|time| get_balance(time) == reported_balance)
        } else {
            timeout_commit_count > 1 || degree_differences.contains_key(&reported_balance)
        };
        ensure!(
            is_possible,
            [delivery.id],
            "{} returned a balance of {reported_balance} points, which {name} did not have at that time",
            delivery.invocation
        );
    }
    Ok(())
}

/// Returns the ranked balance of `agent` in the response or the receipt of `delivery`. `tables` use that balance.
fn find_reported_balance(
    context: &CheckerContext<'_>,
    delivery: &Delivery,
    agent: &Agent,
    tables: &[TableId],
) -> Option<Points> {
    match &delivery.response().parsed {
        ParsedResponse::Table(table_view) if tables.contains(&table_view.id) => Some(table_view.account?.balance),
        ParsedResponse::Agents(listing) => {
            Some(listing.agents.iter().find(|summary| summary.agent_id == agent.id)?.ranked_balance)
        }
        ParsedResponse::Error(_) if delivery.is_definite() => {
            let receipts = &context.final_state.owners[delivery.invocation.owner()].receipts;
            let (table, attempt) = receipts.get(delivery.invocation.key()?)?.rejection.as_ref()?;
            attempt.balance.filter(|_| tables.contains(table))
        }
        _ => None,
    }
}

/// Lists the instants from which the balance that `delivery` reports can be.
fn list_balance_instants(context: &CheckerContext<'_>, delivery: &Delivery) -> Vec<EventTime> {
    let outcome =
        delivery.invocation.key().and_then(|key| context.key_outcomes.get(&(delivery.invocation.owner(), key)));
    match outcome {
        Some(&KeyOutcome { effect: Some((table, [entry, ..])), .. }) => {
            Vec::from_iter(context.version_bounds.find_commit_time(table, entry.version))
        }
        Some(outcome) => context.iter_instants(outcome.first_arrived_at, outcome.responded_at).collect(),
        None => context.iter_instants(delivery.arrived_at, delivery.response().time).collect(),
    }
}

fn check_standings(context: &CheckerContext<'_>) -> CheckResult {
    let expected = compute_standings(context, |table| context.get_log(table));
    let stored = &context.final_state.standings;
    for key @ (agent, game) in expected.keys().chain(stored.keys()) {
        let (stored, expected) = (stored.get(key), expected.get(key));
        ensure!(
            stored == expected,
            [list_agent_entries(context, |index| Some(index) == context.final_state.find_agent(*agent))],
            "{agent} has (rounds, net) {stored:?} in {game}, expected {expected:?} from its logs"
        );
    }
    Ok(())
}

/// Lists the entries of `log` that have a posting or settle a round.
fn list_settling_entries(table: TableId, log: &[Entry]) -> Vec<(TableId, u64)> {
    let settles_round = |entry: &Entry| entry.events.iter().any(|event| matches!(event, Event::RoundSettled { .. }));
    let entries = log.iter().filter(|entry| !entry.ledger.is_empty() || settles_round(entry));
    entries.map(|entry| (table, entry.version)).collect()
}

/// Lists the entries that can have changed the totals of the agents that satisfy `is_selected`.
fn list_agent_entries(
    context: &CheckerContext<'_>,
    is_selected: impl Fn((usize, usize)) -> bool,
) -> Vec<(TableId, u64)> {
    let seats = context.seat_intervals.iter().filter(|seat_interval| is_selected(seat_interval.agent));
    seats.flat_map(|seat| list_settling_entries(seat.table, context.get_log(seat.table))).collect()
}

fn log_uses_ranked_account(log: &[Entry]) -> bool {
    get_table_config(log).is_some_and(uses_ranked_account)
}

fn format_seat_totals(totals: &BTreeMap<Seat, Points>) -> String {
    let parts = Vec::from_iter(totals.iter().map(|(seat, total)| format!("{total} for seat {seat}")));
    if parts.is_empty() { "0 for every seat".into() } else { parts.join(" and ") }
}
