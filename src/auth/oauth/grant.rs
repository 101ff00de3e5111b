//! A grant is one owner's consent to one client, with the tokens issued for it.
//!
//! Each grant is one stored record, so rotation is one compare-and-swap and revocation is one delete. Its
//! tokens encode the record's key: a refresh token is `rdr_FAMILY_SECRET`, and an access token is
//! `rda_KEY_SECRET`, where `KEY` is a hash of `FAMILY`.
//!
//! Each token pair is derived from the previous refresh token and a new salt. Concurrent refresh requests
//! therefore all get the same pair, on any server, although no token is stored.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::OAuthError;
use super::client::format_client_name;
use crate::auth::authenticator::TokenClaims;
use crate::auth::credential_repository::{CredentialKind, CredentialRepository, StoredCredential};
use crate::auth::{Authenticator, PublicOrigins, Secret};
use crate::digest::Digest;
use crate::entropy::generate_bytes;
use crate::ids::OwnerId;
use crate::store::StoreError;
use crate::time::Timestamp;

const ACCESS_TOKEN_LIFETIME: Duration = Duration::from_hours(1);
/// A grant expires this long after its last refresh.
const GRANT_IDLE_TIMEOUT: Duration = Duration::from_hours(30 * 24);
/// How long a used refresh token is still accepted.
const REFRESH_GRACE_PERIOD: Duration = Duration::from_secs(30);
/// The maximum number of grants per owner. Exceeding it evicts the least recently refreshed grant.
pub const MAX_GRANTS: usize = 100;
const MAX_ROTATIONS: usize = 16;
const ACCESS_PREFIX: &str = "rda_";
const REFRESH_PREFIX: &str = "rdr_";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Consent {
    pub owner: OwnerId,
    /// The hash of the `client_id`.
    #[serde(rename = "client")]
    pub client_digest: Digest,
    pub client_name: String,
    /// The label that the owner entered for this connection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    pub destination: String,
    pub resource: String,
    #[serde(rename = "at")]
    pub granted_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Grant {
    consent: Consent,
    /// The latest `MAX_ROTATIONS` rotations, oldest first. Never empty.
    rotations: Vec<Rotation>,
}

#[derive(Serialize, Deserialize)]
struct Rotation {
    #[serde(rename = "at")]
    issued_at: Timestamp,
    salt: Digest,
    #[serde(rename = "access")]
    access_digest: Digest,
    #[serde(rename = "refresh")]
    refresh_digest: Digest,
}

impl CredentialKind for Grant {
    const NAME: &'static str = "grant";
    const MAX_PER_OWNER: usize = MAX_GRANTS;
}

pub(super) struct TokenPair {
    pub access: Secret,
    pub refresh: Secret,
    pub expires_at: Timestamp,
}

/// The fields of a grant that are displayed to its owner.
#[derive(Debug)]
pub struct GrantView {
    pub key: Digest,
    pub client_name: String,
    pub label: Option<String>,
    pub destination: String,
    pub connected_at: Timestamp,
    pub refreshed_at: Timestamp,
}

impl GrantView {
    pub fn matches_client(&self, client_name: &str, destination: &str) -> bool {
        self.client_name == client_name && self.destination == destination
    }
}

pub struct GrantService<'a>(pub(in crate::auth) &'a Authenticator);

impl GrantService<'_> {
    /// Returns the grants of `owner`, most recently refreshed first.
    pub async fn list_grants(&self, owner: OwnerId) -> Result<Vec<GrantView>, StoreError> {
        let to_view = |StoredCredential { key, value: Grant { consent, rotations }, .. }| GrantView {
            key,
            client_name: format_client_name(&consent.client_name).into(),
            label: consent.label,
            destination: consent.destination,
            connected_at: consent.granted_at,
            refreshed_at: rotations.last().map_or(consent.granted_at, |latest| latest.issued_at),
        };
        Ok(self.credentials().list_by_owner(owner).await?.into_iter().rev().map(to_view).collect())
    }

    /// Returns false if the grant at `key` belongs to another owner. Revoking a nonexistent grant returns true.
    pub async fn revoke_grant(&self, owner: OwnerId, key: Digest) -> Result<bool, StoreError> {
        match self.credentials().get::<Grant>(key).await? {
            Some(grant) if grant.value.consent.owner != owner => return Ok(false),
            Some(_) => _ = self.credentials().remove(key).await?,
            None => {}
        }
        self.0.evict_tokens(key);
        Ok(true)
    }

    pub(super) async fn check_not_suspended(&self, owner: OwnerId) -> Result<(), OAuthError> {
        let is_suspended = self.0.dependencies.database.is_owner_suspended(owner).await?;
        (!is_suspended).ok_or_else(|| OAuthError::invalid_grant("The operator has suspended this grant's owner."))
    }

    pub(super) async fn create_grant(&self, consent: Consent) -> Result<(Digest, TokenPair), StoreError> {
        let family = Secret::generate_random("", &*self.0.dependencies.entropy);
        let family = &family.expose_secret()[..32];
        let (rotation, tokens) = self.create_rotation(family, family);
        let (key, owner, expires_at) =
            (Grant::derive_key(family), consent.owner, rotation.issued_at + GRANT_IDLE_TIMEOUT);
        self.credentials().insert(key, Some(owner), &Grant { consent, rotations: vec![rotation] }, expires_at).await?;
        Ok((key, tokens))
    }

    /// Returns the owner and expiry of the access token `token`, or `None` if it is invalid.
    pub(in crate::auth) async fn verify_access_token(&self, token: &str) -> Result<Option<TokenClaims>, StoreError> {
        let Some((grant, expires_at)) = self.find_grant_by_access_token(token).await? else { return Ok(None) };
        let Consent { owner, resource, .. } = grant.value.consent;
        let is_valid = self.0.origins.is_resource(&resource)
            && self.now() < expires_at
            && !self.0.dependencies.database.is_owner_suspended(owner).await?;
        Ok(is_valid.then_some(TokenClaims { owner, revocation_key: grant.key, expires_at }))
    }

    pub(super) async fn refresh_tokens(&self, client_id: &str, token: &Secret) -> Result<TokenPair, OAuthError> {
        let unknown_token_error = || OAuthError::invalid_grant("The refresh token is unknown, expired or revoked.");
        let family = parse_token_identifier(token.expose_secret(), REFRESH_PREFIX).ok_or_else(unknown_token_error)?;
        // After a failed compare-and-swap, the token is used or the grant is deleted, so this loops at most twice.
        loop {
            let mut grant =
                self.credentials().get::<Grant>(Grant::derive_key(family)).await?.ok_or_else(unknown_token_error)?;
            grant.value.consent.check_binding(client_id, &self.0.origins)?;
            self.check_not_suspended(grant.value.consent.owner).await?;
            let rotations = &mut grant.value.rotations;
            let index = rotations.iter().position(|rotation| rotation.refresh_digest == token.digest());
            match index.map(|index| &rotations[index + 1..]) {
                Some([]) => {}
                Some([next, later @ ..]) if self.now() < next.issued_at + REFRESH_GRACE_PERIOD => {
                    let first = TokenPair::derive_from(family, token.expose_secret(), next.salt, next.issued_at);
                    let derive_next = |last: TokenPair, rotation: &Rotation| {
                        TokenPair::derive_from(family, last.refresh.expose_secret(), rotation.salt, rotation.issued_at)
                    };
                    return Ok(later.iter().fold(first, derive_next));
                }
                _ => {
                    self.revoke_grant(grant.value.consent.owner, grant.key).await?;
                    return Err(OAuthError::invalid_grant(
                        "The refresh token was used before, so its grant is revoked.",
                    ));
                }
            }
            let (rotation, tokens) = self.create_rotation(family, token.expose_secret());
            grant.expires_at = rotation.issued_at + GRANT_IDLE_TIMEOUT;
            rotations.push(rotation);
            rotations.drain(..rotations.len().saturating_sub(MAX_ROTATIONS));
            if self.credentials().compare_and_swap(&grant).await? {
                return Ok(tokens);
            }
        }
    }

    pub(in crate::auth) async fn revoke_by_token(&self, token: &str) -> Result<(), StoreError> {
        let grant = match parse_token_identifier(token, REFRESH_PREFIX) {
            Some(family) => self.credentials().get::<Grant>(Grant::derive_key(family)).await?,
            None => self.find_grant_by_access_token(token).await?.map(|(grant, _)| grant),
        };
        if let Some(grant) = grant {
            self.revoke_grant(grant.value.consent.owner, grant.key).await?;
        }
        Ok(())
    }

    /// Returns the grant that issued the access token `token`, and the token's expiry.
    async fn find_grant_by_access_token(
        &self,
        token: &str,
    ) -> Result<Option<(StoredCredential<Grant>, Timestamp)>, StoreError> {
        let key = parse_token_identifier(token, ACCESS_PREFIX).and_then(|key| const_hex::decode_to_array(key).ok());
        let Some(key) = key.map(Digest) else { return Ok(None) };
        let digest = Digest::hash_bytes(token);
        Ok(self.credentials().get::<Grant>(key).await?.and_then(|grant| {
            let issued_at = grant.value.rotations.iter().find(|rotation| rotation.access_digest == digest)?.issued_at;
            Some((grant, issued_at + ACCESS_TOKEN_LIFETIME))
        }))
    }

    fn create_rotation(&self, family: &str, previous_token: &str) -> (Rotation, TokenPair) {
        let (issued_at, salt) = (self.now(), Digest(generate_bytes(&*self.0.dependencies.entropy)));
        let tokens = TokenPair::derive_from(family, previous_token, salt, issued_at);
        (
            Rotation {
                issued_at,
                salt,
                access_digest: tokens.access.digest(),
                refresh_digest: tokens.refresh.digest(),
            },
            tokens,
        )
    }

    fn now(&self) -> Timestamp {
        self.0.dependencies.clock.now()
    }

    pub(super) fn credentials(&self) -> CredentialRepository<'_> {
        CredentialRepository(&self.0.dependencies)
    }
}

impl Consent {
    pub fn check_binding(&self, client_id: &str, origins: &PublicOrigins) -> Result<(), OAuthError> {
        if self.client_digest == Digest::hash_bytes(client_id) && origins.is_resource(&self.resource) {
            return Ok(());
        }
        Err(OAuthError::invalid_grant("The grant was issued for a different client_id or resource."))
    }
}

impl TokenPair {
    fn derive_from(family: &str, previous_token: &str, salt: Digest, issued_at: Timestamp) -> Self {
        let seed = salt.chain_bytes(previous_token);
        let format_token = |prefix: &str, identifier: &str| {
            format!("{prefix}{identifier}_{}", const_hex::encode(seed.chain_bytes(prefix).0))
        };
        Self {
            access: format_token(ACCESS_PREFIX, &const_hex::encode(Grant::derive_key(family).0)).into(),
            refresh: format_token(REFRESH_PREFIX, family).into(),
            expires_at: issued_at + ACCESS_TOKEN_LIFETIME,
        }
    }
}

pub(in crate::auth) fn is_access_token(token: &str) -> bool {
    token.starts_with(ACCESS_PREFIX)
}

fn parse_token_identifier<'a>(token: &'a str, prefix: &str) -> Option<&'a str> {
    Some(token.strip_prefix(prefix)?.split_once('_')?.0)
}
