//! The two transports from a request's bytes to the production code.

use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::body::{Body, to_bytes};
use bytes::Bytes;
use http::header::{CONTENT_TYPE, HOST};
use http::{Request, StatusCode};
use rmcp::model::CallToolRequestParams;
use serde::Deserialize;
use tower::ServiceExt;
use url::Url;

use super::outage_status::OutageStatusChecker;
use super::token_cache::TokenCacheChecker;
use crate::arena::ToolResponse;
use crate::error::ToolError;
use crate::json;
use crate::mcp::{CallLimiter, call_tool_with_limits};
use crate::server::Server;
use crate::sim::invocation::{Invocation, InvocationKind};
use crate::sim::page::PageRequest;

pub(super) const AUTHORITY: &str = "localhost:7878";

pub(super) fn get_public_url() -> Url {
    format!("http://{AUTHORITY}").parse().expect("AUTHORITY forms a valid URL")
}

pub(super) enum ServerEndpoint {
    /// The router serves only pages. It is built for the first one, since most runs request none.
    Direct(Box<Server>, Arc<CallLimiter>, OnceLock<Router>, TokenCacheChecker),
    Http(Router, Arc<CallLimiter>, OutageStatusChecker),
}

impl ServerEndpoint {
    /// Returns an error for a response that a correct server never sends.
    pub async fn handle_invocation(&self, invocation: &Invocation) -> Result<ToolResponse, String> {
        let (router, call_limiter) = match (self, &invocation.kind) {
            (Self::Direct(server, call_limiter, _, token_cache), kind) if !requires_router(kind) => {
                let result = call_directly(server, call_limiter, token_cache, invocation).await;
                return Ok(result.unwrap_or_else(|error| ToolResponse::from(&error)));
            }
            (Self::Direct(server, call_limiter, router, _), _) => {
                (router.get_or_init(|| build_page_router(server)), call_limiter)
            }
            (Self::Http(router, call_limiter, _), _) => (router, call_limiter),
        };
        let mut request = invocation.to_http(AUTHORITY).map(Body::from);
        request.extensions_mut().insert(call_limiter.clone());
        let (status, body) = send_http_request(router, request).await;
        if let Self::Http(.., status_checker) = self {
            status_checker.check_status(invocation, status)?;
        }
        invocation.decode_http_response(status, &body).map_err(|error| error.0)
    }

    /// Returns whether the revocation of `token` is confirmed.
    pub async fn revoke_token(&self, token: &str, is_first_attempt: bool) -> bool {
        match self {
            Self::Direct(server, .., token_cache) => token_cache.revoke_token(server, token, is_first_attempt).await,
            Self::Http(router, _, status_checker) => {
                status_checker.record_revocation(token);
                let form = Request::post("/oauth/revoke").header(CONTENT_TYPE, "application/x-www-form-urlencoded");
                let request = form.header(HOST, AUTHORITY).body(format!("token={token}").into());
                send_http_request(router, request.expect("the URI and headers are valid")).await.0 == StatusCode::OK
            }
        }
    }
}

fn requires_router(kind: &InvocationKind) -> bool {
    matches!(kind, InvocationKind::Spectate(page) if !matches!(page, PageRequest::View(_)))
}

fn build_page_router(server: &Server) -> Router {
    crate::web::build_routes(&server.dependencies, server.arena.clone(), server.auth.clone(), server.sign_up)
}

async fn call_directly(
    server: &Server,
    call_limiter: &CallLimiter,
    token_cache: &TokenCacheChecker,
    invocation: &Invocation,
) -> Result<ToolResponse, ToolError> {
    #[derive(Deserialize)]
    struct JsonRpcCall {
        params: CallToolRequestParams,
    }
    if let InvocationKind::Spectate(PageRequest::View(table)) = invocation.kind {
        let view = server.arena.load_table(table).await?.build_spectator_view();
        return Ok(ToolResponse { text: json::to_string(&view).into(), is_error: false, is_stored: false });
    }
    let owner = token_cache.authenticate_token(server, invocation).await?;
    let JsonRpcCall { params } = serde_json::from_str(&invocation.body).expect("clients send well-formed JSON-RPC");
    let tool = params.name.parse().expect("clients call only the 13 tools");
    Ok(call_tool_with_limits(&server.arena, call_limiter, owner, tool, params.arguments.unwrap_or_default()).await)
}

/// Returns 503 for a streamed body that the server aborts, as it does when the store fails during a download.
pub(super) async fn send_http_request(router: &Router, request: Request<Body>) -> (StatusCode, Bytes) {
    let Ok(response) = router.clone().oneshot(request).await;
    let status = response.status();
    let body = to_bytes(response.into_body(), usize::MAX).await;
    body.map_or((StatusCode::SERVICE_UNAVAILABLE, Bytes::new()), |body| (status, body))
}
