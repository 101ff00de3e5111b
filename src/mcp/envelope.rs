//! Parses the JSON-RPC envelope before rmcp's strict parser runs. This lets both transports accept two inputs
//! that rmcp rejects: a batch, and `"arguments": null`.
//!
//! This module neither builds a JSON tree nor recurses, so its cost is low for any input.

use std::borrow::Cow;
use std::ops::Range;

use bytes::Bytes;
use rmcp::ErrorData;
use rmcp::model::RequestId;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::arena::Tool;
use crate::jsonrpc::{split_batch, trim_payload};

/// An HTTP body, or a line of standard input.
pub enum Payload {
    Single(Envelope),
    Batch(Vec<Envelope>),
}

/// One JSON-RPC message. `id` is `None` and `method` is `Other` if `text` lacks them or is invalid.
pub struct Envelope {
    pub text: Bytes,
    /// The id of a request.
    pub id: Option<RequestId>,
    pub method: Method,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// `tools/call`. The tool is `None` if its name is unknown.
    CallTool(Option<Tool>),
    Other,
}

impl Payload {
    /// Fails only for a batch that is empty or too long. Text that is not JSON is a single message,
    /// so that rmcp's parser reports the error.
    pub fn parse(text: Bytes) -> Result<Self, ErrorData> {
        let text = trim_payload(&text);
        Ok(match split_batch(&text)? {
            Some(members) => Self::Batch(members.into_iter().map(Envelope::parse).collect()),
            None => Self::Single(Envelope::parse(text)),
        })
    }
}

#[derive(Deserialize)]
struct MessageHeader<'a> {
    id: Option<RequestId>,
    #[serde(borrow)]
    method: Cow<'a, str>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct CallParams<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow, default, deserialize_with = "deserialize_preserving_null")]
    arguments: Option<&'a RawValue>,
}

fn deserialize_preserving_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

impl Envelope {
    fn parse(text: Bytes) -> Self {
        let Ok(MessageHeader { id, method, params }) = serde_json::from_slice(&text) else {
            return Self { text, id: None, method: Method::Other };
        };
        if method != "tools/call" {
            return Self { text, id, method: Method::Other };
        }
        let params = params.and_then(|params| serde_json::from_str::<CallParams<'_>>(params.get()).ok());
        let method = Method::CallTool(params.as_ref().and_then(|params| params.name.parse().ok()));
        let null_arguments = params.and_then(|params| params.arguments).filter(|arguments| arguments.get() == "null");
        let text = match null_arguments.and_then(|null| text.subslice_range(null.get().as_bytes())) {
            Some(range) => replace_range(&text, range.into(), b"{}"),
            None => text,
        };
        Self { text, id, method }
    }
}

fn replace_range(text: &[u8], range: Range<usize>, replacement: &[u8]) -> Bytes {
    [&text[..range.start], replacement, &text[range.end..]].concat().into()
}
