//! Planted bugs that alter responses.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Bug;
use crate::error::{ErrorCode, ToolError};
use crate::games::{Card, Seat};
use crate::ids::{OwnerId, TableId};
use crate::json;
use crate::sim::store_interceptor::StoreInterceptor;
use crate::store::{Commit, CommitOutcome, Receipt, Result, Snapshot, SnapshotQuery, Store};
use crate::table::{Table, TableView};

pub(super) struct ResponseBugs {
    bug: Bug,
    first_owner: OwnerId,
    cache: Mutex<BTreeMap<TableId, Arc<Table>>>,
}

impl ResponseBugs {
    pub fn new(bug: Bug, first_owner: OwnerId) -> Self {
        Self { bug, first_owner, cache: Mutex::default() }
    }

    fn alter_success(&self, receipt: &Receipt, table: &Table) -> Option<String> {
        let mut view: TableView = serde_json::from_str(&receipt.response).ok()?;
        view.seed = Some(table.state().seed().expose_secret().into());
        (self.bug == Bug::SeedRevealedEarly && view.outcome.is_some()).then(|| json::to_string(&view))
    }

    async fn alter_error(&self, store: &Arc<dyn Store>, owner: OwnerId, receipt: &mut Receipt) -> Option<String> {
        let ((table, attempt), error) = (receipt.rejection.as_mut()?, ToolError::from_text(&receipt.response).ok()?);
        match self.bug {
            Bug::WrongErrorCode if error.code == ErrorCode::InsufficientBalance => {
                attempt.code = ErrorCode::IllegalAction;
                Some(attempt.code.with_message(error.message).to_text())
            }
            // No model predicts an error's message, so only an alternate deal can detect these two.
            Bug::LegalOrderLeak => {
                let table = load_table(store, *table).await?;
                let view = table.build_view(owner, attempt.balance);
                let mut names =
                    Vec::from_iter(view.legal_actions.iter().map(|legal_action| legal_action.action.name()));
                if has_high_hidden_card(&table, owner) {
                    names.reverse();
                }
                let message = format!("{} Legal actions: {}.", error.message, names.join(", "));
                (!names.is_empty()).then(|| error.code.with_message(message).to_text())
            }
            Bug::ErrorWordingLeak => {
                let has_high_card = has_high_hidden_card(&*load_table(store, *table).await?, owner);
                has_high_card.then(|| error.code.with_message(format!("Sorry. {}", error.message)).to_text())
            }
            _ => None,
        }
    }
}

impl StoreInterceptor for ResponseBugs {
    async fn load_snapshot(&self, store: &Arc<dyn Store>, query: SnapshotQuery<'_>) -> Result<Snapshot> {
        let mut snapshot = store.load_snapshot(query).await?;
        if let (Bug::StaleRead, None, Some(table)) = (self.bug, query.key, &mut snapshot.table) {
            *table = self.cache.lock().insert(table.id(), table.clone()).unwrap_or(table.clone());
        }
        Ok(snapshot)
    }

    /// Stores the altered response, and reports a conflict so that the arena reloads and returns it.
    async fn apply_commit(&self, store: &Arc<dyn Store>, mut commit: Commit) -> Result<CommitOutcome> {
        let Some(receipt_insert) = &mut commit.receipt_insert else { return store.apply_commit(commit).await };
        let altered = match &commit.effect {
            Some(effect) => self.alter_success(&receipt_insert.receipt, &effect.table),
            None => self.alter_error(store, receipt_insert.owner, &mut receipt_insert.receipt).await,
        };
        let is_leak_bug = matches!(self.bug, Bug::LegalOrderLeak | Bug::ErrorWordingLeak);
        // A leak bug reports the conflict for low cards too. Otherwise its timing would depend on the card.
        if altered.is_none() && !is_leak_bug {
            return store.apply_commit(commit).await;
        }
        receipt_insert.receipt.response = altered.map_or(receipt_insert.receipt.response.clone(), Arc::from);
        store.apply_commit(commit).await.and(Ok(CommitOutcome::Conflict))
    }

    fn map_attempt_owner(&self, owner: OwnerId) -> OwnerId {
        if self.bug == Bug::ForeignAttempts { self.first_owner } else { owner }
    }
}

async fn load_table(store: &Arc<dyn Store>, table: TableId) -> Option<Arc<Table>> {
    store.load_snapshot(SnapshotQuery { table: Some(table), ..SnapshotQuery::default() }).await.ok()?.table
}

/// Checks the first hole card of the seat after that of `viewer`, or else the dealer's hole card.
fn has_high_hidden_card(table: &Table, viewer: OwnerId) -> bool {
    let parse_dealer_hole_card = || json::to_string(table).split_once(r#""hole":""#)?.1.get(..2)?.parse::<Card>().ok();
    let next_seat = Seat(table.find_seat(viewer).map_or(0, |(seat, _)| (seat.0 + 1) % table.config().seats));
    let next_seat_card = table.state().build_observation(Some(next_seat)).private.map(|private| private.hole_cards[0]);
    next_seat_card.or_else(parse_dealer_hole_card).is_some_and(|card| card.rank() >= 9)
}
