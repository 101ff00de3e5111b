//! Derives from a history the table of each event, the messages that were not received, and the cited events.

use std::collections::{BTreeMap, BTreeSet};

use crate::harness::fault::DeliveryPlan;
use crate::ids::TableId;
use crate::sim::RunResult;
use crate::sim::display::abbreviate_id;
use crate::sim::history::{Delivery, EventTime, HistoryEvent};
use crate::sim::invocation::Invocation;

/// An undelayed request reaches its server within this time, including rounding.
const MAX_TRANSIT_MS: u64 = 3;

pub(super) struct RunIndex<'a> {
    run: &'a RunResult,
    /// The table that each invocation names or opens, by the invocation's id.
    invocation_tables: BTreeMap<usize, TableId>,
    /// The times of the `Responded` events whose response reached its client.
    pub received_times: BTreeSet<EventTime>,
    /// The times of the events that demonstrate the violation.
    pub cited_times: BTreeSet<EventTime>,
}

impl<'a> RunIndex<'a> {
    pub fn new(run: &'a RunResult) -> Self {
        let history = &run.history;
        let requested_tables = history
            .operations
            .iter()
            .filter_map(|operation| Some((operation.request.id, operation.request.kind.table()?)));
        let returned_tables = history
            .deliveries
            .iter()
            .filter_map(|delivery| Some((delivery.invocation.id, delivery.observed_version()?.0)));
        Self {
            run,
            invocation_tables: returned_tables.chain(requested_tables).collect(),
            received_times: history
                .operations
                .iter()
                .filter_map(|operation| Some(operation.response()?.time))
                .collect(),
            cited_times: find_cited_times(run),
        }
    }

    /// Returns `None` for a table that was never stored.
    pub fn format_table(&self, table: TableId) -> Option<String> {
        // A run that hung has no final state.
        let is_committed = || self.run.history.commits().any(|(_, id, _)| id == table);
        (self.run.final_state.tables.contains_key(&table) || is_committed()).then(|| abbreviate_id(table))
    }

    pub fn find_resource(&self, invocation: &Invocation) -> Option<String> {
        self.format_table(*self.invocation_tables.get(&invocation.id)?)
    }

    /// Yields the deliveries that arrived at `server` before `time`, newest first.
    pub fn iter_earlier_deliveries(&self, server: usize, time: EventTime) -> impl Iterator<Item = &'a Delivery> {
        let deliveries = &self.run.history.deliveries;
        let earlier = &deliveries[..deliveries.partition_point(|delivery| delivery.arrived_at < time)];
        earlier.iter().rev().filter(move |delivery| delivery.server == server)
    }

    /// A store call that involves no table belongs to the table of the requests in progress, if they have only one.
    pub fn find_store_resource(&self, server: usize, time: EventTime, table: Option<(TableId, u64)>) -> Option<String> {
        if let Some((table, _)) = table {
            return self.format_table(table);
        }
        let is_in_progress =
            |delivery: &&Delivery| delivery.response.as_ref().is_some_and(|response| response.time > time);
        let in_progress = self.iter_earlier_deliveries(server, time).filter(is_in_progress);
        let mut resources = in_progress.map(|delivery| self.find_resource(&delivery.invocation));
        resources.next()?.filter(|first| resources.all(|other| other.as_ref() == Some(first)))
    }

    /// Yields each request that a partition or a killed server dropped, after the time at which it was sent.
    pub fn iter_dropped_requests(&self) -> impl Iterator<Item = (EventTime, &'a Invocation)> {
        let history = &self.run.history;
        history.operations.iter().filter(|operation| operation.response().is_none()).filter_map(|operation| {
            let (invocation, sent_at) = (&*operation.request, operation.invoked_at);
            let fault = match history.events.get(history.events.partition_point(|(time, _)| *time < sent_at)) {
                Some((time, HistoryEvent::RequestFault { fault, .. })) if time.sequence == sent_at.sequence + 1 => {
                    fault.as_network()
                }
                _ => None,
            };
            // A `RequestLost` fault has an event of its own.
            let due_ms = sent_at.ms + DeliveryPlan::new(fault).request_delay?.as_millis() as u64;
            let has_arrived = history.deliveries.iter().any(|delivery| {
                let is_on_time = (due_ms..=due_ms + MAX_TRANSIT_MS).contains(&delivery.arrived_at.ms);
                delivery.invocation.id == invocation.id && delivery.arrived_at > sent_at && is_on_time
            });
            (!has_arrived).then_some((sent_at, invocation))
        })
    }
}

/// Returns the times of the violation's requests, responses and commits, and of the first fatal error.
fn find_cited_times(run: &RunResult) -> BTreeSet<EventTime> {
    let (history, Some(violation)) = (&run.history, &run.violation) else { return BTreeSet::new() };
    let message_times = violation.deliveries.iter().map(|&id| &history.deliveries[id]).flat_map(|delivery| {
        [delivery.arrived_at].into_iter().chain(delivery.response.as_ref().map(|response| response.time))
    });
    let commit_times = violation.entries.iter().filter_map(|&(table, version)| {
        history.commits().find(|&(_, id, last_version)| id == table && last_version >= version).map(|(time, ..)| time)
    });
    let fatal_error = history
        .events
        .iter()
        .find(|(_, event)| matches!(event, HistoryEvent::FatalError(_) | HistoryEvent::ServerViolation(..)));
    message_times.chain(commit_times).chain(fatal_error.map(|&(time, _)| time)).collect()
}
