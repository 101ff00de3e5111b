//! Planted bugs in a commit's guards and writes.

use std::sync::Arc;

use serde_json::json;

use super::Bug;
use crate::games::{Event, Flow, Points};
use crate::sim::store_interceptor::StoreInterceptor;
use crate::store::{BalanceChange, Commit, CommitOutcome, Effect, Result, SnapshotQuery, Store};
use crate::table::AccountKind;
use crate::time::Timestamp;

pub(super) struct GuardBugs(pub Bug);

impl StoreInterceptor for GuardBugs {
    async fn apply_commit(&self, store: &Arc<dyn Store>, mut commit: Commit) -> Result<CommitOutcome> {
        let Some(effect) = &mut commit.effect else { return store.apply_commit(commit).await };
        match self.0 {
            Bug::NoVersionRecheck if commit.receipt_insert.is_some() => {
                return force_commit(store, commit, overwrite_table).await;
            }
            Bug::CacheTrusted if effect.cached_table.is_some() => {
                return force_commit(store, commit, overwrite_table).await;
            }
            Bug::DeadlineFiredTwice if commit.receipt_insert.is_none() => {
                return force_commit(store, commit, overwrite_table).await;
            }
            Bug::NoBalanceRecheck => return force_commit(store, commit, overwrite_balance).await,
            Bug::AckBeforeStored => {
                let store = store.clone();
                madsim::task::spawn(async move { _ = store.apply_commit(commit).await });
                return Ok(CommitOutcome::Written);
            }
            Bug::NoDisabledRecheck => effect.agent = None,
            Bug::NoLimitRecheck => {
                effect.seat_assignment.iter_mut().for_each(|seating| seating.max_open_tables = u32::MAX)
            }
            Bug::PracticeTouchesRanked => charge_ranked_account(store, effect).await?,
            Bug::LogLosesEvent => {
                let is_retained = |event: &Event| !matches!(event, Event::Stood { .. } | Event::Checked { .. });
                effect.entries.iter_mut().for_each(|entry| entry.events.retain(is_retained));
            }
            _ => {}
        }
        store.apply_commit(commit).await
    }

    fn map_deadline_time(&self, now: Timestamp) -> Timestamp {
        if self.0 == Bug::DeadlineNeverFires { Timestamp(0) } else { now }
    }
}

/// The table's current version and the agent's current balance.
type CurrentValues = (u64, Option<Points>);

/// Retries a conflicting commit after `update_guard` has set one guard's expected value to the current value.
async fn force_commit(
    store: &Arc<dyn Store>,
    mut commit: Commit,
    update_guard: fn(&mut Effect, CurrentValues),
) -> Result<CommitOutcome> {
    let (first_result, Some(effect)) = (store.apply_commit(commit.clone()).await?, &mut commit.effect) else {
        unreachable!()
    };
    if first_result == CommitOutcome::Written {
        return Ok(first_result);
    }
    let agent = effect.balance.map(|change| change.agent);
    let snapshot = store
        .load_snapshot(SnapshotQuery { table: Some(effect.table.id()), agent, ..SnapshotQuery::default() })
        .await?;
    update_guard(
        effect,
        (snapshot.table.map_or(0, |table| table.version()), snapshot.agent.map(|agent| agent.ranked_balance)),
    );
    store.apply_commit(commit).await
}

fn overwrite_table(effect: &mut Effect, (version, _): CurrentValues) {
    effect.entries.iter_mut().zip(version + 1..).for_each(|(entry, version)| entry.version = version);
    effect.cached_table = None;
    let mut table = json!(effect.table);
    table["play"]["version"] = json!(version + effect.entries.len() as u64);
    effect.table = serde_json::from_value(table).expect("only the version number changed");
}

fn overwrite_balance(effect: &mut Effect, (_, balance): CurrentValues) {
    effect.balance = effect.balance.zip(balance).map(|(change, from)| BalanceChange { from, ..change });
}

async fn charge_ranked_account(store: &Arc<dyn Store>, effect: &mut Effect) -> Result<()> {
    if effect.table.config().account == AccountKind::Practice && effect.table.id().flow() == Flow::Session {
        let posted_amount: Points =
            effect.entries.iter().flat_map(|entry| &entry.ledger).map(|posting| posting.amount).sum();
        let agent = store.load_snapshot(SnapshotQuery { agent: effect.agent, ..SnapshotQuery::default() }).await?.agent;
        let change = agent.map(|agent| BalanceChange {
            agent: agent.id,
            from: agent.ranked_balance,
            to: agent.ranked_balance + posted_amount,
        });
        effect.balance = change.filter(|change| change.to >= Points::ZERO);
    }
    Ok(())
}
