//! The felt of a Hold'em table, and the descriptions of its events.

use askama::Template;

use super::last_hand::LastHand;
use super::{HoldemSeatView, HoldemView, SeatStatus};
use crate::games::display::{
    DisplayText, EventContext, EventLine, FeltContext, FeltSeat, Presentation, ToCardFace, format_variant_name,
};
use crate::games::{Event, Points, Seat};

#[derive(Template)]
#[template(path = "holdem/felt.html", whitespace = "minimize")]
struct HoldemFelt<'a> {
    holdem: &'a HoldemView,
    table: &'a FeltContext<'a>,
    last_hand: Option<LastHand>,
}

/// A seat at a Hold'em table.
struct SeatDisplay<'a> {
    table_seat: FeltSeat,
    /// `None` unless the seat was dealt into the current hand.
    hand: Option<&'a HoldemSeatView>,
    to_act: bool,
    has_button: bool,
}

impl HoldemFelt<'_> {
    fn list_seats(&self) -> Vec<SeatDisplay<'_>> {
        let seats = self.table.seats.iter().map(|&table_seat| SeatDisplay {
            table_seat,
            hand: self.holdem.seats.get(table_seat.seat.index()).filter(|hand| hand.status != SeatStatus::SittingOut),
            to_act: self.table.turn == Some(table_seat.seat),
            has_button: self.holdem.button == Some(table_seat.seat),
        });
        seats.collect()
    }
}

impl SeatDisplay<'_> {
    fn has_folded(&self) -> bool {
        self.hand.is_some_and(|hand| hand.status == SeatStatus::Folded)
    }

    fn status_label(&self) -> &'static str {
        match self.hand.map(|hand| hand.status) {
            _ if self.table_seat.is_free || self.table_seat.has_left => self.table_seat.holder_label,
            _ if self.to_act => "To act",
            Some(SeatStatus::Folded) => "Folded",
            Some(SeatStatus::AllIn) => "All in",
            _ => self.table_seat.holder_label,
        }
    }
}

impl Presentation for HoldemView {
    fn render_felt(&self, table: &FeltContext<'_>) -> askama::Result<String> {
        HoldemFelt { holdem: self, table, last_hand: LastHand::from_log(table.log) }.render()
    }

    fn describe_event(&self, event: &Event, _: &EventContext<'_>) -> Option<EventLine> {
        let describe_seat = |seat: Seat, predicate: &str| EventLine::new(format!("Seat {seat} {predicate}"));
        let describe_bet = |seat, verb: &str, amount: Points, is_all_in| {
            let suffix = if is_all_in { ", all in" } else { "" };
            describe_seat(seat, &format!("{verb} {}{suffix}", amount.to_display_text()))
        };
        Some(match *event {
            Event::ButtonMoved { seat } => describe_seat(seat, "has the button"),
            Event::BlindPosted { seat, amount, all_in } => describe_bet(seat, "posts", amount, all_in),
            Event::Folded { seat } => describe_seat(seat, "folds"),
            Event::Checked { seat } => describe_seat(seat, "checks"),
            Event::Called { seat, amount, all_in } => describe_bet(seat, "calls", amount, all_in),
            Event::Raised { seat, to, all_in } => describe_bet(seat, "raises to", to, all_in),
            Event::Refunded { seat, amount } => {
                describe_seat(seat, &format!("takes back {}, uncalled", amount.to_display_text()))
            }
            Event::Board { street, ref cards } => EventLine::new(format_variant_name(street)).with_cards(cards),
            Event::Shown { seat, cards, category } => {
                describe_seat(seat, &format!("shows {}", format_variant_name(category).to_lowercase()))
                    .with_cards(&cards)
            }
            Event::PotWon { pot: 0, seat, amount } => {
                describe_seat(seat, &format!("wins {}", amount.to_display_text()))
            }
            Event::PotWon { pot, seat, amount } => {
                describe_seat(seat, &format!("wins {} from side pot {pot}", amount.to_display_text()))
            }
            _ => return None,
        })
    }
}
