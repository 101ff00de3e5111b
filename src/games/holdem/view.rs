//! The public view of a Hold'em table, and the private view with one seat's hole cards.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Blinds, Holdem};
use crate::games::{Card, Points, Seat};

/// The public view of a Hold'em table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HoldemView {
    pub street: Street,
    pub board: Vec<Card>,
    /// All points at stake, this street's bets included.
    pub pot: Points,
    /// The total for this street that a seat must match.
    pub price: Points,
    pub blinds: Blinds,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub button: Option<Seat>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to_act: Option<Seat>,
    /// The call amount for the `to_act` seat.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to_call: Option<Points>,
    /// The view of each seat. Empty until the first deal.
    pub seats: Vec<HoldemSeatView>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HoldemSeatView {
    pub seat: Seat,
    pub status: SeatStatus,
    /// The seat's points that are not in the pot.
    pub stack: Points,
    /// The points added to the pot on this street.
    pub bet: Points,
    /// The points added to the pot in this round.
    pub staked: Points,
    /// The hole cards, after a showdown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shown: Option<[Card; 2]>,
    /// The points won from the pots, present once the round is settled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub won: Option<Points>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SeatStatus {
    Live,
    AllIn,
    Folded,
    SittingOut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Street {
    Preflop,
    Flop,
    Turn,
    River,
}

impl Holdem {
    pub(super) fn view(&self) -> HoldemView {
        let (pot, price) = match self.turn {
            Some(_) => (self.players.iter().map(|player| player.staked).sum(), self.price()),
            None => (Points::ZERO, Points::ZERO),
        };
        let seats = (0..self.players.len() as u8).map(|seat| self.build_seat_view(Seat(seat)));
        HoldemView {
            street: self.street(),
            board: self.board.to_vec(),
            pot,
            price,
            blinds: self.blinds,
            button: self.button,
            to_act: self.turn,
            to_call: self.turn.map(|seat| self.get_call_amount(seat)),
            seats: seats.collect(),
        }
    }

    fn build_seat_view(&self, seat: Seat) -> HoldemSeatView {
        let player = self.get_player(seat);
        let status = match player.cards {
            None => SeatStatus::SittingOut,
            Some(_) if player.folded => SeatStatus::Folded,
            // A seat whose `stack` consists only of `won` was all-in, and keeps that status after settlement.
            Some(_) if player.stack == player.won => SeatStatus::AllIn,
            Some(_) => SeatStatus::Live,
        };
        HoldemSeatView {
            seat,
            status,
            stack: player.stack,
            bet: player.bet,
            staked: player.staked,
            shown: self.get_shown_cards(seat),
            won: (player.won > Points::ZERO).then_some(player.won),
        }
    }
}
