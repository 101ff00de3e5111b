//! Spectator routes for a table: its page, its live stream, and its replay once it has closed.
//!
//! All three use [one renderer](table_fragment::render_fragment) of the spectator view and the public log. Like
//! an audit page, they require only the table id.

mod checkpoints;
mod cursor;
mod download;
mod live;
mod replay;
mod table_fragment;
mod window;

use std::sync::Arc;

use askama::Template;
use axum::extract::{Path, State};
use axum::response::Html;
use http::{StatusCode, Uri};

pub use download::download_record;
pub use live::{LiveEventCache, stream_table_events};
pub use replay::ReplayCache;

use super::limits::WorkClass;
use super::page::{PageError, Result, render_page};
use super::query::parse_parameter;
use super::{WebContext, WebState};
use crate::games::display::DisplayText;
use crate::ids::TableId;
use crate::store::SnapshotQuery;
use crate::table::{SpectatorView, Status, Table};
use replay::VerificationResult;

const INVALID_VERSION_MESSAGE: &str = "The “at” in this address does not name a version.";

#[derive(Template)]
#[template(path = "table.html")]
struct TablePage {
    id: TableId,
    view: SpectatorView,
    fragment: String,
    /// The version that `fragment` displays.
    displayed_version: u64,
    /// The result of verifying the log, or `None` while the table is open.
    verification: Option<VerificationResult>,
    has_invalid_version: bool,
}

pub async fn get_table_page(State(web): WebState, Path(id): Path<String>, uri: Uri) -> Result {
    let version = parse_parameter(&uri, "at");
    let has_invalid_version = version.is_err();
    Ok(render_page(&TablePage {
        has_invalid_version,
        ..TablePage::load_page(&web, &id, version.unwrap_or_default()).await?
    }))
}

/// Returns the HTML fragment of the table page that depends on the version.
pub async fn get_table_fragment(State(web): WebState, Path(id): Path<String>, uri: Uri) -> Result<Html<String>> {
    let version =
        parse_parameter(&uri, "at").map_err(|_| PageError::new(StatusCode::BAD_REQUEST, INVALID_VERSION_MESSAGE))?;
    Ok(Html(TablePage::load_page(&web, &id, version).await?.fragment))
}

impl TablePage {
    /// `version` applies to a closed table that verifies. The default is the latest.
    async fn load_page(web: &WebContext, id: &str, version: Option<u64>) -> Result<Self> {
        let queue = &web.limits.tables;
        let load = async {
            let table = load_table(web, id).await?;
            let is_open = table.status() != Status::Closed;
            let fragment = if is_open {
                Some(table_fragment::render_latest_fragment(web, WorkClass::Table, &table).await?)
            } else {
                None
            };
            Ok((table, fragment))
        };
        let (table, open_fragment) = queue.run_request(Box::pin(load)).await?;
        let (id, view) = (table.id(), table.build_spectator_view());
        if let Some(fragment) = open_fragment {
            return Ok(Self {
                id,
                displayed_version: view.version,
                view,
                fragment,
                verification: None,
                has_invalid_version: false,
            });
        }

        // Verification runs outside `queue`, so that a long replay occupies no slot that another table's page needs.
        let replay = web.replays.get_or_insert(id);
        let verification = replay.verify_table(web, &table).await?;
        let displayed_version = version.filter(|_| verification.is_ok()).unwrap_or(u64::MAX).min(view.version).max(1);
        let fragment = if displayed_version < view.version {
            queue.run_request(Box::pin(replay.render_version(web, &table, displayed_version))).await?
        } else {
            queue.run_request(Box::pin(table_fragment::render_latest_fragment(web, WorkClass::Table, &table))).await?
        };
        Ok(Self { id, view, fragment, displayed_version, verification: Some(verification), has_invalid_version: false })
    }
}

async fn load_table(web: &WebContext, id: &str) -> Result<Arc<Table>> {
    let not_found = || PageError::not_found("No table has this id.");
    let query = SnapshotQuery { table: Some(id.parse().map_err(|_| not_found())?), ..SnapshotQuery::default() };
    let step = async { web.dependencies.store.load_snapshot(query).await };
    web.limits.scheduler.run_step(WorkClass::Table, step).await?.table.ok_or_else(not_found)
}
