//! Forms of authenticated owners: the CSRF token, and the nonce that identifies duplicate submissions.

use std::sync::Arc;

use axum::extract::{FromRequest, Request};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::{HeaderMap, StatusCode, Uri};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use subtle::ConstantTimeEq;

use super::extractors::{AuthenticatedOwner, compute_csrf_token};
use crate::auth::{Secret, Submission};
use crate::digest::Digest;
use crate::web::WebContext;
use crate::web::page::{PageError, Result};

/// A form that an authenticated owner submitted with a valid CSRF token.
pub struct CsrfForm<T> {
    pub user: AuthenticatedOwner,
    pub submission: Submission,
    pub form: T,
}

impl<T: DeserializeOwned> CsrfForm<T> {
    pub async fn parse(web: &WebContext, uri: &Uri, headers: &HeaderMap, body: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct NonceField {
            submission: Option<Digest>,
        }
        let user = authenticate_form(web, headers, body).await?;
        let contents = [user.cookie.expose_secret().as_bytes(), uri.query().unwrap_or_default().as_bytes(), body];
        let submission =
            Submission::new(parse_form::<NonceField>(body)?.submission, &contents, &*web.dependencies.entropy);
        Ok(Self { user, submission, form: parse_form(body)? })
    }
}

impl<T: DeserializeOwned> FromRequest<Arc<WebContext>> for CsrfForm<T> {
    type Rejection = Response;

    async fn from_request(request: Request, web: &Arc<WebContext>) -> std::result::Result<Self, Response> {
        let (uri, headers) = (request.uri().clone(), request.headers().clone());
        let body = Bytes::from_request(request, web).await.map_err(IntoResponse::into_response)?;
        Self::parse(web, &uri, &headers, &body).await.map_err(IntoResponse::into_response)
    }
}

/// Authenticates the session cookie in `headers`, and checks the CSRF token in `body`.
pub async fn authenticate_form(web: &WebContext, headers: &HeaderMap, body: &[u8]) -> Result<AuthenticatedOwner> {
    let signed_out_error = || PageError::forbidden("You are signed out, so nothing was done. Sign in and try again.");
    let user = AuthenticatedOwner::from_headers(web, headers).await?.ok_or_else(signed_out_error)?;
    check_csrf_token(&user.cookie, body)?;
    Ok(user)
}

pub fn check_csrf_token(cookie: &Secret, body: &[u8]) -> Result<()> {
    #[derive(Deserialize)]
    struct CsrfField {
        form_token: String,
    }
    let expected = compute_csrf_token(cookie);
    let is_valid =
        parse_form::<CsrfField>(body).is_ok_and(|field| field.form_token.as_bytes().ct_eq(expected.as_bytes()).into());
    let message = "This form belongs to another sign-in, so nothing was done. Reload its page and try again.";
    is_valid.ok_or_else(|| PageError::forbidden(message))
}

pub fn parse_form<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_urlencoded::from_bytes(body)
        .map_err(|error| PageError::new(StatusCode::BAD_REQUEST, format!("The form is unreadable: {error}.")))
}
