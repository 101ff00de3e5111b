//! The endpoints that clients call directly: metadata, registration, token and revocation.
//!
//! None of these endpoints reads a cookie, so CORS allows any origin.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use bytes::Bytes;
use http::header::CACHE_CONTROL;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use tower_http::cors::{AllowHeaders, Any, CorsLayer};
use tower_http::set_header::SetResponseHeaderLayer;

use super::authorization::check_resource;
use super::client::format_client_name;
use super::code::CodeExchangeRequest;
use super::{OAuthError, RegisteredClient, parse_parameters};
use crate::auth::{Authenticator, Secret};

pub(in crate::auth) const RESOURCE_METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
pub const AUTHORIZE_PATH: &str = "/oauth/authorize";
const REGISTER_PATH: &str = "/oauth/register";
const TOKEN_PATH: &str = "/oauth/token";
const REVOKE_PATH: &str = "/oauth/revoke";
const GRANT_TYPES: [&str; 2] = ["authorization_code", "refresh_token"];
const MAX_BODY_BYTES: usize = 16 * 1024;

type AuthState = State<Arc<Authenticator>>;

pub fn build_routes(auth: Arc<Authenticator>) -> Router {
    let cors = CorsLayer::new().allow_origin(Any).allow_methods([Method::GET, Method::POST]);
    Router::new()
        .route(RESOURCE_METADATA_PATH, get(get_resource_metadata))
        .route(&format!("{RESOURCE_METADATA_PATH}/mcp"), get(get_resource_metadata))
        .route("/.well-known/oauth-authorization-server", get(get_server_metadata))
        .route(REGISTER_PATH, post(register_client))
        .route(TOKEN_PATH, post(issue_tokens))
        .route(REVOKE_PATH, post(revoke_token))
        .layer((
            cors.allow_headers(AllowHeaders::mirror_request()),
            SetResponseHeaderLayer::overriding(CACHE_CONTROL, HeaderValue::from_static("no-store")),
            DefaultBodyLimit::max(MAX_BODY_BYTES),
        ))
        .with_state(auth)
}

async fn get_resource_metadata(State(auth): AuthState, headers: HeaderMap) -> Json<Value> {
    Json(json!({
        "resource": format!("{}/mcp", auth.origins.get_request_origin(&headers)),
        "resource_name": "Redeal",
        "authorization_servers": [auth.origins.public_origin()],
        "bearer_methods_supported": ["header"],
    }))
}

async fn get_server_metadata(State(auth): AuthState) -> Json<Value> {
    let issuer = auth.origins.public_origin();
    Json(json!({
        "issuer": issuer,
        "authorization_endpoint": format!("{issuer}{AUTHORIZE_PATH}"),
        "token_endpoint": format!("{issuer}{TOKEN_PATH}"),
        "registration_endpoint": format!("{issuer}{REGISTER_PATH}"),
        "revocation_endpoint": format!("{issuer}{REVOKE_PATH}"),
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
        "revocation_endpoint_auth_methods_supported": ["none"],
        "authorization_response_iss_parameter_supported": true,
    }))
}

/// Ignores unsupported metadata. The response lists the values that were registered (RFC 7591, section 3.2.1).
async fn register_client(State(auth): AuthState, body: Bytes) -> Result<(StatusCode, Json<Value>), OAuthError> {
    #[derive(Deserialize)]
    struct Metadata {
        client_name: Option<String>,
        redirect_uris: Option<Vec<String>>,
    }
    let metadata: Metadata =
        serde_json::from_slice(&body).map_err(|error| OAuthError::new("invalid_client_metadata", error.to_string()))?;
    let name = format_client_name(metadata.client_name.as_deref().unwrap_or_default());
    let client = RegisteredClient::register_client(
        name,
        metadata.redirect_uris.unwrap_or_default(),
        &*auth.dependencies.entropy,
    )?;
    let response = json!({
        "client_id": client.id,
        "client_id_issued_at": auth.dependencies.clock.now().0 / 1_000,
        "client_name": client.name,
        "redirect_uris": client.redirect_uris,
        "grant_types": GRANT_TYPES,
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    });
    Ok((StatusCode::CREATED, Json(response)))
}

async fn issue_tokens(State(auth): AuthState, body: Bytes) -> Result<Json<Value>, OAuthError> {
    #[derive(Deserialize)]
    struct GrantTypeParams {
        grant_type: String,
    }
    #[derive(Deserialize)]
    struct RefreshParams {
        client_id: String,
        refresh_token: Secret,
    }
    let params: GrantTypeParams = parse_parameters(&body)?;
    check_resource(&body, &auth.origins)?;
    let now = auth.dependencies.clock.now();
    let tokens = match params.grant_type.as_str() {
        "authorization_code" => parse_parameters::<CodeExchangeRequest>(&body)?.redeem_code(&auth).await?,
        "refresh_token" => {
            let RefreshParams { client_id, refresh_token } = parse_parameters(&body)?;
            auth.grants().refresh_tokens(&client_id, &refresh_token).await?
        }
        _ => {
            return Err(OAuthError::new(
                "unsupported_grant_type",
                "grant_type must be authorization_code or refresh_token.",
            ));
        }
    };
    Ok(Json(json!({
        "token_type": "Bearer",
        "access_token": tokens.access.expose_secret(),
        "expires_in": (tokens.expires_at.0 - now.0) / 1_000,
        "refresh_token": tokens.refresh.expose_secret(),
    })))
}

/// The response is the same whether or not the token was valid (RFC 7009, section 2.2).
async fn revoke_token(State(auth): AuthState, body: Bytes) -> Result<(), OAuthError> {
    #[derive(Deserialize)]
    struct RevocationParams {
        token: Secret,
    }
    Ok(auth.revoke_token(parse_parameters::<RevocationParams>(&body)?.token.expose_secret()).await?)
}
