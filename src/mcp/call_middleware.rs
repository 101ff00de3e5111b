//! Middleware for tool calls: a concurrency limit, a timeout, logging and metrics.

use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use prometheus_client::registry::Registry;
use tokio::sync::Semaphore;

use super::call_metrics::{CallMetrics, classify_outcome};
use crate::arena::{Tool, ToolResponse};
use crate::error::{ErrorCode, ToolError};
use crate::runtime::Runtime;

/// Long polls do not count toward this limit: they are idle while they wait, and have a separate limit.
const MAX_CONCURRENT_CALLS: u32 = 1_024;
/// A call's timeout, in addition to its `wait_seconds`.
const CALL_TIMEOUT: Duration = Duration::from_secs(5);

pub struct CallLimiter {
    runtime: Arc<dyn Runtime>,
    permits: Semaphore,
    max_concurrent_calls: u32,
    metrics: OnceLock<CallMetrics>,
}

impl CallLimiter {
    pub fn new(runtime: Arc<dyn Runtime>) -> Self {
        Self::new_with_limit(runtime, MAX_CONCURRENT_CALLS)
    }

    /// Replaces the default limit on concurrent calls with `max_concurrent_calls`.
    pub fn new_with_limit(runtime: Arc<dyn Runtime>, max_concurrent_calls: u32) -> Self {
        let permits = Semaphore::new(max_concurrent_calls as usize);
        Self { runtime, permits, max_concurrent_calls, metrics: OnceLock::new() }
    }

    /// Registers the metrics, and starts recording them.
    pub fn register_metrics(&self, registry: &mut Registry) {
        self.metrics.get_or_init(CallMetrics::new).register_series(registry);
    }

    /// Waits until no call is in progress, including calls whose client has disconnected.
    pub async fn wait_until_idle(&self) {
        _ = self.permits.acquire_many(self.max_concurrent_calls).await;
    }

    /// Runs `call` under the limits and records its metrics. `call` returns `None` if its client cancelled it.
    /// It is pinned by the caller, since each layer that took it by value would hold another copy of its large state.
    pub(super) async fn run_call(
        &self,
        tool: Tool,
        wait_duration: Duration,
        call: Pin<&mut impl Future<Output = Option<ToolResponse>>>,
    ) -> Option<ToolResponse> {
        let start_time = self.runtime.now();
        let response = self
            .run_with_limits(start_time, wait_duration, call)
            .await
            .unwrap_or_else(|error| Some(ToolResponse::from(&error)));
        let measure_duration = || self.runtime.now() - start_time;

        // Arguments and results are not logged, because they contain seeds, idempotency keys and cards.
        tracing::debug!(
            tool = <&str>::from(tool),
            outcome = classify_outcome(response.as_ref()),
            stored = response.as_ref().is_some_and(|response| response.is_stored),
            elapsed = ?measure_duration(),
            "completed a tool call"
        );
        if let Some(metrics) = self.metrics.get() {
            metrics.record_call(tool, response.as_ref(), wait_duration.is_zero().then(measure_duration));
        }
        response
    }

    async fn run_with_limits(
        &self,
        start_time: Instant,
        wait_duration: Duration,
        call: Pin<&mut impl Future<Output = Option<ToolResponse>>>,
    ) -> Result<Option<ToolResponse>, ToolError> {
        let build_overload_error =
            |_| ErrorCode::Unavailable.with_message("The server is overloaded. Retry the same request after a delay.");
        let _permit = self.permits.try_acquire_many(wait_duration.is_zero().into()).map_err(build_overload_error)?;
        // A commit that this timeout cancels is applied atomically or not at all, so its outcome is unknown:
        // `UNAVAILABLE`.
        self.runtime.run_with_deadline(start_time + wait_duration + CALL_TIMEOUT, call).await.map_err(|_| {
            tracing::warn!("a tool call timed out after {CALL_TIMEOUT:?}");
            ErrorCode::Unavailable.into()
        })
    }
}
