//! A stdio server behind a proxy. It responds as a Streamable HTTP server would.

use std::io;
use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use futures::channel::mpsc;
use futures::{SinkExt, StreamExt};
use http::{Method, StatusCode};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead, FramedWrite, LinesCodec};
use tokio_util::task::AbortOnDropHandle;

use super::frame::{FrameHeader, MAX_FRAME_BYTES, build_event_stream, to_single_line};
use super::interceptor::ProxyMessage;
use super::upstream::Upstream;

/// The frames that a stream buffers for a client that does not read. Later notifications are dropped.
const STREAM_CAPACITY: usize = 1_024;
const MAX_UNDELIVERED_FRAMES: usize = 16;
const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";

type FrameSender = mpsc::Sender<io::Result<String>>;

/// A request's stream has its progress notifications and its response. The latest GET's stream has the server's other
/// messages; without one, they go to the newest request's stream, or wait for a GET.
///
/// Dropping this value closes the server's standard input.
pub struct StdioUpstream {
    input: tokio::sync::Mutex<FramedWrite<Box<dyn AsyncWrite + Send + Unpin>, LinesCodec>>,
    /// `None` once the server has closed its standard output.
    routes: Arc<Mutex<Option<FrameRoutes>>>,
    _reader_task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct FrameRoutes {
    /// In order of sending. Of several with one id, the first gets the next response.
    pending_requests: Vec<PendingRequest>,
    subscriber: Option<FrameSender>,
    undelivered_frames: Vec<String>,
}

struct PendingRequest {
    id: Value,
    progress_token: Option<Value>,
    sender: FrameSender,
}

impl StdioUpstream {
    pub fn new(
        input: impl AsyncWrite + Send + Unpin + 'static,
        output: impl AsyncRead + Send + Unpin + 'static,
    ) -> Self {
        let routes = Arc::new(Mutex::new(Some(FrameRoutes::default())));
        let input = FramedWrite::new(Box::new(input) as Box<_>, LinesCodec::new()).into();
        let reader_task = AbortOnDropHandle::new(tokio::spawn(route_output(output, routes.clone())));
        Self { input, routes, _reader_task: reader_task }
    }

    /// Closes the server's standard input, and keeps reading its output.
    pub async fn close_input(&self) {
        *self.input.lock().await.get_mut() = Box::new(tokio::io::sink());
    }

    /// Calls `add_route` with the sender of a new stream, and returns the stream as server-sent events.
    fn open_stream(&self, add_route: impl FnOnce(&mut FrameRoutes, FrameSender)) -> io::Result<Response> {
        let (sender, receiver) = mpsc::channel(STREAM_CAPACITY);
        add_route(self.routes.lock().as_mut().ok_or_else(create_closed_error)?, sender);
        Ok(build_event_stream(receiver))
    }
}

impl Upstream for StdioUpstream {
    async fn send_message(&self, message: ProxyMessage) -> io::Result<Response> {
        match *message.method() {
            Method::POST => {}
            Method::GET => return self.open_stream(FrameRoutes::set_subscriber),
            _ => return Ok(StatusCode::METHOD_NOT_ALLOWED.into_response()),
        }
        let (frame, mut input) = (message.body(), self.input.lock().await);
        let response = match FrameHeader::parse(frame).request_id().cloned() {
            None => {
                // A server does not respond to a cancelled request, and a later one can have the same id.
                if let Some(id) = find_value(frame, "/params/requestId")
                    && let Some(routes) = &mut *self.routes.lock()
                {
                    routes.pending_requests.retain(|request| request.id != id);
                }
                StatusCode::ACCEPTED.into_response()
            }
            Some(id) => self.open_stream(|routes, sender| {
                let progress_token = find_value(frame, "/params/_meta/progressToken");
                routes.pending_requests.push(PendingRequest { id, progress_token, sender });
            })?,
        };
        input.send(to_single_line(frame)).await.map_err(io::Error::other)?;
        Ok(response)
    }
}

async fn route_output(output: impl AsyncRead + Unpin, routes: Arc<Mutex<Option<FrameRoutes>>>) {
    // Unlike `LinesCodec`, this one accepts a log line that is not UTF-8.
    let codec = AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MAX_FRAME_BYTES);
    let mut lines = FramedRead::new(output, codec);
    let is_too_long = loop {
        let line = match lines.next().await {
            Some(Ok(line)) => String::from_utf8_lossy(line.trim_ascii_end()).into_owned(),
            end => break matches!(end, Some(Err(AnyDelimiterCodecError::MaxChunkLengthExceeded))),
        };
        routes.lock().as_mut().expect("only this task removes the routes").route_frame(line);
    };
    for request in routes.lock().take().into_iter().flat_map(|routes| routes.pending_requests) {
        let length_error =
            || io::Error::other(format!("the server wrote a line of over {} MiB", MAX_FRAME_BYTES >> 20));
        send_last_item(&request.sender, Err(if is_too_long { length_error() } else { create_closed_error() }));
    }
}

impl FrameRoutes {
    fn set_subscriber(&mut self, mut sender: FrameSender) {
        self.undelivered_frames.drain(..).for_each(|frame| _ = sender.try_send(Ok(frame)));
        self.subscriber = Some(sender);
    }

    fn route_frame(&mut self, frame: String) {
        let header = FrameHeader::parse(frame.as_bytes());
        if let Some(index) = self.pending_requests.iter().position(|request| Some(&request.id) == header.response_id())
        {
            return send_last_item(&self.pending_requests.remove(index).sender, Ok(frame));
        }
        let params = find_value(frame.as_bytes(), "/params").unwrap_or_default();
        let (token, subscription) = (params.get("progressToken"), &params["_meta"][SUBSCRIPTION_KEY]);
        let is_related = |request: &PendingRequest| {
            token.is_some() && request.progress_token.as_ref() == token || request.id == *subscription
        };
        let subscriber = self.subscriber.as_mut().filter(|sender| !sender.is_closed());
        let sender = match self.pending_requests.iter().position(is_related) {
            Some(index) => Some(&mut self.pending_requests[index].sender),
            None if subscriber.is_some() || !header.has_method() => subscriber,
            None => {
                self.pending_requests.iter_mut().map(|request| &mut request.sender).rfind(|sender| !sender.is_closed())
            }
        };
        match sender {
            Some(sender) => _ = sender.try_send(Ok(frame)),
            None if header.has_method() && self.undelivered_frames.len() < MAX_UNDELIVERED_FRAMES => {
                self.undelivered_frames.push(frame)
            }
            None => {}
        }
    }
}

/// Sends `item` even if the stream is full: each clone of a sender has a slot of its own.
fn send_last_item(sender: &FrameSender, item: io::Result<String>) {
    _ = sender.clone().try_send(item);
}

fn find_value(frame: &[u8], pointer: &str) -> Option<Value> {
    serde_json::from_slice::<Value>(frame).ok()?.pointer_mut(pointer).map(Value::take)
}

fn create_closed_error() -> io::Error {
    io::Error::new(io::ErrorKind::BrokenPipe, "the server closed its standard output")
}
