//! Serves HTTP/1.1 on a socket, with limits on the memory, connections and time that a client can consume.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::connections::{ConnectionPermit, ConnectionRegistry};
use super::header_timeout::{HeaderTimeoutReader, HeaderTimer};
use super::metrics::HttpMetrics;
use super::request_limits;

/// The timeout between requests. It exceeds the keep-alive timeouts of clients and proxies, so that they close
/// first and never write to a connection that is closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(150);
const MAX_HEADER_BYTES: usize = 32 * 1024;
/// Closing a socket with unread input resets it, and the client may then never read the error response. The
/// input is therefore discarded for up to this time before the socket is closed.
const LINGER_TIMEOUT: Duration = Duration::from_secs(2);
/// The time that requests in progress get to complete at shutdown. It exceeds a tool call's timeout.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(8);
/// The maximum number of connections that are concurrently being sent a 503 because of the connection limit.
/// Further connections are closed without a response.
const MAX_REJECTED_CONNECTIONS: usize = 32;

/// Serves `router` until `stop` is cancelled and the requests in progress have completed.
pub async fn serve_http(listener: TcpListener, router: Router, stop: CancellationToken) {
    serve_http_with_metrics(listener, router, HttpMetrics::default(), stop).await;
}

pub(super) async fn serve_http_with_metrics(
    mut listener: TcpListener,
    router: Router,
    metrics: HttpMetrics,
    stop: CancellationToken,
) {
    // `with_state` builds the routes once, instead of for each request.
    let router = router.with_state(());
    let (connections, rejection_permits) =
        (ConnectionRegistry::new(metrics), Arc::new(Semaphore::new(MAX_REJECTED_CONNECTIONS)));
    let mut tasks = JoinSet::new();
    while let Some((stream, _)) = stop.run_until_cancelled(axum::serve::Listener::accept(&mut listener)).await {
        while tasks.try_join_next().is_some() {}
        if let Some(connection_permit) = connections.try_acquire_permit() {
            tasks.spawn(serve_connection(stream, router.clone(), connection_permit, stop.child_token()));
        } else if let Ok(permit) = rejection_permits.clone().try_acquire_owned() {
            tasks.spawn(async move {
                let reject_service = service_fn(|_| async { Ok::<_, !>(request_limits::build_unavailable_response()) });
                _ = timeout(
                    LINGER_TIMEOUT,
                    create_http_builder().serve_connection(TokioIo::new(stream), reject_service),
                )
                .await;
                drop(permit);
            });
        }
    }
    drop(listener);
    if timeout(SHUTDOWN_TIMEOUT, async { while tasks.join_next().await.is_some() {} }).await.is_err() {
        tracing::warn!(connections = tasks.len(), "closing connections that exceeded the shutdown timeout");
        tasks.shutdown().await;
    }
}

async fn serve_connection(
    mut stream: TcpStream,
    router: Router,
    connection_permit: ConnectionPermit,
    stop: CancellationToken,
) {
    _ = stream.set_nodelay(true);
    // Closes a connection whose client has stopped reading, or is unreachable.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(Duration::from_secs(30)));

    let (router, connection_permit, timer) = (&router, &connection_permit, &HeaderTimer::default());
    let service = service_fn(move |request| async move {
        Ok::<_, !>(timer.pause_during(request_limits::handle_request(router.clone(), connection_permit, request)).await)
    });
    let serve_requests = async {
        {
            let (input, output) = stream.split();
            let io = TokioIo::new(tokio::io::join(HeaderTimeoutReader(input, timer), output));
            let mut connection = pin!(create_http_builder().serve_connection(io, service));
            if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                _ = connection.await;
            }
        }
        if connection_permit.has_unread_input.load(Relaxed) {
            _ = timeout(LINGER_TIMEOUT, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
        }
    };
    tokio::select! {
        biased;
        () = serve_requests => {}
        () = connection_permit.wait_for_eviction() => {}
        () = timer.wait_for_expiry() => {}
    }
}

fn create_http_builder() -> http1::Builder {
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT)
        .max_header_size(MAX_HEADER_BYTES)
        .max_buf_size(MAX_HEADER_BYTES);
    builder
}
