//! A client's invocation, and its HTTP encoding.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use http::header::HOST;

use serde_json::Value;
use serde_json::value::RawValue;

use super::page::PageRequest;
use super::request_fields::{RequestFields, RequestKind};
use super::schedule::ClientId;
use crate::arena::{Request, Tool, ToolResponse};
use crate::client::{TransportError, wire};
use crate::error::ErrorCode;
use crate::ids::TableId;

/// One logical request of a client. Its retries and duplicates share it.
#[derive(Debug)]
pub struct Invocation {
    pub id: usize,
    pub client: ClientId,
    pub kind: InvocationKind,
    pub token: Arc<str>,
    /// The JSON-RPC request. It is empty for a spectator's request.
    pub body: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum InvocationKind {
    Tool(Request),
    /// Arguments that the server must reject with this error code, and with this `path` if it is set.
    Malformed {
        tool: Tool,
        code: ErrorCode,
        path: Option<String>,
    },
    Spectate(PageRequest),
}

impl InvocationKind {
    /// The table that the invocation refers to.
    pub fn table(&self) -> Option<TableId> {
        match self {
            Self::Tool(request) => RequestFields::from_request(request).table_id(),
            Self::Malformed { .. } => None,
            Self::Spectate(page) => page.table(),
        }
    }
}

impl Invocation {
    pub fn request(&self) -> Option<&Request> {
        if let InvocationKind::Tool(request) = &self.kind { Some(request) } else { None }
    }

    pub fn key(&self) -> Option<&str> {
        self.request()?.idempotency_key()
    }

    pub fn owner(&self) -> usize {
        self.client.owner()
    }

    pub fn has_access_token(&self) -> bool {
        self.token.starts_with("rda_")
    }

    /// The maximum number of store calls that verifying the token takes. An access token's owner is looked up too.
    pub(super) fn count_token_lookups(&self) -> u64 {
        1 + u64::from(self.has_access_token())
    }

    /// The long-poll duration that the request specifies. A request that exceeds the limit is not a long poll.
    pub fn wait_duration(&self) -> Duration {
        match self.request().map(|request| RequestFields::from_request(request).kind) {
            Some(RequestKind::ReadTable { wait_seconds: seconds @ ..=30 }) => Duration::from_secs(seconds.into()),
            _ => Duration::ZERO,
        }
    }

    pub fn to_http(&self, authority: &str) -> http::Request<String> {
        let request = match self.kind {
            InvocationKind::Spectate(page) => http::Request::get(format!("http://{authority}{page}")),
            _ => http::Request::post(format!("http://{authority}/mcp")),
        };
        let mut request =
            request.header(HOST, authority).body(self.body.clone()).expect("the URI and headers are valid");
        if !matches!(self.kind, InvocationKind::Spectate(_)) {
            request.headers_mut().extend(wire::build_headers(&self.token).expect("a token is ASCII"));
        }
        request
    }

    /// For a spectator the response is the whole page, including the 409 page for an open table's record.
    pub fn decode_http_response(&self, status: StatusCode, body: &[u8]) -> Result<ToolResponse, TransportError> {
        match (&self.kind, status) {
            (InvocationKind::Spectate(_), StatusCode::OK | StatusCode::CONFLICT) => {
                Ok(ToolResponse { text: String::from_utf8_lossy(body).into(), is_error: false, is_stored: false })
            }
            (InvocationKind::Spectate(_), StatusCode::NOT_FOUND) => Ok(ToolResponse::from(&ErrorCode::NotFound.into())),
            (InvocationKind::Spectate(_), StatusCode::SERVICE_UNAVAILABLE) => {
                Ok(ToolResponse::from(&ErrorCode::Unavailable.into()))
            }
            (_, StatusCode::OK) => decode_consistent_response(body),
            _ => wire::decode_http_response(status, body),
        }
    }
}

/// Decodes a JSON-RPC response. A success's `structuredContent` must equal its text, and an error must have none.
fn decode_consistent_response(body: &[u8]) -> Result<ToolResponse, TransportError> {
    let (response, structured_content) = wire::decode_structured_response(body)?;
    let actual = structured_content.map_or("null", RawValue::get);
    let expected = if response.is_error { "null" } else { &response.text };
    let parse_json = |text| serde_json::from_str::<Value>(text).ok();
    let is_consistent = actual == expected || parse_json(actual) == parse_json(expected);
    is_consistent
        .then_some(response)
        .ok_or_else(|| TransportError("structuredContent differs from the text content".into()))
}
