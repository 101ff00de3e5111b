//! What an observer is shown ("A table" in `docs/tools.md`).

use serde::Serialize;

use super::super::{
    ModelAccountKind, ModelCard, ModelColor, ModelCoup, ModelEvent, ModelHandResult, ModelLegalAction, ModelOutcome,
    ModelSide, ModelStreet,
};

/// A table as the tools return it, without the table's id and the account's id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ModelView {
    pub game: String,
    pub rules_version: String,
    pub status: ModelStatus,
    pub version: u64,
    pub round: u32,
    pub rounds: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seats: Option<Vec<ModelSeat>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_seconds: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub your_seat: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub your_turn: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<ModelAccount>,
    pub observation: ModelObservation,
    pub legal_actions: Vec<ModelLegalAction>,
    pub frames: Vec<ModelEvent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<ModelOutcome>,
    pub seed_commitment: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<String>,
}

/// The data from which a table's web page is rendered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ModelSpectatorView {
    pub game: String,
    pub rules_version: String,
    pub account: ModelAccountKind,
    pub status: ModelStatus,
    pub version: u64,
    pub round: u32,
    pub rounds: u32,
    pub seats: Vec<ModelSeat>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<usize>,
    pub public: ModelPublicView,
    pub frames: Vec<ModelEvent>,
    pub seed_commitment: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelStatus {
    Waiting,
    Active,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ModelSeat {
    pub seat: usize,
    pub holder: ModelHolder,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelHolder {
    Free,
    Agent,
    HouseBot,
    Left,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ModelAccount {
    pub kind: ModelAccountKind,
    /// `None` if the caller did not give a ranked Session's balance.
    pub balance: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ModelObservation {
    pub public: ModelPublicView,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private: Option<ModelPrivateView>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ModelPrivateView {
    pub hole_cards: [ModelCard; 2],
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "game", rename_all = "snake_case")]
pub enum ModelPublicView {
    Blackjack {
        hands: Vec<ModelHandView>,
        #[serde(skip_serializing_if = "Option::is_none")]
        active_hand: Option<usize>,
        dealer: ModelCardsView,
    },
    Roulette {
        #[serde(skip_serializing_if = "Option::is_none")]
        last: Option<ModelSpinView>,
    },
    Baccarat {
        #[serde(skip_serializing_if = "Option::is_none")]
        last: Option<ModelCoupView>,
    },
    Holdem(ModelHoldemView),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ModelCardsView {
    pub cards: Vec<ModelCard>,
    pub total: u8,
    pub soft: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ModelHandView {
    #[serde(flatten)]
    pub cards: ModelCardsView,
    pub stake: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<ModelHandResult>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ModelSpinView {
    pub pocket: i64,
    pub color: ModelColor,
    pub staked: i64,
    pub paid: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ModelCoupView {
    #[serde(flatten)]
    pub coup: ModelCoup,
    pub side: ModelSide,
    pub staked: i64,
    pub paid: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ModelHoldemView {
    pub street: ModelStreet,
    pub board: Vec<ModelCard>,
    pub pot: i64,
    pub price: i64,
    pub blinds: ModelBlinds,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub button: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_act: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_call: Option<i64>,
    pub seats: Vec<ModelPlayerView>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ModelBlinds {
    pub small: i64,
    pub big: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ModelPlayerView {
    pub seat: usize,
    pub status: ModelPlayerStatus,
    pub stack: i64,
    pub bet: i64,
    pub staked: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shown: Option<[ModelCard; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub won: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelPlayerStatus {
    Live,
    AllIn,
    Folded,
    SittingOut,
}
