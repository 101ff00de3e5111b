//! Small records that expire: passwords, sign-ins, invitations, OAuth codes and grants, and throttles.
//!
//! A store treats `body` and `kind` as opaque. Each write is atomic on one record, which suffices for
//! servers to agree on the first use of a code or the number of remaining sign-in attempts.

use async_trait::async_trait;

use super::error::Result;
use crate::digest::Digest;
use crate::ids::OwnerId;
use crate::time::Timestamp;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Credential {
    /// The hash of a secret. The secret itself is never stored.
    pub key: Digest,
    pub kind: String,
    pub owner: Option<OwnerId>,
    pub expires_at: Timestamp,
    pub body: String,
}

/// Reads return expired credentials until they are removed. A `bool` result is whether the method wrote anything.
#[async_trait]
pub trait CredentialStore: Send + Sync {
    /// Adds `credential`, unless its key already exists.
    async fn add_credential(&self, credential: &Credential) -> Result<bool>;

    async fn get_credential(&self, key: Digest) -> Result<Option<Credential>>;

    /// Lists the credentials of `owner` with this `kind`, sorted by expiry and then key.
    async fn list_credentials(&self, owner: OwnerId, kind: &str) -> Result<Vec<Credential>>;

    /// Sets the body to `new` and the expiry to `expires_at`, if the body equals `old`.
    async fn replace_credential(&self, key: Digest, old: &str, new: &str, expires_at: Timestamp) -> Result<bool>;

    async fn remove_credential(&self, key: Digest) -> Result<bool>;

    /// Removes every credential that expires at `now` or earlier.
    async fn remove_expired_credentials(&self, now: Timestamp) -> Result<()>;
}
