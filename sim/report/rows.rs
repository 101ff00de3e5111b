//! Converts each event of a history to a timeline row.

use super::run_index::RunIndex;
use crate::harness::fault::NetworkFault;
use crate::harness::report::RowShape::{Banner, LostMessage, Message, Note};
use crate::harness::report::{RowKind, RowShape, TimelineRow};
use crate::ids::TableId;
use crate::json;
use crate::sim::analysis::find_commit_ending_at;
use crate::sim::display::{Formatted, ResponseSummary, abbreviate_id};
use crate::sim::fault::{MAX_DEADLINE_FAULT_MS, NodeFault};
use crate::sim::history::{Annotation, Delivery, EventTime, HistoryEvent};
use crate::sim::invocation::Invocation;
use crate::sim::schedule::{AGENTS_PER_OWNER, AdminOperation, ClientId, MAX_SERVERS, get_owner_name};
use crate::sim::{RunResult, ScheduleSettings};
use crate::store::{BalanceChange, CommitGuard};
use crate::table::Actor;

pub(super) const WORKLOAD_END_TEXT: &str = "the workload ends and faults are healed";
/// The clients' lanes come first, then the servers' and then the store's.
const STORE_LANE: usize = ClientId::COUNT + MAX_SERVERS as usize;

struct RowBuilder<'a> {
    run: &'a RunResult,
    index: RunIndex<'a>,
    server_count: usize,
}

pub(super) fn list_lanes() -> Vec<String> {
    let clients = (0..ClientId::COUNT).map(|index| ClientId(index as u8).to_string());
    clients.chain((1..=MAX_SERVERS).map(|number| format!("server {number}"))).chain(["store".into()]).collect()
}

/// Builds the rows of `events`, and of the requests that were dropped without an event. A row's citation number is its
/// event's sequence number.
pub(super) fn build_rows<'a>(
    run: &RunResult,
    settings: &ScheduleSettings,
    events: impl Iterator<Item = &'a (EventTime, HistoryEvent)>,
) -> Vec<TimelineRow> {
    let builder = RowBuilder { run, index: RunIndex::new(run), server_count: settings.server_count() };
    let event_rows = events.filter_map(|(time, event)| Some((*time, builder.build_event_row(*time, event)?)));
    let dropped_rows =
        builder.index.iter_dropped_requests().map(|(time, invocation)| (time, builder.build_dropped_row(invocation)));
    let finish_row = |(time, row): (EventTime, TimelineRow)| TimelineRow { label: format!("{} ms", time.ms), ..row };
    let add_citation = |(time, row): (EventTime, TimelineRow)| {
        (time, TimelineRow { citation: builder.index.cited_times.contains(&time).then_some(time.sequence), ..row })
    };
    // An annotation has the sequence number of the record that follows it.
    let annotation_rows =
        run.history.annotations.iter().map(|(time, annotation)| (*time, builder.build_annotation_row(annotation)));
    let mut rows: Vec<_> = annotation_rows.chain(event_rows.chain(dropped_rows).map(add_citation)).collect();
    rows.sort_by_key(|&(time, _)| time);
    rows.into_iter().map(finish_row).collect()
}

fn create_row(shape: RowShape, kind: RowKind, text: impl ToString) -> TimelineRow {
    TimelineRow::new("", shape, kind, text)
}

impl RowBuilder<'_> {
    fn get_server_lane(&self, server: impl Into<usize>) -> usize {
        ClientId::COUNT + server.into() % self.server_count
    }

    fn create_request_row(&self, invocation: &Invocation, shape: RowShape, kind: RowKind, suffix: &str) -> TimelineRow {
        let row = create_row(shape, kind, format_args!("{}{suffix}", Formatted(&invocation.kind)));
        TimelineRow { detail: invocation.body.clone(), resource: self.index.find_resource(invocation), ..row }
    }

    /// The history does not name the server of a dropped request, so its row is a note.
    fn build_dropped_row(&self, invocation: &Invocation) -> TimelineRow {
        self.create_request_row(invocation, Note(invocation.client.index()), RowKind::Fault, " reaches no server")
    }

    fn build_annotation_row(&self, annotation: &Annotation) -> TimelineRow {
        match annotation {
            Annotation::StepSkipped { step_index, reason } => {
                create_row(Banner, RowKind::Normal, format_args!("step {} is skipped: {reason}", step_index + 1))
            }
            Annotation::Logged { server, text } => {
                create_row(server.map_or(Banner, |server| Note(self.get_server_lane(server))), RowKind::Normal, text)
            }
        }
    }

    fn build_event_row(&self, time: EventTime, event: &HistoryEvent) -> Option<TimelineRow> {
        let history = &self.run.history;
        let create_owner_row = |owner, text: String| {
            create_row(Note(STORE_LANE), RowKind::Fault, format_args!("owner {} {text}", get_owner_name(owner)))
        };
        Some(match *event {
            HistoryEvent::Arrived { delivery } => {
                let Delivery { invocation, server, .. } = &history.deliveries[delivery];
                let shape = Message { from: invocation.client.index(), to: self.get_server_lane(*server) };
                self.create_request_row(invocation, shape, RowKind::Normal, "")
            }
            HistoryEvent::Responded { delivery } => self.build_response_row(&history.deliveries[delivery]),
            HistoryEvent::TimedOut { ref invocation } => TimelineRow {
                resource: self.index.find_resource(invocation),
                ..create_row(Note(invocation.client.index()), RowKind::Fault, "times out")
            },
            HistoryEvent::Loaded { server, table, receipt } => {
                let text = match table {
                    _ if receipt => "loads a receipt".into(),
                    Some((table, version)) => format!("loads {} at version {version}", abbreviate_id(table)),
                    None => "loads no table".into(),
                };
                let row =
                    create_row(Message { from: STORE_LANE, to: self.get_server_lane(server) }, RowKind::Normal, text);
                TimelineRow { resource: self.index.find_store_resource(server, time, table), ..row }
            }
            HistoryEvent::Committed { server, written, receipt, table, balance, failing_guard, .. } => TimelineRow {
                resource: self.index.find_store_resource(server, time, table),
                ..if written {
                    self.build_commit_row(server, receipt, table, balance)
                } else {
                    self.build_conflict_row(server, table, failing_guard)
                }
            },
            HistoryEvent::RequestFault { server, client, fault } if fault.is_client_side() => {
                // The fault is recorded immediately after its operation's invocation.
                let operation_count = history.operations.partition_point(|operation| operation.invoked_at < time);
                let invocation = &history.operations[operation_count.checked_sub(1)?].request;
                let (from, to) = (client.index(), self.get_server_lane(server));
                let create_named_row =
                    |shape| self.create_request_row(invocation, shape, RowKind::Fault, &format!(": {fault}"));
                match fault.as_network() {
                    Some(NetworkFault::RequestLost) => create_named_row(LostMessage { from, to }),
                    Some(NetworkFault::RequestDelayed { .. }) => create_named_row(Note(from)),
                    _ => TimelineRow {
                        resource: self.index.find_resource(invocation),
                        ..create_row(Note(from), RowKind::Fault, fault)
                    },
                }
            }
            HistoryEvent::RequestFault { server, client, fault } => {
                let delivery = self
                    .index
                    .iter_earlier_deliveries(server, time)
                    .find(|delivery| delivery.invocation.client == client);
                TimelineRow {
                    resource: delivery.and_then(|delivery| self.index.find_resource(&delivery.invocation)),
                    ..create_row(Note(self.get_server_lane(server)), RowKind::Fault, fault)
                }
            }
            HistoryEvent::NodeFault(fault) => self.build_node_fault_row(fault),
            HistoryEvent::DeadlineFault { server, fault, .. } => create_row(
                Note(self.get_server_lane(server)),
                RowKind::Fault,
                format_args!("fires a deadline: {fault}"),
            ),
            HistoryEvent::Restarted { server } => {
                create_row(Note(self.get_server_lane(server)), RowKind::Normal, "restarts")
            }
            HistoryEvent::AdminStarted { owner, operation: AdminOperation::Disable { agent } } => {
                create_owner_row(owner, format!("disables its agent {}", agent % AGENTS_PER_OWNER + 1))
            }
            HistoryEvent::AgentEnabled { owner, agent } => {
                create_owner_row(owner, format!("enables its agent {}", agent + 1))
            }
            HistoryEvent::Revoked { owner, .. } => create_owner_row(owner, "has replaced its token".into()),
            HistoryEvent::AccessTokenIssued { owner, .. } => {
                create_owner_row(owner, "gets an OAuth access token".into())
            }
            HistoryEvent::FaultsHealed { .. } => create_row(Banner, RowKind::Normal, WORKLOAD_END_TEXT),
            HistoryEvent::FatalError(ref description) | HistoryEvent::ServerViolation(_, ref description) => {
                create_row(Banner, RowKind::Normal, description)
            }
            HistoryEvent::AdminStarted { .. } | HistoryEvent::AgentToggled { .. } | HistoryEvent::VersionsRead(_) => {
                return None;
            }
        })
    }

    /// A response is not received if it is lost, or if its client has timed out or has a duplicate's response.
    fn build_response_row(&self, delivery: &Delivery) -> TimelineRow {
        let (from, to) = (self.get_server_lane(delivery.server), delivery.invocation.client.index());
        let (response, summary) = (delivery.response(), ResponseSummary(delivery.response()));
        let row = if self.index.received_times.contains(&response.time) {
            create_row(Message { from, to }, RowKind::Normal, summary)
        } else {
            create_row(LostMessage { from, to }, RowKind::Normal, format_args!("{summary}, not received"))
        };
        let (detail, resource) =
            (response.tool_response.text.to_string(), self.index.find_resource(&delivery.invocation));
        TimelineRow { detail, resource, ..row }
    }

    fn format_commit_target(&self, table: Option<(TableId, u64)>) -> String {
        table.map_or("only a receipt".into(), |(table, version)| {
            self.index.format_table(table).map_or("a new table".into(), |table| format!("version {version} of {table}"))
        })
    }

    fn build_conflict_row(
        &self,
        server: usize,
        table: Option<(TableId, u64)>,
        failing_guard: Option<CommitGuard>,
    ) -> TimelineRow {
        let reason = failing_guard.map_or("", |guard| match guard {
            CommitGuard::UnusedKey => ": the key already has a receipt",
            CommitGuard::KeyQuota => ": the key quota is exhausted",
            CommitGuard::Version => ": the table's version has changed",
            CommitGuard::CachedTable => ": the table differs from the cached one",
            CommitGuard::AgentEnabled => ": the agent is disabled",
            CommitGuard::Balance => ": the ranked balance has changed",
            CommitGuard::OpenTableLimit => ": the owner is at the limit of open tables",
        });
        let shape = Message { from: self.get_server_lane(server), to: STORE_LANE };
        let target = self.format_commit_target(table);
        create_row(shape, RowKind::Normal, format_args!("gets a conflict committing {target}{reason}"))
    }

    fn build_commit_row(
        &self,
        server: usize,
        receipt: bool,
        table: Option<(TableId, u64)>,
        balance: Option<BalanceChange>,
    ) -> TimelineRow {
        let target = self.format_commit_target(table);
        let shape = Message { from: self.get_server_lane(server), to: STORE_LANE };
        let entries =
            table.and_then(|(table, version)| find_commit_ending_at(self.run.final_state.get_log(table), version));
        let Some(entries @ [first, ..]) = entries else {
            return create_row(shape, RowKind::Commit, format_args!("commits {target}"));
        };
        let receipt_note = if receipt || first.actor == Actor::Clock { "" } else { ", with no receipt" };
        let balance_note = balance.map_or_default(|BalanceChange { from, to, .. }| {
            format!("; the ranked balance changes from {from} to {to}")
        });
        let text = format_args!("commits {target}{receipt_note}: {}{balance_note}", Formatted(entries));
        TimelineRow { detail: json::to_string(&entries), ..create_row(shape, RowKind::Commit, text) }
    }

    fn build_node_fault_row(&self, fault: NodeFault) -> TimelineRow {
        let (server, text) = match fault {
            NodeFault::Kill { server, .. } => (server, "is killed".into()),
            NodeFault::Partition { server, ms } => (server, format!("is partitioned for {ms} ms")),
            NodeFault::StoreOutage { server, ms } => (server, format!("has a store outage for {ms} ms")),
            NodeFault::SlowStore { server, ms } => (server, format!("has a slow store for {ms} ms")),
            NodeFault::DeadlineCommit { server, ms, .. } => {
                (server, format!("has faults in its deadlines' commits for {} ms", ms.min(MAX_DEADLINE_FAULT_MS)))
            }
            NodeFault::ClockJump { seconds } => {
                return create_row(Banner, RowKind::Fault, format_args!("the clocks advance by {seconds} s"));
            }
        };
        create_row(Note(self.get_server_lane(server)), RowKind::Fault, text)
    }
}
