//! Bearer token authentication, which resolves a token to its owner.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};

use super::authenticator::{Authenticator, TokenClaims};
use super::oauth::{self, GrantService};
use crate::digest::Digest;
use crate::error::{ErrorCode, ToolError};
use crate::ids::OwnerId;
use crate::store::StoreError;
use crate::time::Timestamp;

impl Authenticator {
    pub async fn authenticate_token(&self, token: &str) -> Result<OwnerId, ToolError> {
        let (digest, now) = (Digest::hash_bytes(token), self.dependencies.clock.now());
        if let Some(owner) = self.get_cached_owner(digest, now) {
            return Ok(owner);
        }
        let claims = if oauth::is_access_token(token) {
            self.grants().verify_access_token(token).await?
        } else {
            let owner = self.dependencies.database.authenticate_token(digest).await?;
            owner.map(|owner| TokenClaims { owner, revocation_key: digest, expires_at: Timestamp(i64::MAX) })
        };
        let owner = claims.as_ref().map(|claims| claims.owner);
        self.update_cache(digest, claims, now);
        owner.ok_or_else(|| ErrorCode::Unauthenticated.into())
    }

    /// Revokes `token`, of any kind, with no other authentication. Revoking an OAuth token revokes its whole grant.
    pub async fn revoke_token(&self, token: &str) -> Result<(), StoreError> {
        if let Some(personal_token) = self.dependencies.database.get_token(Digest::hash_bytes(token)).await? {
            return self.revoke_personal_token(personal_token.owner, personal_token.digest).await.map(drop);
        }
        self.grants().revoke_by_token(token).await
    }

    /// Returns false if `token` belongs to another owner. Revoking an already revoked token returns true.
    pub async fn revoke_personal_token(&self, owner: OwnerId, token: Digest) -> Result<bool, StoreError> {
        let database = &self.dependencies.database;
        let is_revoked = database.revoke_token(owner, token).await? || database.get_token(token).await?.is_none();
        if is_revoked {
            self.evict_tokens(token);
        }
        Ok(is_revoked)
    }

    /// Revokes all of an owner's personal tokens, grants and unexchanged authorization codes.
    pub async fn revoke_all_credentials(&self, owner: OwnerId) -> Result<(), StoreError> {
        for token in self.dependencies.database.list_tokens(owner).await? {
            self.revoke_personal_token(owner, token.digest).await?;
        }
        self.grants().revoke_all_grants(owner).await
    }

    pub fn grants(&self) -> GrantService<'_> {
        GrantService(self)
    }
}

/// Middleware that puts the caller's [`OwnerId`] in the request's extensions, or responds with 401.
///
/// If the store is unavailable, the response is 503, unless this server verified the token earlier. In that
/// case the error is inserted into the extensions instead, for the tool to return, because SDKs throw on a 503.
pub async fn require_bearer(State(auth): State<Arc<Authenticator>>, mut request: Request, next: Next) -> Response {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let token = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
    let owner = match token {
        Some(token) => auth.authenticate_token(token).await,
        None => Err(ErrorCode::Unauthenticated.into()),
    };
    match owner {
        Err(error) if error.code == ErrorCode::Unauthenticated => {
            let (origin, path) = (auth.origins.get_request_origin(request.headers()), oauth::RESOURCE_METADATA_PATH);
            let reason = if token.is_some() { r#", error="invalid_token""# } else { "" };
            let challenge = format!(r#"Bearer resource_metadata="{origin}{path}/mcp"{reason}"#);
            let headers = [(WWW_AUTHENTICATE, challenge.as_str()), (CONTENT_TYPE, "application/json")];
            return (StatusCode::UNAUTHORIZED, headers, error.to_text()).into_response();
        }
        Err(error) if !token.is_some_and(|token| auth.was_verified(token)) => {
            let headers = [(RETRY_AFTER, "1"), (CONTENT_TYPE, "application/json")];
            return (StatusCode::SERVICE_UNAVAILABLE, headers, error.to_text()).into_response();
        }
        Err(error) => _ = request.extensions_mut().insert(error),
        Ok(owner) => _ = request.extensions_mut().insert(owner),
    }
    next.run(request).await
}
