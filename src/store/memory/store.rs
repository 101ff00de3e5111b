//! The commit path in memory: check every guard, then write.

use std::ops::RangeInclusive;

use async_trait::async_trait;

use super::state::{MemoryState, MemoryStore, OwnerRow, TableRow};
use crate::ids::{OwnerId, TableId};
use crate::store::commit::{
    Commit, CommitGuard, CommitOutcome, Effect, ReceiptInsert, RejectedRequest, Snapshot, SnapshotQuery,
};
use crate::store::error::Result;
use crate::store::interface::Store;
use crate::table::Entry;
use crate::time::Timestamp;

#[async_trait]
impl Store for MemoryStore {
    async fn load_snapshot(&self, query: SnapshotQuery<'_>) -> Result<Snapshot> {
        let state = self.0.lock();
        let owner = query.owner.and_then(|owner| state.owners.get(&owner));
        let agent = query.agent.or_else(|| owner?.seats.get(&query.table?).copied());
        Ok(Snapshot {
            receipt: owner.and_then(|owner| owner.receipts.get(query.key?).cloned()),
            table: query.table.and_then(|id| Some(state.tables.get(&id)?.table.clone())),
            agent: agent.and_then(|id| state.agents.get(&id).cloned()),
            open_table_count: owner.filter(|_| query.agent.is_some()).map_or(0, |owner| owner.open_tables.len() as u32),
            used_key_count: owner.zip(query.day).map_or(0, |(owner, day)| owner.count_used_keys(day)),
        })
    }

    async fn apply_commit(&self, Commit { receipt_insert: insert, effect }: Commit) -> Result<CommitOutcome> {
        let mut state = self.0.lock();
        if state.find_failing_guard(insert.as_ref(), effect.as_ref()).is_some() {
            return Ok(CommitOutcome::Conflict);
        }
        if let Some(insert) = insert {
            state.write_receipt(insert);
        }
        if let Some(effect) = effect {
            state.write_effect(effect);
        }
        Ok(CommitOutcome::Written)
    }

    async fn read_entries(&self, table: TableId, versions: RangeInclusive<u64>) -> Result<Vec<Entry>> {
        let state = self.0.lock();
        let log = state.tables.get(&table).map_or(&[][..], |row| &row.log);
        let remaining_entries = &log[log.partition_point(|entry| entry.version < *versions.start())..];
        Ok(remaining_entries.iter().take_while(|entry| entry.version <= *versions.end()).cloned().collect())
    }

    async fn read_rejected_requests(
        &self,
        table: TableId,
        owner: OwnerId,
        versions: RangeInclusive<u64>,
        skip: u64,
        limit: u32,
    ) -> Result<Vec<RejectedRequest>> {
        let state = self.0.lock();
        let Some(owner) = state.owners.get(&owner).filter(|_| !versions.is_empty()) else {
            return Ok(Vec::new());
        };
        let by_version = owner.rejected_requests.range((table, *versions.start())..=(table, *versions.end()));
        Ok(by_version.flat_map(|(_, attempts)| attempts).skip(skip as usize).take(limit as usize).cloned().collect())
    }

    async fn list_expired_tables(&self, now: Timestamp, limit: u32) -> Result<Vec<TableId>> {
        let state = self.0.lock();
        let expired = state.deadlines.iter().take_while(|(deadline, _)| *deadline <= now);
        Ok(expired.map(|&(_, table)| table).take(limit as usize).collect())
    }

    async fn read_versions(&self, tables: &[TableId]) -> Result<Vec<(TableId, u64)>> {
        let state = self.0.lock();
        let mut versions: Vec<_> =
            tables.iter().filter_map(|id| Some((*id, state.tables.get(id)?.table.version()))).collect();
        versions.sort();
        versions.dedup();
        Ok(versions)
    }
}

impl MemoryStore {
    /// Returns the first guard that would reject `commit` now.
    pub fn find_failing_guard(&self, commit: &Commit) -> Option<CommitGuard> {
        self.0.lock().find_failing_guard(commit.receipt_insert.as_ref(), commit.effect.as_ref())
    }
}

impl MemoryState {
    fn find_failing_guard(&self, insert: Option<&ReceiptInsert>, effect: Option<&Effect>) -> Option<CommitGuard> {
        let check_guards = || {
            insert.map(|insert| self.check_receipt_guards(insert)).transpose()?;
            effect.map(|effect| self.check_effect_guards(effect)).transpose()
        };
        check_guards().err()
    }

    fn check_receipt_guards(&self, insert: &ReceiptInsert) -> std::result::Result<(), CommitGuard> {
        let owner = self.owners.get(&insert.owner).filter(|owner| !owner.receipts.contains_key(&insert.key));
        let (owner, day) = (owner.ok_or(CommitGuard::UnusedKey)?, insert.receipt.created_at.day());
        insert.quota.is_none_or(|quota| owner.count_used_keys(day) < quota).ok_or(CommitGuard::KeyQuota)
    }

    fn check_effect_guards(&self, effect: &Effect) -> std::result::Result<(), CommitGuard> {
        let stored_table = self.tables.get(&effect.table.id()).map(|row| &row.table);
        (stored_table.map_or(0, |table| table.version()) == effect.base_version()).ok_or(CommitGuard::Version)?;
        let is_current = effect.cached_table.as_ref().is_none_or(|table| Some(table) == stored_table);
        is_current.ok_or(CommitGuard::CachedTable)?;
        let is_enabled = effect.agent.is_none_or(|id| self.agents.get(&id).is_some_and(|agent| agent.enabled));
        is_enabled.ok_or(CommitGuard::AgentEnabled)?;
        let has_balance = effect.balance.is_none_or(|change| {
            self.agents.get(&change.agent).is_some_and(|agent| agent.ranked_balance == change.from)
        });
        has_balance.ok_or(CommitGuard::Balance)?;
        let is_below_limit = effect.seat_assignment.is_none_or(|assignment| {
            let owner = self.owners.get(&assignment.owner);
            owner.is_some_and(|owner| owner.open_tables.len() < assignment.max_open_tables as usize)
        });
        is_below_limit.ok_or(CommitGuard::OpenTableLimit)
    }

    fn write_receipt(&mut self, ReceiptInsert { owner, key, receipt, quota }: ReceiptInsert) {
        let owner = self.get_owner_mut(owner);
        if quota.is_some() {
            *owner.keys_by_day.entry(receipt.created_at.day()).or_default() += 1;
        }
        if let Some((table, attempt)) = &receipt.rejection {
            owner.rejected_requests.entry((*table, attempt.version)).or_default().push(attempt.clone());
        }
        owner.receipts.insert(key, receipt);
    }

    fn write_effect(&mut self, effect: Effect) {
        let (id, game) = (effect.table.id(), effect.table.config().game);
        if let Some(change) = effect.balance {
            self.agents
                .get_mut(&change.agent)
                .expect("the balance guard checked that the agent exists")
                .ranked_balance = change.to;
        }
        if let Some(assignment) = effect.seat_assignment {
            let owner = self.get_owner_mut(assignment.owner);
            owner.seats.insert(id, assignment.agent);
            owner.open_tables.insert(id);
            owner.released_at.remove(&id);
        }
        for owner in effect.released_owners {
            let owner = self.get_owner_mut(owner);
            owner.open_tables.remove(&id);
            owner.released_at.insert(id, effect.transition_time);
        }
        for score in effect.scores {
            let (rounds, net) = self.standings.entry((game, score.agent)).or_default();
            *rounds += score.rounds;
            *net += score.net;
        }
        let row = self.tables.entry(id).or_insert_with(|| TableRow {
            table: effect.table.clone(),
            log: Vec::new(),
            updated_at: effect.transition_time,
        });
        if let Some(old) = row.table.deadline() {
            self.deadlines.remove(&(old, id));
        }
        self.deadlines.extend(effect.table.deadline().map(|deadline| (deadline, id)));
        (row.table, row.updated_at) = (effect.table, effect.transition_time);
        row.log.extend(effect.entries);
    }

    fn get_owner_mut(&mut self, id: OwnerId) -> &mut OwnerRow {
        self.owners
            .get_mut(&id)
            .expect("a guard of this commit or of the seat assignment checked that the owner exists")
    }
}
