//! The trait of the commit path, and the trait that combines it with the other three.

use std::ops::RangeInclusive;

use async_trait::async_trait;

use super::commit::{Commit, CommitOutcome, RejectedRequest, Snapshot, SnapshotQuery};
use super::credentials::CredentialStore;
use super::error::Result;
use super::identity::IdentityStore;
use super::queries::QueryStore;
use crate::ids::{OwnerId, TableId};
use crate::table::Entry;
use crate::time::Timestamp;

/// The database operations of the commit path.
#[async_trait]
pub trait Store: Send + Sync {
    /// Reads the rows that `query` selects as one snapshot, which includes every commit that has returned.
    async fn load_snapshot(&self, query: SnapshotQuery<'_>) -> Result<Snapshot>;

    /// Checks every guard, and then writes all of `commit` durably, or nothing. Dropping the future never
    /// leaves a partial write.
    async fn apply_commit(&self, commit: Commit) -> Result<CommitOutcome>;

    /// Reads the log entries of `table` with these `versions`, in order.
    async fn read_entries(&self, table: TableId, versions: RangeInclusive<u64>) -> Result<Vec<Entry>>;

    /// The longest prefix of [`Self::read_entries`] whose JSON has at most `max_bytes` in total. The first
    /// entry is returned whatever its size, so that a caller that pages through a log always advances.
    async fn read_entry_page(
        &self,
        table: TableId,
        versions: RangeInclusive<u64>,
        max_bytes: usize,
    ) -> Result<Vec<Entry>> {
        let mut entries = self.read_entries(table, versions).await?;
        entries.truncate(crate::json::count_items_within(&entries, max_bytes));
        Ok(entries)
    }

    /// Reads the requests of `owner` that were rejected at these `versions` of `table`, sorted by version
    /// and then insertion order, omitting the first `skip`.
    async fn read_rejected_requests(
        &self,
        table: TableId,
        owner: OwnerId,
        versions: RangeInclusive<u64>,
        skip: u64,
        limit: u32,
    ) -> Result<Vec<RejectedRequest>>;

    /// Lists the tables whose deadline is `now` or earlier, sorted by deadline and then id.
    async fn list_expired_tables(&self, now: Timestamp, limit: u32) -> Result<Vec<TableId>>;

    /// Reads the current version of each of `tables` that exists, sorted by id.
    async fn read_versions(&self, tables: &[TableId]) -> Result<Vec<(TableId, u64)>>;

    /// Fails if commits cannot currently succeed. Its writes are rate limited, regardless of how often it is called.
    async fn check_writable(&self) -> Result<()> {
        Ok(())
    }
}

pub trait Database: Store + QueryStore + IdentityStore + CredentialStore {}

impl<T: Store + QueryStore + IdentityStore + CredentialStore> Database for T {}
