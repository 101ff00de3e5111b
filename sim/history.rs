//! The history of a run: the clients' operations, each delivery to a server with its response, and every other event.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::{Mutex, MutexGuard};
use sha2::{Digest as _, Sha256};
use tokio::sync::Notify;

use super::fault::{NodeFault, RequestFault, StoreFault};
use super::invariant_kind::Invariant;
use super::invocation::Invocation;
use super::parsed_response::ParsedResponse;
use super::schedule::{AdminOperation, ClientId};
use crate::arena::ToolResponse;
use crate::digest::Digest;
use crate::error::ErrorCode;
pub use crate::harness::history::EventTime;
use crate::harness::history::{OperationHistory, OperationOutcome};
use crate::ids::TableId;
use crate::store::{BalanceChange, CommitGuard};
use crate::time::{Clock, Timestamp};

/// The documented timeout of a tool call, in addition to its long-poll duration.
pub(super) const CALL_TIMEOUT_MS: u64 = 5_000;

/// A server's timestamps and the history's are rounded separately.
pub(super) const CLOCK_ROUNDING_MS: u64 = 2;

/// Each operation is one attempt of an invocation, with the response that its client received.
pub type SimOperationHistory = OperationHistory<Arc<Invocation>, Arc<DeliveryResponse>, HistoryEvent>;

/// One delivery of an invocation to a server. It is recorded even if its response is lost, since the server cannot
/// detect the loss.
#[derive(Debug, Clone)]
pub struct Delivery {
    pub id: usize,
    pub invocation: Arc<Invocation>,
    pub server: usize,
    pub arrived_at: EventTime,
    pub response: Option<Arc<DeliveryResponse>>,
}

#[derive(Debug)]
pub struct DeliveryResponse {
    pub time: EventTime,
    pub tool_response: ToolResponse,
    pub parsed: ParsedResponse,
}

/// The version of each table at which an owner has ever had a seat, read from the database in one snapshot.
#[derive(Debug, Clone)]
pub struct VersionSnapshot {
    pub owner: usize,
    pub versions: BTreeMap<TableId, u64>,
}

#[derive(Debug, Clone)]
pub enum HistoryEvent {
    Arrived {
        delivery: usize,
    },
    Responded {
        delivery: usize,
    },
    TimedOut {
        invocation: Arc<Invocation>,
    },
    Loaded {
        server: usize,
        table: Option<(TableId, u64)>,
        receipt: bool,
    },
    /// A commit that was written, or that a guard rejected if `written` is false.
    Committed {
        server: usize,
        written: bool,
        receipt: bool,
        table: Option<(TableId, u64)>,
        /// The change to a ranked balance, if it is not zero.
        balance: Option<BalanceChange>,
        /// Whether it was decided from a cached table, without a load.
        is_from_cache: bool,
        /// The first guard that failed when the commit reached the database.
        failing_guard: Option<CommitGuard>,
    },
    RequestFault {
        server: usize,
        client: ClientId,
        fault: RequestFault,
    },
    NodeFault(NodeFault),
    /// A fault was injected into the commit of a deadline, which would have written `version`.
    DeadlineFault {
        server: usize,
        table: TableId,
        version: u64,
        fault: StoreFault,
    },
    Restarted {
        server: usize,
    },
    /// Recorded after an agent is disabled, or before it is enabled. `version_snapshot` is read while it is disabled.
    AgentToggled {
        agent: usize,
        enabled: bool,
        version_snapshot: VersionSnapshot,
    },
    /// Recorded after an agent is enabled.
    AgentEnabled {
        owner: usize,
        agent: usize,
    },
    /// Recorded when an admin operation starts.
    AdminStarted {
        owner: usize,
        operation: AdminOperation,
    },
    Revoked {
        owner: usize,
        token: Arc<str>,
    },
    /// An OAuth access token was issued, at this time on the first server's clock.
    AccessTokenIssued {
        owner: usize,
        token: Arc<str>,
    },
    VersionsRead(VersionSnapshot),
    /// The workload has finished. Clock jumps are the only faults after this event.
    FaultsHealed {
        indeterminate_count: usize,
    },
    /// An error that must never occur, such as a panic.
    FatalError(String),
    /// A check of a server's internal state failed. The run continues.
    ServerViolation(Invariant, String),
}

/// A call in a schedule.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CallId {
    pub step_index: usize,
    /// The call's index in its race, or else 0.
    pub position: usize,
}

/// A line of a timeline that is not part of the trace hash.
#[derive(Debug, Clone)]
pub enum Annotation {
    StepSkipped {
        step_index: usize,
        reason: &'static str,
    },
    /// A `tracing` event. `server` is `None` outside a server's tasks.
    Logged {
        server: Option<usize>,
        text: String,
    },
}

/// Dereferences to the clients' `operations` and the other `events`.
#[derive(Debug, Default)]
pub struct History {
    operation_history: SimOperationHistory,
    pub deliveries: Vec<Delivery>,
    /// Each call of the schedule that was not skipped, with the id of its invocation.
    pub calls: Vec<(CallId, usize)>,
    pub annotations: Vec<(EventTime, Annotation)>,
    /// The start time of the run, on the clock with no skew.
    pub start: Timestamp,
    commits: Vec<(EventTime, TableId, u64)>,
}

/// Records the history, for all clients and servers.
pub struct HistoryRecorder {
    clock: Arc<dyn Clock>,
    history: Mutex<History>,
    /// The event count that `wait_for_event_count` is waiting for.
    awaited_event_count: AtomicUsize,
    event_count_reached: Notify,
    /// The responses of an earlier run of the same schedule, by delivery. An identical one is not parsed again.
    earlier_responses: Vec<Option<Arc<DeliveryResponse>>>,
}

impl HistoryRecorder {
    /// `clock` must not jump.
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        let history = Mutex::new(History { start: clock.now(), ..History::default() });
        Self {
            clock,
            history,
            awaited_event_count: usize::MAX.into(),
            event_count_reached: Notify::new(),
            earlier_responses: Vec::new(),
        }
    }

    pub(super) fn with_earlier_responses(self, earlier_responses: Vec<Option<Arc<DeliveryResponse>>>) -> Self {
        Self { earlier_responses, ..self }
    }

    /// Returns when `event_count` invocations, completions and events have been recorded. Never returns if it is `None`.
    pub(super) async fn wait_for_event_count(&self, event_count: Option<usize>) {
        self.awaited_event_count.store(event_count.unwrap_or(usize::MAX), Relaxed);
        self.event_count_reached.notified().await;
    }

    pub fn now(&self) -> EventTime {
        let history = self.history.lock();
        history.peek_next_time(self.get_elapsed_ms(&history))
    }

    /// Records that a client sends an attempt of `invocation`, and returns the operation's index.
    pub(super) fn record_attempt(&self, invocation: &Arc<Invocation>) -> usize {
        self.update_history(&mut self.history.lock(), |history, ms| history.record_invocation(ms, invocation.clone()))
    }

    /// Records the response that the client of `operation` received, or its timeout if `response` is `None`.
    pub(super) fn record_completion(&self, operation: usize, response: Option<Arc<DeliveryResponse>>) {
        let outcome = match response {
            Some(response) if response.parsed.error().is_none() => OperationOutcome::Ok(response),
            Some(response) if response.parsed.error() != Some(ErrorCode::Unavailable) => {
                OperationOutcome::Fail(response)
            }
            response => OperationOutcome::Indeterminate(response),
        };
        self.update_history(&mut self.history.lock(), |history, ms| history.record_completion(ms, operation, outcome));
    }

    pub fn record_event(&self, event: HistoryEvent) -> EventTime {
        self.push_event(&mut self.history.lock(), event)
    }

    /// Records the arrival of a delivery, and returns the delivery's id.
    pub fn record_arrival(&self, invocation: &Arc<Invocation>, server: usize) -> usize {
        let mut history = self.history.lock();
        let id = history.deliveries.len();
        let arrived_at = self.push_event(&mut history, HistoryEvent::Arrived { delivery: id });
        history.deliveries.push(Delivery { id, invocation: invocation.clone(), server, arrived_at, response: None });
        id
    }

    pub fn record_response(&self, delivery: usize, tool_response: ToolResponse) -> Arc<DeliveryResponse> {
        let mut history = self.history.lock();
        let time = self.push_event(&mut history, HistoryEvent::Responded { delivery });
        let earlier_response = self.earlier_responses.get(delivery).and_then(Option::as_ref);
        let delivery = &mut history.deliveries[delivery];
        let response = match earlier_response {
            Some(earlier) if earlier.time == time && earlier.tool_response == tool_response => earlier.clone(),
            _ => Arc::new(DeliveryResponse {
                time,
                parsed: ParsedResponse::parse(&delivery.invocation.kind, &tool_response),
                tool_response,
            }),
        };
        delivery.response.insert(response).clone()
    }

    pub(super) fn record_annotation(&self, annotation: Annotation) {
        let time = self.now();
        self.history.lock().annotations.push((time, annotation));
    }

    /// Takes the history so far, unless the run is stuck while it records.
    pub(super) fn try_take_history(&self) -> Option<History> {
        self.history.try_lock().map(|mut history| std::mem::take(&mut *history))
    }

    pub fn lock_history(&self) -> MutexGuard<'_, History> {
        self.history.lock()
    }

    pub fn take_history(&self) -> History {
        std::mem::take(&mut self.history.lock())
    }

    fn get_elapsed_ms(&self, history: &History) -> u64 {
        (self.clock.now().0 - history.start.0).max(0) as u64
    }

    fn push_event(&self, history: &mut History, event: HistoryEvent) -> EventTime {
        let commit = match event {
            HistoryEvent::Committed { written: true, table, .. } => table,
            HistoryEvent::NodeFault(NodeFault::ClockJump { seconds }) => {
                history.operation_history.add_clock_jump(u64::from(seconds) * 1_000);
                None
            }
            _ => None,
        };
        let time = self.update_history(history, |history, ms| history.record_event(ms, event));
        history.commits.extend(commit.map(|(table, version)| (time, table, version)));
        time
    }

    /// Calls `record` with the elapsed milliseconds.
    fn update_history<T>(&self, history: &mut History, record: impl FnOnce(&mut SimOperationHistory, u64) -> T) -> T {
        let ms = self.get_elapsed_ms(history);
        let result = record(&mut history.operation_history, ms);
        if history.peek_next_time(ms).sequence == self.awaited_event_count.load(Relaxed) {
            self.event_count_reached.notify_one();
        }
        result
    }
}

impl Deref for History {
    type Target = SimOperationHistory;

    fn deref(&self) -> &SimOperationHistory {
        &self.operation_history
    }
}

impl History {
    /// The deliveries that have a response, in arrival order.
    pub fn iter_responses(&self) -> impl Iterator<Item = (&Delivery, &DeliveryResponse)> {
        self.deliveries.iter().filter_map(|delivery| Some((delivery, delivery.response.as_deref()?)))
    }

    /// Yields the index of each skipped step, with the reason.
    pub fn iter_skipped_steps(&self) -> impl Iterator<Item = (usize, &'static str)> {
        self.annotations.iter().filter_map(|(_, annotation)| match *annotation {
            Annotation::StepSkipped { step_index, reason } => Some((step_index, reason)),
            Annotation::Logged { .. } => None,
        })
    }

    /// The time, table and new version of each written commit. Only a simulated run records commits.
    pub fn commits(&self) -> impl DoubleEndedIterator<Item = (EventTime, TableId, u64)> {
        self.commits.iter().copied()
    }

    /// Only in a simulated run does the history contain every delay, failure, load and commit.
    pub(super) fn is_simulated(&self) -> bool {
        self.events.iter().any(|(_, event)| matches!(event, HistoryEvent::Loaded { .. }))
    }

    /// The trace hash: it covers each event's time, and every byte of every request and response.
    pub fn compute_hash(&self) -> Digest {
        let mut hasher = Sha256::new();
        for (time, event) in &self.events {
            hasher.update((time.ms as u32).to_le_bytes());
            match event {
                HistoryEvent::Arrived { delivery } => hasher.update(&self.deliveries[*delivery].invocation.body),
                HistoryEvent::Responded { delivery } => {
                    let ToolResponse { text, is_error, is_stored: stored } =
                        &self.deliveries[*delivery].response().tool_response;
                    hasher.update(text.as_bytes());
                    hasher.update([u8::from(*is_error), u8::from(*stored)]);
                }
                HistoryEvent::Committed { written, .. } => hasher.update([u8::from(*written)]),
                _ => {}
            }
        }
        Digest(hasher.finalize().into())
    }
}

impl Delivery {
    /// Panics if the delivery has no response.
    pub fn response(&self) -> &DeliveryResponse {
        self.response.as_deref().expect("the delivery has a response")
    }

    /// The table and version in the response.
    pub fn observed_version(&self) -> Option<(TableId, u64)> {
        match &self.response.as_ref()?.parsed {
            ParsedResponse::Table(table_view) => Some((table_view.id, table_view.version)),
            ParsedResponse::Audit(page) => Some((self.invocation.kind.table()?, page.version)),
            ParsedResponse::Spectated(version) => Some((self.invocation.kind.table()?, (*version)?)),
            _ => None,
        }
    }

    /// Returns the string field `name` of the error in the response.
    pub(super) fn find_error_field(&self, name: &str) -> Option<&str> {
        let (_, rest) = self.response().tool_response.text.split_once(&format!(r#""{name}":""#))?;
        rest.split('"').next()
    }

    /// Whether this delivery leaves it unknown if the request was applied.
    pub fn is_indeterminate(&self) -> bool {
        self.response.as_ref().is_none_or(|response| response.parsed.error() == Some(ErrorCode::Unavailable))
    }

    /// Whether the response is `UNAVAILABLE`, and came no earlier than the call's timeout.
    pub(super) fn has_timed_out(&self) -> bool {
        self.get_unavailable_response().is_some_and(|response| response.time.ms >= self.get_timeout_ms())
    }

    /// Whether the server rejected the call because it had too many in progress.
    pub(super) fn is_shed(&self) -> bool {
        self.get_unavailable_response().is_some_and(|response| response.tool_response.text.contains("overloaded"))
    }

    /// Returns the earliest time at which the call's timeout can expire.
    pub(super) fn get_timeout_ms(&self) -> u64 {
        self.arrived_at.ms + self.invocation.wait_duration().as_millis() as u64 + CALL_TIMEOUT_MS
    }

    fn get_unavailable_response(&self) -> Option<&DeliveryResponse> {
        self.response.as_deref().filter(|response| response.parsed.error() == Some(ErrorCode::Unavailable))
    }

    /// Whether the response is a success, or an error that is stored under the idempotency key.
    pub fn is_definite(&self) -> bool {
        self.response.as_ref().is_some_and(|response| response.parsed.error().is_none_or(ErrorCode::is_stored))
    }
}
