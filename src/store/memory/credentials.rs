//! Credentials in memory.

use async_trait::async_trait;

use super::state::MemoryStore;
use crate::digest::Digest;
use crate::ids::OwnerId;
use crate::store::credentials::{Credential, CredentialStore};
use crate::store::error::Result;
use crate::time::Timestamp;

#[async_trait]
impl CredentialStore for MemoryStore {
    async fn add_credential(&self, credential: &Credential) -> Result<bool> {
        let credentials = &mut self.0.lock().credentials;
        Ok(!credentials.contains_key(&credential.key)
            && credentials.insert(credential.key, credential.clone()).is_none())
    }

    async fn get_credential(&self, key: Digest) -> Result<Option<Credential>> {
        Ok(self.0.lock().credentials.get(&key).cloned())
    }

    async fn list_credentials(&self, owner: OwnerId, kind: &str) -> Result<Vec<Credential>> {
        let is_match = |credential: &&Credential| credential.owner == Some(owner) && credential.kind == kind;
        let mut credentials: Vec<_> = self.0.lock().credentials.values().filter(is_match).cloned().collect();
        credentials.sort_by_key(|credential| (credential.expires_at, credential.key));
        Ok(credentials)
    }

    async fn replace_credential(&self, key: Digest, old: &str, new: &str, expires_at: Timestamp) -> Result<bool> {
        let mut state = self.0.lock();
        let Some(credential) = state.credentials.get_mut(&key).filter(|credential| credential.body == old) else {
            return Ok(false);
        };
        (credential.body, credential.expires_at) = (new.into(), expires_at);
        Ok(true)
    }

    async fn remove_credential(&self, key: Digest) -> Result<bool> {
        Ok(self.0.lock().credentials.remove(&key).is_some())
    }

    async fn remove_expired_credentials(&self, now: Timestamp) -> Result<()> {
        self.0.lock().credentials.retain(|_, credential| credential.expires_at > now);
        Ok(())
    }
}
