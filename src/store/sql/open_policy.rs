//! Which databases may be opened.

use super::open_error::OpenError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IfMissing {
    Create,
    Fail,
}

/// Whether opening for writing rejects or requires a backup, whose open tables may since have revealed their seeds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum BackupPolicy {
    Reject,
    Require,
    /// Treats any database as a backup.
    Assume,
}

impl BackupPolicy {
    pub fn check_backup_mark(self, is_backup: bool) -> Result<(), OpenError> {
        match (self, is_backup) {
            (Self::Reject, true) => Err(OpenError::Backup),
            (Self::Require, false) => Err(OpenError::NotBackup),
            _ => Ok(()),
        }
    }
}
