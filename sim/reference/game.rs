//! Selects the rules of a game within a round.

use super::baccarat::{self, ModelBaccarat};
use super::blackjack::ModelBlackjack;
use super::deck::{ModelDeck, ModelSeed};
use super::effects::ModelEffects;
use super::holdem::{FirstButton, ModelHoldem};
use super::roulette::{self, ModelRoulette};
use super::{ModelAction, ModelError, ModelLegalAction, ModelObservation, ModelObserver, ModelRejection};

#[derive(Clone, Debug)]
pub enum ModelGame {
    Blackjack(ModelBlackjack),
    Roulette(ModelRoulette),
    Baccarat(ModelBaccarat),
    Holdem(ModelHoldem),
}

/// Whether the tools of a Room, or else those of a Session, accept an action whose `type` is `name`.
pub fn is_action_of_flow(name: &str, is_room: bool) -> bool {
    let names: &[_] = if is_room {
        &["fold", "check", "call", "raise", "leave"]
    } else {
        &["bet", "hit", "stand", "double", "split", "spin", "deal", "close"]
    };
    names.contains(&name)
}

impl ModelGame {
    pub fn new(game: &str, rules_version: &str) -> Result<Self, ModelError> {
        match (game, rules_version) {
            ("blackjack", "1") => Ok(Self::Blackjack(ModelBlackjack::default())),
            ("roulette", "1") => Ok(Self::Roulette(ModelRoulette::default())),
            ("baccarat", "1") => Ok(Self::Baccarat(ModelBaccarat::default())),
            ("holdem", "1") => Ok(Self::Holdem(ModelHoldem::new(FirstButton::LowestSeat))),
            ("holdem", "2") => Ok(Self::Holdem(ModelHoldem::new(FirstButton::Drawn))),
            _ => Err(ModelError::UnmodelledGame { game: game.to_owned(), rules_version: rules_version.to_owned() }),
        }
    }

    pub fn is_room(&self) -> bool {
        matches!(self, Self::Holdem(_))
    }

    pub fn deck_size(&self) -> u16 {
        match self {
            Self::Blackjack(_) => 6 * 52,
            Self::Roulette(_) => 37,
            Self::Baccarat(_) => 8 * 52,
            Self::Holdem(_) => 52,
        }
    }

    /// Deals a Room's round to the seats with points in `stacks`. A Session deals nothing until its seat stakes.
    pub fn begin_round(&mut self, stacks: &[i64], seed: &ModelSeed, deck: &mut ModelDeck, effects: &mut ModelEffects) {
        if let Self::Holdem(game) = self {
            game.begin_round(stacks, seed, deck, effects);
        }
    }

    /// The seat to act at an active table.
    pub fn turn(&self) -> Option<usize> {
        match self {
            Self::Holdem(game) => game.turn,
            _ => Some(0),
        }
    }

    /// The action that a timeout takes, or `None` if nothing is at stake.
    pub fn get_timeout_action(&self) -> Option<ModelAction> {
        match self {
            Self::Blackjack(game) => game.active_hand.map(|_| ModelAction::Stand),
            Self::Roulette(_) | Self::Baccarat(_) => None,
            Self::Holdem(game) => game.get_timeout_action(),
        }
    }

    /// Lists the actions of the seat to act, which has `balance`.
    pub fn list_legal_actions(&self, balance: i64) -> Vec<ModelLegalAction> {
        match self {
            Self::Blackjack(game) => game.list_legal_actions(balance),
            Self::Roulette(_) => roulette::list_legal_actions(balance),
            Self::Baccarat(_) => baccarat::list_legal_actions(balance),
            Self::Holdem(game) => game.list_legal_actions(),
        }
    }

    /// Applies `action` for the seat to act, which has `balance`. `Leave` folds, even if the seat owes nothing.
    pub fn apply_action(
        &mut self,
        action: &ModelAction,
        balance: i64,
        deck: &mut ModelDeck,
        effects: &mut ModelEffects,
    ) -> Result<(), ModelRejection> {
        match self {
            Self::Blackjack(game) => game.apply_action(action, balance, deck, effects),
            Self::Roulette(game) => game.apply_action(action, balance, deck, effects),
            Self::Baccarat(game) => game.apply_action(action, balance, deck, effects),
            Self::Holdem(game) => game.apply_action(action, deck, effects),
        }
    }

    pub fn build_observation(&self, observer: ModelObserver) -> ModelObservation {
        let public = match self {
            Self::Blackjack(game) => game.build_view(),
            Self::Roulette(game) => game.build_view(),
            Self::Baccarat(game) => game.build_view(),
            Self::Holdem(game) => return game.build_observation(observer),
        };
        ModelObservation { public, private: None }
    }
}
