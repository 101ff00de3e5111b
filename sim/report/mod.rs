//! Human-readable reports of runs and sweeps.

mod failure;
mod page;
mod rows;
mod run_index;
mod stored_state;
mod summary;
mod timeline;

pub use failure::FailureReport;
pub use page::{RunSource, build_page, is_timeline_page};
pub use summary::SweepSummary;
pub use timeline::build_trace;
