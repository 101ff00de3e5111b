//! The web pages, rendered on the server from auto-escaping templates that are embedded in the binary.
//!
//! Spectator pages are identical for all clients and never read a cookie. Owner pages require the
//! `AuthenticatedOwner` or `CsrfForm` extractor.

mod assets;
mod format;
mod limits;
mod lobby;
mod owner;
mod page;
mod query;
mod security_middleware;
mod spectate;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::routing::get;
use axum::{Router, middleware};

use crate::arena::{Arena, Dependencies};
use crate::auth::{Accounts, Authenticator, SignUpPolicy};

const MAX_FORM_BYTES: usize = 16 * 1024;

struct WebContext {
    dependencies: Dependencies,
    arena: Arc<Arena>,
    auth: Arc<Authenticator>,
    accounts: Accounts,
    sign_up: SignUpPolicy,
    limits: limits::PageLimits,
    live_events: spectate::LiveEventCache,
    replays: spectate::ReplayCache,
}

type WebState = State<Arc<WebContext>>;

/// Builds the router for all pages, with a 404 page as its fallback.
pub fn build_routes(
    dependencies: &Dependencies,
    arena: Arc<Arena>,
    auth: Arc<Authenticator>,
    sign_up: SignUpPolicy,
) -> Router {
    let (accounts, (live_events, replays)) = (Accounts::new(dependencies), Default::default());
    let limits = limits::PageLimits::new(&dependencies.clock);
    let web = Arc::new(WebContext {
        dependencies: dependencies.clone(),
        arena,
        auth,
        accounts,
        sign_up,
        limits,
        live_events,
        replays,
    });
    Router::new()
        .route("/", get(lobby::get_lobby))
        .route("/standings", get(lobby::get_standings))
        .route("/connect", get(lobby::get_connect_page))
        .route("/tables/{id}", get(spectate::get_table_page))
        .route("/tables/{id}/scene", get(spectate::get_table_fragment))
        .route("/tables/{id}/live", get(spectate::stream_table_events))
        .route("/tables/{id}/record", get(spectate::download_record))
        .merge(owner::build_routes())
        .route("/assets/{name}", get(assets::get_asset))
        .fallback(async || page::PageError::not_found("There is no page at this address."))
        .layer((
            middleware::from_fn_with_state(web.clone(), security_middleware::apply_security_policy),
            DefaultBodyLimit::max(MAX_FORM_BYTES),
        ))
        .with_state(web)
}
