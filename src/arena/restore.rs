//! Closes the tables that were open in a backup. Each may have closed after the backup, and revealed its seed.

use futures::{StreamExt, stream};

use super::Dependencies;
use super::decide::Decider;
use crate::games::Seat;
use crate::ids::TableId;
use crate::store::{Commit, CommitOutcome, Effect, SnapshotQuery, StoreError};
use crate::time::Timestamp;

const CONCURRENT_TABLES: usize = 32;

/// The result of [`close_open_tables`].
#[derive(Debug, Default)]
pub struct ClosedTables {
    pub table_count: u64,
    /// The error for each damaged table, which was skipped. A damaged table accepts no action.
    pub damage_messages: Vec<String>,
}

/// Applies timeout moves to every open table until it closes. Timeout moves are passive, so a player who
/// knows the cards gains nothing.
pub async fn close_open_tables(dependencies: &Dependencies) -> Result<ClosedTables, StoreError> {
    let ids = dependencies.store.list_expired_tables(Timestamp(i64::MAX), u32::MAX).await?;
    let mut results = stream::iter(ids).map(|id| close_table(dependencies, id)).buffer_unordered(CONCURRENT_TABLES);
    let mut closed = ClosedTables::default();
    while let Some(result) = results.next().await {
        match result {
            Ok(()) => closed.table_count += 1,
            Err(StoreError::Damaged(message)) => closed.damage_messages.push(message),
            Err(error) => return Err(error),
        }
    }
    Ok(closed)
}

async fn close_table(dependencies: &Dependencies, id: TableId) -> Result<(), StoreError> {
    let mut query = SnapshotQuery { table: Some(id), ..SnapshotQuery::default() };
    loop {
        let snapshot = dependencies.store.load_snapshot(query).await?;
        let Some((table, deadline)) = snapshot.table.as_ref().and_then(|table| Some((table, table.deadline()?))) else {
            return Ok(());
        };
        // The decision for a ranked Session needs its agent's balance, which is loaded by owner.
        let owner =
            table.get_player(Seat::SOLE).filter(|_| table.config().uses_ranked_account()).map(|player| player.owner);
        if query.owner != owner {
            query.owner = owner;
            continue;
        }
        let (limits, house, entropy) = (&dependencies.limits, &*dependencies.house, &*dependencies.entropy);
        let effect = Decider { snapshot: &snapshot, limits, house, entropy, now: deadline }.decide_timeout();
        let effect = effect
            .ok_or_else(|| StoreError::Damaged(format!("{id}: the table is open, but rejects a timeout move")))?;
        let commit = Commit {
            receipt_insert: None,
            effect: Some(Effect { transition_time: dependencies.clock.now(), ..effect }),
        };
        // After a conflict with another table of the same account, the next iteration decides again.
        let (CommitOutcome::Written | CommitOutcome::Conflict) = dependencies.store.apply_commit(commit).await?;
    }
}
