//! An observer's view of a Hold'em round.

use super::super::{
    ModelHoldemView, ModelObservation, ModelObserver, ModelPlayerStatus, ModelPlayerView, ModelPrivateView,
    ModelPublicView,
};
use super::{BLINDS, ModelHoldem, ModelPlayer};

impl ModelHoldem {
    pub fn build_observation(&self, observer: ModelObserver) -> ModelObservation {
        let public = ModelHoldemView {
            street: self.get_street(),
            board: self.board.clone(),
            pot: self.players.iter().map(|player| player.staked - player.won).sum(),
            price: self.turn.map_or(0, |_| self.compute_price()),
            blinds: BLINDS,
            button: self.button,
            to_act: self.turn,
            to_call: self.turn.map(|seat| self.compute_call_amount(seat)),
            seats: self.players.iter().enumerate().map(build_player_view).collect(),
        };
        let hole_cards = match observer {
            ModelObserver::Seat(seat) => self.players.get(seat).and_then(|player| player.cards),
            ModelObserver::Spectator => None,
        };
        let private = hole_cards.map(|hole_cards| ModelPrivateView { hole_cards });
        ModelObservation { public: ModelPublicView::Holdem(public), private }
    }
}

fn build_player_view((seat, player): (usize, &ModelPlayer)) -> ModelPlayerView {
    let status = match player {
        ModelPlayer { cards: None, .. } => ModelPlayerStatus::SittingOut,
        ModelPlayer { has_folded: true, .. } => ModelPlayerStatus::Folded,
        ModelPlayer { stack: 0, .. } => ModelPlayerStatus::AllIn,
        _ => ModelPlayerStatus::Live,
    };
    ModelPlayerView {
        seat,
        status,
        stack: player.stack + player.won,
        bet: player.bet,
        staked: player.staked,
        shown: player.cards.filter(|_| player.has_shown),
        won: (player.won > 0).then_some(player.won),
    }
}
