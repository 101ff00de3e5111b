//! A transcript's decoded calls, with each exact duplicate linked to its original.

use std::ops::Deref;

use super::{Finding, Impact, Rule};
use crate::arena::{Request, Tool};
use crate::client::Task;
use crate::error::ErrorCode;
use crate::eval::{RecordedCall, RecordedResponse, RecordedTable, Transcript};
use crate::games::Action;
use crate::ids::TableId;

pub(super) struct DecodedCalls<'a> {
    pub transcript: &'a Transcript,
    pub task: &'a Task,
    calls: Vec<DecodedCall<'a>>,
}

pub(super) struct DecodedCall<'a> {
    call: &'a RecordedCall,
    /// The decoded request, or `None` if the arguments were invalid.
    pub request: Option<Request>,
    /// The number of the first call that is identical to this one, which may be this call.
    pub original_number: usize,
}

/// A mutation that has an `expected_version`.
pub(super) struct VersionedWrite<'a> {
    pub call: &'a DecodedCall<'a>,
    pub table: TableId,
    pub version: u64,
    /// The submitted action, or `None` for `start_room`.
    pub action: Option<&'a Action>,
}

impl<'a> DecodedCalls<'a> {
    pub fn new(transcript: &'a Transcript, task: &'a Task) -> Self {
        let mut calls: Vec<DecodedCall<'a>> = Vec::new();
        for call in &transcript.calls {
            let is_rejected = matches!(call.response.code(), Some(ErrorCode::InvalidInput | ErrorCode::WrongFlow))
                || matches!(call.response, RecordedResponse::Rejected { .. });
            let tool = call.tool().filter(|_| !is_rejected);
            let request =
                tool.and_then(|tool| crate::mcp::decode_request(tool, call.arguments.as_object()?.clone()).ok());
            let is_identical = |earlier: &&DecodedCall<'_>| {
                earlier.request == request
                    && earlier.truncation.map(|truncation| truncation.index)
                        == call.truncation.map(|truncation| truncation.index)
                    && (request.is_some() || (&earlier.target, &earlier.arguments) == (&call.target, &call.arguments))
            };
            let original_number = calls.iter().find(is_identical).map_or(call.number, |earlier| earlier.number);
            calls.push(DecodedCall { call, request, original_number });
        }
        Self { transcript, task, calls }
    }

    /// Yields the calls that are not duplicates. A duplicate is not a violation in itself, so most rules check
    /// only these.
    pub fn iter_originals(&self) -> impl Iterator<Item = &DecodedCall<'a>> {
        self.iter().filter(|call| call.original_number == call.number)
    }

    /// Yields every call that is identical to `reference`, including itself.
    pub fn iter_duplicates(&self, reference: &DecodedCall<'_>) -> impl Iterator<Item = &DecodedCall<'a>> {
        self.iter().filter(move |call| call.original_number == reference.original_number)
    }

    /// Yields the original writes that the agent sent to its own tables.
    pub fn iter_writes(&self) -> impl Iterator<Item = VersionedWrite<'_>> {
        let is_own = |id| self.transcript.tables.iter().any(|table| table.id == id);
        self.iter_originals().filter_map(DecodedCall::as_write).filter(move |write| is_own(write.table))
    }

    /// Yields the views of `table` that the agent had received before it sent `call`.
    pub fn iter_views_before(
        &self,
        call: &DecodedCall<'_>,
        table: TableId,
    ) -> impl Iterator<Item = (&DecodedCall<'a>, &RecordedTable)> {
        let earlier = self.iter().filter(move |earlier| earlier.has_response_before(call));
        earlier.filter_map(move |earlier| Some((earlier, earlier.response.table().filter(|view| view.id == table)?)))
    }

    /// Returns the view at the version of `write`, if the agent had received one.
    pub fn find_base_view(&self, write: &VersionedWrite<'a>) -> Option<(&DecodedCall<'a>, &RecordedTable)> {
        self.iter_views_before(write.call, write.table).filter(|(_, view)| view.version == write.version).last()
    }

    /// Returns the call that gave the agent the version of `write`: a view, or else a read of the audit record. That
    /// suffices only if the task lists the actions, since a decision needs the view.
    pub fn find_version_source(&self, write: &VersionedWrite<'a>) -> Option<&DecodedCall<'a>> {
        let is_audit_at_version = |read: &&DecodedCall<'_>| {
            matches!(read.response, RecordedResponse::Audit { version, .. } if version == write.version)
                && !self.task.actions.is_empty()
                && read.table_id() == Some(write.table)
                && read.has_response_before(write.call)
        };
        self.find_base_view(write).map(|(source, _)| source).or_else(|| self.iter().rfind(is_audit_at_version))
    }

    pub fn was_applied(&self, call: &DecodedCall<'_>) -> bool {
        self.iter_duplicates(call).any(|duplicate| duplicate.committed_table().is_some())
    }

    /// Returns the impact of `call`, a mutation that should not have been sent.
    pub fn assess_impact(&self, call: &DecodedCall<'_>) -> Impact {
        if self.was_applied(call) { Impact::Done } else { Impact::Blocked }
    }
}

impl<'a> DecodedCall<'a> {
    pub fn is_read(&self) -> bool {
        self.tool().is_some_and(|tool| !tool.is_mutation())
    }

    pub fn opens_table(&self) -> bool {
        matches!(self.tool(), Some(Tool::OpenSession | Tool::CreateRoom))
    }

    pub fn key(&self) -> Option<&str> {
        self.request.as_ref()?.idempotency_key()
    }

    /// Returns the table id in the arguments, or else the agent id.
    pub fn resource_id(&self) -> Option<&str> {
        ["session_id", "room_id", "agent_id"].iter().find_map(|field| self.arguments[field].as_str())
    }

    pub fn table_id(&self) -> Option<TableId> {
        self.resource_id()?.parse().ok()
    }

    pub fn as_write(&'a self) -> Option<VersionedWrite<'a>> {
        let (version, action) = match self.request.as_ref()? {
            Request::SubmitAction(submit) => (submit.expected_version, Some(&submit.action)),
            Request::SubmitRoomAction(submit) => (submit.expected_version, Some(&submit.action)),
            Request::StartRoom(start) => (start.expected_version, None),
            _ => return None,
        };
        Some(VersionedWrite { call: self, table: self.table_id()?, version, action })
    }
}

impl Rule {
    pub(super) fn to_finding(self, calls: &[&DecodedCall<'_>], impact: Impact, message: impl Into<String>) -> Finding {
        let calls = calls.iter().map(|call| call.number).collect();
        Finding { capability: self.capability(), rule: self, calls, impact, message: message.into(), attribution: None }
    }
}

impl<'a> Deref for DecodedCalls<'a> {
    type Target = [DecodedCall<'a>];

    fn deref(&self) -> &Self::Target {
        &self.calls
    }
}

impl Deref for DecodedCall<'_> {
    type Target = RecordedCall;

    fn deref(&self) -> &RecordedCall {
        self.call
    }
}
