//! Typed access to the store's untyped credentials. Expired credentials are never returned.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Secret;
use crate::arena::Dependencies;
use crate::digest::Digest;
use crate::ids::OwnerId;
use crate::store::{Credential, Result, StoreError};
use crate::time::Timestamp;

/// A credential type. Its `NAME` and its JSON are stored, so later releases must still read them.
pub(super) trait CredentialKind: Serialize + DeserializeOwned {
    const NAME: &'static str;
    /// The maximum count per owner. Exceeding it evicts the owner's credential that expires first.
    const MAX_PER_OWNER: usize = 20;

    /// Derives the storage key for `secret`. The key includes `NAME`, so a secret of one kind is invalid as another.
    fn derive_key(secret: &str) -> Digest {
        Digest::hash_bytes(Self::NAME).chain_bytes(secret)
    }

    fn to_credential(&self, key: Digest, owner: Option<OwnerId>, expires_at: Timestamp) -> Credential {
        Credential { key, kind: Self::NAME.into(), owner, expires_at, body: crate::json::to_string(self) }
    }
}

/// A decoded credential, with the `body` that was read, for compare-and-swap.
pub(super) struct StoredCredential<T> {
    pub value: T,
    pub key: Digest,
    pub expires_at: Timestamp,
    body: String,
}

#[derive(Clone, Copy)]
pub(super) struct CredentialRepository<'a>(pub &'a Dependencies);

impl CredentialRepository<'_> {
    /// Inserts `value`, or returns false if `key` exists. Only insertion grows the store, so this also deletes
    /// expired credentials.
    pub async fn insert<T: CredentialKind>(
        self,
        key: Digest,
        owner: Option<OwnerId>,
        value: &T,
        expires_at: Timestamp,
    ) -> Result<bool> {
        let database = &self.0.database;
        database.remove_expired_credentials(self.0.clock.now()).await?;
        let is_inserted = database.add_credential(&value.to_credential(key, owner, expires_at)).await?;
        if let Some(owner) = owner {
            self.evict_excess_credentials::<T>(owner, key).await?;
        }
        Ok(is_inserted)
    }

    /// Enforces [`CredentialKind::MAX_PER_OWNER`], without removing `inserted_key`.
    pub async fn evict_excess_credentials<T: CredentialKind>(self, owner: OwnerId, inserted_key: Digest) -> Result<()> {
        let rows = self.0.database.list_credentials(owner, T::NAME).await?;
        for excess_row in rows.iter().rev().filter(|other| other.key != inserted_key).skip(T::MAX_PER_OWNER - 1) {
            self.remove(excess_row.key).await?;
        }
        Ok(())
    }

    /// Stores `value` under the key of a new random secret, and returns that secret.
    pub async fn issue_secret<T: CredentialKind>(
        self,
        owner: Option<OwnerId>,
        value: &T,
        lifetime: Duration,
    ) -> Result<Secret> {
        let secret = Secret::generate_random("", &*self.0.entropy);
        self.insert(T::derive_key(secret.expose_secret()), owner, value, self.0.clock.now() + lifetime).await?;
        Ok(secret)
    }

    pub async fn get<T: CredentialKind>(self, key: Digest) -> Result<Option<StoredCredential<T>>> {
        self.0.database.get_credential(key).await?.and_then(|credential| self.decode_credential(credential)).transpose()
    }

    /// Returns the credentials of kind `T` that belong to `owner`, by ascending expiry.
    pub async fn list_by_owner<T: CredentialKind>(self, owner: OwnerId) -> Result<Vec<StoredCredential<T>>> {
        let rows = self.0.database.list_credentials(owner, T::NAME).await?;
        rows.into_iter().filter_map(|credential| self.decode_credential(credential)).collect()
    }

    /// Writes the `value` and `expires_at` of `stored`. Returns false if its row was modified or deleted since
    /// it was read.
    pub async fn compare_and_swap<T: CredentialKind>(self, stored: &StoredCredential<T>) -> Result<bool> {
        let body = crate::json::to_string(&stored.value);
        self.0.database.replace_credential(stored.key, &stored.body, &body, stored.expires_at).await
    }

    pub async fn remove(self, key: Digest) -> Result<bool> {
        self.0.database.remove_credential(key).await
    }

    fn decode_credential<T: CredentialKind>(self, credential: Credential) -> Option<Result<StoredCredential<T>>> {
        let Credential { key, kind, expires_at, body, .. } = credential;
        (kind == T::NAME && expires_at > self.0.clock.now()).then(|| match serde_json::from_str(&body) {
            Ok(value) => Ok(StoredCredential { value, key, expires_at, body }),
            Err(error) => {
                Err(StoreError::Damaged(format!("cannot deserialize a stored credential of kind {kind}: {error}")))
            }
        })
    }
}
