//! Idempotency for forms.
//!
//! Each rendered page contains a random nonce. A [`Submission`] is the hash of that nonce and of the submitted
//! fields, so a double click, a reload or a retry has the same hash on every server. The hash is never stored,
//! so duplicates can derive the same cookie, token or code from it although the database stores only their
//! hashes.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Secret;
use super::credential_repository::{CredentialKind, CredentialRepository};
use crate::arena::Dependencies;
use crate::digest::Digest;
use crate::entropy::{Entropy, SeededEntropy, generate_bytes};
use crate::ids::OwnerId;
use crate::store::StoreError;
use crate::time::Timestamp;

/// Equal to the lifetime of a login session, after which that session's forms are rejected anyway.
const RECEIPT_LIFETIME: Duration = Duration::from_hours(30 * 24);

/// The secret identifier of one form submission.
pub struct Submission(Digest);

/// The stored record that a submission was applied.
#[derive(Serialize, Deserialize)]
pub(super) struct SubmissionReceipt {
    /// A random input to derived secrets, so that a copy of the request alone does not reveal them.
    pub salt: Digest,
    pub created_at: Timestamp,
}

impl CredentialKind for SubmissionReceipt {
    const NAME: &'static str = "submission";
    const MAX_PER_OWNER: usize = 200;
}

impl Submission {
    /// Generates the value of a page's `submission` field.
    pub fn generate_nonce(entropy: &dyn Entropy) -> Digest {
        Digest(generate_bytes(entropy))
    }

    /// Without a `nonce`, the submission is unique.
    pub fn new(nonce: Option<Digest>, contents: &[&[u8]], entropy: &dyn Entropy) -> Self {
        Self(contents.iter().fold(nonce.unwrap_or_else(|| Self::generate_nonce(entropy)), Digest::chain_bytes))
    }

    pub async fn is_recorded(&self, dependencies: &Dependencies) -> Result<bool, StoreError> {
        Ok(CredentialRepository(dependencies).get::<SubmissionReceipt>(self.to_receipt_key()).await?.is_some())
    }

    pub async fn record_receipt(&self, dependencies: &Dependencies, owner: OwnerId) -> Result<(), StoreError> {
        self.get_or_add_receipt(dependencies, owner).await.map(drop)
    }

    /// Concurrent duplicates all get the receipt that was stored first.
    pub(super) async fn get_or_add_receipt(
        &self,
        dependencies: &Dependencies,
        owner: OwnerId,
    ) -> Result<SubmissionReceipt, StoreError> {
        let (credentials, key, receipt) =
            (CredentialRepository(dependencies), self.to_receipt_key(), SubmissionReceipt::new(dependencies));
        while !credentials.insert(key, Some(owner), &receipt, receipt.expires_at()).await? {
            if let Some(stored) = credentials.get(key).await? {
                return Ok(stored.value);
            }
        }
        Ok(receipt)
    }

    pub(super) fn derive_secret(&self, prefix: &str, salt: Digest) -> Secret {
        format!("{prefix}{}", const_hex::encode(self.0.chain_bytes("secret").chain_bytes(salt.0).0)).into()
    }

    /// Returns a hash that identifies the submission in the database without revealing its secret identifier.
    pub(super) fn to_digest(&self) -> Digest {
        self.0.chain_bytes("digest")
    }

    pub(super) fn to_receipt_key(&self) -> Digest {
        SubmissionReceipt::derive_key(&self.0.to_string())
    }

    pub(super) fn to_entropy(&self) -> SeededEntropy {
        SeededEntropy::new(self.0.chain_bytes("entropy").0)
    }
}

impl SubmissionReceipt {
    pub fn new(dependencies: &Dependencies) -> Self {
        Self { salt: Digest(generate_bytes(&*dependencies.entropy)), created_at: dependencies.clock.now() }
    }

    pub fn expires_at(&self) -> Timestamp {
        self.created_at + RECEIPT_LIFETIME
    }
}
