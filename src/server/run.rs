//! Runs a server on a real network, including its graceful shutdown.

use std::sync::Arc;

use axum::Extension;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::endpoint::AdmissionController;
use super::listen::{serve_http, serve_http_with_metrics};
use super::metrics::HttpMetrics;
use super::{Server, metrics};
use crate::mcp::CallLimiter;

impl Server {
    /// Serves the routes on `listener` and `/metrics` on `metrics_listener`, and runs the timers.
    ///
    /// When `stop` is cancelled, the server stops accepting requests and cancels every long poll. This returns
    /// once the requests in progress and their commits have completed.
    pub async fn serve_until_stopped(
        &self,
        listener: TcpListener,
        metrics_listener: Option<TcpListener>,
        stop: CancellationToken,
    ) {
        let runtime = &self.dependencies.runtime;
        let (http_metrics, call_limiter) = (HttpMetrics::default(), Arc::new(CallLimiter::new(runtime.clone())));
        let mut router = self.build_router().layer(Extension(call_limiter.clone()));
        if self.dependencies.limits.calls_per_second.is_some() {
            router = router.layer(Extension(Arc::new(AdmissionController::new(runtime.clone()))));
        }
        let format_address = |listener: &TcpListener| listener.local_addr().ok().map(tracing::field::display);
        tracing::info!(
            address = format_address(&listener),
            metrics = metrics_listener.as_ref().and_then(format_address),
            "listening"
        );
        // Calls are counted from when this router is built, so that precedes the first request.
        let metrics_endpoint =
            metrics_listener.map(|listener| (listener, metrics::build_router(&http_metrics, &call_limiter)));
        let metrics_server = async {
            if let Some((listener, router)) = metrics_endpoint {
                serve_http(listener, router, stop.clone()).await;
            }
        };
        // Both tasks are spawned, so that they run on the worker threads and not on the thread that awaits
        // this future.
        let http_task = tokio::spawn(serve_http_with_metrics(listener, router, http_metrics.clone(), stop.clone()));
        let (arena, stop_timers) = (self.arena.clone(), stop.clone());
        let timer_task = tokio::spawn(async move { arena.run_timers_until(stop_timers).await });
        let _stop_if_dropped = stop.drop_guard_ref();
        // A server that fires no deadlines must not appear healthy, so a panic in either task is propagated.
        let tasks = async { tokio::try_join!(http_task, timer_task).expect("the server's own tasks do not panic") };
        tokio::join!(tasks, metrics_server);
        call_limiter.wait_until_idle().await;
        tracing::info!("stopped");
    }
}
