//! Selects the commits whose SQL statement fails once, and gives the result that the store must then return.
//!
//! The selection uses no random value, so that a schedule has one trace on every store.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::store::StatementFault::{self, *};
use crate::store::{CommitOutcome, Result, StoreError};

const FAULTS: [StatementFault; 5] = [RequestLost, ResponseLost, ConstraintViolation, DatabaseFailure, LockTimeout];
/// Of this many consecutive commits of a server, the last has a fault. The first leaves an open connection in the pool,
/// and only a statement on a reused connection is retried.
const COMMITS_PER_FAULT: usize = 6;

#[derive(Default)]
pub(super) struct StatementFaultSelector {
    commit_count: AtomicUsize,
}

impl StatementFaultSelector {
    /// Returns the fault of a server's next commit.
    pub fn select_fault(&self) -> Option<StatementFault> {
        let commit_number = self.commit_count.fetch_add(1, Relaxed) + 1;
        let fault = FAULTS[commit_number / COMMITS_PER_FAULT % FAULTS.len()];
        commit_number.is_multiple_of(COMMITS_PER_FAULT).then_some(fault)
    }
}

/// Whether the store must retry a statement of `row_count` commits after `fault`. Otherwise it must write nothing.
pub(super) fn requires_retry(fault: StatementFault, row_count: usize) -> bool {
    match fault {
        LockTimeout | RequestLost | ResponseLost => true,
        ConstraintViolation => row_count > 1,
        DatabaseFailure => false,
    }
}

/// Returns the result under `fault` of a commit that has `result` without it. After a lost connection, a retry that
/// conflicts may be in conflict with its own first attempt, so the outcome must be reported as unknown.
pub(super) fn predict_result(
    fault: StatementFault,
    row_count: usize,
    result: Result<CommitOutcome>,
) -> Result<CommitOutcome> {
    let is_unknown = matches!((fault, &result), (ResponseLost, _) | (RequestLost, Ok(CommitOutcome::Conflict)));
    if is_unknown || !requires_retry(fault, row_count) {
        Err(StoreError::Unavailable("the outcome is unknown".into()))
    } else {
        result
    }
}
