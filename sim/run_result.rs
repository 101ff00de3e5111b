//! The result of running one schedule.

use std::sync::Arc;

use super::coverage::CoverageCounters;
use super::final_state::FinalState;
use super::history::{CallId, History};
use super::invariant_kind::Invariant;
use super::invariants::Violation;
use super::parsed_response::ParsedResponse;
use super::watchdog::PanicReport;
use crate::error::ErrorCode;
use crate::harness::history::OperationOutcome;

#[derive(Default)]
pub struct RunResult {
    /// After a timeout or a panic outside a server, it has the events until then, if they could be recovered.
    pub history: History,
    pub final_state: FinalState,
    pub coverage: CoverageCounters,
    /// The first invariant violation. A panic and a timeout violate `liveness`.
    pub violation: Option<Violation>,
    /// The first panic, in a server, a client or a checker.
    pub panic: Option<Arc<PanicReport>>,
    pub has_timed_out: bool,
    /// Whether the simulator had a custom invariant or store, which `redeal sim` lacks.
    pub is_customized: bool,
}

/// What the client of a call finally received, after its retries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CallResult {
    /// A table's view. `is_stored` is set if it is the stored response to an earlier attempt.
    Table {
        version: u64,
        is_stored: bool,
    },
    /// Any other success.
    Success,
    Rejected(ErrorCode),
    /// No attempt got a response, other than `UNAVAILABLE`.
    Indeterminate,
    /// The call had no target, and was not sent.
    Skipped,
}

impl RunResult {
    pub fn violated_invariant(&self) -> Option<Invariant> {
        self.violation.as_ref().map(|violation| violation.invariant)
    }

    pub fn get_call_result(&self, call: CallId) -> CallResult {
        let invocation = self.history.calls.iter().find(|(id, _)| *id == call).map(|&(_, invocation)| invocation);
        let mut attempts = self.history.operations.iter().filter(|operation| Some(operation.request.id) == invocation);
        let Some(last_attempt) = attempts.next_back() else { return CallResult::Skipped };
        let Some((_, OperationOutcome::Ok(response) | OperationOutcome::Fail(response))) = &last_attempt.completion
        else {
            return CallResult::Indeterminate;
        };
        match &response.parsed {
            ParsedResponse::Error(code) => CallResult::Rejected(*code),
            ParsedResponse::Table(table) => {
                CallResult::Table { version: table.version, is_stored: response.tool_response.is_stored }
            }
            _ => CallResult::Success,
        }
    }
}
