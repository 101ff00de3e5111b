//! The database's contents at the end of a run, as tables for its page.

use std::collections::BTreeSet;

use crate::arena::ToolResponse;
use crate::games::Seat;
use crate::harness::report::SummaryTable;
use crate::sim::analysis::sum_postings;
use crate::sim::display::{ResponseSummary, abbreviate_id};
use crate::sim::history::DeliveryResponse;
use crate::sim::parsed_response::ParsedResponse;
use crate::sim::schedule::get_owner_name;
use crate::sim::{FinalState, RunResult, ScheduleSettings};

pub(super) fn summarize_stored_state(run: &RunResult, settings: &ScheduleSettings) -> Vec<SummaryTable> {
    let tables = [summarize_tables(&run.final_state), summarize_receipts(run), summarize_balances(run, settings)];
    tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
}

fn summarize_tables(final_state: &FinalState) -> SummaryTable {
    let rows = final_state.tables.iter().map(|(&id, stored)| {
        let (table, config) = (&stored.table, stored.table.config());
        let seats = (0..config.seats).map(Seat).filter_map(|seat| {
            let (owner, index) = final_state.find_agent(table.get_player(seat)?.agent)?;
            let (agent, net_points) = (&final_state.owners[owner].agents[index], sum_postings(&stored.log, seat).get());
            Some(format!("seat {seat}, {}: {net_points:+}", agent.name))
        });
        [
            abbreviate_id(id),
            format!("{} {}", config.account, config.game),
            table.status().to_string(),
            table.version().to_string(),
            Vec::from_iter(seats).join("; "),
        ]
    });
    SummaryTable::new(["Table", "Game", "Status", "Version", "Net postings"], rows)
}

/// Lists the receipt of each idempotency key in a request that the violation cites.
fn summarize_receipts(run: &RunResult) -> SummaryTable {
    let mut listed_keys = BTreeSet::new();
    let rows = run.violation.iter().flat_map(|violation| &violation.deliveries).filter_map(|&id| {
        let delivery = &run.history.deliveries[id];
        let (invocation, owner) = (&delivery.invocation, delivery.invocation.owner());
        let key = invocation.key().filter(|&key| listed_keys.insert((owner, key)))?;
        let receipt = run.final_state.owners[owner].receipts.get(key).map_or("none".into(), |receipt| {
            let tool_response =
                ToolResponse { text: receipt.response.clone(), is_error: receipt.is_error, is_stored: false };
            let parsed = ParsedResponse::parse(&invocation.kind, &tool_response);
            ResponseSummary(&DeliveryResponse { time: delivery.arrived_at, tool_response, parsed }).to_string()
        });
        Some([format!("{}'s {key}", get_owner_name(owner)), receipt])
    });
    SummaryTable::new(["Highlighted idempotency key", "Response in its receipt"], rows)
}

/// Lists the agents whose ranked balance has changed.
fn summarize_balances(run: &RunResult, settings: &ScheduleSettings) -> SummaryTable {
    let agents = run.final_state.owners.iter().flat_map(|owner| &owner.agents);
    let rows = agents.filter(|agent| agent.ranked_balance.get() != i64::from(settings.bankroll));
    let rows =
        rows.map(|agent| [agent.name.to_string(), settings.bankroll.to_string(), agent.ranked_balance.to_string()]);
    SummaryTable::new(["Agent", "Initial ranked balance", "Final ranked balance"], rows)
}
