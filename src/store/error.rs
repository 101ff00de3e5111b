//! The error of a store call.

use crate::ids::TableId;

/// The error of a store call. The message is for the operator; a tool's caller receives only `UNAVAILABLE`.
#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    /// The call did not complete. A write may have been applied, or may be applied later.
    #[error("{0}")]
    Unavailable(String),
    /// A stored value cannot be decoded. A retry fails too, and other rows are unaffected.
    #[error("{0}")]
    Damaged(String),
}

impl StoreError {
    /// Reclassifies a decoding error as damage to `table`, and names the table.
    pub(super) fn into_table_damage(self, table: TableId) -> Self {
        Self::Damaged(format!("{table}: {self}"))
    }
}

pub type Result<T> = std::result::Result<T, StoreError>;
