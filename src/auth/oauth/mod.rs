//! An OAuth 2.1 authorization server for public clients, whose one resource is `/mcp`.
//!
//! A [`RegisteredClient`] sends its owner's browser here with an [`AuthorizationRequest`]. Consent yields a
//! code, which is exchanged for a [grant](GrantService) whose tokens rotate. The consent page is in
//! [`crate::web`], and [`build_routes`] has the endpoints that clients call.

mod authorization;
mod client;
mod code;
mod endpoints;
mod error;
mod grant;

pub use authorization::{AuthorizationRequest, AuthorizeError, Callback};
pub use client::RegisteredClient;
pub(super) use endpoints::RESOURCE_METADATA_PATH;
pub use endpoints::{AUTHORIZE_PATH, build_routes};
pub use error::OAuthError;
pub(super) use grant::is_access_token;
pub use grant::{GrantService, GrantView, MAX_GRANTS};

use serde::de::DeserializeOwned;

/// Parses a query string or form body by OAuth's rules: an empty parameter is absent, and no field of `T` may
/// be repeated.
fn parse_parameters<T: DeserializeOwned>(encoded: &[u8]) -> Result<T, OAuthError> {
    let parameters = url::form_urlencoded::parse(encoded).filter(|(_, value)| !value.is_empty());
    let parameters = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
    serde_urlencoded::from_str(&parameters).map_err(|error| OAuthError::invalid_request(error.to_string()))
}
