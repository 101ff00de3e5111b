//! `/healthz`: whether this server can read from and write to its database.

use std::time::Duration;

use axum::extract::State;
use axum::response::IntoResponse;
use futures::future::try_join;
use http::StatusCode;
use http::header::CACHE_CONTROL;

use crate::arena::Dependencies;

const HEALTH_CHECK_TIMEOUT: Duration = Duration::from_secs(2);

/// The endpoint is unauthenticated, so the response omits the cause of a failure, which is logged.
pub(super) async fn check_health(State(dependencies): State<Dependencies>) -> impl IntoResponse {
    let checks = try_join(dependencies.database.ping_database(), dependencies.database.check_writable());
    let (status, text) = match dependencies.runtime.run_with_timeout(HEALTH_CHECK_TIMEOUT, checks).await {
        Ok(Ok(_)) => (StatusCode::OK, "ok\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the database is unavailable\n"),
    };
    (status, [(CACHE_CONTROL, "no-store")], text)
}
