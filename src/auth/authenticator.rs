//! The state that bearer authentication and the OAuth server share: the server's origins and its cache of tokens.

use std::num::NonZero;
use std::ops::Range;
use std::time::Duration;

use lru::LruCache;
use parking_lot::Mutex;

use super::PublicOrigins;
use crate::arena::Dependencies;
use crate::digest::Digest;
use crate::ids::OwnerId;
use crate::time::Timestamp;

/// How long a server caches a verified token, and so the maximum delay before a revocation takes effect.
const TOKEN_CACHE_TTL: Duration = Duration::from_secs(2);
const MAX_VERIFIED_TOKENS: NonZero<usize> = NonZero::new(10_000).unwrap();

pub struct Authenticator {
    pub(super) dependencies: Dependencies,
    pub origins: PublicOrigins,
    /// Cache of the tokens that the store has confirmed, by digest. A token is evicted when this server
    /// observes its revocation.
    verified: Mutex<LruCache<Digest, VerifiedToken>>,
}

/// The owner, revocation key and expiry of a valid token.
pub(super) struct TokenClaims {
    pub owner: OwnerId,
    /// The key of the stored row whose removal revokes the token: its own digest, or its grant's key.
    pub revocation_key: Digest,
    pub expires_at: Timestamp,
}

struct VerifiedToken {
    claims: TokenClaims,
    /// The interval in which this cache entry is valid. It starts at the time of the store query.
    validity_period: Range<Timestamp>,
}

impl Authenticator {
    pub fn new(dependencies: &Dependencies, public_origins: PublicOrigins) -> Self {
        Self {
            dependencies: dependencies.clone(),
            origins: public_origins,
            verified: Mutex::new(LruCache::sparse(MAX_VERIFIED_TOKENS)),
        }
    }

    pub(super) fn get_cached_owner(&self, digest: Digest, now: Timestamp) -> Option<OwnerId> {
        let mut verified = self.verified.lock();
        verified.get(&digest).filter(|token| token.validity_period.contains(&now)).map(|token| token.claims.owner)
    }

    /// Caches the result of the store query for a token that started at `queried_at`. `None` evicts the token.
    pub(super) fn update_cache(&self, digest: Digest, claims: Option<TokenClaims>, queried_at: Timestamp) {
        let token = claims.map(|claims| {
            let validity_period = queried_at..claims.expires_at.min(queried_at + TOKEN_CACHE_TTL);
            VerifiedToken { claims, validity_period }
        });
        match token {
            Some(token) => self.verified.lock().put(digest, token),
            None => self.verified.lock().pop(&digest),
        };
    }

    /// Removes the tokens with this [`TokenClaims::revocation_key`] from the cache.
    pub(super) fn evict_tokens(&self, revocation_key: Digest) {
        self.verified.lock().retain(|_, verified| verified.claims.revocation_key != revocation_key);
    }

    /// Whether `token` was valid at the last successful store query for it, and has not expired since.
    pub(super) fn was_verified(&self, token: &str) -> bool {
        let now = self.dependencies.clock.now();
        self.verified.lock().peek(&Digest::hash_bytes(token)).is_some_and(|verified| now < verified.claims.expires_at)
    }
}
