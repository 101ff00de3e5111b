//! A server whose log reads and sleeps are instrumented, for measurement, blocking and fault injection.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use redeal::arena::Dependencies;
use redeal::ids::{OwnerId, TableId};
use redeal::server::Server;
use redeal::store::{Commit, CommitOutcome, RejectedRequest, Result, Snapshot, SnapshotQuery, Store, StoreError};
use redeal::table::Entry;
use redeal::time::{Clock, Timestamp};
use tokio::sync::RwLock;

use crate::fixture::{Browser, PUBLIC_URL, WebFixture};

pub struct ServerProbe {
    inner: Dependencies,
    /// Log reads wait while a test holds this lock for writing.
    pub read_lock: RwLock<()>,
    /// The number of log reads that have started.
    pub read_count: AtomicUsize,
    pub largest_read_bytes: AtomicUsize,
    /// Caps the `max_bytes` of each log page.
    pub max_page_bytes: AtomicUsize,
    /// If set, the error that log reads and version queries return.
    pub injected_error: Mutex<Option<StoreError>>,
    pub sleeps: Mutex<Vec<Duration>>,
}

/// Creates another server on the database of `fixture`, and returns its probe and an unauthenticated browser for it.
pub fn observe_server(fixture: &WebFixture) -> (Arc<ServerProbe>, Browser) {
    let probe = Arc::new(ServerProbe {
        inner: fixture.dependencies.clone(),
        read_lock: RwLock::default(),
        read_count: 0.into(),
        largest_read_bytes: 0.into(),
        max_page_bytes: usize::MAX.into(),
        injected_error: Mutex::default(),
        sleeps: Mutex::default(),
    });
    let dependencies = Dependencies { store: probe.clone(), clock: probe.clone(), ..fixture.dependencies.clone() };
    (probe, Browser::new(&Server::new(dependencies, PUBLIC_URL.parse().unwrap())))
}

impl ServerProbe {
    pub async fn wait_for_read_count(&self, read_count: usize) {
        while self.read_count.load(SeqCst) < read_count {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    fn check_availability(&self) -> Result<()> {
        self.injected_error.lock().clone().map_or(Ok(()), Err)
    }

    async fn observe_read(&self, read: impl Future<Output = Result<Vec<Entry>>>) -> Result<Vec<Entry>> {
        self.read_count.fetch_add(1, SeqCst);
        let _guard = self.read_lock.read().await;
        self.check_availability()?;
        let entries = read.await?;
        self.largest_read_bytes.fetch_max(redeal::json::count_bytes(&entries), SeqCst);
        Ok(entries)
    }
}

impl Clock for ServerProbe {
    fn now(&self) -> Timestamp {
        self.inner.clock.now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        self.sleeps.lock().push(duration);
        self.inner.clock.sleep(duration)
    }
}

#[async_trait]
impl Store for ServerProbe {
    async fn load_snapshot(&self, query: SnapshotQuery<'_>) -> Result<Snapshot> {
        self.inner.store.load_snapshot(query).await
    }

    async fn apply_commit(&self, commit: Commit) -> Result<CommitOutcome> {
        self.inner.store.apply_commit(commit).await
    }

    async fn read_entries(&self, table: TableId, versions: RangeInclusive<u64>) -> Result<Vec<Entry>> {
        self.observe_read(self.inner.store.read_entries(table, versions)).await
    }

    async fn read_entry_page(
        &self,
        table: TableId,
        versions: RangeInclusive<u64>,
        max_bytes: usize,
    ) -> Result<Vec<Entry>> {
        let max_bytes = max_bytes.min(self.max_page_bytes.load(SeqCst));
        self.observe_read(self.inner.store.read_entry_page(table, versions, max_bytes)).await
    }

    async fn read_rejected_requests(
        &self,
        table: TableId,
        owner: OwnerId,
        versions: RangeInclusive<u64>,
        skip: u64,
        limit: u32,
    ) -> Result<Vec<RejectedRequest>> {
        self.inner.store.read_rejected_requests(table, owner, versions, skip, limit).await
    }

    async fn list_expired_tables(&self, now: Timestamp, limit: u32) -> Result<Vec<TableId>> {
        self.inner.store.list_expired_tables(now, limit).await
    }

    async fn read_versions(&self, tables: &[TableId]) -> Result<Vec<(TableId, u64)>> {
        self.check_availability()?;
        self.inner.store.read_versions(tables).await
    }
}
