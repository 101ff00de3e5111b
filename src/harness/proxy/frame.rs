//! Raw JSON-RPC frames, and their encoding in an HTTP response.

use std::io;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use http::header::CONTENT_TYPE;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use sse_stream::SseStream;

/// The maximum size of one frame from a server.
pub(super) const MAX_FRAME_BYTES: usize = 64 << 20;
const EVENT_STREAM: &str = "text/event-stream";

/// The fields by which a frame is routed. They are `None` if the frame is not a JSON object.
#[derive(Default, Deserialize)]
pub struct FrameHeader {
    jsonrpc: Option<IgnoredAny>,
    id: Option<Value>,
    method: Option<IgnoredAny>,
    result: Option<IgnoredAny>,
}

impl FrameHeader {
    pub fn parse(frame: &[u8]) -> Self {
        serde_json::from_slice(frame).unwrap_or_default()
    }

    /// Whether the frame is a request or a notification.
    pub fn has_method(&self) -> bool {
        self.method.is_some()
    }

    pub fn request_id(&self) -> Option<&Value> {
        self.id.as_ref().filter(|_| self.method.is_some())
    }

    /// A line of a server's log can have an `id` too.
    pub fn response_id(&self) -> Option<&Value> {
        self.id.as_ref().filter(|_| self.method.is_none() && (self.jsonrpc.is_some() || self.result.is_some()))
    }
}

/// Returns the data of each server-sent event in `response`, or else its whole body. Empty frames are skipped.
pub fn read_frames(response: Response) -> BoxStream<'static, io::Result<Bytes>> {
    let frames = if is_event_stream(&response) {
        let events = SseStream::new(response.into_body()).map_err(|error| match error {
            sse_stream::Error::Body(source) => io::Error::other(source.to_string()),
            error => io::Error::other(error.to_string()),
        });
        events.map_ok(|event| event.data.unwrap_or_default().into()).boxed()
    } else {
        stream::once(axum::body::to_bytes(response.into_body(), MAX_FRAME_BYTES)).map_err(io::Error::other).boxed()
    };
    frames.try_filter(|frame: &Bytes| std::future::ready(!frame.is_empty())).boxed()
}

pub fn is_event_stream(response: &Response) -> bool {
    response.headers().get(CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(EVENT_STREAM.as_bytes()))
}

/// Each of `frames` must be one line. An error closes the connection.
pub(super) fn build_event_stream(frames: impl Stream<Item = io::Result<String>> + Send + 'static) -> Response {
    let events = frames.map_ok(|frame| format!("data: {frame}\n\n"));
    ([(CONTENT_TYPE, EVENT_STREAM)], Body::from_stream(events)).into_response()
}

/// Returns `frame` on one line. In JSON, a line break can only be insignificant whitespace.
pub(super) fn to_single_line(frame: &[u8]) -> String {
    String::from_utf8_lossy(frame).replace(['\r', '\n'], " ")
}
