//! An owner's personal tokens and OAuth grants as one list, for the operator.

use std::fmt;
use std::time::{Duration, UNIX_EPOCH};

use serde::Serialize;

use super::{Authenticator, format_fingerprint};
use crate::digest::Digest;
use crate::ids::OwnerId;
use crate::store::StoreError;
use crate::time::Timestamp;

/// A personal token or an OAuth grant, without its secret.
#[derive(Debug, Serialize)]
pub struct CredentialSummary {
    /// The fingerprint, as displayed on the My agents page.
    pub id: String,
    #[serde(skip)]
    key: Digest,
    created_at: String,
    #[serde(flatten)]
    details: CredentialDetails,
}

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum CredentialDetails {
    Token,
    Grant { client_name: String, destination: String, label: Option<String> },
}

impl Authenticator {
    /// Returns the personal tokens of `owner`, oldest first, followed by its grants, most recently refreshed first.
    pub async fn list_credentials(&self, owner: OwnerId) -> Result<Vec<CredentialSummary>, StoreError> {
        let tokens = self.dependencies.database.list_tokens(owner).await?.into_iter();
        let tokens =
            tokens.map(|token| CredentialSummary::new(token.digest, token.created_at, CredentialDetails::Token));
        let grants = self.grants().list_grants(owner).await?.into_iter().map(|grant| {
            let (client_name, destination, label) = (grant.client_name, grant.destination, grant.label);
            let details = CredentialDetails::Grant { client_name, destination, label };
            CredentialSummary::new(grant.key, grant.connected_at, details)
        });
        Ok(tokens.chain(grants).collect())
    }

    pub async fn revoke_credential(&self, owner: OwnerId, credential: &CredentialSummary) -> Result<(), StoreError> {
        match credential.details {
            CredentialDetails::Token => self.revoke_personal_token(owner, credential.key).await.map(drop),
            CredentialDetails::Grant { .. } => self.grants().revoke_grant(owner, credential.key).await.map(drop),
        }
    }
}

impl CredentialSummary {
    fn new(key: Digest, created_at: Timestamp, details: CredentialDetails) -> Self {
        let time = UNIX_EPOCH + Duration::from_millis(created_at.0.try_into().unwrap_or_default());
        Self {
            id: format_fingerprint(&key),
            key,
            created_at: humantime::format_rfc3339_seconds(time).to_string(),
            details,
        }
    }
}

impl fmt::Display for CredentialSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, created_at, .. } = self;
        match &self.details {
            CredentialDetails::Token => write!(f, "{id}  token  {created_at}"),
            CredentialDetails::Grant { client_name, destination, label } => {
                write!(f, "{id}  grant  {created_at}  {client_name} at {destination}")?;
                label.iter().try_for_each(|label| write!(f, " ({label})"))
            }
        }
    }
}
