//! Prometheus metrics. They reveal a server's load, so they are served on a separate address.

use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::mcp::CallLimiter;

const OPEN_METRICS_CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The statuses whose series are initialized to 0.
const EXPECTED_STATUSES: [u16; 19] =
    [200, 201, 202, 204, 303, 304, 400, 401, 403, 404, 405, 406, 408, 409, 413, 415, 429, 500, 503];

/// The metrics of one listener.
#[derive(Clone, Default)]
pub(super) struct HttpMetrics {
    pub connections: Gauge,
    pub shed_connections: Counter,
    responses: Family<[(&'static str, u16); 1], Counter>,
}

impl HttpMetrics {
    pub fn record_response(&self, status: StatusCode) {
        self.responses.get_or_create(&[("status", status.as_u16())]).inc();
    }
}

pub(super) fn build_router(http_metrics: &HttpMetrics, call_limiter: &CallLimiter) -> Router {
    let mut registry = Registry::with_prefix("redeal");
    call_limiter.register_metrics(&mut registry);
    for status in EXPECTED_STATUSES {
        _ = http_metrics.responses.get_or_create(&[("status", status)]);
    }
    registry.register("http_responses", "HTTP responses, by status", http_metrics.responses.clone());
    registry.register("connections", "Open connections", http_metrics.connections.clone());
    registry.register(
        "connections_shed",
        "Connections closed because of the connection limit",
        http_metrics.shed_connections.clone(),
    );
    let registry = Arc::new(registry);
    let handle_scrape = move || async move {
        let mut text = String::new();
        encode(&mut text, &registry).expect("writing to a String cannot fail");
        ([(CONTENT_TYPE, OPEN_METRICS_CONTENT_TYPE)], text)
    };
    Router::new().route("/metrics", get(handle_scrape))
}
