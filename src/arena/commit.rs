//! The commit path of every mutation and every expired deadline: load, decide, commit. A move is first tried
//! without the load, on a [cached table](super::table_cache).
//!
//! A rejection that depends on state is committed too. Without its receipt, this could happen:
//!
//! 1. a request is rejected because the balance is too low or no seat is free;
//! 2. the client sends other requests, and the balance rises or a seat becomes free;
//! 3. a delayed duplicate of the request arrives, and is applied.

use std::sync::Arc;

use super::account_locks::AccountLockGuard;
use super::decide::{Decider, get_ranked_balance};
use super::intent::Intent;
use super::{Arena, Request, Tool, ToolResponse};
use crate::digest::Digest;
use crate::error::{ErrorCode, ToolError};
use crate::games::Seat;
use crate::ids::{OwnerId, TableId};
use crate::store::{Commit, CommitOutcome, Effect, Receipt, ReceiptInsert, RejectedRequest, Snapshot, SnapshotQuery};

/// The number of load-decide-commit attempts before a request fails with `UNAVAILABLE`. Each conflict means
/// that another request committed, so the arena as a whole always makes progress.
const MAX_COMMIT_ATTEMPTS: u32 = 64;

/// A request with an idempotency key, while it is being decided and committed.
struct Mutation<'a> {
    owner: OwnerId,
    key: &'a str,
    tool: Tool,
    intent: Intent<'a>,
    fingerprint: Digest,
    /// Once acquired, the lock is held across attempts.
    account_guard: Option<AccountLockGuard>,
}

impl Arena {
    pub(super) async fn execute_mutation(
        &self,
        owner: OwnerId,
        request: &Request,
        key: &str,
    ) -> Result<ToolResponse, ToolError> {
        let (intent, fingerprint) = (Intent::from_request(request, key)?, request.compute_fingerprint());
        let mut mutation = Mutation { owner, key, tool: request.tool(), intent, fingerprint, account_guard: None };
        if let Some(response) = self.try_cached_table(&mut mutation).await? {
            return Ok(response);
        }
        let quota = self.limits.new_keys_per_day;
        for _ in 0..MAX_COMMIT_ATTEMPTS {
            let query = SnapshotQuery {
                owner: Some(owner),
                key: Some(key),
                table: mutation.intent.table_id(),
                agent: mutation.intent.agent_id(),
                day: quota.map(|_| self.clock.now().day()),
            };
            let snapshot = self.store.load_snapshot(query).await?;
            if let Some(receipt) = snapshot.receipt {
                if receipt.fingerprint != fingerprint {
                    return Err(ErrorCode::IdempotencyMismatch
                        .with_message("This idempotency_key was used for a different request. Use a new one.")
                        .with_path("idempotency_key"));
                }
                return Ok(ToolResponse { text: receipt.response, is_error: receipt.is_error, is_stored: true });
            }
            // This check follows the receipt lookup, so that a retry from before an upgrade gets its stored response.
            if let Intent::Open { config, .. } = &mutation.intent
                && !self.allows_superseded_ranked_rules
            {
                config.check_ranked_rules_version()?;
            }
            if quota.is_some_and(|quota| snapshot.used_key_count >= quota) {
                return Err(ErrorCode::QuotaExceeded.into());
            }

            let decider = self.create_decider(&snapshot);
            let decision = decider.decide_intent(owner, &mutation.intent);
            if let Some(response) = self.commit_decision(&mut mutation, &decider, decision).await? {
                return Ok(response);
            }
        }
        Err(ErrorCode::Unavailable.into())
    }

    /// Returns `None` unless a cached table accepts the move, and the commit is written. The cache has no receipts
    /// and may be stale, so it never causes a rejection.
    async fn try_cached_table(&self, mutation: &mut Mutation<'_>) -> Result<Option<ToolResponse>, ToolError> {
        let cache = self.table_cache.as_ref();
        let Some(snapshot) = cache.and_then(|cache| cache.take_snapshot(mutation.owner, &mutation.intent)) else {
            return Ok(None);
        };
        let decider = self.create_decider(&snapshot);
        let Ok(effect) = decider.decide_intent(mutation.owner, &mutation.intent) else { return Ok(None) };
        self.commit_decision(mutation, &decider, Ok(Effect { cached_table: snapshot.table.clone(), ..effect })).await
    }

    /// Commits `decision` with its receipt. Returns the response, or `None` after a conflict.
    async fn commit_decision(
        &self,
        mutation: &mut Mutation<'_>,
        &Decider { snapshot, now, .. }: &Decider<'_>,
        decision: Result<Effect, ToolError>,
    ) -> Result<Option<ToolResponse>, ToolError> {
        let Mutation { owner, key, fingerprint, .. } = *mutation;
        let (response, rejection) = match &decision {
            Ok(effect) => {
                let view = effect.table.build_view(owner, effect.balance.map(|change| change.to));
                (ToolResponse::from_result(&view), None)
            }
            Err(error) => (ToolResponse::from(error), mutation.build_rejected_request(snapshot, error.code)),
        };
        let (text, is_error) = (response.text.clone(), response.is_error);
        let receipt = Receipt { fingerprint, response: text, is_error, created_at: now, rejection };
        let receipt_insert = ReceiptInsert { owner, key: key.to_owned(), receipt, quota: self.limits.new_keys_per_day };
        let transition = decision.as_ref().ok().map(|effect| (effect.table.clone(), effect.balance));

        // If a duplicate of this request committed first, this commit conflicts and the next load finds
        // the receipt. The request therefore never gets `VERSION_CONFLICT` because of its own duplicate.
        let commit = Commit { receipt_insert: Some(receipt_insert), effect: decision.ok() };
        if !self.try_commit(commit, &mut mutation.account_guard).await? {
            return Ok(None);
        }
        if let (Some(cache), Some((table, balance)), Some(agent)) = (&self.table_cache, transition, &snapshot.agent) {
            cache.record_commit(table, agent, balance, response.text.len());
        }
        Ok(Some(response))
    }

    /// Applies the timeout move to `table` if its deadline has passed. Several servers may call this
    /// concurrently: the version check lets one commit, and the others check the table again on their next
    /// tick.
    pub(super) async fn fire_deadline(&self, table: TableId) -> Result<(), ToolError> {
        let mut query = SnapshotQuery { table: Some(table), ..SnapshotQuery::default() };
        let mut snapshot = self.store.load_snapshot(query).await?;
        let mut account_guard = None;
        let ranked_session = snapshot.table.as_ref().filter(|table| table.config().uses_ranked_account());
        if let Some(player) = ranked_session.and_then(|table| table.get_player(Seat(0))) {
            account_guard = Some(self.account_locks.get_lock(player.agent).lock_owned().await);
            query.owner = Some(player.owner);
            snapshot = self.store.load_snapshot(query).await?;
        }
        if let Some(effect) = self.create_decider(&snapshot).decide_timeout() {
            self.try_commit(Commit { receipt_insert: None, effect: Some(effect) }, &mut account_guard).await?;
        }
        Ok(())
    }

    /// Returns `false` if the decision may be stale, in which case the caller must load and decide again.
    async fn try_commit(
        &self,
        commit: Commit,
        account_guard: &mut Option<AccountLockGuard>,
    ) -> Result<bool, ToolError> {
        let effect = commit.effect.as_ref();
        if let (Some(change), None) = (effect.and_then(|effect| effect.balance), &account_guard) {
            let account_lock = self.account_locks.get_lock(change.agent);
            *account_guard = account_lock.clone().try_lock_owned().ok();
            if account_guard.is_none() {
                *account_guard = Some(account_lock.lock_owned().await);
                return Ok(false);
            }
        }
        let table = effect.map(|effect| Arc::clone(&effect.table));
        let is_written = self.store.apply_commit(commit).await? == CommitOutcome::Written;
        if let Some(table) = table.filter(|_| is_written) {
            self.watchers.publish_table(&table);
        }
        Ok(is_written)
    }

    fn create_decider<'a>(&'a self, snapshot: &'a Snapshot) -> Decider<'a> {
        Decider { snapshot, limits: &self.limits, house: &*self.house, entropy: &*self.entropy, now: self.clock.now() }
    }
}

impl Mutation<'_> {
    fn build_rejected_request(&self, snapshot: &Snapshot, code: ErrorCode) -> Option<(TableId, RejectedRequest)> {
        let table = snapshot.table.as_ref()?;
        let get_balance = |(seat, _)| table.state().get_balance(seat, get_ranked_balance(snapshot));
        let attempt = RejectedRequest {
            version: table.version(),
            tool: self.tool.to_string(),
            code,
            expected_version: self.intent.expected_version(),
            action: self.intent.action().cloned(),
            omitted_action_bytes: None,
            balance: table.find_seat(self.owner).map(get_balance),
        };
        Some((table.id(), attempt.omit_large_action()))
    }
}
