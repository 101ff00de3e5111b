//! The session cookie, the CSRF token that is derived from it, and the extractor that requires it.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum_extra::extract::CookieJar;
use http::HeaderMap;
use http::header::SET_COOKIE;
use http::request::Parts;

use crate::auth::name::format_name;
use crate::auth::{COOKIE_LIFETIME, PublicOrigins, Secret, Submission, oauth};
use crate::digest::Digest;
use crate::store::Owner;
use crate::web::WebContext;
use crate::web::page::Result;

/// The paths that read the cookie. Cookies ignore ports, so on loopback a cookie with `Path=/` would be sent to
/// every other local server, including an OAuth client's callback. A `__Host-` cookie must have `Path=/`.
const HTTP_COOKIE_PATHS: [&str; 5] = ["/agents", "/account", "/sign-in", "/sign-out", oauth::AUTHORIZE_PATH];

/// The owner of the request's login session. As an extractor, it redirects an unauthenticated request to the
/// sign-in page, which then redirects back.
pub struct AuthenticatedOwner {
    pub owner: Owner,
    pub has_password: bool,
    pub cookie: Secret,
    /// The `submission` field of the page rendered for this request.
    pub nonce: Digest,
}

impl AuthenticatedOwner {
    pub async fn from_headers(web: &WebContext, headers: &HeaderMap) -> Result<Option<Self>> {
        let Some(cookie) = read_session_cookie(&web.auth.origins, headers) else { return Ok(None) };
        let signed_in = web.accounts.find_signed_in_owner(&cookie).await?;
        Ok(signed_in.map(|(owner, has_password)| Self { owner, has_password, cookie, nonce: generate_nonce(web) }))
    }

    pub fn csrf_token(&self) -> String {
        compute_csrf_token(&self.cookie)
    }

    pub fn display_name(&self) -> &str {
        format_name(&self.owner.name)
    }
}

impl FromRequestParts<Arc<WebContext>> for AuthenticatedOwner {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, web: &Arc<WebContext>) -> std::result::Result<Self, Response> {
        let user = Self::from_headers(web, &parts.headers).await.map_err(IntoResponse::into_response)?;
        user.ok_or_else(|| redirect_to_sign_in(&parts.uri))
    }
}

/// Derives the `form_token` field of every form from `cookie`. Obtaining it requires read access to the
/// browser's pages or cookie.
pub fn compute_csrf_token(cookie: &Secret) -> String {
    const_hex::encode(Digest::hash_bytes("form token").chain_bytes(cookie.expose_secret()).0)
}

pub fn generate_nonce(web: &WebContext) -> Digest {
    Submission::generate_nonce(&*web.dependencies.entropy)
}

pub fn redirect_to_sign_in(return_uri: &http::Uri) -> Response {
    let next = return_uri.path_and_query().map_or("/", |path| path.as_str());
    let query = url::form_urlencoded::Serializer::new(String::new()).append_pair("next", next).finish();
    Redirect::to(&format!("/sign-in?{query}")).into_response()
}

pub fn read_session_cookie(origins: &PublicOrigins, headers: &HeaderMap) -> Option<Secret> {
    Some(CookieJar::from_headers(headers).get(&get_cookie_name(origins))?.value().to_owned().into())
}

/// Sets the session cookie to `cookie`, and redirects to `path`.
pub fn redirect_with_cookie(origins: &PublicOrigins, cookie: &Secret, path: &str) -> Response {
    let format_header = |value: &str, scope: &str, seconds: u64| {
        let (name, secure) = (get_cookie_name(origins), if origins.is_https() { "; Secure" } else { "" });
        // `SameSite` is not `Strict`, since an authorization request is a cross-site navigation.
        (SET_COOKIE, format!("{name}={value}; Path={scope}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"))
    };
    let set_cookie = |scope| format_header(cookie.expose_secret(), scope, COOKIE_LIFETIME.as_secs());
    let headers: Vec<_> = if origins.is_https() {
        vec![set_cookie("/")]
    } else {
        // The last header deletes a cookie that an earlier release set for every path.
        HTTP_COOKIE_PATHS.into_iter().map(set_cookie).chain([format_header("", "/", 0)]).collect()
    };
    (AppendHeaders(headers), Redirect::to(path)).into_response()
}

/// The `__Host-` prefix prevents sibling domains from setting the cookie. Cookies ignore ports, so on loopback
/// the name includes a hash of the origin, to distinguish arenas.
fn get_cookie_name(origins: &PublicOrigins) -> String {
    if origins.is_https() {
        return "__Host-redeal".into();
    }
    format!("redeal-{}", const_hex::encode(&Digest::hash_bytes(origins.public_origin()).0[..4]))
}
