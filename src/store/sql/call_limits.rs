//! The limits on the number of store calls, on their batches and on each call's duration.

use std::time::Duration;

use crate::runtime::Runtime;
use crate::store::error::{Result, StoreError};

/// The timeout of a call, measured from entering the queue to receiving the last row.
pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// On SQLite, each batch size is a separate prepared statement.
pub(super) const MAX_BATCH_SIZE: usize = 64;
/// The maximum number of queued or running calls. Further calls fail immediately.
pub(super) const MAX_CALLS: usize = 4096;

pub(super) async fn run_with_timeout<T>(
    runtime: &(dyn Runtime + 'static),
    call: impl Future<Output = Result<T>>,
) -> Result<T> {
    runtime.run_with_timeout(CALL_TIMEOUT, call).await.map_err(|_| build_timeout_error())?
}

pub(super) fn build_timeout_error() -> StoreError {
    StoreError::Unavailable(format!("the database did not respond within {} seconds", CALL_TIMEOUT.as_secs()))
}

pub(super) fn build_overload_error() -> StoreError {
    StoreError::Unavailable(format!("{MAX_CALLS} calls are already waiting for the database"))
}

/// The error of a call whose task ended without a result.
pub(super) fn build_stopped_error() -> StoreError {
    StoreError::Unavailable("the store has stopped".into())
}
