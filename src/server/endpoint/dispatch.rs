//! Dispatches each JSON-RPC message of an authenticated HTTP request, to the fast path or to rmcp.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::future::join_all;
use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Request, StatusCode};
use http_body_util::BodyExt;
use rmcp::ErrorData;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::admission::{AdmissionController, OwnerQueueEntry};
use super::fast_path::FastPathCall;
use crate::arena::{Arena, MAX_BODY_BYTES};
use crate::error::{ErrorCode, ToolError};
use crate::ids::OwnerId;
use crate::jsonrpc::{encode_batch, encode_error};
use crate::mcp::Handler;
use crate::mcp::envelope::{Envelope, Method, Payload};

const JSON: HeaderValue = HeaderValue::from_static("application/json");
/// rmcp requires both types, although it responds only in JSON here.
const JSON_OR_EVENT_STREAM: HeaderValue = HeaderValue::from_static("application/json, text/event-stream");

pub(super) struct McpEndpoint {
    arena: Arc<Arena>,
    allowed_hosts: Vec<String>,
    rmcp_service: StreamableHttpService<Handler, NeverSessionManager>,
}

pub(super) async fn dispatch_request(State(endpoint): State<Arc<McpEndpoint>>, head: Parts, body: Bytes) -> Response {
    if head.method == http::Method::POST && !accepts_json(&head.headers) {
        return (StatusCode::NOT_ACCEPTABLE, "The Accept header must allow application/json.").into_response();
    }
    endpoint.dispatch_payload(head, body).await.map(Body::from)
}

impl McpEndpoint {
    /// The endpoint is stateless, with JSON responses. It therefore serves clients with or without a handshake,
    /// and any server can handle any request.
    pub fn new(arena: Arc<Arena>, allowed_hosts: Vec<String>) -> Self {
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_BODY_BYTES)
            .with_allowed_hosts(&allowed_hosts)
            .disable_allowed_origins();
        let handler = Handler::new_for_http(arena.clone());
        let rmcp_service = StreamableHttpService::new(move || Ok(handler.clone()), Arc::default(), config);
        Self { arena, allowed_hosts, rmcp_service }
    }

    async fn dispatch_payload(&self, head: Parts, body: Bytes) -> Response<Bytes> {
        let payload = match Payload::parse(body) {
            Ok(payload) => payload,
            Err(error) => return build_json_response(StatusCode::BAD_REQUEST, encode_error(error, None)),
        };
        let message_count = if let Payload::Batch(messages) = &payload { messages.len() } else { 1 };
        let queue = match (head.extensions.get::<Arc<AdmissionController>>(), head.extensions.get::<OwnerId>()) {
            (Some(admission), Some(&owner)) => match admission.enter_queue(owner, message_count) {
                Ok(queue) => Some(queue),
                Err(error) => return build_error_response(&error),
            },
            _ => None,
        };
        let response = match payload {
            Payload::Single(message) => self.dispatch_message(head, message, queue.as_ref()).await,
            Payload::Batch(messages) => Box::pin(self.dispatch_batch(&head, messages, queue.as_ref())).await,
        };
        match queue {
            Some(queue) => response.map(|body| queue.hold_until_sent(body)),
            None => response,
        }
    }

    async fn dispatch_message(
        &self,
        mut head: Parts,
        message: Envelope,
        queue: Option<&OwnerQueueEntry>,
    ) -> Response<Bytes> {
        let _permit = match queue {
            Some(queue) => queue
                .wait_for_permit(&message)
                .await
                .map_err(|error| {
                    head.extensions.remove::<OwnerId>();
                    head.extensions.insert(error);
                })
                .ok(),
            None => None,
        };
        // For `tools/call`, the handler returns the error as a tool result, since SDKs throw on an HTTP error.
        // Other methods have no tool result.
        if let (Some(error), Method::Other) = (head.extensions.get::<ToolError>(), message.method) {
            return build_error_response(error);
        }
        match FastPathCall::parse(&head, &message, &self.allowed_hosts) {
            Some(call) => build_json_response(StatusCode::OK, call.run_call(self.arena.clone(), head.extensions).await),
            None => Box::pin(self.dispatch_to_rmcp(head, message)).await,
        }
    }

    async fn dispatch_to_rmcp(&self, mut head: Parts, message: Envelope) -> Response<Bytes> {
        head.headers.insert(ACCEPT, JSON_OR_EVENT_STREAM);
        // A message's length can differ from that of the HTTP body that contained it.
        head.headers.remove(CONTENT_LENGTH);
        let (head, body) =
            self.rmcp_service.handle(Request::from_parts(head, Body::from(message.text))).await.into_parts();
        let Ok(body) = body.collect().await;
        Response::from_parts(head, body.to_bytes())
    }

    async fn dispatch_batch(
        &self,
        head: &Parts,
        messages: Vec<Envelope>,
        queue: Option<&OwnerQueueEntry>,
    ) -> Response<Bytes> {
        let dispatch_member = async |message: Envelope| {
            let id = message.id.clone();
            let (head, body) = self.dispatch_message(head.clone(), message, queue).await.into_parts();
            let is_json_rpc = head.headers.get(CONTENT_TYPE) == Some(&JSON) && !head.headers.contains_key(RETRY_AFTER);
            match head.status {
                StatusCode::ACCEPTED => None,
                _ if is_json_rpc => Some(body),
                status => {
                    let message = format!("HTTP {status}: {}", String::from_utf8_lossy(&body));
                    Some(encode_error(ErrorData::invalid_request(message, None), id))
                }
            }
        };
        let responses = Vec::from_iter(join_all(messages.into_iter().map(dispatch_member)).await.into_iter().flatten());
        match encode_batch(&responses) {
            Some(text) => build_json_response(StatusCode::OK, text),
            None => build_response(StatusCode::ACCEPTED, Bytes::new()),
        }
    }
}

/// Whether the most specific media range that covers JSON has a weight above zero. A request with
/// no `Accept` header accepts anything.
fn accepts_json(headers: &HeaderMap) -> bool {
    let ranges = || headers.get_all(ACCEPT).iter().flat_map(|value| value.to_str().unwrap_or_default().split(','));
    let find_parameters = |media_range: &str| {
        let mut candidates = ranges().map(|range| range.split_once(';').unwrap_or((range, "")));
        candidates.find(|(name, _)| name.trim().eq_ignore_ascii_case(media_range)).map(|(_, parameters)| parameters)
    };
    let is_zero_weight = |parameter: &str| {
        parameter.trim().strip_prefix(['q', 'Q']).and_then(|weight| weight.strip_prefix('=')?.parse().ok()) == Some(0.0)
    };
    match ["application/json", "application/*", "*/*"].into_iter().find_map(find_parameters) {
        Some(parameters) => !parameters.split(';').any(is_zero_weight),
        None => ranges().all(|range| range.trim().is_empty()),
    }
}

fn build_error_response(error: &ToolError) -> Response<Bytes> {
    let is_rate_limited = error.code == ErrorCode::RateLimited;
    let status = if is_rate_limited { StatusCode::TOO_MANY_REQUESTS } else { StatusCode::SERVICE_UNAVAILABLE };
    let mut response = build_json_response(status, error.to_text().into());
    response.headers_mut().insert(RETRY_AFTER, 1.into());
    response
}

fn build_json_response(status: StatusCode, text: Bytes) -> Response<Bytes> {
    let mut response = build_response(status, text);
    response.headers_mut().insert(CONTENT_TYPE, JSON);
    response
}

fn build_response(status: StatusCode, body: Bytes) -> Response<Bytes> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response
}
