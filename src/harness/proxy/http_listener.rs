//! The proxy's HTTP listener. It reports even an oversized request to the interceptor, so that each can be recorded.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use axum::serve::Listener;
use bytes::Bytes;
use futures::FutureExt;
use http::header::CONNECTION;
use http::{Request, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::dispatch::dispatch_payload;
use super::interceptor::{Interceptor, ProxyRejection, TransportFailure};

/// The connection limit per proxy, because proxies share the process's file descriptors. Further connections wait.
const MAX_CONNECTIONS: usize = 256;
/// Connections beyond this count close after one response, so that idle ones cannot reach the limit.
const MAX_KEEP_ALIVE_CONNECTIONS: usize = MAX_CONNECTIONS / 2;
/// How long a connection stays open without a response. It simulates a gateway's idle timeout.
const NO_RESPONSE_DURATION: Duration = Duration::from_secs(10);
/// Closing a socket that has unread input resets it, and the client may then miss the response.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(2);

/// Serves clients until the future is dropped, which closes every connection.
pub async fn serve_http(mut listener: TcpListener, interceptor: Arc<impl Interceptor>) -> ! {
    let mut connections = JoinSet::new();
    loop {
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        let (stream, _) = Listener::accept(&mut listener).await;
        _ = stream.set_nodelay(true);
        while connections.try_join_next().is_some() {}
        let (interceptor, keep_alive) = (interceptor.clone(), connections.len() < MAX_KEEP_ALIVE_CONNECTIONS);
        let service = service_fn(move |request| handle_request(interceptor.clone(), request).map(Ok::<_, !>));
        connections.spawn(http1::Builder::new().keep_alive(keep_alive).serve_connection(TokioIo::new(stream), service));
    }
}

async fn handle_request<I: Interceptor>(interceptor: Arc<I>, request: Request<Incoming>) -> Response {
    let (head, body) = request.into_parts();
    let body = match read_body(body, I::MAX_PAYLOAD_BYTES).await {
        Ok(body) => body,
        Err(rejection) => {
            return ([(CONNECTION, "close")], interceptor.reject_request(&head, rejection)).into_response();
        }
    };
    match dispatch_payload(&interceptor, head, &body).await {
        Ok(response) => response,
        Err(TransportFailure::GatewayTimeout) => StatusCode::GATEWAY_TIMEOUT.into_response(),
        Err(TransportFailure::Disconnection) => build_aborted_response(),
        Err(TransportFailure::NoResponse) => {
            tokio::time::sleep(NO_RESPONSE_DURATION).await;
            build_aborted_response()
        }
    }
}

async fn read_body(mut body: Incoming, max_bytes: usize) -> Result<Bytes, ProxyRejection> {
    let is_too_large = match Limited::new(&mut body, max_bytes).collect().await {
        Ok(collected) => return Ok(collected.to_bytes()),
        Err(error) => error.is::<LengthLimitError>(),
    };
    if !is_too_large {
        return Err(ProxyRejection {
            status: StatusCode::BAD_REQUEST,
            message: "The request body is incomplete.".into(),
        });
    }
    _ = tokio::time::timeout(DISCARD_TIMEOUT, async { while let Some(Ok(_)) = body.frame().await {} }).await;
    let message = format!("A request body has at most {max_bytes} bytes.");
    Err(ProxyRejection { status: StatusCode::PAYLOAD_TOO_LARGE, message })
}

/// Builds a response whose body stream fails, which makes hyper close the connection.
fn build_aborted_response() -> Response {
    Body::from_stream(futures::stream::iter([Err::<Bytes, _>(io::Error::other("injected disconnection"))]))
        .into_response()
}

/// Raises the soft limit on file descriptors to what `proxy_count` concurrent proxies can use.
pub fn reserve_file_descriptors(proxy_count: usize) {
    cfg_select! {
        unix => {
            use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
            // Each proxy also has a runtime, a listener and a child process's pipes.
            let required = (proxy_count as u64 + 1) * (MAX_CONNECTIONS as u64 + 32);
            let limit = getrlimit(Resource::Nofile);
            if limit.current.is_some_and(|current| current < required) {
                let current = Some(required.min(limit.maximum.unwrap_or(required)));
                _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
            }
        }
        _ => _ = proxy_count,
    }
}
