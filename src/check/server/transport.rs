//! Carries JSON-RPC messages to a server, and responds to the server's own requests.

use std::io;
use std::sync::Arc;

use axum::response::Response;
use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use http::{HeaderMap, Method, Request, StatusCode, header};
use parking_lot::Mutex;
use reqwest::redirect::Policy;
use serde_json::{Value, json};
use url::Url;

use crate::harness::proxy::{HttpUpstream, ProxyMessage, StdioUpstream, Upstream, read_frames};

const METHOD_NOT_FOUND: i32 = -32601;
const MAX_QUOTED_BYTES: usize = 300;

pub(super) enum ServerChannel {
    Stdio(StdioUpstream),
    Http(HttpUpstream),
}

#[derive(Clone)]
pub(super) struct ClientTransport {
    pub endpoint: Arc<ServerChannel>,
    pub headers: HeaderMap,
    /// The start of the first frame that was not a JSON-RPC message.
    pub invalid_frame: Arc<Mutex<Option<String>>>,
}

impl ServerChannel {
    /// The client follows a redirect only within the origin of `url`, as from `/mcp` to `/mcp/`.
    #[expect(deprecated, reason = "no TLS is used, but reqwest needs a provider")]
    pub fn from_url(url: Url) -> reqwest::Result<Self> {
        _ = rustls::crypto::ring::default_provider().install_default();
        let policy = Policy::custom(|attempt| match attempt.previous() {
            [first] if first.origin() == attempt.url().origin() => attempt.follow(),
            _ => attempt.stop(),
        });
        // A reused connection can have been closed by the server, which would look like a lost response.
        let builder =
            reqwest::Client::builder().tls_certs_only([]).no_proxy().redirect(policy).pool_max_idle_per_host(0);
        Ok(Self::Http(HttpUpstream { client: builder.build()?, origin: url }))
    }

    /// Sends `message` to the server's endpoint, whatever its own path is.
    pub async fn send_message(&self, mut message: ProxyMessage) -> io::Result<Response> {
        match self {
            Self::Stdio(upstream) => upstream.send_message(message).await,
            Self::Http(upstream) => {
                *message.uri_mut() = upstream.origin.as_str().parse().map_err(io::Error::other)?;
                upstream.send_message(message).await
            }
        }
    }
}

impl ClientTransport {
    /// Sends `message`, or with `None` opens the stream of the server's own messages.
    pub async fn send_message(&self, message: Option<&Value>, extra_headers: HeaderMap) -> io::Result<Response> {
        let mut request = Request::builder()
            .method(if message.is_some() { Method::POST } else { Method::GET })
            .header(header::ACCEPT, "application/json, text/event-stream")
            .header(header::CONTENT_TYPE, "application/json")
            .body(message.map_or_default(|message| Bytes::from(message.to_string())))
            .map_err(io::Error::other)?;
        request.headers_mut().extend(self.headers.clone());
        request.headers_mut().extend(extra_headers);
        self.endpoint.send_message(request).await
    }

    /// Reads `stream` until a JSON-RPC response, which it returns. For a failed HTTP request, it returns an error
    /// response.
    pub async fn read_response(&self, stream: Response) -> io::Result<Option<Value>> {
        self.read_next_response(stream.status(), &mut read_frames(stream)).await
    }

    /// Responds to each request in `stream`, until it ends. A response there is that of a cancelled call, and is skipped.
    pub async fn serve_requests(&self, stream: Response) -> io::Result<()> {
        let (status, mut frames) = (stream.status(), read_frames(stream));
        while status.is_success() && self.read_next_response(status, &mut frames).await?.is_some() {}
        Ok(())
    }

    async fn read_next_response(
        &self,
        status: StatusCode,
        frames: &mut (impl Stream<Item = io::Result<Bytes>> + Unpin),
    ) -> io::Result<Option<Value>> {
        let mut body = String::new();
        while let Some(frame) = frames.try_next().await? {
            let message = serde_json::from_slice::<Value>(&frame).unwrap_or_default();
            match (message.get("method"), message.get("id")) {
                (Some(method), Some(id)) => self.respond_to_request(method, id).await?,
                (Some(_), None) => {}
                (None, _) if message.get("jsonrpc").is_some() => return Ok(Some(message)),
                (None, _) => {
                    body = String::from_utf8_lossy(&frame[..frame.len().min(MAX_QUOTED_BYTES)]).into();
                    if status.is_success() {
                        self.invalid_frame.lock().get_or_insert_with(|| body.clone());
                    }
                }
            }
        }
        Ok((!status.is_success()).then(|| json!({"error": {"message": format!("HTTP {status} {body}")}})))
    }

    async fn respond_to_request(&self, method: &Value, id: &Value) -> io::Result<()> {
        let response = if method == "ping" {
            json!({"jsonrpc": "2.0", "id": id, "result": {}})
        } else {
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}})
        };
        self.send_message(Some(&response), HeaderMap::new()).await.map(drop)
    }
}
