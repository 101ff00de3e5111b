//! Proof of work, which admits a sign-in attempt after unauthenticated clients have exhausted the attempt limit.
//!
//! A challenge is `NAME_HASH:TIMESTAMP:`, and a proof is a challenge followed by any text. Its
//! difficulty is the number of leading zero bits of its SHA-256. Issuing a challenge stores nothing.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::auth::credential_repository::{CredentialKind, CredentialRepository};
use crate::auth::name::trim_name;
use crate::digest::Digest;
use crate::store::StoreError;
use crate::time::Timestamp;

/// The minimum difficulty in leading zero bits, at which a proof takes 65,536 hashes on average.
pub(super) const MIN_DIFFICULTY: u32 = 16;
const LIFETIME: Duration = Duration::from_mins(15);
/// The tolerance for a timestamp in the future, since another server may have issued the challenge.
const MAX_CLOCK_SKEW: Duration = Duration::from_mins(1);

pub struct Challenge {
    pub prefix: String,
    pub difficulty: u32,
}

/// An unexpired proof whose name hash matches the submitted name.
pub(super) struct ProofOfWork {
    key: Digest,
    difficulty: u32,
    expires_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct UsedProof {}

impl CredentialKind for UsedProof {
    const NAME: &'static str = "used_proof";
}

impl Challenge {
    pub(super) fn new(name: &str, difficulty: u32, now: Timestamp) -> Self {
        Self { prefix: format!("{}:{}:", hash_name(name), now.0), difficulty }
    }
}

impl ProofOfWork {
    pub fn parse(text: &str, name: &str, now: Timestamp) -> Option<Self> {
        let (name_hash, rest) = text.split_once(':')?;
        let issued_at = Timestamp(rest.split_once(':')?.0.parse().ok()?);
        let is_valid = name_hash == hash_name(name) && issued_at <= now + MAX_CLOCK_SKEW && now < issued_at + LIFETIME;
        let difficulty = u128::from_be_bytes(*Digest::hash_bytes(text).0.first_chunk()?).leading_zeros();
        is_valid.then(|| Self { key: UsedProof::derive_key(text), difficulty, expires_at: issued_at + LIFETIME })
    }

    pub fn difficulty(&self) -> u32 {
        self.difficulty
    }

    pub async fn is_used(&self, credentials: CredentialRepository<'_>) -> Result<bool, StoreError> {
        Ok(credentials.get::<UsedProof>(self.key).await?.is_some())
    }

    /// Returns false if the proof was already used, on any server.
    pub async fn mark_used(&self, credentials: CredentialRepository<'_>) -> Result<bool, StoreError> {
        credentials.insert(self.key, None, &UsedProof {}, self.expires_at).await
    }
}

fn hash_name(name: &str) -> String {
    const_hex::encode(&Digest::hash_bytes(trim_name(name)).0[..12])
}
