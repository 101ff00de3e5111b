//! A server whose client is someone else's, behind a proxy.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use axum::response::Response;
use http::HeaderMap;
use http::header::{ACCEPT_ENCODING, AUTHORIZATION};

use super::client::McpClient;
use super::instance::ServerInstance;
use super::transport::ServerChannel;
use crate::harness::proxy::{ProxyMessage, REVISION_HEADER, SESSION_HEADER};

/// Far above the ids that the other client counts from 0 or 1, and exact in a JSON number.
const FIRST_REQUEST_ID: u64 = 1 << 40;
const REQUEST_IDS_PER_CLIENT: u64 = 1 << 10;

pub struct ProxiedServer {
    pub instance: ServerInstance,
    credentials: HeaderMap,
    next_request_id: AtomicU64,
}

impl ProxiedServer {
    pub(super) fn new(instance: ServerInstance, credentials: HeaderMap) -> Self {
        Self { instance, credentials, next_request_id: FIRST_REQUEST_ID.into() }
    }

    pub fn is_stdio(&self) -> bool {
        matches!(*self.instance.endpoint, ServerChannel::Stdio(_))
    }

    /// Sends `message` with the server's credentials instead of the proxy's.
    pub async fn forward_message(&self, mut message: ProxyMessage) -> io::Result<Response> {
        let headers = message.headers_mut();
        [AUTHORIZATION, ACCEPT_ENCODING].iter().for_each(|name| _ = headers.remove(name));
        headers.extend(self.credentials.clone());
        self.instance.endpoint.send_message(message).await
    }

    /// Returns a client in the session of the request with `request_headers`. It makes no handshake, since a stdio
    /// server accepts only one, and an HTTP server can keep its state per session.
    pub fn attach_client(&self, request_headers: &HeaderMap, is_stateless: bool) -> McpClient {
        let mut headers = self.credentials.clone();
        for name in [REVISION_HEADER, SESSION_HEADER] {
            headers.extend(request_headers.get(&name).map(|value| (name, value.clone())));
        }
        let first_request_id = self.next_request_id.fetch_add(REQUEST_IDS_PER_CLIENT, Relaxed);
        McpClient::new(self.instance.create_transport(headers), is_stateless, first_request_id)
    }
}
