//! Checks the HTTP status of a tool call whose token cannot be looked up: 503, unless that server verified it earlier.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::StatusCode;
use parking_lot::Mutex;

use crate::sim::clients::FORGED_TOKEN;
use crate::sim::invocation::{Invocation, InvocationKind};

/// What one server's responses show about each personal token. An access token expires, so it is not tracked.
#[derive(Default)]
pub(super) struct OutageStatusChecker(Mutex<BTreeMap<Arc<str>, TokenState>>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum TokenState {
    Verified,
    /// The server may have removed the token from its cache.
    Revoked,
}

impl OutageStatusChecker {
    pub fn record_revocation(&self, token: &str) {
        self.0.lock().insert(token.into(), TokenState::Revoked);
    }

    /// Call this with each response of the server, in order.
    pub fn check_status(&self, invocation: &Invocation, status: StatusCode) -> Result<(), String> {
        let token = &invocation.token;
        match status {
            _ if invocation.has_access_token() || matches!(invocation.kind, InvocationKind::Spectate(_)) => {}
            StatusCode::OK if &**token == FORGED_TOKEN => {
                return Err("HTTP 200, although its token was never issued".into());
            }
            StatusCode::OK => _ = self.0.lock().entry(token.clone()).or_insert(TokenState::Verified),
            StatusCode::UNAUTHORIZED => self.record_revocation(token),
            StatusCode::SERVICE_UNAVAILABLE if self.0.lock().get(token) == Some(&TokenState::Verified) => {
                return Err("HTTP 503, although this server has verified its token".into());
            }
            _ => {}
        }
        Ok(())
    }
}
