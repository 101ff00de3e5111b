//! The rmcp server handler for the tools, shared by HTTP and stdio.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{Either, select};
use rmcp::handler::server::common::reject_cursor;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    MetaObject, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::call_middleware::CallLimiter;
use super::catalog::list_tools;
use super::decode::decode_request;
use crate::arena::{Arena, MAX_WAIT_SECONDS, Tool, ToolResponse};
use crate::error::{ErrorCode, ToolError};
use crate::ids::OwnerId;

/// The `_meta` key that marks a stored response, which is read from the request's receipt.
pub const STORED_RESPONSE_META_KEY: &str = "redeal/stored_answer";

/// The tool list is the same for every owner, and changes only with a release.
const TOOL_LIST_TTL_MS: u64 = 60 * 60 * 1_000;

const INSTRUCTIONS: &str = "Redeal is an arena of casino-style games, played for points with no monetary value. \
    Call describe_arena first: it returns the games, the error codes and the client loop.";

/// The single entry point for a tool call from an authenticated owner.
pub async fn call_tool(arena: &Arena, owner: OwnerId, tool: Tool, arguments: Map<String, Value>) -> ToolResponse {
    let response = async {
        arena.check_rate_limit(owner)?;
        arena.handle_request(owner, &decode_request(tool, arguments)?).await
    };
    response.await.unwrap_or_else(|error| ToolResponse::from(&error))
}

/// Like [`call_tool`], under the concurrency limit and the timeout of `call_limiter`.
pub async fn call_tool_with_limits(
    arena: &Arena,
    call_limiter: &CallLimiter,
    owner: OwnerId,
    tool: Tool,
    arguments: Map<String, Value>,
) -> ToolResponse {
    let wait_duration = parse_wait_duration(tool, &arguments);
    let call = pin!(async { Some(call_tool(arena, owner, tool, arguments).await) });
    call_limiter.run_call(tool, wait_duration, call).await.expect("`call` returns `Some`")
}

/// Handles a transport's call. `extensions` has the caller's [`OwnerId`], or else the [`ToolError`] that prevented
/// authentication, and optionally a [`CallLimiter`]. `cancellation` completes when the client stops waiting.
pub(crate) async fn handle_call(
    arena: &Arena,
    extensions: &http::Extensions,
    tool: Tool,
    arguments: Map<String, Value>,
    cancellation: impl Future<Output = ()>,
) -> ToolResponse {
    let wait_duration = parse_wait_duration(tool, &arguments);
    let call = pin!(async {
        let Some(&owner) = extensions.get::<OwnerId>() else {
            return Some(ToolResponse::from(
                extensions.get::<ToolError>().unwrap_or(&ErrorCode::Unauthenticated.into()),
            ));
        };
        let call = pin!(call_tool(arena, owner, tool, arguments));
        if wait_duration.is_zero() {
            return Some(call.await);
        }
        // Only a long poll is cancelled. A mutation continues to its commit.
        match select(call, pin!(cancellation)).await {
            Either::Left((response, _)) => Some(response),
            Either::Right(_) => None,
        }
    });
    let response = match extensions.get::<Arc<CallLimiter>>() {
        Some(call_limiter) => call_limiter.run_call(tool, wait_duration, call).await,
        None => call.await,
    };
    response.unwrap_or_else(|| ToolResponse::from(&ErrorCode::Unavailable.into()))
}

#[derive(Clone)]
pub struct Handler {
    arena: Arc<Arena>,
    /// Replaces the HTTP request's extensions on a transport that has none, such as stdio.
    extensions: Option<http::Extensions>,
}

impl Handler {
    /// Creates a handler that passes each HTTP request's extensions to [`handle_call`].
    pub fn new_for_http(arena: Arc<Arena>) -> Self {
        Self { arena, extensions: None }
    }

    /// Creates a handler that attributes every call to `owner`, for stdio.
    pub fn new_for_owner(arena: Arc<Arena>, owner: OwnerId, call_limiter: Arc<CallLimiter>) -> Self {
        let mut extensions = http::Extensions::new();
        extensions.insert(owner);
        extensions.insert(call_limiter);
        Self { arena, extensions: Some(extensions) }
    }

    fn get_extensions<'a>(&'a self, context: &'a RequestContext<RoleServer>) -> Option<&'a http::Extensions> {
        self.extensions.as_ref().or_else(|| Some(&context.extensions.get::<http::request::Parts>()?.extensions))
    }
}

/// Returns a call's `wait_seconds`. The arguments are not validated yet, so a value outside
/// `0..=MAX_WAIT_SECONDS` counts as zero.
fn parse_wait_duration(tool: Tool, arguments: &Map<String, Value>) -> Duration {
    let seconds = arguments.get("wait_seconds").filter(|_| tool == Tool::GetRoom).and_then(Value::as_f64);
    let valid_seconds = seconds.filter(|seconds| (0.0..=MAX_WAIT_SECONDS.into()).contains(seconds));
    valid_seconds.map_or(Duration::ZERO, Duration::from_secs_f64)
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        // Some clients list prompts and resources whatever a server declares. rmcp then responds with empty lists.
        ServerConfig::new(ServerCapabilities::builder().enable_prompts().enable_resources().enable_tools().build())
            .with_server_info(Implementation::new("redeal", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        reject_cursor(request.as_ref())?;
        let list = ListToolsResult::with_all_items(list_tools().to_vec());
        Ok(list.with_ttl_ms(TOOL_LIST_TTL_MS).with_cache_scope(CacheScope::Public))
    }

    fn get_tool(&self, name: &str) -> Option<rmcp::model::Tool> {
        list_tools().iter().find(|tool| tool.name == name).cloned()
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Ok(tool) = call.name.parse() else {
            return Err(ErrorData::invalid_params("Unknown tool. tools/list returns the 13 valid names.", None));
        };
        let (no_extensions, arguments) = (http::Extensions::new(), call.arguments.unwrap_or_default());
        let extensions = self.get_extensions(&context).unwrap_or(&no_extensions);
        // rmcp moves this method's future several times, so the call's state of several kilobytes is boxed.
        let response = Box::pin(handle_call(&self.arena, extensions, tool, arguments, context.ct.cancelled())).await;
        let mut result = build_text_result(&response);
        result.structured_content = get_structured_content(&response).and_then(|json| serde_json::from_str(json).ok());
        Ok(result.into())
    }
}

/// Returns the tool result of `response`, without its `structuredContent`.
pub(crate) fn build_text_result(response: &ToolResponse) -> CallToolResult {
    let content = vec![ContentBlock::text(&*response.text)];
    let mut result = if response.is_error { CallToolResult::error(content) } else { CallToolResult::success(content) };
    result.meta =
        response.is_stored.then(|| MetaObject(Map::from_iter([(STORED_RESPONSE_META_KEY.into(), true.into())])));
    result
}

/// A success contains its JSON twice, since some clients show a model only the text. An error contains it only
/// as text, since some clients would validate `structuredContent` against the output schema. So does a stored response
/// that is damaged, and no longer JSON.
pub(crate) fn get_structured_content(ToolResponse { text, is_error, is_stored }: &ToolResponse) -> Option<&str> {
    let is_damaged = || *is_stored && serde_json::from_str::<IgnoredAny>(text).is_err();
    (!is_error && !is_damaged()).then_some(text)
}
