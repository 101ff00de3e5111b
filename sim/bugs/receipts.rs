//! Planted bugs in the storage of idempotency keys and receipts.
//!
//! A store cannot send a response. But after a conflict the arena reloads and responds from any receipt that it finds,
//! so this interceptor injects a response by reporting a conflict and then returning a forged receipt.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Bug;
use crate::error::{ErrorCode, ToolError};
use crate::ids::OwnerId;
use crate::json;
use crate::sim::store_interceptor::StoreInterceptor;
use crate::store::{Commit, CommitOutcome, Receipt, ReceiptInsert, Result, Snapshot, SnapshotQuery, Store};

pub(super) struct ReceiptBugs {
    bug: Bug,
    first_owner: OwnerId,
    /// The receipt to return from the next load of each owner and key.
    forged: Mutex<BTreeMap<(OwnerId, String), Receipt>>,
}

impl ReceiptBugs {
    pub fn new(bug: Bug, first_owner: OwnerId) -> Self {
        Self { bug, first_owner, forged: Mutex::default() }
    }

    fn inject_response(
        &self,
        ReceiptInsert { owner, key, receipt, .. }: ReceiptInsert,
        tool_response: Arc<str>,
        is_error: bool,
    ) -> Result<CommitOutcome> {
        self.forged.lock().insert((owner, key), Receipt { response: tool_response, is_error, ..receipt });
        Ok(CommitOutcome::Conflict)
    }

    fn inject_version_conflict(&self, receipt_insert: ReceiptInsert) -> Result<CommitOutcome> {
        self.inject_response(receipt_insert, ToolError::from(ErrorCode::VersionConflict).to_text().into(), true)
    }
}

impl StoreInterceptor for ReceiptBugs {
    async fn load_snapshot(&self, store: &Arc<dyn Store>, query: SnapshotQuery<'_>) -> Result<Snapshot> {
        let mut snapshot = store.load_snapshot(query).await?;
        let (Some(owner), Some(key)) = (query.owner, query.key) else { return Ok(snapshot) };
        match (self.bug, &mut snapshot.receipt, &snapshot.table) {
            (Bug::KeyNotScoped, receipt, _) => *receipt = load_receipt(store, self.first_owner, key).await?,
            // Hide the receipt here. The commit finds it instead, when the new fingerprint is available.
            (Bug::FingerprintIgnored, receipt, _) => (*receipt, snapshot.used_key_count) = (None, 0),
            (Bug::ResponseRebuilt, Some(receipt), Some(table)) if !receipt.is_error => {
                let balance = snapshot.agent.as_ref().map(|agent| agent.ranked_balance);
                receipt.response = json::to_string(&table.build_view(owner, balance)).into();
            }
            _ => {}
        }
        let forged = self.forged.lock().remove(&(owner, key.to_owned()));
        Ok(Snapshot { receipt: forged.or(snapshot.receipt), ..snapshot })
    }

    async fn apply_commit(&self, store: &Arc<dyn Store>, commit: Commit) -> Result<CommitOutcome> {
        let Some(receipt_insert) = commit.receipt_insert.clone() else { return store.apply_commit(commit).await };
        let is_accepted = commit.effect.is_some();
        match self.bug {
            Bug::RejectionNotStored if !is_accepted => Ok(CommitOutcome::Written),
            Bug::KeyNotScoped => {
                store
                    .apply_commit(Commit {
                        receipt_insert: Some(ReceiptInsert { owner: self.first_owner, ..receipt_insert }),
                        ..commit
                    })
                    .await
            }
            Bug::ReceiptWrittenApart if is_accepted => {
                match store.apply_commit(Commit { receipt_insert: None, ..commit }).await? {
                    CommitOutcome::Written => {
                        store.apply_commit(Commit { receipt_insert: Some(receipt_insert), effect: None }).await
                    }
                    conflict => Ok(conflict),
                }
            }
            Bug::LostAckAsFailure => {
                store.apply_commit(commit).await.or_else(|_| self.inject_version_conflict(receipt_insert))
            }
            Bug::DuplicateGetsConflict | Bug::FingerprintIgnored => {
                if store.apply_commit(commit).await? == CommitOutcome::Written {
                    return Ok(CommitOutcome::Written);
                }
                match load_receipt(store, receipt_insert.owner, &receipt_insert.key).await? {
                    Some(first) if self.bug == Bug::FingerprintIgnored => {
                        self.inject_response(receipt_insert, first.response, first.is_error)
                    }
                    Some(_) if is_accepted => self.inject_version_conflict(receipt_insert),
                    _ => Ok(CommitOutcome::Conflict),
                }
            }
            _ => store.apply_commit(commit).await,
        }
    }
}

async fn load_receipt(store: &Arc<dyn Store>, owner: OwnerId, key: &str) -> Result<Option<Receipt>> {
    Ok(store
        .load_snapshot(SnapshotQuery { owner: Some(owner), key: Some(key), ..SnapshotQuery::default() })
        .await?
        .receipt)
}
