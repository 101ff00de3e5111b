//! Runs the common forms of `tools/call` without rmcp's transport.
//!
//! For each request, that transport starts a service with several tasks and channels, and builds JSON trees of the
//! request and the result. That adds about a quarter to an action's CPU time.
//!
//! This module rejects nothing. It takes a request only if rmcp would pass it to the handler, and its tests compare the
//! two responses. rmcp gets every other request, and so makes every protocol error.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HOST};
use http::request::Parts;
use http::uri::Authority;
use http::{Extensions, HeaderMap};
use rmcp::model::{JsonObject, JsonRpcResponse, JsonRpcVersion2_0, ProtocolVersion, RequestId, RequestMetaObject};
use rmcp::transport::common::http_header::{
    HEADER_LAST_EVENT_ID, HEADER_MCP_METHOD, HEADER_MCP_NAME, HEADER_MCP_PROTOCOL_VERSION, HEADER_SESSION_ID,
    JSON_MIME_TYPE,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::oneshot;

use crate::arena::{Arena, MAX_BODY_BYTES, Tool, ToolResponse};
use crate::error::ErrorCode;
use crate::mcp::envelope::{Envelope, Method};
use crate::mcp::{build_text_result, get_structured_content, handle_call};

pub(super) struct FastPathCall {
    id: RequestId,
    tool: Tool,
    arguments: JsonObject,
    /// Whether the request's protocol version has a `resultType` in each result.
    has_result_type: bool,
}

/// [`Envelope`] has checked the method and the tool's name.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CallMessage {
    #[serde(rename = "jsonrpc")]
    _jsonrpc: JsonRpcVersion2_0,
    id: RequestId,
    #[serde(rename = "method")]
    _method: IgnoredAny,
    params: CallMessageParams,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CallMessageParams {
    #[serde(rename = "_meta", default)]
    meta: RequestMetaObject,
    #[serde(rename = "name")]
    _name: IgnoredAny,
    #[serde(default)]
    arguments: JsonObject,
}

impl FastPathCall {
    /// Returns `None` if `message` must go to rmcp.
    pub fn parse(head: &Parts, message: &Envelope, allowed_hosts: &[String]) -> Option<Self> {
        let Method::CallTool(Some(tool)) = message.method else { return None };
        if message.text.len() > MAX_BODY_BYTES || !is_plain_post(head, allowed_hosts) {
            return None;
        }
        let CallMessage { id, params, .. } = serde_json::from_slice(&message.text).ok()?;
        let has_result_type = is_complete_2026_request(&head.headers, &params.meta, tool);
        let is_valid = has_result_type || is_handshake_version_request(&head.headers, &params.meta);
        is_valid.then_some(Self { id, tool, arguments: params.arguments, has_result_type })
    }

    /// Returns the JSON-RPC response. The call is a separate task, so that it outlives a client that disconnects.
    #[expect(clippy::disallowed_methods, reason = "rmcp spawns the other calls on tokio too")]
    pub async fn run_call(self, arena: Arc<Arena>, extensions: Extensions) -> Bytes {
        let Self { id, tool, arguments, has_result_type } = self;
        let (mut sender, receiver) = oneshot::channel();
        tokio::spawn(Box::pin(async move {
            let response = handle_call(&arena, &extensions, tool, arguments, sender.closed()).await;
            _ = sender.send(response);
        }));
        let response = receiver.await.unwrap_or_else(|_| ToolResponse::from(&ErrorCode::Unavailable.into()));
        encode_response(id, &response, has_result_type)
    }
}

fn encode_response(id: RequestId, response: &ToolResponse, has_result_type: bool) -> Bytes {
    let mut result = build_text_result(response);
    result.result_type.take_if(|_| !has_result_type);
    // The body has the response's text twice, once with escapes.
    let mut body = Vec::with_capacity(3 * response.text.len() + 128);
    let message = JsonRpcResponse { jsonrpc: JsonRpcVersion2_0, id, result };
    serde_json::to_writer(&mut body, &message).expect("`message` has an infallible serializer");
    // rmcp's result holds this field only as a tree, so its text is inserted before the two closing braces.
    if let Some(json) = get_structured_content(response) {
        body.truncate(body.len() - 2);
        for part in [r#","structuredContent":"#, json, "}}"] {
            body.extend_from_slice(part.as_bytes());
        }
    }
    body.into()
}

/// Whether `head` posts JSON to one of `allowed_hosts`, outside any MCP session.
fn is_plain_post(Parts { method, headers, .. }: &Parts, allowed_hosts: &[String]) -> bool {
    let authority = get_single_header(headers, HOST.as_str()).and_then(|text| Authority::try_from(text).ok());
    let media_type = get_single_header(headers, CONTENT_TYPE.as_str()).and_then(|text| text.split(';').next());
    method == http::Method::POST
        && authority.is_some_and(|authority| allowed_hosts.iter().any(|host| host == authority.host()))
        && media_type == Some(JSON_MIME_TYPE)
        && !headers.contains_key(HEADER_SESSION_ID)
        && !headers.contains_key(HEADER_LAST_EVENT_ID)
}

/// Whether the request is of a protocol version before 2026-07-28, in which the version's header is optional.
fn is_handshake_version_request(headers: &HeaderMap, meta: &RequestMetaObject) -> bool {
    let header = get_single_header(headers, HEADER_MCP_PROTOCOL_VERSION);
    let version = ProtocolVersion::KNOWN_VERSIONS.iter().find(|version| Some(version.as_str()) == header);
    meta.protocol_version().is_none()
        && (version.is_some_and(ProtocolVersion::has_initialize) || !headers.contains_key(HEADER_MCP_PROTOCOL_VERSION))
}

/// Whether the request has all the headers and metadata that protocol version 2026-07-28 requires.
fn is_complete_2026_request(headers: &HeaderMap, meta: &RequestMetaObject, tool: Tool) -> bool {
    let version = ProtocolVersion::V_2026_07_28;
    get_single_header(headers, HEADER_MCP_PROTOCOL_VERSION) == Some(version.as_str())
        && get_single_header(headers, HEADER_MCP_METHOD) == Some("tools/call")
        && get_single_header(headers, HEADER_MCP_NAME) == Some(tool.into())
        && meta.missing_required_keys(&version).is_empty()
        && meta.protocol_version() == Some(version)
}

/// Returns `None` if the header `name` is absent, repeated or not ASCII.
fn get_single_header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}
