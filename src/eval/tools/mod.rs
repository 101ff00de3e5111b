//! Episodes on the user's own MCP servers and tasks.
//!
//! `episode` starts the servers of a [`ToolSuite`] behind `proxy`, which passes each message through a `link`. `writes`
//! observes the effect of each call that may write, and injects the fault. `baseline` learns from fault-free episodes
//! which effects a task has, and compares each episode with that.

mod baseline;
mod episode;
mod link;
mod proxy;
mod suite;
mod task_file;
mod writes;

pub(super) use baseline::{BASELINE_COUNT, TaskBaseline};
pub(super) use episode::{ToolEpisode, ToolEpisodeServer};
pub use suite::{SuiteOptions, ToolSuite};
pub use task_file::TaskFile;
pub(super) use writes::WriteFaultPlan;
