//! The public events of every game. The same values are the audit log's `events` and a tool result's
//! `frames`, so no event may contain a hidden card.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BaccaratHand, Card, Category, Color, HandResult, Points, Seat, SeatResult, Side, Street};

/// An event that is visible to every seat and spectator.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    // Table lifecycle events, common to all games.
    Seated {
        seat: Seat,
    },
    Left {
        seat: Seat,
    },
    TimedOut {
        seat: Seat,
    },
    RoundStarted {
        round: u32,
    },
    RoundSettled {
        round: u32,
        results: Vec<SeatResult>,
    },
    Closed {
        reason: CloseReason,
    },

    // Common to all games against the house.
    Staked {
        amount: Points,
    },

    // Blackjack. `total` includes `card`, and excludes the face-down hole card.
    PlayerCard {
        hand: u8,
        card: Card,
        total: u8,
    },
    DealerCard {
        card: Card,
        total: u8,
    },
    HoleCardShown {
        card: Card,
        total: u8,
    },
    Stood {
        hand: u8,
    },
    Doubled {
        hand: u8,
    },
    /// The second card of the hand at index `hand` starts a new hand at index `hand + 1`.
    Split {
        hand: u8,
    },
    HandSettled {
        hand: u8,
        result: HandResult,
        paid: Points,
    },

    // Roulette.
    Spun {
        pocket: u8,
        color: Color,
    },

    // Baccarat.
    Coup {
        player: BaccaratHand,
        banker: BaccaratHand,
        winner: Side,
    },

    // Hold'em.
    ButtonMoved {
        seat: Seat,
    },
    BlindPosted {
        seat: Seat,
        amount: Points,
        all_in: bool,
    },
    Folded {
        seat: Seat,
    },
    Checked {
        seat: Seat,
    },
    Called {
        seat: Seat,
        amount: Points,
        all_in: bool,
    },
    Raised {
        seat: Seat,
        to: Points,
        all_in: bool,
    },
    /// The uncalled part of a bet was returned to `seat`.
    Refunded {
        seat: Seat,
        amount: Points,
    },
    /// The cards that this street adds.
    Board {
        street: Street,
        cards: Vec<Card>,
    },
    Shown {
        seat: Seat,
        cards: [Card; 2],
        category: Category,
    },
    /// Pot 0 is the main pot.
    PotWon {
        pot: u8,
        seat: Seat,
        amount: Points,
    },
}

/// The reason that a table closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CloseReason {
    RoundsPlayed,
    Requested,
    Idle,
    NeverStarted,
    NoAgentLeft,
    OneSeatLeft,
}
