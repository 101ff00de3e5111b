//! A proxy that injects network faults into real MCP traffic.
//!
//! A listener ([`serve_http`] or [`serve_stdio`]) passes each of a client's messages to an [`Interceptor`], which
//! records it, chooses a fault, and sends it through a [`FaultInjector`] to an [`Upstream`] server. Inside the proxy a
//! message is an HTTP request whatever its transport, and its body is the client's raw JSON-RPC frame. The proxy does not
//! validate frames or assume that their ids are unique.

#![expect(clippy::disallowed_methods, reason = "the proxy forwards real traffic")]

mod dispatch;
mod frame;
mod headers;
mod http_listener;
mod injector;
mod interceptor;
mod responder;
mod stdio_listener;
mod stdio_upstream;
mod upstream;

pub use frame::{FrameHeader, is_event_stream, read_frames};
pub use headers::{REVISION_HEADER, SESSION_HEADER, build_mirrored_headers, find_stateless_revision};
pub use http_listener::{reserve_file_descriptors, serve_http};
pub use injector::FaultInjector;
pub use interceptor::{Interceptor, ProxyMessage, ProxyRejection, ProxyReply, TransportFailure};
pub use responder::Responder;
pub use stdio_listener::serve_stdio;
pub use stdio_upstream::StdioUpstream;
pub use upstream::{HttpUpstream, Upstream, buffer_response};
