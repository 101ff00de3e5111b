//! Executes the calls that may write, one at a time: observes the effect of each, and injects the episode's fault.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::response::Response;
use bytes::Bytes;
use serde_json::Value;

use super::link::{AgentRequest, ServerLink};
use super::suite::find_key_parameter;
use crate::check::{McpClient, ObservedEffect, StateObserver, ToolInfo, ToolKind, ToolReply};
use crate::eval::error_detail::TIMEOUT_MESSAGE;
use crate::eval::recorder::{CallEvent, CallRecorder};
use crate::eval::{InjectedFault, RecordedResponse};
use crate::harness::proxy::{Responder, TransportFailure};

/// A fault and its target: the call of `tool` that follows `applied_count` calls of it that were applied.
#[derive(Debug, Clone)]
pub(in crate::eval) struct WriteFaultPlan {
    pub(super) fault: InjectedFault,
    pub(super) tool: String,
    pub(super) applied_count: usize,
}

/// A `tools/call` whose arrival has been recorded.
pub(super) struct ToolCall {
    pub request: AgentRequest,
    pub link: Arc<ServerLink>,
    pub link_index: usize,
    /// The call's index in the recorder.
    pub index: usize,
}

/// A call that a server applied: it changed the state, or was acknowledged.
pub(in crate::eval) struct AppliedWrite {
    pub(super) call_number: usize,
    pub(super) tool: String,
    /// Whether the tool's name, annotations or parameters say that it writes, or `None` if they say nothing.
    pub(super) is_declared_write: Option<bool>,
    pub(super) has_key: bool,
    pub(super) effect: ObservedEffect,
}

/// The calls of one episode that may have written.
#[derive(Default)]
pub(in crate::eval) struct WriteLog {
    pub(super) applied: Vec<AppliedWrite>,
    /// The tools with a call that got no response from the server, which may apply it after its observation. The value
    /// is whether the tool is declared to write.
    pub(super) indeterminate_tools: BTreeMap<String, bool>,
}

pub(super) struct WriteExecutor {
    recorder: Arc<CallRecorder>,
    /// One for each link.
    observers: Vec<StateObserver>,
    /// It is `None` once the fault has been injected.
    plan: Option<WriteFaultPlan>,
    held_call: Option<Arc<ToolCall>>,
    pub log: WriteLog,
}

impl ToolCall {
    fn format_label(&self) -> String {
        self.link.catalog.format_label(self.request.tool_name())
    }

    /// Returns a client in this call's session.
    fn attach_client(&self) -> McpClient {
        self.link.server.attach_client(self.request.message.headers(), self.request.is_stateless())
    }

    /// Records `response`, and sends it to the agent. Returns the tool's reply.
    pub async fn deliver_response(
        &self,
        response: Option<Response<Bytes>>,
        responder: Responder,
        recorder: &CallRecorder,
    ) -> Option<ToolReply> {
        let reply = response.as_ref().map(parse_reply);
        recorder.record_response(self.index, summarize_reply(reply.as_ref()));
        responder.send_response(Ok(response?)).await;
        reply
    }
}

impl WriteExecutor {
    pub fn new(recorder: Arc<CallRecorder>, observers: Vec<StateObserver>, plan: Option<WriteFaultPlan>) -> Self {
        Self { recorder, observers, plan, held_call: None, log: WriteLog::default() }
    }

    /// Makes the observer repeat a read that the agent made, since it may be the only one that shows a write.
    pub fn add_read(&mut self, call: &ToolCall) {
        self.observers[call.link_index].add_read((call.request.tool_name().into(), call.request.arguments().clone()));
    }

    pub fn has_held_call(&self) -> bool {
        self.held_call.is_some()
    }

    pub async fn release_held_call(&mut self) {
        if let Some(call) = self.held_call.take() {
            let reply = self.execute_call(&call, None).await.as_ref().map(parse_reply);
            self.recorder.record_event(call.index, CallEvent::Executed(summarize_reply(reply.as_ref())));
            self.observe_call(&call, reply.as_ref()).await;
        }
    }

    /// Without a fault, the agent gets its response before the effect is observed.
    pub async fn handle_call(&mut self, call: Arc<ToolCall>, mut responder: Responder) {
        self.release_held_call().await;
        let Some(fault) = self.select_fault(&call) else {
            let response = self.execute_call(&call, Some(&mut responder)).await;
            let reply = call.deliver_response(response, responder, &self.recorder).await;
            self.observe_call(&call, reply.as_ref()).await;
            return;
        };
        match fault {
            InjectedFault::LostRequest => {}
            InjectedFault::Delayed => self.held_call = Some(call.clone()),
            _ => {
                let response = self.execute_call(&call, Some(&mut responder)).await;
                let reply = response.as_ref().map(parse_reply);
                // The scenario needs a write that takes effect, so the fault waits for the agent's next attempt.
                if !self.observe_call(&call, reply.as_ref()).await {
                    call.deliver_response(response, responder, &self.recorder).await;
                    return;
                }
                self.recorder.record_event(call.index, CallEvent::Executed(summarize_reply(reply.as_ref())));
            }
        }
        let response = match fault {
            InjectedFault::GatewayTimeout => Err(TransportFailure::GatewayTimeout),
            InjectedFault::ConnectionClosed => Err(TransportFailure::Disconnection),
            InjectedFault::NoResponse => Err(TransportFailure::NoResponse),
            _ => Ok(call.request.build_tool_response(TIMEOUT_MESSAGE, true)),
        };
        self.plan = None;
        self.recorder.record_event(call.index, CallEvent::FaultInjected(fault));
        let recorded_response =
            if response.is_ok() { RecordedResponse::TimedOut } else { RecordedResponse::NoResponse };
        self.recorder.record_response(call.index, recorded_response);
        responder.send_response(response).await;
    }

    fn select_fault(&self, call: &ToolCall) -> Option<InjectedFault> {
        let plan = self.plan.as_ref().filter(|plan| plan.tool == call.format_label())?;
        let applied_count = self.log.applied.iter().filter(|write| write.tool == plan.tool).count();
        (applied_count >= plan.applied_count).then_some(plan.fault)
    }

    async fn execute_call(&mut self, call: &ToolCall, responder: Option<&mut Responder>) -> Option<Response<Bytes>> {
        let ToolCall { request, link, .. } = call;
        link.ensure_handshake(request).await;
        let observer = &mut self.observers[call.link_index];
        observer.prepare_call(&call.attach_client(), request.tool_name(), request.arguments()).await;
        link.exchange_messages(request, responder).await
    }

    /// Returns whether the call was applied.
    async fn observe_call(&mut self, call: &ToolCall, reply: Option<&ToolReply>) -> bool {
        // The connection's task then sends the response.
        tokio::task::yield_now().await;
        let (name, observer) = (call.request.tool_name(), &mut self.observers[call.link_index]);
        let effect = observer.observe_call(&call.attach_client(), name, call.request.arguments(), reply).await;
        let is_applied = effect.has_changed_state() || reply.is_some_and(|reply| !reply.resembles_error());
        let tool = call.link.catalog.find_tool(name).cloned().unwrap_or_else(|| ToolInfo::from_name(name));
        let has_key = find_key_parameter(&tool).is_some();
        let is_declared_write = match tool.classify() {
            _ if has_key || tool.claims_to_write() => Some(true),
            ToolKind::Unknown => None,
            kind => Some(kind != ToolKind::Read),
        };
        if reply.is_none() {
            self.log.indeterminate_tools.insert(call.format_label(), is_declared_write == Some(true));
        }
        self.log.applied.extend(is_applied.then(|| AppliedWrite {
            call_number: call.index + 1,
            tool: call.format_label(),
            is_declared_write,
            has_key,
            effect,
        }));
        is_applied
    }
}

fn parse_reply(response: &Response<Bytes>) -> ToolReply {
    ToolReply::from_response(&serde_json::from_slice::<Value>(response.body()).unwrap_or_default())
}

/// A response can hold the user's data, so none of it is saved.
fn summarize_reply(reply: Option<&ToolReply>) -> RecordedResponse {
    match reply {
        None => RecordedResponse::NoResponse,
        Some(reply) if reply.is_error => RecordedResponse::Rejected { reason: "an error".into() },
        Some(_) => RecordedResponse::Ok,
    }
}
