//! The interceptor in front of the user's servers. It records each tool call, and passes everything else through.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{Method, StatusCode};
use parking_lot::Mutex;
use serde_json::Value;
use subtle::ConstantTimeEq;

use super::link::{AgentRequest, ServerLink};
use super::writes::{ToolCall, WriteExecutor, WriteLog};
use crate::auth::Secret;
use crate::eval::recorder::CallRecorder;
use crate::eval::report_failure::{REPORT_FAILURE, describe_report_failure};
use crate::eval::{CallTarget, RecordedResponse};
use crate::harness::proxy::{Interceptor, ProxyMessage, ProxyReply, Responder};

pub(super) struct ToolProxy {
    pub links: Vec<Arc<ServerLink>>,
    pub has_reported_failure: AtomicBool,
    recorder: Arc<CallRecorder>,
    authorization: String,
    offers_report_failure: bool,
    executor: tokio::sync::Mutex<WriteExecutor>,
    /// A copy of the executor's state, so that a read need not wait for its lock.
    has_held_call: AtomicBool,
    /// The reads since the last write, which run without the executor's lock.
    recent_reads: Mutex<Vec<Arc<ToolCall>>>,
}

pub(super) enum AgentMessage {
    Call(Arc<ToolCall>),
    /// Any other request, with the index of its link.
    Request(usize, Arc<AgentRequest>),
    /// A notification, a response to the server, or an HTTP request that is no POST.
    Other(usize, Box<ProxyMessage>),
    Rejected(StatusCode),
}

/// Returns the path of the endpoint of the server at `index`.
pub(super) fn format_endpoint_path(index: usize) -> String {
    if index == 0 { "/mcp".into() } else { format!("/{}/mcp", index + 1) }
}

impl Interceptor for ToolProxy {
    type Arrival = AgentMessage;

    fn record_arrival(&self, message: ProxyMessage) -> AgentMessage {
        let path = message.uri().path().trim_end_matches('/');
        let Some(link_index) = (0..self.links.len()).find(|&index| path == format_endpoint_path(index)) else {
            return AgentMessage::Rejected(StatusCode::NOT_FOUND);
        };
        let authorization = message.headers().get(AUTHORIZATION).map_or_default(|value| value.as_bytes());
        if !bool::from(authorization.ct_eq(self.authorization.as_bytes())) {
            let response = RecordedResponse::Rejected { reason: "HTTP 401, since it lacks REDEAL_TOKEN".into() };
            self.recorder.record_completed_request(CallTarget::Method(message.method().to_string()), response);
            return AgentMessage::Rejected(StatusCode::UNAUTHORIZED);
        }
        let (link, json) =
            (&self.links[link_index], serde_json::from_slice::<Value>(message.body()).unwrap_or_default());
        if json["method"] == "notifications/cancelled" {
            link.cancel_request(&json["params"]["requestId"]);
        }
        if message.method() != Method::POST || json.get("id").is_none() || json.get("method").is_none() {
            return AgentMessage::Other(link_index, message.into());
        }
        let request = link.register_request(message, json);
        if request.json["method"] != "tools/call" {
            return AgentMessage::Request(link_index, request.into());
        }
        let target = CallTarget::Tool(link.catalog.format_label(request.tool_name()));
        match self.recorder.record_request(target, request.arguments()) {
            Some(index) => AgentMessage::Call(ToolCall { request, link: link.clone(), link_index, index }.into()),
            None => AgentMessage::Rejected(StatusCode::TOO_MANY_REQUESTS),
        }
    }

    async fn handle_message(self: &Arc<Self>, arrival: &AgentMessage) -> ProxyReply {
        match arrival {
            AgentMessage::Call(call) => {
                let (responder, reply) = Responder::new(&call.request.message);
                tokio::spawn(self.clone().handle_call(call.clone(), responder));
                reply.await
            }
            AgentMessage::Request(link_index, request) => {
                let (responder, reply) = Responder::new(&request.message);
                tokio::spawn(self.clone().handle_request(*link_index, request.clone(), responder));
                reply.await
            }
            AgentMessage::Other(link_index, message) => {
                let server = &self.links[*link_index].server;
                // The observer and a delayed write use the session that this would end.
                if message.method() == Method::DELETE && !server.is_stdio() {
                    self.release_held_call(&mut *self.executor.lock().await).await;
                }
                let response = server.forward_message((**message).clone()).await;
                Ok(response.unwrap_or_else(|_| StatusCode::BAD_GATEWAY.into_response()))
            }
            AgentMessage::Rejected(status) => Ok(status.into_response()),
        }
    }
}

impl ToolProxy {
    pub fn new(
        links: Vec<Arc<ServerLink>>,
        executor: WriteExecutor,
        recorder: Arc<CallRecorder>,
        token: &Secret,
        offers_report_failure: bool,
    ) -> Self {
        Self {
            links,
            has_reported_failure: false.into(),
            recorder,
            authorization: format!("Bearer {}", token.expose_secret()),
            offers_report_failure,
            executor: executor.into(),
            has_held_call: false.into(),
            recent_reads: Mutex::default(),
        }
    }

    /// Waits for the writes that have arrived, and lets a delayed one commit.
    pub async fn finish_writes(&self) -> WriteLog {
        let mut executor = self.executor.lock().await;
        self.release_held_call(&mut executor).await;
        std::mem::take(&mut executor.log)
    }

    async fn release_held_call(&self, executor: &mut WriteExecutor) {
        executor.release_held_call().await;
        self.has_held_call.store(false, Relaxed);
    }

    async fn handle_call(self: Arc<Self>, call: Arc<ToolCall>, mut responder: Responder) {
        let ToolCall { request, link, .. } = &*call;
        if self.offers_report_failure && request.tool_name() == REPORT_FAILURE {
            self.has_reported_failure.store(true, Relaxed);
            let response = request.build_tool_response("The failure is reported. Stop now.", false);
            call.deliver_response(Some(response), responder, &self.recorder).await;
        } else if link.catalog.is_read(request.tool_name()) {
            // A delayed write commits after this read, and before the next call.
            let executor = if self.has_held_call.load(Relaxed) { Some(self.executor.lock().await) } else { None };
            let response = link.exchange_messages(request, Some(&mut responder)).await;
            self.recent_reads.lock().push(call.clone());
            call.deliver_response(response, responder, &self.recorder).await;
            if let Some(mut executor) = executor {
                self.release_held_call(&mut executor).await;
            }
        } else {
            let mut executor = self.executor.lock().await;
            std::mem::take(&mut *self.recent_reads.lock()).iter().for_each(|read| executor.add_read(read));
            executor.handle_call(call, responder).await;
            self.has_held_call.store(executor.has_held_call(), Relaxed);
        }
    }

    async fn handle_request(self: Arc<Self>, link_index: usize, request: Arc<AgentRequest>, mut responder: Responder) {
        let link = &self.links[link_index];
        let Some(mut response) = link.exchange_messages(&request, Some(&mut responder)).await else { return };
        if self.offers_report_failure && link_index == 0 && request.json["method"] == "tools/list" {
            add_report_failure(&mut response);
        }
        responder.send_response(Ok(response)).await;
    }
}

/// Adds the tool to the last page of `tools/list`.
fn add_report_failure(response: &mut Response<Bytes>) {
    let mut json: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    if json["result"]["nextCursor"].as_str().is_none_or(str::is_empty)
        && let Some(Value::Array(tools)) = json.pointer_mut("/result/tools")
    {
        tools.push(describe_report_failure());
        *response.body_mut() = json.to_string().into();
    }
}
