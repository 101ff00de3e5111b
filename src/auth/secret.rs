//! Plaintext tokens, authorization codes and link secrets.

use std::fmt;

use serde::Deserialize;

use crate::digest::Digest;
use crate::entropy::{Entropy, generate_bytes};

/// A plaintext secret. It is displayed once, and only its hash is stored.
#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    /// Generates a secret that consists of `prefix` and 256 random bits in hex.
    pub(super) fn generate_random(prefix: &str, entropy: &dyn Entropy) -> Self {
        Self(format!("{prefix}{}", const_hex::encode(generate_bytes::<32>(entropy))))
    }

    pub fn expose_secret(&self) -> &str {
        &self.0
    }

    pub fn digest(&self) -> Digest {
        Digest::hash_bytes(&self.0)
    }
}

/// The first 8 hex digits of a token's digest or a grant's key, by which owners and operators identify it.
pub fn format_fingerprint(digest: &Digest) -> String {
    const_hex::encode(&digest.0[..4])
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}
