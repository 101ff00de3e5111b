//! Authorization codes: short-lived, single-use, and bound to client, redirect URI, resource and PKCE verifier.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use url::Url;

use super::grant::{Consent, GrantService, TokenPair};
use super::{AuthorizationRequest, OAuthError};
use crate::auth::credential_repository::{CredentialKind, CredentialRepository};
use crate::auth::{Authenticator, Secret, Submission};
use crate::digest::Digest;
use crate::ids::OwnerId;
use crate::store::StoreError;

const CODE_LIFETIME: Duration = Duration::from_mins(2);

#[derive(Serialize, Deserialize)]
pub(super) struct AuthorizationCode {
    consent: Consent,
    redirect_uri: Url,
    challenge: String,
    /// The key of the grant that the code was exchanged for.
    #[serde(rename = "spent_on")]
    exchanged_grant_key: Option<Digest>,
}

impl CredentialKind for AuthorizationCode {
    const NAME: &'static str = "code";
}

/// The parameters of a token request with `grant_type=authorization_code`.
#[derive(Deserialize)]
pub(super) struct CodeExchangeRequest {
    client_id: String,
    code: Secret,
    code_verifier: Secret,
    redirect_uri: Option<Url>,
}

impl AuthorizationCode {
    /// Every duplicate of `submission` gets the same code, or `None` once that code has been exchanged or has expired.
    pub async fn issue_code(
        auth: &Authenticator,
        request: &AuthorizationRequest,
        owner: OwnerId,
        label: Option<&str>,
        submission: &Submission,
    ) -> Result<Option<Secret>, StoreError> {
        let (credentials, receipt) =
            (CredentialRepository(&auth.dependencies), submission.get_or_add_receipt(&auth.dependencies, owner).await?);
        let consent = Consent {
            owner,
            client_digest: Digest::hash_bytes(&request.client.id),
            client_name: request.client.name.clone(),
            label: label.map(Into::into),
            destination: request.callback.destination(),
            resource: auth.origins.resource(),
            granted_at: receipt.created_at,
        };
        let (redirect_uri, challenge) = (request.callback.uri.clone(), request.challenge.clone());
        let secret = submission.derive_secret("", receipt.salt);
        let (key, code) = (
            Self::derive_key(secret.expose_secret()),
            Self { consent, redirect_uri, challenge, exchanged_grant_key: None },
        );
        credentials.insert(key, Some(owner), &code, receipt.created_at + CODE_LIFETIME).await?;
        Ok(credentials
            .get::<Self>(key)
            .await?
            .filter(|stored| stored.value.exchanged_grant_key.is_none())
            .map(|_| secret))
    }

    fn check_exchange(&self, exchange: &CodeExchangeRequest, auth: &Authenticator) -> Result<(), OAuthError> {
        self.consent.check_binding(&exchange.client_id, &auth.origins)?;
        if exchange.redirect_uri.as_ref().is_some_and(|uri| *uri != self.redirect_uri) {
            return Err(OAuthError::invalid_grant("redirect_uri does not match the authorization request."));
        }
        let verifier = &exchange.code_verifier;
        if !(43..=128).contains(&verifier.expose_secret().len())
            || URL_SAFE_NO_PAD.encode(verifier.digest().0) != self.challenge
        {
            return Err(OAuthError::invalid_grant("The code_verifier does not match the code_challenge."));
        }
        Ok(())
    }
}

impl AuthorizationRequest {
    /// Returns the redirect URL with an authorization code for `owner`, or `None` for a duplicate `submission`
    /// whose code has been exchanged or has expired.
    pub async fn approve_request(
        &self,
        auth: &Authenticator,
        owner: OwnerId,
        label: Option<&str>,
        submission: &Submission,
    ) -> Result<Option<Url>, StoreError> {
        let code = AuthorizationCode::issue_code(auth, self, owner, label, submission).await?;
        Ok(code.map(|code| self.callback.build_url(&[("code", code.expose_secret())])))
    }
}

impl GrantService<'_> {
    /// Codes are removed first, so that a concurrent exchange either fails or has already stored its grant.
    pub(in crate::auth) async fn revoke_all_grants(&self, owner: OwnerId) -> Result<(), StoreError> {
        for code in self.credentials().list_by_owner::<AuthorizationCode>(owner).await? {
            self.credentials().remove(code.key).await?;
        }
        for grant in self.list_grants(owner).await? {
            self.revoke_grant(owner, grant.key).await?;
        }
        Ok(())
    }
}

impl CodeExchangeRequest {
    /// An otherwise valid second exchange means that two parties have the code and its verifier, so it also
    /// revokes the grant from the first exchange.
    pub async fn redeem_code(&self, auth: &Authenticator) -> Result<TokenPair, OAuthError> {
        let (credentials, key) =
            (CredentialRepository(&auth.dependencies), AuthorizationCode::derive_key(self.code.expose_secret()));
        loop {
            let code = credentials.get::<AuthorizationCode>(key).await?;
            let mut code = code.ok_or_else(|| OAuthError::invalid_grant("The code is unknown or has expired."))?;
            code.value.check_exchange(self, auth)?;
            let owner = code.value.consent.owner;
            auth.grants().check_not_suspended(owner).await?;
            if let Some(grant_key) = code.value.exchanged_grant_key {
                auth.grants().revoke_grant(owner, grant_key).await?;
                return Err(OAuthError::invalid_grant("The code has already been used."));
            }
            // The grant is stored first, so that a request that reads the code as exchanged finds a grant to revoke.
            let (grant_key, tokens) = auth.grants().create_grant(code.value.consent.clone()).await?;
            code.value.exchanged_grant_key = Some(grant_key);
            if credentials.compare_and_swap(&code).await? {
                return Ok(tokens);
            }
            credentials.remove(grant_key).await?;
        }
    }
}
