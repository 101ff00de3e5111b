//! The password change and sign-out handlers.

use askama::Template;
use axum::extract::{RawQuery, State};
use axum::response::{IntoResponse, Redirect, Response};
use bytes::Bytes;
use http::HeaderMap;
use serde::Deserialize;

use super::extractors::{AuthenticatedOwner, read_session_cookie, redirect_with_cookie};
use super::form::{authenticate_form, check_csrf_token, parse_form};
use crate::auth::{AccountError, MIN_PASSWORD_CHARS, Secret, Submission};
use crate::digest::Digest;
use crate::web::WebState;
use crate::web::page::{PageError, Result, render_form, render_page};

const SAVED_PATH: &str = "/account?saved";

#[derive(Template)]
#[template(path = "account.html")]
struct AccountPage<'a> {
    user: &'a AuthenticatedOwner,
    is_saved: bool,
    error: Option<&'a PageError>,
}

#[derive(Deserialize)]
struct PasswordChangeForm {
    #[serde(default)]
    current: Secret,
    new: Secret,
    submission: Option<Digest>,
}

pub async fn get_account_page(user: AuthenticatedOwner, RawQuery(query): RawQuery) -> Response {
    render_page(&AccountPage { user: &user, is_saved: query.as_deref() == Some("saved"), error: None })
}

pub async fn change_password(State(web): WebState, headers: HeaderMap, body: Bytes) -> Result {
    let (origins, form) = (&web.auth.origins, parse_form::<PasswordChangeForm>(&body)?);
    // The change replaces the cookie, so the submission's identity does not depend on it.
    let submission =
        Submission::new(form.submission, &[form.new.expose_secret().as_bytes()], &*web.dependencies.entropy);
    let rejection = match authenticate_form(&web, &headers, &body).await {
        Ok(user) => {
            let error = match web.accounts.change_password(&user.cookie, form.current, form.new, &submission).await {
                Ok(cookie) => return Ok(redirect_with_cookie(origins, &cookie, SAVED_PATH)),
                Err(AccountError::WrongPassword) => PageError::forbidden("That is not your current password."),
                Err(error) => error.into(),
            };
            render_form(&AccountPage { user: &user, is_saved: false, error: Some(&error) }, Some(&error))
        }
        Err(error) => error.into_response(),
    };
    // A duplicate is rejected above because the original submission invalidated its cookie.
    let cookie = read_session_cookie(origins, &headers).unwrap_or_default();
    let new_cookie = web.accounts.find_password_change(&cookie, &submission).await?;
    Ok(new_cookie.map_or(rejection, |cookie| redirect_with_cookie(origins, &cookie, SAVED_PATH)))
}

/// Requires no valid session, so that it also succeeds for a duplicate submission and for a suspended owner.
pub async fn sign_out(State(web): WebState, headers: HeaderMap, body: Bytes) -> Result {
    if let Some(cookie) = read_session_cookie(&web.auth.origins, &headers) {
        check_csrf_token(&cookie, &body)?;
        web.accounts.sign_out(&cookie).await?;
    }
    Ok(Redirect::to("/").into_response())
}
