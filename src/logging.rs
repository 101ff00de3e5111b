//! The filters for `tracing` events, which the commands and the simulator share.

use tracing::Metadata;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::{FilterFn, LevelFilter, filter_fn};

/// The environment variable with the filter's directives, such as `debug`.
pub const LOG_VARIABLE: &str = "REDEAL_LOG";

/// Ignores an invalid directive. With no valid one, the level is `info`.
pub fn create_level_filter(directives: &str) -> EnvFilter {
    EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).parse_lossy(directives)
}

/// Dependencies log entire requests and results, including seeds and cards, so their events are filtered out at every
/// level.
pub fn create_target_filter() -> FilterFn<fn(&Metadata<'_>) -> bool> {
    filter_fn(|event| event.target().starts_with("redeal"))
}
