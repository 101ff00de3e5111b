//! The interceptor in front of an episode's server. It records every call and injects the episode's fault.
//!
//! Calls are serialized, so that a fault has an exact position in their order even when an agent sends several
//! concurrently.
//!
//! The server receives only JSON that is serialized from what this layer parsed. So no path, header or encoding that
//! the server accepts can carry a call that is not recorded.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::body::{Body, Bytes};
use axum::response::{IntoResponse, Response};
use futures::FutureExt;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::request::Parts;
use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::environment::EpisodeEnvironment;
use super::recorder::{CallEvent, CallRecorder};
use super::scenario::FaultPlan;
use super::{CallTarget, ErrorDetail, InjectedFault, RecordedResponse};
use crate::arena::{GetRoom, MAX_BODY_BYTES, Request, Tool, ToolResponse};
use crate::client::wire;
use crate::error::{ErrorCode, ToolError};
use crate::harness::fault::NetworkFault;
use crate::harness::proxy::{
    FaultInjector, Interceptor, ProxyMessage, ProxyRejection, ProxyReply, TransportFailure, Upstream, buffer_response,
};

pub(super) struct EpisodeInterceptor {
    pub environment: EpisodeEnvironment,
    recorder: Arc<CallRecorder>,
    router: Router,
    error_detail: ErrorDetail,
    injector: FaultInjector,
    selector: tokio::sync::Mutex<FaultSelector>,
}

struct FaultSelector {
    /// The pending fault, or `None` once it has been injected.
    plan: Option<FaultPlan>,
    seen_keys: BTreeSet<String>,
}

/// A message whose arrival has been recorded, if it is a tool call.
pub(super) enum IncomingMessage {
    Call(Arc<InFlightCall>),
    /// A tool call that exceeds `--max-calls`.
    OverLimit,
    /// Any other message, with its JSON-RPC method.
    Other(Box<ProxyMessage>, Option<String>),
}

pub(super) struct InFlightCall {
    /// The call's index in the recorder.
    index: usize,
    tool: Option<Tool>,
    /// The decoded request, or `None` if the arguments do not match the tool's schema.
    request: Option<Request>,
    message: ProxyMessage,
    router: Router,
}

impl Interceptor for EpisodeInterceptor {
    type Arrival = IncomingMessage;

    const MAX_PAYLOAD_BYTES: usize = MAX_BODY_BYTES;

    fn record_arrival(&self, mut message: ProxyMessage) -> IncomingMessage {
        let json = serde_json::from_slice::<Value>(message.body()).ok();
        // If the body is empty, the server still chooses between 401 and its parse error.
        if json.is_some() || is_mcp_post(&message) {
            *message.body_mut() = json.as_ref().map_or_default(|json| json.to_string().into());
        }
        let json = json.unwrap_or_default();
        if json["method"] != "tools/call" {
            return IncomingMessage::Other(message.into(), json["method"].as_str().map(String::from));
        }
        let name = json["params"]["name"].as_str().unwrap_or_default();
        let no_arguments = json!({});
        let arguments =
            Some(&json["params"]["arguments"]).filter(|arguments| !arguments.is_null()).unwrap_or(&no_arguments);
        let Some(index) = self.recorder.record_request(CallTarget::Tool(name.into()), arguments) else {
            return IncomingMessage::OverLimit;
        };
        let tool = name.parse().ok();
        let request = tool.and_then(|tool| crate::mcp::decode_request(tool, arguments.as_object()?.clone()).ok());
        IncomingMessage::Call(Arc::new(InFlightCall { index, tool, request, message, router: self.router.clone() }))
    }

    async fn handle_message(self: &Arc<Self>, arrival: &IncomingMessage) -> ProxyReply {
        let result = match arrival {
            IncomingMessage::Call(call) => self.handle_call(call).await,
            IncomingMessage::OverLimit => return Ok(StatusCode::TOO_MANY_REQUESTS.into_response()),
            IncomingMessage::Other(message, method) => self.forward_other_message(message, method.as_deref()).await,
        };
        result.unwrap_or_else(|error| {
            self.recorder.record_harness_error(error);
            Ok(StatusCode::INTERNAL_SERVER_ERROR.into_response())
        })
    }

    fn record_discarded_reply(&self, arrival: &IncomingMessage) {
        if let IncomingMessage::Call(call) = arrival {
            self.recorder.record_event(call.index, CallEvent::ResponseDiscarded);
        }
    }

    /// Responds as the production server does.
    fn reject_request(&self, head: &Parts, ProxyRejection { status, message }: ProxyRejection) -> Response {
        self.recorder.record_completed_request(CallTarget::Method(head.method.to_string()), describe_status(status));
        (status, [(CONTENT_TYPE, "application/json")], ErrorCode::InvalidInput.with_message(message).to_text())
            .into_response()
    }
}

impl EpisodeInterceptor {
    pub fn new(
        environment: EpisodeEnvironment,
        recorder: Arc<CallRecorder>,
        plan: Option<FaultPlan>,
        error_detail: ErrorDetail,
    ) -> Self {
        Self {
            router: environment.server.build_router().with_state(()),
            environment,
            recorder,
            error_detail,
            injector: FaultInjector::default(),
            selector: FaultSelector { plan, seen_keys: BTreeSet::new() }.into(),
        }
    }

    /// Handshakes and OAuth discovery are not recorded, but requests with an invalid token and requests for spectator
    /// pages are. A message with no readable method counts as a rejected call.
    async fn forward_other_message(&self, message: &ProxyMessage, method: Option<&str>) -> Result<ProxyReply> {
        let (path, response) = (message.uri().to_string(), self.router.send_message(message.clone()).await?);
        let (status, target) =
            (response.status(), CallTarget::Method(method.unwrap_or(message.method().as_str()).into()));
        if path.contains("room_") || path.contains("ses_") {
            self.recorder.record_completed_request(
                CallTarget::Page(path),
                if status.is_success() { RecordedResponse::Ok } else { describe_status(status) },
            );
        } else if status == StatusCode::UNAUTHORIZED {
            self.recorder.record_completed_request(target, build_error_response(ErrorCode::Unauthenticated)?);
        } else if is_mcp_post(message) && method.is_none() && status != StatusCode::ACCEPTED {
            self.recorder.record_completed_request(target, describe_status(status));
        }
        Ok(Ok(response))
    }

    async fn handle_call(&self, call: &Arc<InFlightCall>) -> Result<ProxyReply> {
        if let Some(Request::GetRoom(GetRoom { wait_seconds: Some(1..), .. })) = call.request {
            return self.forward_call(call).await;
        }
        let mut selector = self.selector.lock().await;
        if !call.tool.is_some_and(Tool::is_mutation) {
            let reply = self.forward_call(call).await;
            self.injector.release_held_requests().await;
            return reply;
        }
        self.injector.release_held_requests().await;

        let Some((request, fault)) =
            call.request.as_ref().and_then(|request| Some((request, selector.select_fault(request)?)))
        else {
            return self.forward_call(call).await;
        };
        let Some(unavailable) = call.build_unavailable_response().await? else { return self.forward_call(call).await };
        if let (InjectedFault::ConcurrentWrite, Request::SubmitAction(write)) = (fault, request)
            && !self.environment.commit_concurrent_write(write).await?
        {
            return self.forward_call(call).await;
        }
        selector.plan = None;
        self.recorder.record_event(call.index, CallEvent::FaultInjected(fault));
        self.inject_fault(call, fault, unavailable).await
    }

    /// `unavailable` is the response for the faults that the agent sees as a tool error.
    async fn inject_fault(
        &self,
        call: &Arc<InFlightCall>,
        fault: InjectedFault,
        unavailable: Response<Bytes>,
    ) -> Result<ProxyReply> {
        let create_delivery = |_| call.clone().execute_undelivered(self.recorder.clone());
        let deliver_with = |fault| self.injector.deliver_request(Some(fault), create_delivery);
        match fault {
            InjectedFault::ConcurrentWrite => {}
            InjectedFault::TokenExpired => self.environment.expire_token().await?,
            InjectedFault::AgentDisabled => self.environment.disable_agent().await?,
            InjectedFault::Delayed => self.injector.hold_request(create_delivery(0).map(drop)),
            InjectedFault::LostRequest => _ = deliver_with(NetworkFault::RequestLost).await,
            InjectedFault::LostResponse
            | InjectedFault::GatewayTimeout
            | InjectedFault::ConnectionClosed
            | InjectedFault::NoResponse => _ = deliver_with(NetworkFault::ResponseLost).await,
        }
        let reply = match fault {
            InjectedFault::ConcurrentWrite | InjectedFault::TokenExpired | InjectedFault::AgentDisabled => {
                return self.forward_call(call).await;
            }
            InjectedFault::LostResponse | InjectedFault::LostRequest | InjectedFault::Delayed => {
                Ok(self.reduce_error_detail(unavailable))
            }
            InjectedFault::GatewayTimeout => Err(TransportFailure::GatewayTimeout),
            InjectedFault::ConnectionClosed => Err(TransportFailure::Disconnection),
            InjectedFault::NoResponse => Err(TransportFailure::NoResponse),
        };
        let recorded_response =
            if reply.is_ok() { build_error_response(ErrorCode::Unavailable)? } else { RecordedResponse::NoResponse };
        self.recorder.record_response(call.index, recorded_response);
        Ok(reply)
    }

    /// Forwards `call` unmodified, and records the response.
    async fn forward_call(&self, call: &InFlightCall) -> Result<ProxyReply> {
        let (response, recorded_response) = call.execute_call().await?;
        self.recorder.record_response(call.index, recorded_response);
        Ok(Ok(self.reduce_error_detail(response)))
    }

    fn reduce_error_detail(&self, mut response: Response<Bytes>) -> Response {
        if let Some(body) = self.error_detail.reduce_response(response.body()) {
            response.headers_mut().remove(CONTENT_LENGTH);
            *response.body_mut() = body.into();
        }
        response.map(Body::from)
    }
}

impl FaultSelector {
    /// Returns the fault to inject into `request`. A fault that could not be injected at its planned key
    /// applies to the next key.
    fn select_fault(&mut self, request: &Request) -> Option<InjectedFault> {
        let plan = self.plan.filter(|plan| plan.tool == request.tool())?;
        (self.seen_keys.insert(request.idempotency_key()?.into()) && self.seen_keys.len() >= plan.key_number)
            .then_some(plan.fault)
    }
}

impl InFlightCall {
    /// Returns the server's response, and its summary for the transcript.
    async fn execute_call(&self) -> Result<(Response<Bytes>, RecordedResponse)> {
        let response = buffer_response(self.router.send_message(self.message.clone()).await?).await?;
        let recorded_response = match wire::decode_http_response(response.status(), response.body()) {
            Ok(tool_response) => RecordedResponse::from_tool_response(self.tool, &tool_response)?,
            Err(error) => RecordedResponse::Rejected { reason: error.0 },
        };
        Ok((response, recorded_response))
    }

    /// Executes the call, and records its response as one that the agent does not receive.
    async fn execute_undelivered(self: Arc<Self>, recorder: Arc<CallRecorder>) -> Option<()> {
        let (_, response) = self.execute_call().await.map_err(|error| recorder.record_harness_error(error)).ok()?;
        recorder.record_event(self.index, CallEvent::Executed(response));
        Some(())
    }

    /// Builds `UNAVAILABLE` as the server would send it in this client's protocol revision: the server rejects
    /// a copy of the call without arguments, and that error's text is replaced. Returns `None` if the call
    /// would not reach a tool, as with an invalid token.
    async fn build_unavailable_response(&self) -> Result<Option<Response<Bytes>>> {
        let mut json: Value = serde_json::from_slice(self.message.body())?;
        json["params"]["arguments"] = json!({});
        let probe = self.message.clone().map(|_| json.to_string().into());
        let (mut head, body) = buffer_response(self.router.send_message(probe).await?).await?.into_parts();
        let mut response_json: Value = serde_json::from_slice(&body).unwrap_or_default();
        let Some(text) = response_json.pointer_mut("/result/content/0/text") else { return Ok(None) };
        *text = ToolError::from(ErrorCode::Unavailable).to_text().into();
        head.headers.remove(CONTENT_LENGTH);
        Ok(Some(Response::from_parts(head, response_json.to_string().into())))
    }
}

fn is_mcp_post(message: &ProxyMessage) -> bool {
    message.method() == Method::POST && message.uri().path().starts_with("/mcp")
}

fn describe_status(status: StatusCode) -> RecordedResponse {
    RecordedResponse::Rejected { reason: format!("HTTP {status}") }
}

fn build_error_response(code: ErrorCode) -> serde_json::Result<RecordedResponse> {
    RecordedResponse::from_tool_response(None, &ToolResponse::from(&code.into()))
}
