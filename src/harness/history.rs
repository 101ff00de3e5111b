//! A client-side history, as in Jepsen: each operation is invoked, and then succeeds, fails or stays indeterminate.

/// The time and order of an invocation, a completion or an event.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventTime {
    /// The number of earlier invocations, completions and events, which gives a total order.
    pub sequence: usize,
    /// Milliseconds since the start of the run.
    pub ms: u64,
    /// `ms` plus every earlier [clock jump](OperationHistory::add_clock_jump): the time on the servers' clocks.
    pub clock_ms: u64,
}

/// What a client knows about its operation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum OperationOutcome<Response> {
    /// The operation took effect.
    Ok(Response),
    /// The operation did not take effect, and never will.
    Fail(Response),
    /// The operation may have taken effect, or may do so later. The client received no response, or one that says so.
    Indeterminate(Option<Response>),
}

/// One attempt of one request. A retry is another operation.
#[derive(Debug, Clone)]
pub struct ClientOperation<Request, Response> {
    pub request: Request,
    pub invoked_at: EventTime,
    /// `None` while the client is waiting.
    pub completion: Option<(EventTime, OperationOutcome<Response>)>,
}

/// The operations of all clients, in order of invocation.
///
/// `Event` is what the harness observes besides the clients, such as deliveries and commits. It is `!` for a system
/// that is observed only from outside, so a checker that needs server events cannot be given such a history.
#[derive(Debug, Clone)]
pub struct OperationHistory<Request, Response, Event = !> {
    pub operations: Vec<ClientOperation<Request, Response>>,
    pub events: Vec<(EventTime, Event)>,
    next_sequence: usize,
    clock_jump_ms: u64,
}

impl<Request, Response, Event> OperationHistory<Request, Response, Event> {
    /// Records the invocation of `request` at `ms`, and returns the operation's index.
    pub fn record_invocation(&mut self, ms: u64, request: Request) -> usize {
        let invoked_at = self.take_next_time(ms);
        self.operations.push(ClientOperation { request, invoked_at, completion: None });
        self.operations.len() - 1
    }

    /// Panics if the operation at `index` is already complete.
    pub fn record_completion(&mut self, ms: u64, index: usize, outcome: OperationOutcome<Response>) {
        let time = self.take_next_time(ms);
        let earlier_completion = self.operations[index].completion.replace((time, outcome));
        assert!(earlier_completion.is_none(), "operation {index} completed twice");
    }

    pub fn record_event(&mut self, ms: u64, event: Event) -> EventTime {
        let time = self.take_next_time(ms);
        self.events.push((time, event));
        time
    }

    /// Adds `jump_ms` to the `clock_ms` of everything that is recorded from now on.
    pub fn add_clock_jump(&mut self, jump_ms: u64) {
        self.clock_jump_ms += jump_ms;
    }

    /// Returns the time that the next record would have at `ms`.
    pub fn peek_next_time(&self, ms: u64) -> EventTime {
        EventTime { sequence: self.next_sequence, ms, clock_ms: ms + self.clock_jump_ms }
    }

    /// Returns the events from `start`, inclusive, to `end`, exclusive.
    pub fn get_events_between(&self, start: EventTime, end: EventTime) -> &[(EventTime, Event)] {
        let find_index = |bound| self.events.partition_point(|(time, _)| *time < bound);
        &self.events[find_index(start)..find_index(end)]
    }

    /// Whether any operation was invoked before an earlier one completed.
    pub fn has_concurrent_operations(&self) -> bool {
        self.operations.array_windows().any(|[earlier, later]| {
            earlier.completion.as_ref().is_none_or(|(completed_at, _)| *completed_at > later.invoked_at)
        })
    }

    fn take_next_time(&mut self, ms: u64) -> EventTime {
        let time = self.peek_next_time(ms);
        self.next_sequence += 1;
        time
    }
}

impl<Request, Response, Event> Default for OperationHistory<Request, Response, Event> {
    fn default() -> Self {
        Self { operations: Vec::new(), events: Vec::new(), next_sequence: 0, clock_jump_ms: 0 }
    }
}

impl<Request, Response> ClientOperation<Request, Response> {
    /// The response that the client received, if any.
    pub fn response(&self) -> Option<&Response> {
        match &self.completion.as_ref()?.1 {
            OperationOutcome::Ok(response) | OperationOutcome::Fail(response) => Some(response),
            OperationOutcome::Indeterminate(response) => response.as_ref(),
        }
    }
}
