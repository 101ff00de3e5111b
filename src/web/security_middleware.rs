//! Middleware for every page. It rejects cross-origin form submissions, renders errors as HTML pages and sets
//! security headers.

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::{
    CACHE_CONTROL, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE, ORIGIN, REFERRER_POLICY,
    STRICT_TRANSPORT_SECURITY, X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderMap, HeaderValue, StatusCode};

use super::WebState;
use super::page::PageError;
use crate::auth::PublicOrigins;

const DEFAULT_CSP: &str = "form-action 'self'; default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; frame-ancestors 'none'";

/// Returns the content security policy without `form-action`. Chromium also applies `form-action` to redirects,
/// and the consent form redirects to the client, which may redirect anywhere.
pub fn get_consent_page_policy() -> &'static str {
    DEFAULT_CSP.trim_start_matches("form-action 'self'; ")
}

pub async fn apply_security_policy(State(web): WebState, request: Request, next: Next) -> Response {
    let origins = &web.auth.origins;
    let mut response = if request.method().is_safe() || !is_cross_origin(request.headers(), origins) {
        render_rejection(next.run(request).await)
    } else {
        PageError::forbidden(format!("This form was not sent from {}, so nothing was done.", origins.public_origin()))
            .into_response()
    };
    let defaults = [
        (CONTENT_SECURITY_POLICY, DEFAULT_CSP),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // With `no-referrer`, same-origin forms would be sent with `Origin: null`.
        (REFERRER_POLICY, "same-origin"),
    ];
    for (name, value) in
        defaults.into_iter().chain(origins.is_https().then_some((STRICT_TRANSPORT_SECURITY, "max-age=31536000")))
    {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Replaces the plain-text or empty body with which axum rejects a path, query, form or method.
fn render_rejection(response: Response) -> Response {
    let is_plain_text =
        response.headers().get(CONTENT_TYPE).is_none_or(|value| value.as_bytes().starts_with(b"text/plain"));
    if !(response.status().is_client_error() && is_plain_text) {
        return response;
    }
    let (mut parts, _) = response.into_parts();
    let message = match parts.status {
        StatusCode::METHOD_NOT_ALLOWED => "This address does not accept this kind of request.",
        StatusCode::PAYLOAD_TOO_LARGE => "This form is too large, so nothing was done.",
        _ => "This address or form is damaged or incomplete. Check that all of the link was copied.",
    };
    let (page_parts, body) = PageError::new(parts.status, message).into_response().into_parts();
    parts.headers.remove(CONTENT_LENGTH);
    parts.headers.extend(page_parts.headers);
    Response::from_parts(parts, body)
}

/// Browsers send `Origin` or `Sec-Fetch-Site` with every form, and a page cannot forge them. This check is the
/// CSRF protection of the sign-in forms, which have no cookie to bind a token to.
fn is_cross_origin(headers: &HeaderMap, origins: &PublicOrigins) -> bool {
    headers.get(ORIGIN).is_some_and(|origin| !origin.to_str().is_ok_and(|origin| origins.is_own_origin(origin)))
        || headers.get("sec-fetch-site").is_some_and(|source| source != "same-origin" && source != "none")
}
