//! The felt of a roulette table, and the descriptions of its events.

use askama::Template;

use super::bets::{BetList, merge_bets};
use super::{Color, RouletteBet, RouletteView, SpinView};
use crate::games::display::{
    DisplayText, EventContext, EventLine, FeltContext, LoggedMove, Presentation, SignedDisplay,
};
use crate::games::{Action, Event};

const MAX_NAMED_BETS: usize = 3;
const RECENT_SPINS: usize = 10;
/// The pockets of the roulette wheel, in clockwise order.
const WHEEL_POCKETS: [u8; 37] = [
    0, 32, 15, 19, 4, 21, 2, 25, 17, 34, 6, 27, 13, 36, 11, 30, 8, 23, 10, 5, 24, 16, 33, 1, 20, 14, 31, 9, 22, 18, 29,
    7, 28, 12, 35, 3, 26,
];

#[derive(Template)]
#[template(path = "roulette/felt.html", whitespace = "minimize")]
struct RouletteFelt<'a> {
    roulette: &'a RouletteView,
    log: &'a [LoggedMove],
}

impl RouletteFelt<'_> {
    /// Returns each pocket with its colour and its angle in degrees from the top, where the winning pocket is.
    fn list_wheel_pockets(&self) -> Vec<(u8, Color, String)> {
        let winning_pocket = self.roulette.last.map(|spin| spin.pocket);
        let top_index = WHEEL_POCKETS.iter().position(|&pocket| Some(pocket) == winning_pocket).unwrap_or(0);
        let pockets = WHEEL_POCKETS.iter().enumerate().map(|(index, &pocket)| {
            let angle = (index as f32 - top_index as f32) * 360.0 / WHEEL_POCKETS.len() as f32;
            (pocket, Color::from_pocket(pocket), format!("{angle:.2}"))
        });
        pockets.collect()
    }

    /// Returns the bets of `spin`, which must be the latest spin in the log.
    fn list_bets(&self, spin: &SpinView) -> BetList {
        let latest_bets = self.log.iter().rev().find_map(|logged_move| match &logged_move.action {
            Some(Action::Spin { bets }) => Some(bets),
            _ => None,
        });
        latest_bets.map_or_default(|bets| BetList::new(&merge_bets(bets), spin.pocket))
    }

    /// Returns the pocket and colour of the last `RECENT_SPINS` spins, newest first.
    fn list_recent_spins(&self) -> Vec<(u8, Color)> {
        let spins = self.log.iter().flat_map(|entry| &entry.events).rev().filter_map(|event| match *event {
            Event::Spun { pocket, color } => Some((pocket, color)),
            _ => None,
        });
        spins.take(RECENT_SPINS).collect()
    }
}

impl Presentation for RouletteView {
    fn render_felt(&self, table: &FeltContext<'_>) -> askama::Result<String> {
        RouletteFelt { roulette: self, log: table.log }.render()
    }

    fn describe_event(&self, event: &Event, context: &EventContext<'_>) -> Option<EventLine> {
        Some(match (event, context.action) {
            (Event::Staked { amount }, Some(Action::Spin { bets })) => {
                EventLine::from_stake(*amount, &format_stake_suffix(bets))
            }
            (Event::Spun { pocket, color }, _) => EventLine::new(format!("The ball lands on {pocket}, {color}")),
            _ => return None,
        })
    }
}

fn format_stake_suffix(bets: &[RouletteBet]) -> String {
    match &merge_bets(bets)[..] {
        [bet] => format!(" on {}", bet.format_name()),
        bets if bets.len() > MAX_NAMED_BETS => format!(" on {} different bets", bets.len()),
        bets => format!(": {}", bets.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")),
    }
}
