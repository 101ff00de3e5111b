//! Transports that send one tool call to an arena. None of them retries.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http::HeaderMap;
use serde::Serialize;
use serde_json::Value;
use url::Url;

use super::wire::{self, TransportError};
use crate::arena::{Arena, Request, ToolResponse};
use crate::ids::OwnerId;

/// The default timeout of a call. It exceeds the longest long poll, `MAX_WAIT_SECONDS`.
const CALL_TIMEOUT: Duration = Duration::from_secs(40);

#[async_trait]
pub trait Connection: Send + Sync {
    async fn call_tool(&self, request: &Request) -> Result<ToolResponse, TransportError>;
}

/// A Streamable HTTP connection with a bearer token. Clones share one connection pool.
#[derive(Clone)]
pub struct HttpConnection {
    client: reqwest::Client,
    url: Url,
    headers: HeaderMap,
    timeout: Duration,
}

impl HttpConnection {
    /// `url` is the MCP endpoint, such as `http://127.0.0.1:7878/mcp`.
    pub fn new(url: Url, token: &str) -> anyhow::Result<Self> {
        Ok(Self { client: build_http_client(&url)?, url, headers: wire::build_headers(token)?, timeout: CALL_TIMEOUT })
    }

    /// Sets the timeout of each call.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sends `params`, which may have any `name` and `arguments`, without validating them.
    pub async fn send_raw_request(&self, params: &(impl Serialize + Sync)) -> Result<ToolResponse, TransportError> {
        let to_transport_error = |error: reqwest::Error| TransportError(format!("{:#}", anyhow::Error::from(error)));
        let post = self.client.post(self.url.clone()).headers(self.headers.clone()).timeout(self.timeout);
        let response = post.body(wire::encode_request(1, params)).send().await.map_err(to_transport_error)?;
        wire::decode_http_response(response.status(), &response.bytes().await.map_err(to_transport_error)?)
    }
}

#[async_trait]
impl Connection for HttpConnection {
    async fn call_tool(&self, request: &Request) -> Result<ToolResponse, TransportError> {
        self.send_raw_request(request).await
    }
}

/// Builds an HTTP client for the server at `url`.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone")]
pub fn build_http_client(url: &Url) -> reqwest::Result<reqwest::Client> {
    // `install_default` fails only if a provider is already installed.
    _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = reqwest::Client::builder();
    if url.scheme() == "http" {
        // Plain HTTP needs no root certificates, and loading the system's takes longer than playing a game.
        builder = builder.tls_certs_only([]);
    }
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
        builder = builder.no_proxy();
    }
    builder.build()
}

/// A connection to an arena in this process. It calls `mcp::call_tool`, as the MCP handler does.
#[derive(Clone)]
pub struct InProcessConnection {
    pub arena: Arc<Arena>,
    pub owner: OwnerId,
}

#[async_trait]
impl Connection for InProcessConnection {
    async fn call_tool(&self, request: &Request) -> Result<ToolResponse, TransportError> {
        let params = serde_json::to_value(request).expect("a `Request` serializes to JSON");
        let Value::Object(mut params) = params else { unreachable!("a `Request` is a JSON object") };
        let Some(Value::Object(arguments)) = params.remove("arguments") else {
            unreachable!("`arguments` is an object")
        };
        Ok(crate::mcp::call_tool(&self.arena, self.owner, request.tool(), arguments).await)
    }
}
