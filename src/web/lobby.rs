//! The public pages that are not specific to a table: the lobby, the standings and the connection instructions.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use http::Uri;

use super::format::RoundProgress;
use super::limits::WorkClass;
use super::page::{PageError, Result, render_page};
use super::query::parse_parameter;
use super::{WebContext, WebState};
use crate::games::Game;
use crate::games::display::{DisplayText, SignedDisplay};
use crate::ids::TableId;
use crate::store::{Standing, TableFilter};
use crate::table::{Holder, SpectatorView, Table};

const MAX_LIVE_TABLES: u32 = 48;
const CLOSED_TABLES_PER_PAGE: u32 = 12;
const MAX_STANDINGS_ROWS: u32 = 20;

/// One entry in a list of tables.
pub struct TableListItem {
    pub id: TableId,
    pub view: SpectatorView,
}

impl TableListItem {
    pub fn new(table: &Table) -> Self {
        Self { id: table.id(), view: table.build_spectator_view() }
    }

    pub fn round(&self) -> RoundProgress {
        RoundProgress::new(&self.view)
    }

    pub fn count_occupied_seats(&self) -> usize {
        self.view.seats.iter().filter(|seat| seat.holder != Holder::Free).count()
    }
}

#[derive(Template)]
#[template(path = "lobby.html")]
struct LobbyPage {
    live: Vec<TableListItem>,
    closed: Vec<TableListItem>,
    is_first_page: bool,
    /// The `after` parameter of the next page of closed tables, if there is one.
    next_cursor: Option<TableId>,
    has_invalid_cursor: bool,
}

impl LobbyPage {
    /// Formats the names of all games as a list in a sentence.
    fn format_game_names(&self) -> String {
        let names: Vec<_> = Game::ALL.iter().map(|game| game.display_name()).collect();
        let (last_name, other_names) = names.split_last().expect("the registry has a game");
        format!("{} and {last_name}", other_names.join(", "))
    }
}

#[derive(Template)]
#[template(path = "standings.html")]
struct StandingsPage {
    games: Vec<(Game, Vec<Standing>)>,
}

#[derive(Template)]
#[template(path = "connect.html")]
struct ConnectPage {
    url: String,
}

pub async fn get_lobby(State(web): WebState, uri: Uri) -> Result {
    let cursor = parse_parameter(&uri, "after");
    let (has_invalid_cursor, after) = (cursor.is_err(), cursor.unwrap_or_default());
    let request = async {
        let is_first_page = after.is_none();
        let live = if is_first_page {
            list_table_items(&web, TableFilter::LiveRanked, MAX_LIVE_TABLES).await?
        } else {
            Vec::new()
        };
        // A listing omits damaged tables, so one extra row would not prove that a next page exists.
        let mut closed =
            list_table_items(&web, TableFilter::ClosedRanked { after }, 2 * CLOSED_TABLES_PER_PAGE).await?;
        let has_next_page = closed.len() > CLOSED_TABLES_PER_PAGE as usize;
        closed.truncate(CLOSED_TABLES_PER_PAGE as usize);
        let next_cursor = closed.last().filter(|_| has_next_page).map(|item| item.id);
        Ok(render_page(&LobbyPage { live, closed, is_first_page, next_cursor, has_invalid_cursor }))
    };
    web.limits.listings.run_request(request).await
}

async fn list_table_items(web: &WebContext, listing: TableFilter, limit: u32) -> Result<Vec<TableListItem>> {
    let step = async {
        let tables = web.dependencies.database.list_tables(listing, limit).await?;
        Ok(tables.iter().map(|table| TableListItem::new(table)).collect())
    };
    web.limits.scheduler.run_step(WorkClass::Listing, step).await
}

pub async fn get_standings(State(web): WebState) -> Result {
    let step = async {
        let mut games = Vec::new();
        for &game in Game::ALL {
            games.push((game, web.dependencies.database.list_standings(game, MAX_STANDINGS_ROWS).await?));
        }
        Ok::<_, PageError>(render_page(&StandingsPage { games }))
    };
    web.limits.listings.run_request(web.limits.scheduler.run_step(WorkClass::Listing, step)).await
}

pub async fn get_connect_page(State(web): WebState) -> Response {
    render_page(&ConnectPage { url: web.auth.origins.resource() })
}
