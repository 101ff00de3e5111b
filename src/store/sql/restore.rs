//! The store's part of a restore. A backup cannot be served until [`SqlStore::finish_restore`].

use super::database_url::DatabaseUrl;
use super::open::postgres;
use super::open_error::OpenError;
use super::open_policy::{BackupPolicy, IfMissing};
use super::sql_store::SqlStore;
use super::sqlite;
use super::statement::sql;
use crate::store::error::Result;

impl SqlStore {
    /// Opens a backup in place and upgrades it. With `allows_unmarked`, opens any database, and marks
    /// it as a backup first.
    pub async fn open_for_restore(
        database_url: &DatabaseUrl,
        allows_unmarked: bool,
    ) -> std::result::Result<Self, OpenError> {
        let policy = if allows_unmarked { BackupPolicy::Assume } else { BackupPolicy::Require };
        Self::open_for_writing(database_url, IfMissing::Fail, policy).await
    }

    /// Deletes every token, and every credential that is not of one of `retained_kinds`.
    pub async fn revoke_all_access(&self, retained_kinds: &[&str]) -> Result<()> {
        let text = self.writers.dialect().select_variant(
            "DELETE FROM credentials WHERE kind NOT IN (SELECT value FROM json_each($1))",
            "DELETE FROM credentials WHERE kind <> ALL($1)",
        );
        let kinds = Vec::from_iter(retained_kinds.iter().map(ToString::to_string));
        self.execute_transaction("redeal_restore", vec![sql!("DELETE FROM tokens"), sql!(text, kinds)]).await.map(drop)
    }

    /// Removes the backup mark.
    pub async fn finish_restore(&self) -> Result<()> {
        let script =
            self.writers.dialect().select_variant(sqlite::backup::CLEAR_BACKUP_MARK, postgres::CLEAR_BACKUP_MARK);
        self.writers.with_connection(move |connection| Box::pin(connection.run_script(script))).await
    }
}
