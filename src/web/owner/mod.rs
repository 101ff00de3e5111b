//! Owner pages: sign-in, agent and credential management, and OAuth consent.

mod account;
mod agents;
mod consent;
mod extractors;
mod form;
mod sign_in;
mod tables;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};

use super::WebContext;
use crate::auth::oauth;

pub fn build_routes() -> Router<Arc<WebContext>> {
    Router::new()
        .route("/sign-in", get(sign_in::get_sign_in_page).post(sign_in::sign_in_with_password))
        .route("/sign-in/link", get(sign_in::get_link_page).post(sign_in::sign_in_with_link))
        .route("/sign-up", get(sign_in::get_sign_up_page).post(sign_in::sign_up))
        .route("/sign-out", post(account::sign_out))
        .route("/account", get(account::get_account_page).post(account::change_password))
        .route("/agents", get(agents::get_agents_page).post(agents::submit_change))
        .route(oauth::AUTHORIZE_PATH, get(consent::get_consent_page).post(consent::submit_consent))
}
