//! Records an episode's history, and projects it to the calls of a transcript. Each call is redacted as it is recorded.

use std::collections::BTreeSet;

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::redact::Redactor;
use super::{CallTarget, InjectedFault, OutputExcerpt, RecordedCall, RecordedResponse, Truncation};
use crate::error::ErrorCode;
use crate::harness::history::{EventTime, OperationHistory, OperationOutcome};
use crate::harness::process::OutputTail;
use crate::ids::TableId;

pub(super) struct CallRecorder {
    state: Mutex<RecorderState>,
    max_calls: usize,
    started_at: Instant,
    pub call_limit_exceeded: CancellationToken,
    /// Notified of each response that can make a verdict final: one with a new version, or that denies access.
    pub gradable_event: Notify,
}

struct RecorderState {
    /// Each event has the index of its call.
    history: OperationHistory<RedactedRequest, RecordedResponse, (usize, CallEvent)>,
    redactor: Redactor,
    /// The first internal error of the harness, which must not be attributed to the agent.
    harness_error: Option<anyhow::Error>,
    seen_versions: BTreeSet<(TableId, u64)>,
    kept_output: Option<KeptOutput>,
}

struct KeptOutput {
    tail: OutputTail,
    /// The number of bytes of the agent's output that `excerpts` covers.
    offset: usize,
    excerpts: Vec<OutputExcerpt>,
}

struct RedactedRequest {
    target: CallTarget,
    arguments: Value,
    truncation: Option<Truncation>,
}

/// What happens to a call without the agent's knowledge.
pub(super) enum CallEvent {
    FaultInjected(InjectedFault),
    /// The arena executed the call, and a fault prevents this response from reaching the agent.
    Executed(RecordedResponse),
    /// The response that completed the call was lost with the rest of its batch.
    ResponseDiscarded,
}

impl CallRecorder {
    /// With an `output`, the text that it gains between calls is kept.
    pub fn new(max_calls: u32, redactor: Redactor, output: Option<OutputTail>) -> Self {
        let state = RecorderState {
            history: OperationHistory::default(),
            redactor,
            harness_error: None,
            seen_versions: BTreeSet::new(),
            kept_output: output.map(|tail| KeptOutput { tail, offset: 0, excerpts: Vec::new() }),
        };
        Self {
            state: state.into(),
            gradable_event: Notify::new(),
            max_calls: max_calls as usize,
            started_at: Instant::now(),
            call_limit_exceeded: CancellationToken::new(),
        }
    }

    /// Records a request and returns its index, or `None` if `max_calls` calls are already recorded.
    pub fn record_request(&self, target: CallTarget, arguments: &Value) -> Option<usize> {
        let RecorderState { history, redactor, kept_output, .. } = &mut *self.state.lock();
        if history.operations.len() >= self.max_calls {
            self.call_limit_exceeded.cancel();
            return None;
        }
        kept_output.iter_mut().for_each(|output| output.add_excerpt(history.operations.len()));
        let (arguments, truncation) = redactor.redact_arguments(&target, arguments);
        let request = RedactedRequest { target: redactor.redact_target(target), arguments, truncation };
        Some(history.record_invocation(self.get_elapsed_ms(), request))
    }

    pub fn record_response(&self, index: usize, response: RecordedResponse) {
        self.notify_if_gradable(&response);
        let RecorderState { history, redactor, .. } = &mut *self.state.lock();
        let outcome = match redactor.redact_response(response) {
            RecordedResponse::NoResponse => OperationOutcome::Indeterminate(None),
            response if response.is_indeterminate() => OperationOutcome::Indeterminate(Some(response)),
            response @ (RecordedResponse::Error { .. } | RecordedResponse::Rejected { .. }) => {
                OperationOutcome::Fail(response)
            }
            response => OperationOutcome::Ok(response),
        };
        history.record_completion(self.get_elapsed_ms(), index, outcome);
    }

    /// Records a request that is no tool call, with its response.
    pub fn record_completed_request(&self, target: CallTarget, response: RecordedResponse) {
        if let Some(index) = self.record_request(target, &json!({})) {
            self.record_response(index, response);
        }
    }

    pub fn record_event(&self, index: usize, event: CallEvent) {
        if let CallEvent::Executed(response) = &event {
            self.notify_if_gradable(response);
        }
        let RecorderState { history, redactor, .. } = &mut *self.state.lock();
        let event = match event {
            CallEvent::Executed(response) => CallEvent::Executed(redactor.redact_response(response)),
            event => event,
        };
        history.record_event(self.get_elapsed_ms(), (index, event));
    }

    pub fn record_harness_error(&self, error: anyhow::Error) {
        self.state.lock().harness_error.get_or_insert(error);
    }

    pub fn finish_recording(&self) -> Result<Vec<RecordedCall>> {
        let harness_error = self.state.lock().harness_error.take();
        harness_error.map_or_else(|| Ok(self.list_calls()), |error| Err(error.context("the harness failed")))
    }

    /// Returns the calls so far, in order of arrival.
    pub fn list_calls(&self) -> Vec<RecordedCall> {
        let history = &self.state.lock().history;
        let to_sequence = |time: EventTime| time.sequence as u32 + 1;
        let mut calls = Vec::from_iter(history.operations.iter().zip(1..).map(|(operation, number)| RecordedCall {
            number,
            request_sequence: to_sequence(operation.invoked_at),
            response_sequence: operation.completion.as_ref().map(|(time, _)| to_sequence(*time)),
            target: operation.request.target.clone(),
            arguments: operation.request.arguments.clone(),
            truncation: operation.request.truncation,
            response: operation.response().cloned().unwrap_or(RecordedResponse::NoResponse),
            fault: None,
            undelivered_response: None,
            execution_sequence: None,
        }));
        for (time, (index, event)) in &history.events {
            let call = &mut calls[*index];
            match event {
                CallEvent::FaultInjected(fault) => call.fault = Some(*fault),
                CallEvent::Executed(response) => {
                    call.undelivered_response = Some(response.clone());
                    call.execution_sequence = Some(to_sequence(*time));
                }
                CallEvent::ResponseDiscarded if call.response == RecordedResponse::NoResponse => {}
                CallEvent::ResponseDiscarded => {
                    let response = std::mem::replace(&mut call.response, RecordedResponse::NoResponse);
                    call.undelivered_response = Some(response);
                    call.execution_sequence = call.response_sequence;
                }
            }
        }
        calls
    }

    /// Call this once the agent has ended.
    pub fn take_output(&self) -> Vec<OutputExcerpt> {
        let RecorderState { history, kept_output, .. } = &mut *self.state.lock();
        kept_output.take().map_or_default(|mut output| {
            // The last line may have no line feed.
            output.tail.append_bytes(b"\n");
            output.add_excerpt(history.operations.len());
            output.excerpts
        })
    }

    /// The waiting task runs on this thread, so it sees the record that the caller then adds.
    fn notify_if_gradable(&self, response: &RecordedResponse) {
        let has_new_version =
            response.table().is_some_and(|table| self.state.lock().seen_versions.insert((table.id, table.version)));
        if has_new_version || matches!(response.code(), Some(ErrorCode::Unauthenticated | ErrorCode::AgentDisabled)) {
            self.gradable_event.notify_one();
        }
    }

    fn get_elapsed_ms(&self) -> u64 {
        self.started_at.elapsed().as_millis() as u64
    }
}

impl KeptOutput {
    fn add_excerpt(&mut self, call_count: usize) {
        let text = self.tail.read_lines_after(&mut self.offset).trim().to_owned();
        self.excerpts.extend((!text.is_empty()).then_some(OutputExcerpt { call_count, text }));
    }
}
