//! Exports a closed table's record.

use crate::ids::TableId;
use crate::store::{SnapshotQuery, Store, StoreError};
use crate::table::Record;

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("no table has the id {0}")]
    NotFound(TableId),
    #[error("{0} is still open, and its seed stays secret until it closes")]
    StillOpen(TableId),
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub async fn export_record(store: &dyn Store, id: TableId) -> Result<Record, ExportError> {
    let snapshot = store.load_snapshot(SnapshotQuery { table: Some(id), ..SnapshotQuery::default() }).await?;
    let table = snapshot.table.ok_or(ExportError::NotFound(id))?;
    let entries = store.read_entries(id, 1..=table.version()).await?;
    Record::new(&table, entries).ok_or(ExportError::StillOpen(id))
}
