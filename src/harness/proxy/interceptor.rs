//! The part of a proxy that its user writes.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::request::Parts;
use http::{Request, StatusCode};

/// One JSON-RPC message, never a batch, or any other HTTP request.
pub type ProxyMessage = Request<Bytes>;

/// What the client receives for one message.
pub type ProxyReply = Result<Response, TransportFailure>;

/// How the lack of a response appears to the client.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TransportFailure {
    /// The connection is closed. On stdio, that ends the session.
    Disconnection,
    /// Nothing arrives. An HTTP connection is closed after an idle timeout.
    NoResponse,
    /// HTTP status 504, which stdio cannot express.
    GatewayTimeout,
}

/// The reason that the proxy does not pass a request to its interceptor.
#[derive(Debug)]
pub struct ProxyRejection {
    pub status: StatusCode,
    pub message: String,
}

pub trait Interceptor: Send + Sync + 'static {
    /// What the interceptor keeps of a message between its arrival and its reply.
    type Arrival: Send + Sync + 'static;

    /// The maximum size of an HTTP body or a stdio line from the client.
    const MAX_PAYLOAD_BYTES: usize = 16 << 20;

    /// Every message of a batch arrives before the first is handled, since none can depend on another's response.
    fn record_arrival(&self, message: ProxyMessage) -> Self::Arrival;

    /// The future runs to completion even if the client disconnects, so a fault is never partly injected.
    fn handle_message(self: &Arc<Self>, arrival: &Self::Arrival) -> impl Future<Output = ProxyReply> + Send;

    /// Called for each message of a batch whose whole response is lost, because one reply was a transport failure.
    fn record_discarded_reply(&self, _arrival: &Self::Arrival) {}

    fn reject_request(&self, _head: &Parts, rejection: ProxyRejection) -> Response {
        (rejection.status, rejection.message).into_response()
    }
}
