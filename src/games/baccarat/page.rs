//! The felt of a baccarat table, and the descriptions of its events.

use askama::Template;

use super::{BaccaratHand, BaccaratView, Coup, Side};
use crate::games::display::{
    DisplayText, EventContext, EventLine, FeltContext, Presentation, SignedDisplay, ToCardFace, format_variant_name,
};
use crate::games::{Action, Event};

#[derive(Template)]
#[template(path = "baccarat/felt.html", whitespace = "minimize")]
struct BaccaratFelt<'a> {
    baccarat: &'a BaccaratView,
}

impl BaccaratFelt<'_> {
    fn list_sides<'a>(&self, coup: &'a Coup) -> [(Side, &'a BaccaratHand); 2] {
        [(Side::Player, &coup.player), (Side::Banker, &coup.banker)]
    }
}

impl Presentation for BaccaratView {
    fn render_felt(&self, _: &FeltContext<'_>) -> askama::Result<String> {
        BaccaratFelt { baccarat: self }.render()
    }

    fn describe_event(&self, event: &Event, context: &EventContext<'_>) -> Option<EventLine> {
        Some(match (event, context.action) {
            (Event::Staked { amount }, Some(Action::Deal { side, .. })) => {
                EventLine::from_stake(*amount, &format!(" on {side}"))
            }
            (Event::Coup { player, winner: Side::Tie, .. }, _) => EventLine::new(format!("A tie at {}", player.total)),
            (Event::Coup { player, banker, winner }, _) => {
                let (high_total, low_total) = (player.total.max(banker.total), player.total.min(banker.total));
                EventLine::new(format!("{} wins, {high_total} to {low_total}", format_variant_name(winner)))
            }
            _ => return None,
        })
    }
}
