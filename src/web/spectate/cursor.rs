//! Reading a range of a table's log in pages that one scheduler step can process.

use std::ops::RangeInclusive;

use crate::ids::TableId;
use crate::store::{Result, Store};
use crate::table::Entry;

/// Fits two roulette spin entries of the maximum size.
const MAX_PAGE_BYTES: usize = 32 * 1024;
/// The database measures every entry in the requested range, so the range is bounded too.
const MAX_PAGE_ENTRIES: u64 = 128;

pub struct LogCursor {
    table_id: TableId,
    next_version: u64,
    last_version: u64,
}

impl LogCursor {
    pub fn new(table_id: TableId, versions: RangeInclusive<u64>) -> Self {
        Self { table_id, next_version: *versions.start(), last_version: *versions.end() }
    }

    pub fn is_finished(&self) -> bool {
        self.next_version > self.last_version
    }

    /// Reads the next page. The cursor always advances, even if a corrupt log has missing or misnumbered entries.
    pub async fn read_page(&mut self, store: &dyn Store) -> Result<Vec<Entry>> {
        let (first, last) = (self.next_version, self.last_version.min(self.next_version + MAX_PAGE_ENTRIES - 1));
        let entries = store.read_entry_page(self.table_id, first..=last, MAX_PAGE_BYTES).await?;
        self.next_version = entries.last().map_or(last, |entry| entry.version.clamp(first, last)) + 1;
        Ok(entries)
    }
}
