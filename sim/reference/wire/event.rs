//! The public events.

use serde::Serialize;

use super::super::{ModelCard, ModelSide};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ModelEvent {
    Seated { seat: usize },
    Left { seat: usize },
    TimedOut { seat: usize },
    RoundStarted { round: u32 },
    RoundSettled(ModelOutcome),
    Closed { reason: ModelCloseReason },
    Staked { amount: i64 },
    PlayerCard { hand: usize, card: ModelCard, total: u8 },
    DealerCard { card: ModelCard, total: u8 },
    HoleCardShown { card: ModelCard, total: u8 },
    Stood { hand: usize },
    Doubled { hand: usize },
    Split { hand: usize },
    HandSettled { hand: usize, result: ModelHandResult, paid: i64 },
    Spun { pocket: i64, color: ModelColor },
    Coup(ModelCoup),
    ButtonMoved { seat: usize },
    BlindPosted { seat: usize, amount: i64, all_in: bool },
    Folded { seat: usize },
    Checked { seat: usize },
    Called { seat: usize, amount: i64, all_in: bool },
    Raised { seat: usize, to: i64, all_in: bool },
    Refunded { seat: usize, amount: i64 },
    Board { street: ModelStreet, cards: Vec<ModelCard> },
    Shown { seat: usize, cards: [ModelCard; 2], category: ModelCategory },
    PotWon { pot: usize, seat: usize, amount: i64 },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ModelOutcome {
    pub round: u32,
    pub results: Vec<ModelResult>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ModelResult {
    pub seat: usize,
    pub staked: i64,
    pub paid: i64,
    pub net: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelCloseReason {
    RoundsPlayed,
    Requested,
    Idle,
    NeverStarted,
    NoAgentLeft,
    OneSeatLeft,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelHandResult {
    Natural,
    Win,
    Push,
    Lose,
    Bust,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelColor {
    Green,
    Red,
    Black,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ModelCoup {
    pub player: ModelCoupHand,
    pub banker: ModelCoupHand,
    pub winner: ModelSide,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ModelCoupHand {
    pub cards: Vec<ModelCard>,
    pub total: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelStreet {
    Preflop,
    Flop,
    Turn,
    River,
}

/// The categories of poker hands, from the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelCategory {
    HighCard,
    Pair,
    TwoPair,
    ThreeOfAKind,
    Straight,
    Flush,
    FullHouse,
    FourOfAKind,
    StraightFlush,
}
