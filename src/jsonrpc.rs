//! JSON-RPC batches and errors, on unparsed messages.

use bytes::Bytes;
use rmcp::ErrorData;
use rmcp::model::{RequestId, ServerJsonRpcMessage};
use serde_json::value::RawValue;

/// Bounds the size of a batch's response.
pub const MAX_BATCH_MESSAGES: usize = 32;

/// Removes a byte order mark and surrounding whitespace.
pub fn trim_payload(text: &Bytes) -> Bytes {
    text.slice_ref(text.trim_prefix("\u{feff}".as_bytes()).trim_ascii())
}

/// Returns the members of the trimmed `text`, or `None` if it is not a JSON array. Fails for a batch that is empty or
/// too long.
pub fn split_batch(text: &Bytes) -> Result<Option<Vec<Bytes>>, ErrorData> {
    let members = text.starts_with(b"[").then(|| serde_json::from_slice::<Vec<&RawValue>>(text).ok()).flatten();
    let Some(members) = members else { return Ok(None) };
    if !(1..=MAX_BATCH_MESSAGES).contains(&members.len()) {
        return Err(ErrorData::invalid_request(format!("A batch has 1 to {MAX_BATCH_MESSAGES} messages."), None));
    }
    Ok(Some(members.iter().map(|member| text.slice_ref(member.get().as_bytes())).collect()))
}

/// Serializes a JSON-RPC error response.
pub fn encode_error(error: ErrorData, id: Option<RequestId>) -> Bytes {
    crate::json::to_string(&ServerJsonRpcMessage::error(error, id)).into()
}

/// Serializes a batch's response. Returns `None` if the batch had only notifications, which get no response.
pub fn encode_batch(responses: &[Bytes]) -> Option<Bytes> {
    (!responses.is_empty()).then(|| [b"[", &*responses.join(&b','), b"]"].concat().into())
}
