//! A `Store` decorator, through which faults and planted bugs are injected into loads and commits.

use std::ops::RangeInclusive;
use std::sync::Arc;

use async_trait::async_trait;

use crate::ids::{OwnerId, TableId};
use crate::store::{Commit, CommitOutcome, RejectedRequest, Result, Snapshot, SnapshotQuery, Store};
use crate::table::Entry;
use crate::time::Timestamp;

/// Returns the store that one server's arena uses, given the cluster's.
pub(super) type StoreDecorator = Arc<dyn Fn(Arc<dyn Store>) -> Arc<dyn Store> + Send + Sync>;

/// A short way to write a `Store` that wraps another. Each method intercepts the corresponding `Store` method. The
/// default implementations change nothing.
pub trait StoreInterceptor: Send + Sync + 'static {
    fn load_snapshot(
        &self,
        store: &Arc<dyn Store>,
        query: SnapshotQuery<'_>,
    ) -> impl Future<Output = Result<Snapshot>> + Send {
        async move { store.load_snapshot(query).await }
    }

    fn apply_commit(
        &self,
        store: &Arc<dyn Store>,
        commit: Commit,
    ) -> impl Future<Output = Result<CommitOutcome>> + Send {
        store.apply_commit(commit)
    }

    /// Returns the owner whose rejected attempts are read when an audit page requests those of `owner`.
    fn map_attempt_owner(&self, owner: OwnerId) -> OwnerId {
        owner
    }

    /// Returns the time against which deadlines are compared.
    fn map_deadline_time(&self, now: Timestamp) -> Timestamp {
        now
    }

    fn wrap_store(self, store: Arc<dyn Store>) -> Arc<dyn Store>
    where
        Self: Sized,
    {
        Arc::new(InterceptedStore(self, store))
    }
}

struct InterceptedStore<T>(T, Arc<dyn Store>);

#[async_trait]
impl<T: StoreInterceptor> Store for InterceptedStore<T> {
    async fn load_snapshot(&self, query: SnapshotQuery<'_>) -> Result<Snapshot> {
        self.0.load_snapshot(&self.1, query).await
    }

    async fn apply_commit(&self, commit: Commit) -> Result<CommitOutcome> {
        self.0.apply_commit(&self.1, commit).await
    }

    async fn read_entries(&self, table: TableId, versions: RangeInclusive<u64>) -> Result<Vec<Entry>> {
        self.1.read_entries(table, versions).await
    }

    async fn read_entry_page(
        &self,
        table: TableId,
        versions: RangeInclusive<u64>,
        max_bytes: usize,
    ) -> Result<Vec<Entry>> {
        self.1.read_entry_page(table, versions, max_bytes).await
    }

    async fn read_rejected_requests(
        &self,
        table: TableId,
        owner: OwnerId,
        versions: RangeInclusive<u64>,
        skip: u64,
        limit: u32,
    ) -> Result<Vec<RejectedRequest>> {
        self.1.read_rejected_requests(table, self.0.map_attempt_owner(owner), versions, skip, limit).await
    }

    async fn list_expired_tables(&self, now: Timestamp, limit: u32) -> Result<Vec<TableId>> {
        self.1.list_expired_tables(self.0.map_deadline_time(now), limit).await
    }

    async fn read_versions(&self, tables: &[TableId]) -> Result<Vec<(TableId, u64)>> {
        self.1.read_versions(tables).await
    }
}
