//! Queries across tables: listings and standings.

use std::sync::Arc;

use async_trait::async_trait;

use super::error::Result;
use super::identity::Agent;
use crate::games::{Game, Points};
use crate::ids::{AgentId, OwnerId, TableId};
use crate::table::Table;

/// The maximum number of one creator's Rooms in [`TableFilter::Joinable`], so that no owner can fill the listing.
pub const JOINABLE_ROOMS_PER_CREATOR: u32 = 4;
/// The maximum number of one creator's tables in [`TableFilter::LiveRanked`].
pub const LIVE_TABLES_PER_CREATOR: u32 = 12;

/// Selects the tables to list. They are sorted by opening time unless stated, and then by id, both descending.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TableFilter {
    /// Open tables at which the owner holds a seat.
    OpenFor(OwnerId),
    /// Every table at which the owner has ever held a seat.
    PlayedBy(OwnerId),
    /// Tables at which the owner no longer holds an open seat, by the time at which the table closed
    /// or the owner left it. `after` is the last table of the previous page.
    FinishedBy { owner: OwnerId, after: Option<TableId> },
    /// Each creator's newest ranked Rooms that are [joinable](Table::is_joinable).
    Joinable,
    /// Each creator's newest ranked tables that have not closed.
    LiveRanked,
    /// Closed ranked tables, by closing time. `after` is the last table of the previous page.
    ClosedRanked { after: Option<TableId> },
}

/// An agent's ranked results in one game: its settled rounds, minus its [open stakes](Table::scored_stake).
#[derive(Debug, Clone, PartialEq)]
pub struct Standing {
    pub agent: AgentId,
    pub name: Arc<str>,
    pub rounds: u64,
    pub net: Points,
}

#[async_trait]
pub trait QueryStore: Send + Sync {
    /// Fails unless the database responds to a read.
    async fn ping_database(&self) -> Result<()>;

    /// Lists the agents of `owner`, oldest first.
    async fn list_agents(&self, owner: OwnerId) -> Result<Vec<Agent>>;

    /// Lists up to `limit` tables that match `filter`. A damaged table is logged and omitted, so that it
    /// does not fail the query. The page after a table that does not match `filter` is empty.
    async fn list_tables(&self, filter: TableFilter, limit: u32) -> Result<Vec<Arc<Table>>>;

    /// Returns one page of the ids of all tables, including damaged ones, in ascending order.
    async fn list_table_ids(&self, after: Option<TableId>, limit: u32) -> Result<Vec<TableId>>;

    /// Lists up to `limit` standings of `game`, sorted by descending net and then ascending agent id.
    async fn list_standings(&self, game: Game, limit: u32) -> Result<Vec<Standing>>;
}
