//! The commit path in SQL.

use std::ops::RangeInclusive;

use async_trait::async_trait;

use super::commit::CommitRow;
use super::load::LoadRow;
use super::row::{CompressedColumn, JsonColumn, parse_stored_json};
use super::sql_store::SqlStore;
use super::statement::{Statement, sql};
use crate::ids::{OwnerId, TableId};
use crate::store::commit::{Commit, CommitOutcome, RejectedRequest, Snapshot, SnapshotQuery};
use crate::store::error::Result;
use crate::store::interface::Store;
use crate::table::Entry;
use crate::time::Timestamp;

impl SqlStore {
    /// Runs a query for entries of `table`, and decodes them as [`Store::read_entry_page`] specifies.
    async fn fetch_entries(&self, table: TableId, query: Statement, max_bytes: usize) -> Result<Vec<Entry>> {
        let (mut entries, mut total_bytes) = (Vec::new(), 0);
        for row in self.readers.run_statement(query).await? {
            let CompressedColumn(text) = row.decode_row().map_err(|error| error.into_table_damage(table))?;
            total_bytes += text.len();
            if total_bytes > max_bytes && !entries.is_empty() {
                break;
            }
            entries.push(parse_stored_json(&text).map_err(|error| error.into_table_damage(table))?);
        }
        Ok(entries)
    }
}

#[async_trait]
impl Store for SqlStore {
    async fn load_snapshot(&self, query: SnapshotQuery<'_>) -> Result<Snapshot> {
        Ok(self.loads.submit_item(LoadRow::new(query)).await?.unwrap_or_default())
    }

    async fn apply_commit(&self, commit: Commit) -> Result<CommitOutcome> {
        let row = self.commits.submit_item(CommitRow::new(&commit, self.writers.dialect())).await?;
        Ok(row.map_or(CommitOutcome::Conflict, |()| CommitOutcome::Written))
    }

    async fn read_entries(&self, table: TableId, versions: RangeInclusive<u64>) -> Result<Vec<Entry>> {
        let text = "SELECT entry FROM entries WHERE table_id = $1 AND version BETWEEN $2 AND $3 ORDER BY version";
        self.fetch_entries(table, sql!(text, table, *versions.start(), *versions.end()), usize::MAX).await
    }

    /// The query reads at most `max_bytes` of stored values. These include the page, since none is longer than its
    /// JSON. Both databases read `octet_length` from a value's header.
    async fn read_entry_page(
        &self,
        table: TableId,
        versions: RangeInclusive<u64>,
        max_bytes: usize,
    ) -> Result<Vec<Entry>> {
        let text = "WITH sizes AS (
                        SELECT version, sum(octet_length(entry)) OVER (ORDER BY version) AS total_bytes
                        FROM entries WHERE table_id = $1 AND version BETWEEN $2 AND $3
                    )
                    SELECT entry FROM entries WHERE table_id = $1 AND version BETWEEN $2 AND (
                        SELECT coalesce(max(CASE WHEN total_bytes <= $4 THEN version END), min(version)) FROM sizes
                    )
                    ORDER BY version";
        self.fetch_entries(table, sql!(text, table, *versions.start(), *versions.end(), max_bytes), max_bytes).await
    }

    async fn read_rejected_requests(
        &self,
        table: TableId,
        owner: OwnerId,
        versions: RangeInclusive<u64>,
        skip: u64,
        limit: u32,
    ) -> Result<Vec<RejectedRequest>> {
        let text = "SELECT attempt FROM receipts
                    WHERE attempt_table = $1 AND owner = $2 AND attempt_version BETWEEN $3 AND $4
                    ORDER BY attempt_version, attempt_ordinal LIMIT $5 OFFSET $6";
        let query = sql!(text, table, owner, *versions.start(), *versions.end(), limit, skip);
        let rows = self.readers.run_statement(query).await?;
        let requests = rows.iter().map(|row| row.decode_row().map(|JsonColumn(request)| request));
        requests.collect::<Result<_>>().map_err(|error| error.into_table_damage(table))
    }

    async fn list_expired_tables(&self, now: Timestamp, limit: u32) -> Result<Vec<TableId>> {
        let text = "SELECT id FROM tables WHERE rough_deadline <= $1 AND deadline <= $1
                    ORDER BY rough_deadline, deadline, id LIMIT $2";
        self.fetch_all(sql!(text, now, limit)).await
    }

    async fn read_versions(&self, tables: &[TableId]) -> Result<Vec<(TableId, u64)>> {
        let text = self.readers.dialect().select_variant(
            "SELECT id, version FROM tables WHERE id IN (SELECT value FROM json_each($1)) ORDER BY id",
            "SELECT id, version FROM tables WHERE id = ANY($1) ORDER BY id",
        );
        self.fetch_all(sql!(text, tables.iter().map(ToString::to_string).collect::<Vec<_>>())).await
    }

    async fn check_writable(&self) -> Result<()> {
        self.write_probe.check_writable(&self.writers).await
    }
}
