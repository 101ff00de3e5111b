//! One FIFO mutex for each ranked account.
//!
//! Commits on one account conflict even when their tables differ. The store detects those conflicts; the mutex
//! avoids the wasted retries, and prevents starvation of any table.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

use crate::ids::AgentId;

pub(super) type AccountLockGuard = OwnedMutexGuard<()>;

#[derive(Default)]
pub(super) struct AccountLocks(Mutex<BTreeMap<AgentId, Arc<AsyncMutex<()>>>>);

impl AccountLocks {
    pub fn get_lock(&self, agent: AgentId) -> Arc<AsyncMutex<()>> {
        self.0.lock().entry(agent).or_default().clone()
    }

    /// Removes the locks that no task holds or waits for.
    pub fn remove_unused_locks(&self) {
        self.0.lock().retain(|_, account_lock| Arc::strong_count(account_lock) > 1);
    }
}
