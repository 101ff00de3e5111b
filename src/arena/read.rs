//! The tools that read a table and its audit log.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{Either, select};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::decide::{build_not_seated_error, build_table_not_found_error, get_ranked_balance};
use super::intent::parse_table_id;
use super::{Arena, AuditPageParams, GetRoom};
use crate::error::{ErrorCode, ToolError};
use crate::games::{Flow, Game};
use crate::ids::{OwnerId, TableId};
use crate::json::count_items_within;
use crate::store::{RejectedRequest, SnapshotQuery};
use crate::table::{Entry, Status, Table, TableView};

const DEFAULT_PAGE_ENTRIES: u32 = 100;
const MAX_PAGE_ATTEMPTS: u32 = 100;

/// The JSON size limits of an audit page's two lists. A response contains the page twice.
struct PageByteLimits {
    entries: usize,
    attempts: usize,
}

const DEFAULT_PAGE_BYTES: PageByteLimits = PageByteLimits { entries: 8_000, attempts: 2_000 };
/// The size limits for a request that sets `limit`.
const MAX_PAGE_BYTES: PageByteLimits = PageByteLimits { entries: 32_000, attempts: 8_000 };

/// A range of a table's public log, with the caller's own rejected requests at those versions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditPage {
    pub game: Game,
    pub rules_version: String,
    pub status: Status,
    pub version: u64,
    pub entries: Vec<Entry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_after_version: Option<u64>,
    pub attempts: Vec<RejectedRequest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_after_attempt: Option<u64>,
}

impl Arena {
    pub(super) async fn get_session(&self, owner: OwnerId, id: &str) -> Result<TableView, ToolError> {
        let query =
            SnapshotQuery { owner: Some(owner), table: parse_table_id(id, Flow::Session)?, ..SnapshotQuery::default() };
        let snapshot = self.store.load_snapshot(query).await?;
        let table = snapshot.table.as_ref().ok_or_else(build_table_not_found_error)?;
        table.find_seat(owner).ok_or_else(build_not_seated_error)?;
        Ok(table.build_view(owner, get_ranked_balance(&snapshot)))
    }

    pub(super) async fn get_room(&self, owner: OwnerId, request: &GetRoom) -> Result<TableView, ToolError> {
        let id = parse_table_id(&request.room_id, Flow::Room)?.ok_or_else(build_table_not_found_error)?;
        let table = match request.wait_seconds {
            None | Some(0) => self.load_table(id).await?,
            Some(seconds) => self.wait_for_table_update(owner, id, Duration::from_secs(seconds.into())).await?,
        };
        Ok(table.build_view(owner, None))
    }

    async fn wait_for_table_update(
        &self,
        owner: OwnerId,
        id: TableId,
        timeout: Duration,
    ) -> Result<Arc<Table>, ToolError> {
        let _permit = self.watchers.try_acquire_permit(owner, self.limits.waiting_reads).ok_or_else(|| {
            ErrorCode::RateLimited
                .with_message("You have too many concurrent calls with wait_seconds. Retry after one returns.")
        })?;
        let subscription = self.watchers.watch_table(id);
        let initial_table = self.load_table(id).await?;
        self.watchers.publish_table(&initial_table);

        let has_relevant_update = |table: &Table| {
            let own_seat = table.find_seat(owner).map(|(seat, _)| seat);
            (own_seat.is_some() && own_seat == table.state().turn())
                || table.status() == Status::Closed
                || table.status() != initial_table.status()
                || table.seated_players().any(|(seat, player)| initial_table.get_player(seat) != Some(player))
        };
        let mut table = initial_table.clone();
        let mut timer = self.clock.sleep(timeout);
        while !has_relevant_update(&table) {
            match select(pin!(subscription.wait_for_newer_version(table.version())), &mut timer).await {
                Either::Left((Some(newer_table), _)) => table = newer_table,
                _ => break,
            }
        }
        Ok(table)
    }

    pub(super) async fn read_audit_page(
        &self,
        owner: OwnerId,
        id: &str,
        flow: Flow,
        page: AuditPageParams,
    ) -> Result<AuditPage, ToolError> {
        let table = self.load_table(parse_table_id(id, flow)?.ok_or_else(build_table_not_found_error)?).await?;
        let (after_version, limit) = (page.after_version.unwrap_or(0), page.limit.unwrap_or(DEFAULT_PAGE_ENTRIES));
        let max_bytes = if page.limit.is_some() { MAX_PAGE_BYTES } else { DEFAULT_PAGE_BYTES };
        let requested_last_version = table.version().min(after_version + u64::from(limit));
        let entries = self
            .store
            .read_entry_page(table.id(), after_version + 1..=requested_last_version, max_bytes.entries)
            .await?;
        let last_version = entries.last().map_or(requested_last_version, |entry| entry.version);

        // Requests `max_count + 1` rows, to detect whether more remain.
        let (offset, max_count) = (page.after_attempt.unwrap_or(0), limit.min(MAX_PAGE_ATTEMPTS));
        let attempts = self
            .store
            .read_rejected_requests(table.id(), owner, after_version + 1..=last_version, offset, max_count + 1)
            .await?;
        // Database schema 2 stored every action in full, whatever its size.
        let mut attempts: Vec<_> = attempts.into_iter().map(RejectedRequest::omit_large_action).collect();
        let attempt_count = count_items_within(&attempts, max_bytes.attempts).min(max_count as usize);
        let next_after_attempt = (attempts.len() > attempt_count).then_some(offset + attempt_count as u64);
        attempts.truncate(attempt_count);

        Ok(AuditPage {
            game: table.config().game,
            rules_version: table.config().rules_version.clone(),
            status: table.status(),
            version: table.version(),
            entries,
            next_after_version: (last_version < table.version()).then_some(last_version),
            attempts,
            next_after_attempt,
        })
    }

    /// Loads the current state of table `id`. It contains hidden cards, so return only its views to clients.
    pub async fn load_table(&self, id: TableId) -> Result<Arc<Table>, ToolError> {
        self.store
            .load_snapshot(SnapshotQuery { table: Some(id), ..SnapshotQuery::default() })
            .await?
            .table
            .ok_or_else(build_table_not_found_error)
    }
}
