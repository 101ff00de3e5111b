//! The retrying client, shared by the simulator, the evaluator, the benchmarks and the tests.
//!
//! [`wire`] encodes requests and decodes responses, a [`Connection`] sends one call, [`policy`] chooses an
//! action, and [`RetryingClient`] implements the loop that `describe_arena` recommends.

mod connection;
pub mod policy;
mod retrying_client;
pub mod wire;

pub use connection::{Connection, HttpConnection, InProcessConnection, build_http_client};
pub use retrying_client::{ClientError, DiscoveryResult, RetryingClient, Task};
pub use wire::TransportError;
