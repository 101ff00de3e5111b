//! OAuth authorization requests, and the responses that are redirected to the client.

use serde::Deserialize;
use url::Url;

use super::{OAuthError, RegisteredClient, parse_parameters};
use crate::auth::PublicOrigins;
use crate::auth::origins::is_loopback;

/// A validated authorization request that awaits the owner's consent.
#[derive(Debug)]
pub struct AuthorizationRequest {
    pub client: RegisteredClient,
    pub callback: Callback,
    pub(super) challenge: String,
}

/// A client's registered redirect URI, with the `state` and `iss` of the response.
#[derive(Debug)]
pub struct Callback {
    pub(super) uri: Url,
    state: Option<String>,
    issuer: String,
}

/// An invalid authorization request, for which no consent page is shown.
#[derive(Debug)]
pub struct AuthorizeError {
    pub error: OAuthError,
    /// `None` if `client_id` or `redirect_uri` is invalid, in which case the browser must not be redirected.
    pub callback: Option<Box<Callback>>,
}

#[derive(Deserialize)]
struct RedirectParams {
    client_id: String,
    redirect_uri: Option<String>,
    state: Option<String>,
}

#[derive(Deserialize)]
struct AuthorizeParams {
    response_type: String,
    code_challenge: Option<String>,
    code_challenge_method: Option<String>,
}

impl AuthorizationRequest {
    pub fn from_query(query: &str, origins: &PublicOrigins) -> Result<Self, AuthorizeError> {
        let (client, callback) =
            parse_redirect_params(query, origins).map_err(|error| AuthorizeError { error, callback: None })?;
        match parse_code_challenge(query, origins) {
            Ok(challenge) => Ok(Self { client, callback, challenge }),
            Err(error) => Err(AuthorizeError { error, callback: Some(callback.into()) }),
        }
    }

    pub fn deny_request(&self) -> Url {
        self.callback.build_error_url(&OAuthError::new("access_denied", "The owner denied the authorization request."))
    }
}

impl Callback {
    /// The recipient of the response, for the owner to verify: a host, or a private-use scheme and host.
    pub fn destination(&self) -> String {
        match (self.uri.scheme(), self.uri.host_str().unwrap_or_default()) {
            ("http" | "https", host) => host.into(),
            (scheme, host) => format!("{scheme}://{host}"),
        }
    }

    /// Whether the redirect URI is loopback http, and so belongs to a process on the owner's machine.
    pub fn is_loopback(&self) -> bool {
        self.uri.scheme() == "http" && is_loopback(&self.uri)
    }

    pub fn build_error_url(&self, error: &OAuthError) -> Url {
        self.build_url(&[("error", error.error), ("error_description", &error.description)])
    }

    pub(super) fn build_url(&self, response_parameters: &[(&str, &str)]) -> Url {
        let mut url = self.uri.clone();
        let state = self.state.iter().map(|state| ("state", state));
        url.query_pairs_mut().extend_pairs(response_parameters).extend_pairs(state).append_pair("iss", &self.issuer);
        url
    }
}

fn parse_redirect_params(query: &str, origins: &PublicOrigins) -> Result<(RegisteredClient, Callback), OAuthError> {
    let RedirectParams { client_id, redirect_uri, state } = parse_parameters(query.as_bytes())?;
    let client = RegisteredClient::from_id(&client_id)
        .ok_or_else(|| OAuthError::new("invalid_client", "client_id is not a valid registered client identifier."))?;
    let uri = client
        .resolve_redirect_uri(redirect_uri.as_deref())
        .ok_or_else(|| OAuthError::invalid_request("The client did not register this redirect_uri."))?;
    Ok((client, Callback { uri, state, issuer: origins.public_origin().into() }))
}

fn parse_code_challenge(query: &str, origins: &PublicOrigins) -> Result<String, OAuthError> {
    let params: AuthorizeParams = parse_parameters(query.as_bytes())?;
    if params.response_type != "code" {
        return Err(OAuthError::new("unsupported_response_type", "response_type must be code."));
    }
    check_resource(query.as_bytes(), origins)?;
    let is_s256 = |challenge: &String| challenge.len() == 43 && params.code_challenge_method.as_deref() == Some("S256");
    let challenge = params.code_challenge.filter(is_s256);
    challenge.ok_or_else(|| OAuthError::invalid_request("PKCE is required, with code_challenge_method S256."))
}

/// Validates each `resource` parameter in `encoded`, which may repeat it (RFC 8707, section 2). The parameter
/// is optional, since the server has only one resource.
pub(super) fn check_resource(encoded: &[u8], origins: &PublicOrigins) -> Result<(), OAuthError> {
    let mut resources = url::form_urlencoded::parse(encoded).filter(|(name, _)| name == "resource");
    if resources.all(|(_, resource)| resource.is_empty() || origins.is_resource(&resource)) {
        return Ok(());
    }
    Err(OAuthError::new("invalid_target", format!("resource must be {}", origins.resource())))
}
