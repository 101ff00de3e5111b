//! Credentials in SQL.

use async_trait::async_trait;

use super::row::impl_decode_struct;
use super::sql_store::SqlStore;
use super::statement::sql;
use crate::digest::Digest;
use crate::ids::OwnerId;
use crate::store::credentials::{Credential, CredentialStore};
use crate::store::error::Result;
use crate::time::Timestamp;

impl_decode_struct!(Credential { key, kind, owner, expires_at, body });

#[async_trait]
impl CredentialStore for SqlStore {
    async fn add_credential(&self, credential: &Credential) -> Result<bool> {
        let text = "INSERT INTO credentials (key, kind, owner, expires_at, body) VALUES ($1, $2, $3, $4, $5)
                    ON CONFLICT DO NOTHING RETURNING 1";
        let Credential { key, kind, owner, expires_at, body } = credential.clone();
        self.execute_write(sql!(text, key, kind, owner, expires_at, body)).await
    }

    async fn get_credential(&self, key: Digest) -> Result<Option<Credential>> {
        self.fetch_optional(sql!("SELECT key, kind, owner, expires_at, body FROM credentials WHERE key = $1", key))
            .await
    }

    async fn list_credentials(&self, owner: OwnerId, kind: &str) -> Result<Vec<Credential>> {
        let text = "SELECT key, kind, owner, expires_at, body FROM credentials WHERE owner = $1 AND kind = $2
                    ORDER BY expires_at, key";
        self.fetch_all(sql!(text, owner, kind)).await
    }

    async fn replace_credential(&self, key: Digest, old: &str, new: &str, expires_at: Timestamp) -> Result<bool> {
        let text = "UPDATE credentials SET body = $3, expires_at = $4 WHERE key = $1 AND body = $2 RETURNING 1";
        self.execute_write(sql!(text, key, old, new, expires_at)).await
    }

    async fn remove_credential(&self, key: Digest) -> Result<bool> {
        self.execute_write(sql!("DELETE FROM credentials WHERE key = $1 RETURNING 1", key)).await
    }

    async fn remove_expired_credentials(&self, now: Timestamp) -> Result<()> {
        self.execute_write(sql!("DELETE FROM credentials WHERE expires_at <= $1", now)).await.map(drop)
    }
}
