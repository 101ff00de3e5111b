//! Encodes a tool call as JSON-RPC, and decodes its response. This module does no I/O.

use std::borrow::Cow;

use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, InvalidHeaderValue};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::arena::ToolResponse;
use crate::error::{ErrorCode, ToolError};

/// The last MCP revision in which a call needs no per-request headers or metadata. The arena keeps no MCP
/// sessions, so no handshake is needed either.
const PROTOCOL_VERSION: &str = "2025-11-25";

/// No valid response was received, so the call's outcome is unknown: it may have been applied, or may be
/// applied later.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("no response: {0}")]
pub struct TransportError(pub String);

/// Builds the headers of every `POST /mcp`, except `Host`. `token` is the bearer token.
pub fn build_headers(token: &str) -> Result<HeaderMap, InvalidHeaderValue> {
    let mut authorization = HeaderValue::try_from(format!("Bearer {token}"))?;
    authorization.set_sensitive(true);
    Ok(HeaderMap::from_iter([
        (AUTHORIZATION, authorization),
        (CONTENT_TYPE, HeaderValue::from_static("application/json")),
        (ACCEPT, HeaderValue::from_static("application/json, text/event-stream")),
        (HeaderName::from_static("mcp-protocol-version"), HeaderValue::from_static(PROTOCOL_VERSION)),
    ]))
}

/// Returns the body of a `tools/call` request. `params` is a [`Request`](crate::arena::Request), or any other
/// value with a `name` and `arguments`.
pub fn encode_request(id: u64, params: &impl Serialize) -> String {
    #[derive(Serialize)]
    struct RpcRequest<P> {
        jsonrpc: &'static str,
        id: u64,
        method: &'static str,
        params: P,
    }
    let mut body = crate::json::to_string(&RpcRequest { jsonrpc: "2.0", id, method: "tools/call", params });
    // Callers keep a request for its retries, and most fill a tenth of the buffer.
    body.shrink_to_fit();
    body
}

/// Decodes the tool response in a JSON-RPC `body`. `structuredContent` duplicates the text block, so it is skipped.
pub fn decode_response(body: &[u8]) -> Result<ToolResponse, TransportError> {
    decode_structured_response::<IgnoredAny>(body).map(|(response, _)| response)
}

/// Like [`decode_response`], but also returns the `structuredContent`, if there is any.
pub fn decode_structured_response<'a, S: Deserialize<'a>>(
    body: &'a [u8],
) -> Result<(ToolResponse, Option<S>), TransportError> {
    #[derive(Deserialize)]
    struct RpcResponse<'a, S> {
        #[serde(borrow)]
        result: Option<ToolResult<'a, S>>,
        error: Option<RpcError>,
    }
    #[derive(Deserialize)]
    struct ToolResult<'a, S> {
        #[serde(borrow)]
        content: [TextBlock<'a>; 1],
        #[serde(rename = "structuredContent")]
        structured_content: Option<S>,
        #[serde(default, rename = "isError")]
        is_error: bool,
        #[serde(default, rename = "_meta")]
        meta: ResultMetadata,
    }
    #[derive(Deserialize)]
    struct TextBlock<'a> {
        #[serde(borrow)]
        text: Cow<'a, str>,
    }
    #[derive(Default, Deserialize)]
    struct ResultMetadata {
        #[serde(default, rename = "redeal/stored_answer")]
        stored: bool,
    }
    #[derive(Deserialize)]
    struct RpcError {
        code: i64,
        message: String,
    }

    match serde_json::from_slice(body).map_err(|error| TransportError(format!("invalid JSON-RPC response: {error}")))? {
        RpcResponse { result: Some(ToolResult { content: [block], structured_content, is_error, meta }), .. } => {
            Ok((ToolResponse { text: block.text.into(), is_error, is_stored: meta.stored }, structured_content))
        }
        RpcResponse { error: Some(RpcError { code, message }), .. } => {
            Err(TransportError(format!("JSON-RPC error {code}: {message}")))
        }
        _ => Err(TransportError("the JSON-RPC response has neither `result` nor `error`".into())),
    }
}

/// Decodes the tool response in an HTTP response. A `status` of 401 becomes `UNAUTHENTICATED`, and a 429 or 503
/// from the arena has its error as its body. Any other failure is a transport error, with an unknown outcome.
pub fn decode_http_response(status: StatusCode, body: &[u8]) -> Result<ToolResponse, TransportError> {
    match status {
        StatusCode::OK => decode_response(body),
        StatusCode::UNAUTHORIZED => Ok(ToolResponse::from(&ErrorCode::Unauthenticated.into())),
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
            if let Ok(error) = ToolError::from_text(&String::from_utf8_lossy(body)) =>
        {
            Ok(ToolResponse::from(&error))
        }
        _ => Err(TransportError(format!("HTTP {status}"))),
    }
}
