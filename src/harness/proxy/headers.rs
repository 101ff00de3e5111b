//! The HTTP headers that depend on the protocol revision.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

pub const REVISION_HEADER: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub const SESSION_HEADER: HeaderName = HeaderName::from_static("mcp-session-id");

/// Returns the revision that `message` names. From 2026-07-28 there is no handshake, and every request names one.
pub fn find_stateless_revision(message: &Value) -> Option<&str> {
    message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str()
}

/// Builds the headers in which a stateless request repeats parts of its body. `input_schema` is that of the called tool,
/// or null.
pub fn build_mirrored_headers(message: &Value, input_schema: &Value) -> HeaderMap {
    let Some(revision) = find_stateless_revision(message) else { return HeaderMap::new() };
    let params = &message["params"];
    let mut headers = HeaderMap::from_iter([(REVISION_HEADER, encode_header(revision))]);
    let name = params["name"].as_str().or(params["uri"].as_str());
    for (header, text) in [("mcp-method", message["method"].as_str()), ("mcp-name", name)] {
        headers.extend(text.map(|text| (HeaderName::from_static(header), encode_header(text))));
    }
    for (name, schema) in input_schema["properties"].as_object().into_iter().flatten() {
        if let (Some(suffix), Some(value)) = (schema["x-mcp-header"].as_str(), params["arguments"].get(name))
            && let Ok(header) = HeaderName::try_from(format!("mcp-param-{suffix}"))
        {
            headers.insert(header, encode_header(&crate::json::to_plain_text(value)));
        }
    }
    headers
}

fn encode_header(text: &str) -> HeaderValue {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_graphic());
    let text = if is_plain { text.into() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) };
    text.try_into().expect("`text` is printable ASCII")
}
