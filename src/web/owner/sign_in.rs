//! The three ways to start a login session: a password, a one-time link and sign-up.

use askama::Template;
use axum::extract::{Form, Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use http::HeaderMap;
use http::uri::PathAndQuery;
use serde::Deserialize;

use super::extractors::{AuthenticatedOwner, generate_nonce, read_session_cookie, redirect_with_cookie};
use crate::auth::name::format_name;
use crate::auth::{Challenge, MIN_PASSWORD_CHARS, Secret, SignInRequest, SignUpPolicy, Submission, oauth};
use crate::digest::Digest;
use crate::web::page::{PageError, Result, render_form, render_page};
use crate::web::{WebContext, WebState};

const HOME_PATH: &str = "/agents";

/// The query parameters and form fields of the sign-in and sign-up pages.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LoginForm {
    name: String,
    password: Secret,
    invitation: Secret,
    link: Secret,
    next: String,
    token: Secret,
    proof: String,
    submission: Option<Digest>,
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    name: &'a str,
    next: &'a str,
    is_sign_up_open: bool,
    nonce: Digest,
    challenge: Option<Challenge>,
    error: Option<&'a PageError>,
}

#[derive(Template)]
#[template(path = "sign_up.html")]
struct SignUpPage<'a> {
    name: &'a str,
    next: &'a str,
    invitation: &'a str,
    nonce: Digest,
    error: Option<&'a PageError>,
}

#[derive(Template)]
#[template(path = "sign_in_link.html")]
struct LinkPage<'a> {
    name: &'a str,
    link: &'a str,
    nonce: Digest,
}

pub async fn get_sign_in_page(State(web): WebState, headers: HeaderMap, Query(form): Query<LoginForm>) -> Result {
    Ok(match AuthenticatedOwner::from_headers(&web, &headers).await {
        Ok(Some(_)) => Redirect::to(form.get_redirect_path()).into_response(),
        Err(error) if error.status.is_server_error() => return Err(error),
        // A suspended owner's browser can still sign in as someone else.
        Ok(None) | Err(_) => form.render_sign_in_page(&web, None, None),
    })
}

pub async fn sign_in_with_password(State(web): WebState, headers: HeaderMap, Form(form): Form<LoginForm>) -> Result {
    let request = SignInRequest {
        name: &form.name,
        password: form.password.clone(),
        cookie: read_session_cookie(&web.auth.origins, &headers).unwrap_or_default(),
        token: form.token.expose_secret().trim().to_owned().into(),
        proof: &form.proof,
    };
    Ok(match web.accounts.sign_in(request, &form.to_submission(&web)).await {
        Ok(cookie) => redirect_with_cookie(&web.auth.origins, &cookie, form.get_redirect_path()),
        Err(error) => {
            let challenge = web.accounts.create_challenge(&form.name, &error).await?;
            form.render_sign_in_page(&web, challenge, Some(&error.into()))
        }
    })
}

/// A GET request does not redeem the link, since chat and mail clients prefetch links.
pub async fn get_link_page(State(web): WebState, Query(form): Query<LoginForm>) -> Result {
    let name = web.accounts.get_link_owner_name(&form.link).await?;
    Ok(render_page(&LinkPage {
        name: format_name(&name),
        link: form.link.expose_secret(),
        nonce: generate_nonce(&web),
    }))
}

pub async fn sign_in_with_link(State(web): WebState, Form(form): Form<LoginForm>) -> Result {
    let cookie = web.accounts.redeem_link(&form.link, &form.to_submission(&web)).await?;
    Ok(redirect_with_cookie(&web.auth.origins, &cookie, HOME_PATH))
}

pub async fn get_sign_up_page(State(web): WebState, Query(form): Query<LoginForm>) -> Result {
    web.accounts.check_invitation(web.sign_up, &form.invitation).await?;
    Ok(form.render_sign_up_page(&web, None))
}

pub async fn sign_up(State(web): WebState, Form(form): Form<LoginForm>) -> Response {
    let (password, submission) = (form.password.clone(), form.to_submission(&web));
    match web.accounts.sign_up(web.sign_up, &form.invitation, &form.name, password, &submission).await {
        Ok(cookie) => redirect_with_cookie(&web.auth.origins, &cookie, form.get_redirect_path()),
        Err(error) => form.render_sign_up_page(&web, Some(&error.into())),
    }
}

impl LoginForm {
    /// Includes the form's secret, so that the page's nonce alone does not reveal the cookie.
    fn to_submission(&self, web: &WebContext) -> Submission {
        let secrets = [&self.password, &self.link].map(|secret| secret.expose_secret().as_bytes());
        Submission::new(self.submission, &secrets, &*web.dependencies.entropy)
    }

    /// Returns `next` if it is the path of an owner page, and otherwise `HOME_PATH`.
    fn get_redirect_path(&self) -> &str {
        let is_allowed = |next: PathAndQuery| [HOME_PATH, "/account", oauth::AUTHORIZE_PATH].contains(&next.path());
        if self.next.chars().all(|character| character.is_ascii_graphic()) && self.next.parse().is_ok_and(is_allowed) {
            &self.next
        } else {
            HOME_PATH
        }
    }

    fn render_sign_in_page(
        &self,
        web: &WebContext,
        challenge: Option<Challenge>,
        error: Option<&PageError>,
    ) -> Response {
        let (is_sign_up_open, nonce) = (web.sign_up == SignUpPolicy::Open, generate_nonce(web));
        render_form(
            &SignInPage { name: &self.name, next: self.get_redirect_path(), is_sign_up_open, nonce, challenge, error },
            error,
        )
    }

    fn render_sign_up_page(&self, web: &WebContext, error: Option<&PageError>) -> Response {
        let (invitation, nonce) = (self.invitation.expose_secret(), generate_nonce(web));
        render_form(&SignUpPage { name: &self.name, next: self.get_redirect_path(), invitation, nonce, error }, error)
    }
}
