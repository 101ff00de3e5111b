//! Finds valid calls of a server's tools, and the reads that show each write's effect.

mod arguments;
mod examples;
mod explorer;
mod observers;
mod plan;
mod pool;
mod related_reads;
mod scalars;
mod targets;

pub use arguments::is_idempotency_key;
pub use examples::read_example_calls;
pub use explorer::{DiscoveryOptions, discover_calls};
pub use plan::{CallPlan, DiscoveredWriter, ToolStatus};
pub use related_reads::derive_reads;
