//! Renders one version of a table as an HTML fragment. The only inputs are the spectator view and the public
//! log, so a fragment cannot reveal a hidden card or a seat's owner.

use askama::Template;

use super::cursor::LogCursor;
use super::window::LogWindow;
use crate::games::display::{DisplayText, EventLine, FeltContext, FeltSeat, LoggedMove, ToCardFace, format_events};
use crate::table::{Holder, SeatView, SpectatorView, Status, Table};
use crate::web::WebContext;
use crate::web::format::RoundProgress;
use crate::web::limits::WorkClass;
use crate::web::page::{PageError, Result, render_html};

const MAX_EVENT_LINES: usize = 40;

#[derive(Template)]
#[template(path = "table_fragment.html", whitespace = "minimize")]
struct TableFragment<'a> {
    view: &'a SpectatorView,
    round: RoundProgress,
    /// The formatted events, newest first.
    event_lines: Vec<EventLine>,
    /// The HTML that the game rendered.
    felt: String,
}

/// Renders `view` and `log`. `log` must end at `view.version`.
pub fn render_fragment(view: &SpectatorView, log: &[LoggedMove]) -> String {
    let round = RoundProgress::new(view);
    let event_lines = format_events(&view.public, log, round.current).take(MAX_EVENT_LINES).collect();
    let seats = view.seats.iter().map(build_felt_seat).collect();
    let table = FeltContext { is_waiting: view.status == Status::Waiting, turn: view.turn, seats, log };
    render_html(&TableFragment { view, round, event_lines, felt: view.public.render_felt(&table) })
}

/// Renders the fragment of `table` at its current version.
pub async fn render_latest_fragment(web: &WebContext, work_class: WorkClass, table: &Table) -> Result<String> {
    let mut window = LogWindow::new(table.config().game, table.version());
    let mut cursor = LogCursor::new(table.id(), window.first_version..=table.version());
    loop {
        let step = async {
            window.append_entries(cursor.read_page(&*web.dependencies.store).await?);
            Ok::<_, PageError>(
                cursor.is_finished().then(|| render_fragment(&table.build_spectator_view(), &window.moves)),
            )
        };
        if let Some(fragment) = web.limits.scheduler.run_step(work_class, step).await? {
            return Ok(fragment);
        }
    }
}

fn build_felt_seat(&SeatView { seat, holder, stack }: &SeatView) -> FeltSeat {
    let holder_label = match holder {
        Holder::Free => "Free",
        Holder::Agent => "Agent",
        Holder::HouseBot => "Bot",
        Holder::Left => "Left",
    };
    FeltSeat { seat, holder_label, is_free: holder == Holder::Free, has_left: holder == Holder::Left, stack }
}
