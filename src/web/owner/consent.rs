//! The OAuth authorization endpoint, at which an owner allows or denies a client's request.

use askama::Template;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use bytes::Bytes;
use http::header::CONTENT_SECURITY_POLICY;
use http::{HeaderMap, StatusCode, Uri};
use serde::Deserialize;

use super::extractors::{AuthenticatedOwner, redirect_to_sign_in};
use super::form::CsrfForm;
use crate::auth::ProvisioningError;
use crate::auth::name::{is_visible, parse_name};
use crate::auth::oauth::{AuthorizationRequest, AuthorizeError, GrantView, MAX_GRANTS};
use crate::web::page::{PageError, Result, render_form, render_page};
use crate::web::security_middleware::get_consent_page_policy;
use crate::web::{WebContext, WebState};

#[derive(Template)]
#[template(path = "consent.html")]
struct ConsentPage<'a> {
    user: AuthenticatedOwner,
    request: AuthorizationRequest,
    /// Whether the owner has a grant with the same client name and destination.
    is_connected: bool,
    /// The grant that a new one would evict.
    evicted_grant: Option<&'a GrantView>,
    error: Option<&'a PageError>,
}

#[derive(Template)]
#[template(path = "consent_repeated.html")]
struct RepeatedConsentPage(AuthorizationRequest);

#[derive(Template)]
#[template(path = "authorize_error.html")]
struct AuthorizeErrorPage(AuthorizeError);

#[derive(Deserialize)]
#[serde(tag = "answer", rename_all = "snake_case")]
enum ConsentForm {
    Allow {
        #[serde(default)]
        label: String,
    },
    Deny,
}

pub async fn get_consent_page(State(web): WebState, uri: Uri, headers: HeaderMap) -> Result {
    let request = match AuthorizationRequest::from_query(uri.query().unwrap_or_default(), &web.auth.origins) {
        Ok(request) => request,
        Err(rejection) => return Ok(reject_request(rejection)),
    };
    let Some(user) = AuthenticatedOwner::from_headers(&web, &headers).await? else {
        return Ok(redirect_to_sign_in(&uri));
    };
    render_consent_page(&web, user, request, None).await
}

/// The form is posted to the URL of the authorization request, so that request is parsed and validated again.
pub async fn submit_consent(State(web): WebState, uri: Uri, headers: HeaderMap, body: Bytes) -> Result {
    if AuthenticatedOwner::from_headers(&web, &headers).await?.is_none() {
        return Ok(redirect_to_sign_in(&uri));
    }
    let CsrfForm { user, submission, form } = CsrfForm::parse(&web, &uri, &headers, &body).await?;
    let request = match AuthorizationRequest::from_query(uri.query().unwrap_or_default(), &web.auth.origins) {
        Ok(request) => request,
        Err(rejection) => return Ok(reject_request(rejection)),
    };
    let ConsentForm::Allow { label } = form else {
        return Ok(Redirect::to(request.deny_request().as_str()).into_response());
    };
    let label = match is_visible(&label).then(|| parse_name(&label).map_err(ProvisioningError::from)).transpose() {
        Ok(label) => label,
        Err(error) => return render_consent_page(&web, user, request, Some(&error.into())).await,
    };
    Ok(match request.approve_request(&web.auth, user.owner.id, label, &submission).await? {
        Some(callback_url) => Redirect::to(callback_url.as_str()).into_response(),
        None => render_page(&RepeatedConsentPage(request)),
    })
}

async fn render_consent_page(
    web: &WebContext,
    user: AuthenticatedOwner,
    request: AuthorizationRequest,
    error: Option<&PageError>,
) -> Result {
    let (grants, destination) = (web.auth.grants().list_grants(user.owner.id).await?, request.callback.destination());
    let is_connected = grants.iter().any(|grant| grant.matches_client(&request.client.name, &destination));
    let page = ConsentPage { user, request, is_connected, evicted_grant: grants.get(MAX_GRANTS - 1), error };
    Ok(([(CONTENT_SECURITY_POLICY, get_consent_page_policy())], render_form(&page, error)).into_response())
}

/// Redirects only to a loopback URI, and otherwise renders a link. Any site can be registered, so an automatic
/// redirect would make this an open redirector (RFC 9700, section 4.11.2).
fn reject_request(rejection: AuthorizeError) -> Response {
    match &rejection.callback {
        Some(callback) if callback.is_loopback() => {
            Redirect::to(callback.build_error_url(&rejection.error).as_str()).into_response()
        }
        _ => (StatusCode::BAD_REQUEST, render_page(&AuthorizeErrorPage(rejection))).into_response(),
    }
}
