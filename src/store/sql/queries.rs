//! Listings and standings in SQL. Each reads an index in order, and stops at its limit.

use std::sync::Arc;

use async_trait::async_trait;

use super::row::{decode_intact_rows, impl_decode_struct};
use super::sql_store::SqlStore;
use super::statement::sql;
use crate::games::Game;
use crate::ids::{OwnerId, TableId};
use crate::store::error::Result;
use crate::store::identity::Agent;
use crate::store::queries::{JOINABLE_ROOMS_PER_CREATOR, LIVE_TABLES_PER_CREATOR, QueryStore, Standing, TableFilter};
use crate::table::Table;

impl_decode_struct!(Standing { agent, name, rounds, net });

/// Selects the ranked tables that are among the `$2 + 1` newest of their creator, unless that is suspended.
/// `$condition` must match
/// the text of the partial index's predicate.
macro_rules! select_newest_per_creator {
    ($condition:literal) => {
        concat!(
            "SELECT id, format, state FROM tables AS t WHERE ",
            $condition,
            " AND NOT EXISTS (SELECT 1 FROM tables WHERE ",
            $condition,
            " AND creator = t.creator AND (opened_at, id) > (t.opened_at, t.id) LIMIT 1 OFFSET $2)
             AND (SELECT suspended FROM owners WHERE id = t.creator) IS NOT TRUE
             ORDER BY opened_at DESC, id DESC LIMIT $1"
        )
    };
}

macro_rules! select_closed {
    ($condition:literal) => {
        concat!(
            "SELECT id, format, state FROM tables WHERE listing = 'closed' ",
            $condition,
            " ORDER BY closed_at DESC, id DESC LIMIT $1"
        )
    };
}

macro_rules! select_by_seat {
    ($condition:literal, $time:literal) => {
        concat!(
            "SELECT id, format, state FROM seats JOIN tables ON id = table_id WHERE owner = $2 ",
            $condition,
            " ORDER BY seats.",
            $time,
            " DESC, table_id DESC LIMIT $1"
        )
    };
}

#[async_trait]
impl QueryStore for SqlStore {
    async fn ping_database(&self) -> Result<()> {
        self.fetch_all::<()>(sql!("SELECT version FROM redeal_migrations LIMIT 1")).await.map(drop)
    }

    async fn list_agents(&self, owner: OwnerId) -> Result<Vec<Agent>> {
        let text = "SELECT id, owner, name, enabled, account, ranked_balance FROM agents
                    WHERE owner = $1 ORDER BY ordinal";
        self.fetch_all(sql!(text, owner)).await
    }

    async fn list_tables(&self, filter: TableFilter, limit: u32) -> Result<Vec<Arc<Table>>> {
        let query = match filter {
            TableFilter::OpenFor(owner) => sql!(select_by_seat!("AND is_open", "opened_at"), limit, owner),
            TableFilter::PlayedBy(owner) => sql!(select_by_seat!("", "opened_at"), limit, owner),
            TableFilter::FinishedBy { owner, after: None } => {
                sql!(select_by_seat!("AND NOT is_open", "released_at"), limit, owner)
            }
            TableFilter::FinishedBy { owner, after: Some(after) } => {
                let text = select_by_seat!(
                    "AND NOT is_open AND (released_at, table_id) <
                        ((SELECT released_at FROM seats WHERE table_id = $3 AND owner = $2 AND NOT is_open), $3)",
                    "released_at"
                );
                sql!(text, limit, owner, after)
            }
            TableFilter::Joinable => {
                sql!(select_newest_per_creator!("listing = 'joinable'"), limit, JOINABLE_ROOMS_PER_CREATOR - 1)
            }
            TableFilter::LiveRanked => {
                sql!(select_newest_per_creator!("listing <> 'closed'"), limit, LIVE_TABLES_PER_CREATOR - 1)
            }
            TableFilter::ClosedRanked { after: None } => sql!(select_closed!(""), limit),
            TableFilter::ClosedRanked { after: Some(after) } => {
                let text = select_closed!("AND (closed_at, id) < ((SELECT closed_at FROM tables WHERE id = $2), $2)");
                sql!(text, limit, after)
            }
        };
        Ok(decode_intact_rows(&self.readers.run_statement(query).await?))
    }

    async fn list_table_ids(&self, after: Option<TableId>, limit: u32) -> Result<Vec<TableId>> {
        self.fetch_all(sql!("SELECT id FROM tables WHERE id > coalesce($2, '') ORDER BY id LIMIT $1", limit, after))
            .await
    }

    async fn list_standings(&self, game: Game, limit: u32) -> Result<Vec<Standing>> {
        let text = "SELECT agent, name, rounds, net FROM standings JOIN agents ON id = agent
                    WHERE game = $1 ORDER BY net DESC, agent LIMIT $2";
        Ok(decode_intact_rows(&self.readers.run_statement(sql!(text, game, limit)).await?))
    }
}
