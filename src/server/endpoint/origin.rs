//! The origins that may call `/mcp` from a browser: this server's own, and any loopback origin.
//!
//! The endpoint ignores cookies, so a page from such an origin still needs a bearer token.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::{ORIGIN, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, Method, StatusCode};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};
use url::Url;

use crate::auth::{Authenticator, LOOPBACK_HOSTS, PublicOrigins};

pub(super) async fn reject_foreign_origin(
    State(auth): State<Arc<Authenticator>>,
    request: Request,
    next: Next,
) -> Response {
    if request.headers().get_all(ORIGIN).iter().all(|origin| is_allowed_origin(origin, &auth.origins)) {
        next.run(request).await
    } else {
        (StatusCode::FORBIDDEN, "The Origin header is neither this server's public URL nor a loopback address.\n")
            .into_response()
    }
}

fn is_allowed_origin(origin: &HeaderValue, origins: &PublicOrigins) -> bool {
    let Some(url) = origin.to_str().ok().and_then(|origin| Url::parse(origin).ok()) else { return false };
    let is_loopback = url.host_str().is_some_and(|host| LOOPBACK_HOSTS.contains(&host));
    (is_loopback && matches!(url.scheme(), "http" | "https"))
        || origins.is_own_origin(&url.origin().ascii_serialization())
}

/// This layer allows every origin, so it must come after [`reject_foreign_origin`].
pub(super) fn build_cors_layer() -> CorsLayer {
    CorsLayer::new()
        .allow_origin(AllowOrigin::mirror_request())
        .allow_methods([Method::GET, Method::POST, Method::DELETE])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([WWW_AUTHENTICATE, RETRY_AFTER])
}
