//! Connects a client that can only start a command to an evaluation's HTTP endpoint.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use http::header::CONNECTION;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode};
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::client_config::ClientConfig;
use crate::client::{build_http_client, wire};
use crate::harness::proxy::{
    HttpUpstream, Interceptor, ProxyMessage, ProxyReply, REVISION_HEADER, SESSION_HEADER, Upstream, buffer_response,
    build_mirrored_headers, find_stateless_revision, is_event_stream, serve_stdio,
};
use crate::terminal::print_diagnostic;

struct StdioBridge {
    config_path: PathBuf,
    server_name: Option<String>,
    /// The revision and the session id of the handshake.
    session_headers: Mutex<HeaderMap>,
    /// Cancelled once the handshake is complete.
    initialized: CancellationToken,
    /// Each closes the connection of the stateless request with that id, which is how HTTP cancels one.
    stateless_requests: Mutex<BTreeMap<String, CancellationToken>>,
}

/// Serves standard input and output until the input ends. It reads `config_path` for each message, so it follows a new
/// token. It retries nothing: a failed request becomes a JSON-RPC error.
pub async fn run_bridge(config_path: PathBuf, server_name: Option<String>) -> Result<()> {
    ClientConfig::open(&config_path, server_name.as_deref())?;
    let (session_headers, initialized, stateless_requests) = Default::default();
    let bridge = StdioBridge { config_path, server_name, session_headers, initialized, stateless_requests };
    let (head, ()) = Request::new(()).into_parts();
    serve_stdio(tokio::io::stdin(), tokio::io::stdout(), head, Arc::new(bridge)).await
}

impl Interceptor for StdioBridge {
    /// The message, its JSON, and the token that cancels it.
    type Arrival = (ProxyMessage, Value, CancellationToken);

    fn record_arrival(&self, message: ProxyMessage) -> Self::Arrival {
        let json: Value = serde_json::from_slice(message.body()).unwrap_or_default();
        let (cancellation, mut requests) = (CancellationToken::new(), self.stateless_requests.lock());
        if json["method"] == "notifications/cancelled" {
            if let Some(request) = requests.remove(&json["params"]["requestId"].to_string()) {
                [&request, &cancellation].into_iter().for_each(CancellationToken::cancel);
            }
        } else if let Some(id) = json.get("id").filter(|_| find_stateless_revision(&json).is_some()) {
            requests.insert(id.to_string(), cancellation.clone());
        }
        (message, json, cancellation)
    }

    async fn handle_message(self: &Arc<Self>, (message, json, cancellation): &Self::Arrival) -> ProxyReply {
        if message.method() == Method::GET {
            self.initialized.cancelled().await;
        }
        let forwarded = self.forward_message(message.clone(), json, cancellation);
        Ok(match cancellation.run_until_cancelled(forwarded).await {
            Some(Ok(response)) => response,
            None => StatusCode::ACCEPTED.into_response(),
            Some(Err(error)) => {
                print_diagnostic(format_args!("error: {error:#}"));
                StatusCode::BAD_GATEWAY.into_response()
            }
        })
    }
}

impl StdioBridge {
    async fn forward_message(
        &self,
        mut message: ProxyMessage,
        json: &Value,
        cancellation: &CancellationToken,
    ) -> Result<Response> {
        let ClientConfig { url, token } = ClientConfig::open(&self.config_path, self.server_name.as_deref())?;
        *message.uri_mut() = url.path().parse()?;
        let headers = message.headers_mut();
        *headers = wire::build_headers(&token)?;
        headers.insert(CONNECTION, HeaderValue::from_static("close"));
        headers.extend(self.session_headers.lock().clone());
        headers.extend(build_mirrored_headers(json, &Value::Null));
        if json["method"] == "initialize" {
            [REVISION_HEADER, SESSION_HEADER].iter().for_each(|name| _ = headers.remove(name));
        }
        let response = HttpUpstream { client: build_http_client(&url)?, origin: url }.send_message(message).await?;
        if json["method"] == "notifications/initialized" {
            self.initialized.cancel();
        }
        if is_event_stream(&response) {
            // A stream that breaks, as each does when an episode ends, must not end the client's session.
            let cancelled = cancellation.clone().cancelled_owned();
            return Ok(response.map(|body| {
                let chunks = body.into_data_stream().take_while(|chunk| std::future::ready(chunk.is_ok()));
                Body::from_stream(chunks.take_until(cancelled))
            }));
        }
        let response = buffer_response(response).await?;
        self.stateless_requests.lock().remove(&json["id"].to_string());
        if json["method"] == "initialize" {
            self.record_handshake(response.headers(), response.body());
        }
        Ok(response.map(Body::from))
    }

    fn record_handshake(&self, headers: &HeaderMap, body: &[u8]) {
        let response: Value = serde_json::from_slice(body).unwrap_or_default();
        let revision = response["result"]["protocolVersion"].as_str().and_then(|revision| revision.try_into().ok());
        let values = [(REVISION_HEADER, revision), (SESSION_HEADER, headers.get(SESSION_HEADER).cloned())];
        *self.session_headers.lock() = values.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    }
}
