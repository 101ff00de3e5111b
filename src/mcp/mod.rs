//! The 13 tools over MCP: their schemas, strict decoding, and the rmcp server. This module has no game logic.

mod call_metrics;
mod call_middleware;
mod catalog;
mod decode;
pub(crate) mod envelope;
mod handler;
mod narrow;
mod schema;
mod stdio;

pub use call_middleware::CallLimiter;
pub use catalog::list_tools;
pub use decode::decode_request;
pub use handler::{Handler, STORED_RESPONSE_META_KEY, call_tool, call_tool_with_limits};
pub(crate) use handler::{build_text_result, get_structured_content, handle_call};
pub use stdio::StdioTransport;
