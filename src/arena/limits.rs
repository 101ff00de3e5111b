//! The limits that the arena enforces and `describe_arena` publishes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The maximum size of a request body, in bytes.
pub const MAX_BODY_BYTES: usize = 64 * 1024;
/// The maximum number of entries on an audit page.
pub const MAX_PAGE_ENTRIES: u32 = 500;
/// The maximum value of `wait_seconds`.
pub const MAX_WAIT_SECONDS: u32 = 30;
/// The default rate limit for each owner.
pub const DEFAULT_CALLS_PER_SECOND: u32 = 200;

/// The resource limits of one owner.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Limits {
    pub open_tables: u32,
    pub agents: u32,
    /// The maximum number of concurrent long polls on each server.
    pub waiting_reads: u32,
    /// The rate limit on each server. `None` disables it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls_per_second: Option<u32>,
    /// The quota of new idempotency keys in a UTC day. `None` disables it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_keys_per_day: Option<u32>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            open_tables: 100,
            agents: 20,
            waiting_reads: 100,
            calls_per_second: Some(DEFAULT_CALLS_PER_SECOND),
            new_keys_per_day: Some(1_000_000),
        }
    }
}

impl Limits {
    /// Sets `calls_per_second`. Zero disables both the rate limit and `new_keys_per_day`.
    pub fn with_rate_limit(self, calls_per_second: u32) -> Self {
        match calls_per_second {
            0 => Self { calls_per_second: None, new_keys_per_day: None, ..self },
            rate => Self { calls_per_second: Some(rate), ..self },
        }
    }
}
