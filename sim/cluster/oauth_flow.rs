//! Obtains an access token from the production OAuth server, as a client with its owner's consent.

use std::sync::Arc;

use axum::Router;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::Request;
use serde_json::{Value, json};

use super::transport::{AUTHORITY, get_public_url, send_http_request};
use crate::arena::Dependencies;
use crate::auth::oauth::{AuthorizationRequest, build_routes};
use crate::auth::{Authenticator, PublicOrigins, Submission};
use crate::digest::Digest;
use crate::ids::OwnerId;

const REDIRECT_URI: &str = "http://localhost/callback";
const CODE_VERIFIER: &str = "a-code-verifier-that-has-at-least-43-characters";

/// Registers a client, approves its request, and exchanges the code. No fault is injected, so a failure is a panic.
pub(super) async fn obtain_access_token(dependencies: &Dependencies, owner: OwnerId) -> Arc<str> {
    let auth = Arc::new(Authenticator::new(dependencies, PublicOrigins::new(&get_public_url())));
    let router = build_routes(auth.clone());
    let metadata = json!({"client_name": "simulator", "redirect_uris": [REDIRECT_URI]});
    let client_id = post_request(&router, "/oauth/register", metadata.to_string(), "client_id").await;

    let challenge = URL_SAFE_NO_PAD.encode(Digest::hash_bytes(CODE_VERIFIER).0);
    let query =
        format!("client_id={client_id}&response_type=code&code_challenge={challenge}&code_challenge_method=S256");
    let request = AuthorizationRequest::from_query(&query, &auth.origins).expect("the authorization request is valid");
    let submission = Submission::new(None, &[], &*dependencies.entropy);
    let redirect = request.approve_request(&auth, owner, None, &submission).await;
    let redirect = redirect.expect("the store is available").expect("a new submission gets a code");
    let (_, code) = redirect.query_pairs().find(|(name, _)| name == "code").expect("the redirect has a code");

    let form = format!("grant_type=authorization_code&client_id={client_id}&code={code}&code_verifier={CODE_VERIFIER}");
    post_request(&router, "/oauth/token", form, "access_token").await.into()
}

/// Returns the string `field` of the JSON response.
async fn post_request(router: &Router, path: &str, body: String, field: &str) -> String {
    let request = Request::post(format!("http://{AUTHORITY}{path}")).body(body.into()).expect("the URI is valid");
    let (status, body) = send_http_request(router, request).await;
    let response: Value = serde_json::from_slice(&body).unwrap_or_default();
    response[field].as_str().unwrap_or_else(|| panic!("{path} returned {status}, with no {field}")).into()
}
