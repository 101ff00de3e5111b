//! Fault injection and event recording for a server's database calls.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::clock::SimClock;
use super::database_middleware::DatabaseMiddleware;
use super::host::ServerHost;
use crate::ids::OwnerId;
use crate::sim::fault::StoreFault;
use crate::sim::history::HistoryEvent;
use crate::sim::invocation::Invocation;
use crate::sim::store_interceptor::StoreInterceptor;
use crate::store::{Commit, CommitOutcome, Result, Snapshot, SnapshotQuery, Store, StoreError};
use crate::table::Table;

const RESTART_DELAY_MS: u8 = 20;

/// The connection between a server and the database. A call takes one millisecond in each direction.
#[derive(Clone)]
pub(super) struct DatabaseLink {
    pub host: Arc<ServerHost>,
    pub clock: SimClock,
}

impl DatabaseMiddleware for DatabaseLink {
    async fn wrap_call<T: Send>(&self, call: impl Future<Output = Result<T>> + Send) -> Result<T> {
        let machine = &self.host.machine;
        let wait_one_way = || self.clock.sleep_ms(if machine.slowdowns.load(Relaxed) > 0 { 10 } else { 1 });
        wait_one_way().await;
        let result = if machine.outages.load(Relaxed) > 0 { Err(create_store_error()) } else { call.await };
        wait_one_way().await;
        result
    }
}

/// The store faults to inject into the requests in progress at one server, each with its delivery id.
pub(super) type PendingFaults = Mutex<Vec<(usize, Arc<Invocation>, StoreFault)>>;

/// Injects each pending store fault into the load or commit with the same owner and idempotency key, and the
/// machine's deadline fault into each commit that has no key.
pub(super) struct StoreFaultInjector {
    pub link: DatabaseLink,
    pub pending_faults: Arc<PendingFaults>,
}

impl StoreFaultInjector {
    fn take_fault(&self, owner: Option<OwnerId>, key: Option<&str>, is_load: bool) -> Option<StoreFault> {
        let (host, mut pending_faults) = (&self.link.host, self.pending_faults.lock());
        let index = pending_faults.iter().position(|(_, invocation, fault)| {
            let is_same_owner = owner.is_none_or(|owner| owner == host.fixtures.owners[invocation.owner()].id);
            is_same_owner && invocation.key() == key && (*fault == StoreFault::LoadFails) == is_load
        })?;
        let (_, invocation, fault) = pending_faults.remove(index);
        host.recorder.record_event(HistoryEvent::RequestFault {
            server: host.server,
            client: invocation.client,
            fault: fault.into(),
        });
        Some(fault)
    }

    fn get_deadline_fault(&self, table: &Table) -> Option<StoreFault> {
        let host = &self.link.host;
        let fault = StoreFault::from(*host.machine.deadline_faults.lock().first()?);
        host.recorder.record_event(HistoryEvent::DeadlineFault {
            server: host.server,
            table: table.id(),
            version: table.version(),
            fault,
        });
        Some(fault)
    }

    async fn kill_server<T>(&self) -> T {
        self.link.host.cluster.kill_server(self.link.host.server, RESTART_DELAY_MS);
        pending().await
    }
}

impl StoreInterceptor for StoreFaultInjector {
    async fn load_snapshot(&self, store: &Arc<dyn Store>, query: SnapshotQuery<'_>) -> Result<Snapshot> {
        if self.take_fault(query.owner, query.key, true).is_some() {
            Err(create_store_error())
        } else {
            store.load_snapshot(query).await
        }
    }

    async fn apply_commit(&self, store: &Arc<dyn Store>, commit: Commit) -> Result<CommitOutcome> {
        let fault = match &commit.receipt_insert {
            Some(receipt_insert) => self.take_fault(Some(receipt_insert.owner), Some(&receipt_insert.key), false),
            None => commit.effect.as_ref().and_then(|effect| self.get_deadline_fault(&effect.table)),
        };
        match fault {
            Some(StoreFault::CommitFails) => Err(create_store_error()),
            Some(StoreFault::AckLost) => store.apply_commit(commit).await.and(Err(create_store_error())),
            Some(StoreFault::LateCommit { ms }) => {
                let store = store.clone();
                let late_commit = async move { _ = store.apply_commit(commit).await };
                self.link.host.cluster.spawn_detached(ms.into(), Box::pin(late_commit));
                Err(create_store_error())
            }
            Some(StoreFault::SlowCommit { ms }) => {
                self.link.clock.sleep_ms(ms.into()).await;
                store.apply_commit(commit).await
            }
            Some(StoreFault::KilledBeforeCommit) => self.kill_server().await,
            Some(StoreFault::KilledAfterCommit) => {
                _ = store.apply_commit(commit).await;
                self.kill_server().await
            }
            Some(StoreFault::CommitHangs) => pending().await,
            Some(StoreFault::AckHangs) => {
                _ = store.apply_commit(commit).await;
                pending().await
            }
            Some(StoreFault::LoadFails) | None => store.apply_commit(commit).await,
        }
    }
}

/// Records loads and commits in the history, at the time when the database executes them.
pub(super) struct RecordingStore(pub Arc<ServerHost>);

impl StoreInterceptor for RecordingStore {
    async fn load_snapshot(&self, store: &Arc<dyn Store>, query: SnapshotQuery<'_>) -> Result<Snapshot> {
        let snapshot = store.load_snapshot(query).await?;
        let table = snapshot.table.as_ref().map(|table| (table.id(), table.version()));
        self.0.recorder.record_event(HistoryEvent::Loaded {
            server: self.0.server,
            table,
            receipt: snapshot.receipt.is_some(),
        });
        Ok(snapshot)
    }

    async fn apply_commit(&self, store: &Arc<dyn Store>, commit: Commit) -> Result<CommitOutcome> {
        let (effect, receipt) = (commit.effect.as_ref(), commit.receipt_insert.is_some());
        let table = effect.map(|effect| (effect.table.id(), effect.table.version()));
        let balance = effect.and_then(|effect| effect.balance).filter(|change| change.from != change.to);
        let is_from_cache = effect.is_some_and(|effect| effect.cached_table.is_some());
        let failing_guard = self.0.memory_store.find_failing_guard(&commit);
        let committed = store.apply_commit(commit).await?;
        let written = committed == CommitOutcome::Written;
        self.0.recorder.record_event(HistoryEvent::Committed {
            server: self.0.server,
            written,
            receipt,
            table,
            balance,
            is_from_cache,
            failing_guard,
        });
        Ok(committed)
    }
}

fn create_store_error() -> StoreError {
    StoreError::Unavailable("a simulated failure".into())
}
