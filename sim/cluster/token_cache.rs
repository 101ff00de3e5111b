//! Checks a server's cache of tokens in both directions: it queries the database for a token exactly when its last
//! successful query is two seconds old, or it has revoked the token since.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;

use super::host::ServerHost;
use crate::error::{ErrorCode, ToolError};
use crate::ids::OwnerId;
use crate::server::Server;
use crate::sim::invariant_kind::Invariant;
use crate::sim::invocation::Invocation;
use crate::time::Timestamp;

const CACHE_LIFETIME: Duration = Duration::from_secs(2);

pub(super) struct TokenCacheChecker {
    host: Arc<ServerHost>,
    entries: Mutex<BTreeMap<Arc<str>, CacheEntry>>,
}

#[derive(Clone, Copy)]
struct CacheEntry {
    expires_at: Timestamp,
    /// Whether a revocation, or the token's own expiry, may have ended the entry earlier.
    may_be_invalid: bool,
}

impl TokenCacheChecker {
    pub fn new(host: Arc<ServerHost>) -> Self {
        Self { host, entries: Mutex::default() }
    }

    /// A database call takes simulated time, so a result that is ready at once came from the cache.
    pub async fn authenticate_token(&self, server: &Server, invocation: &Invocation) -> Result<OwnerId, ToolError> {
        let (token, now) = (&invocation.token, server.dependencies.clock.now());
        let entry = self.entries.lock().get(token).copied().filter(|entry| now < entry.expires_at);
        let mut lookup = pin!(server.auth.authenticate_token(token));
        if let Some(result) = lookup.as_mut().now_or_never() {
            if result.is_ok() && entry.is_none() {
                let predicate = format!("accepted the token of {invocation} from a stale cache entry");
                self.host.record_violation(Invariant::Authorization, &predicate);
            }
            return result;
        }
        if entry.is_some_and(|entry| !entry.may_be_invalid) {
            let predicate = format!("queried the token of {invocation} again within {CACHE_LIFETIME:?}");
            self.host.record_violation(Invariant::Authorization, &predicate);
        }
        let result = lookup.await;
        let entry = CacheEntry { expires_at: now + CACHE_LIFETIME, may_be_invalid: invocation.has_access_token() };
        match &result {
            Ok(_) => _ = self.entries.lock().insert(token.clone(), entry),
            Err(error) if error.code == ErrorCode::Unauthenticated => _ = self.entries.lock().remove(token),
            Err(_) => {}
        }
        result
    }

    /// Returns whether the revocation is confirmed. After an earlier attempt, the server may not find the token.
    pub async fn revoke_token(&self, server: &Server, token: &str, is_first_attempt: bool) -> bool {
        let is_confirmed = server.auth.revoke_token(token).await.is_ok();
        let mut entries = self.entries.lock();
        if is_confirmed && is_first_attempt {
            entries.remove(token);
        } else if let Some(entry) = entries.get_mut(token) {
            entry.may_be_invalid = true;
        }
        is_confirmed
    }
}
