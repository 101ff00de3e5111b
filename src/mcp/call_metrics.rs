//! Prometheus metrics of tool calls.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};
use strum::VariantArray;

use crate::arena::{Tool, ToolResponse};
use crate::error::ErrorCode;

/// The values of the `outcome` label, besides the error codes.
const OUTCOME_OK: &str = "ok";
const OUTCOME_CANCELLED: &str = "cancelled";

type MetricLabels<const N: usize> = [(&'static str, &'static str); N];

pub(super) struct CallMetrics {
    call_counts: Family<MetricLabels<2>, Counter>,
    stored_response_count: Counter,
    durations: Family<MetricLabels<1>, Histogram>,
}

impl CallMetrics {
    /// Every series is initialized to 0, since `rate()` misses the increment that creates a series.
    pub fn new() -> Self {
        let metrics = Self {
            call_counts: Family::default(),
            stored_response_count: Counter::default(),
            durations: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.000_25, 2.0, 16))),
        };
        for tool in Tool::VARIANTS.iter().map(<&str>::from) {
            for outcome in ErrorCode::VARIANTS.iter().map(<&str>::from).chain([OUTCOME_OK, OUTCOME_CANCELLED]) {
                _ = metrics.call_counts.get_or_create(&[("tool", tool), ("outcome", outcome)]);
            }
            _ = metrics.durations.get_or_create(&[("tool", tool)]);
        }
        metrics
    }

    pub fn register_series(&self, registry: &mut Registry) {
        registry.register("calls", "Tool calls, by tool and outcome", self.call_counts.clone());
        registry.register(
            "stored_answers",
            "Retries that received a stored response",
            self.stored_response_count.clone(),
        );
        let help = "Duration of tool calls, excluding long polls";
        registry.register_with_unit("call_duration", help, Unit::Seconds, self.durations.clone());
    }

    /// `response` is `None` for a cancelled call, and `duration` is `None` for a long poll.
    pub fn record_call(&self, tool: Tool, response: Option<&ToolResponse>, duration: Option<Duration>) {
        let tool = <&str>::from(tool);
        self.call_counts.get_or_create(&[("tool", tool), ("outcome", classify_outcome(response))]).inc();
        if response.is_some_and(|response| response.is_stored) {
            self.stored_response_count.inc();
        }
        if let Some(duration) = duration {
            self.durations.get_or_create(&[("tool", tool)]).observe(duration.as_secs_f64());
        }
    }
}

pub(super) fn classify_outcome(response: Option<&ToolResponse>) -> &'static str {
    response.map_or(OUTCOME_CANCELLED, |response| response.error_code().map_or(OUTCOME_OK, Into::into))
}
