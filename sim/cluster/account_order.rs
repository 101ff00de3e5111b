//! Checks that a server has at most one commit in progress for each ranked account. Concurrent commits would conflict
//! in the store, and a table could lose every such race.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::host::ServerHost;
use crate::ids::AgentId;
use crate::sim::invariant_kind::Invariant;
use crate::sim::store_interceptor::StoreInterceptor;
use crate::store::{Commit, CommitOutcome, Result, Store};

pub(super) struct AccountOrderChecker {
    host: Arc<ServerHost>,
    /// Each account's latest commit, which is in progress while its reference is alive.
    commits: Mutex<BTreeMap<AgentId, Weak<()>>>,
}

impl AccountOrderChecker {
    pub fn new(host: Arc<ServerHost>) -> Self {
        Self { host, commits: Mutex::default() }
    }

    /// The commit ends when the result is dropped, as it also is when a call is cancelled.
    fn start_commit(&self, agent: AgentId) -> Arc<()> {
        let reference = Arc::new(());
        let previous = self.commits.lock().insert(agent, Arc::downgrade(&reference));
        if previous.is_some_and(|previous| previous.strong_count() > 0) {
            self.host.record_violation(Invariant::Liveness, &format!("has two commits in progress for {agent}"));
        }
        reference
    }
}

impl StoreInterceptor for AccountOrderChecker {
    async fn apply_commit(&self, store: &Arc<dyn Store>, commit: Commit) -> Result<CommitOutcome> {
        let balance = commit.effect.as_ref().and_then(|effect| effect.balance);
        let _reference = balance.map(|change| self.start_commit(change.agent));
        store.apply_commit(commit).await
    }
}
