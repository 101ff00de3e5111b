//! Baccarat.

use std::cmp::Ordering;

use super::deck::ModelDeck;
use super::effects::ModelEffects;
use super::stakes::{check_stake, list_stake};
use super::{
    ModelAction, ModelCard, ModelCoup, ModelCoupHand, ModelCoupView, ModelEvent, ModelLegalAction, ModelPublicView,
    ModelRejection, ModelSide,
};

#[derive(Clone, Debug, Default)]
pub struct ModelBaccarat {
    last: Option<ModelCoupView>,
}

impl ModelBaccarat {
    pub fn apply_action(
        &mut self,
        action: &ModelAction,
        balance: i64,
        deck: &mut ModelDeck,
        effects: &mut ModelEffects,
    ) -> Result<(), ModelRejection> {
        let &ModelAction::Deal { side, amount } = action else { return Err(ModelRejection::IllegalAction) };
        check_stake(amount, get_stake_step(side), balance)?;
        let coup = deal_coup(deck);
        let paid = match (side, coup.winner) {
            (ModelSide::Player, ModelSide::Player) => amount + amount,
            (ModelSide::Banker, ModelSide::Banker) => amount + amount * 19 / 20,
            (ModelSide::Tie, ModelSide::Tie) => amount + amount * 8,
            (_, ModelSide::Tie) => amount,
            _ => 0,
        };
        effects.post_stake(0, amount);
        effects.emit_event(ModelEvent::Staked { amount });
        effects.emit_event(ModelEvent::Coup(coup.clone()));
        effects.settle_seat(0, amount, paid);
        self.last = Some(ModelCoupView { coup, side, staked: amount, paid });
        Ok(())
    }

    pub fn build_view(&self) -> ModelPublicView {
        ModelPublicView::Baccarat { last: self.last.clone() }
    }
}

pub fn list_legal_actions(balance: i64) -> Vec<ModelLegalAction> {
    let list_side = |side| {
        let step = get_stake_step(side);
        list_stake(ModelAction::Deal { side, amount: step }, step, balance)
    };
    [ModelSide::Player, ModelSide::Banker, ModelSide::Tie].into_iter().filter_map(list_side).collect()
}

fn get_stake_step(side: ModelSide) -> i64 {
    if side == ModelSide::Banker { 20 } else { 1 }
}

fn deal_coup(deck: &mut ModelDeck) -> ModelCoup {
    let (mut player, mut banker) = (Vec::new(), Vec::new());
    for _ in 0..2 {
        player.push(deck.deal_next_card());
        banker.push(deck.deal_next_card());
    }
    if compute_total(&player) < 8 && compute_total(&banker) < 8 {
        if compute_total(&player) <= 5 {
            player.push(deck.deal_next_card());
        }
        let banker_draws = match (compute_total(&banker), player.get(2).map(get_card_value)) {
            (total, None) => total <= 5,
            (0..=2, Some(_)) | (4, Some(2..=7)) | (5, Some(4..=7)) | (6, Some(6..=7)) => true,
            (3, Some(third_value)) => third_value != 8,
            _ => false,
        };
        if banker_draws {
            banker.push(deck.deal_next_card());
        }
    }
    let [player, banker] = [player, banker].map(|cards| ModelCoupHand { total: compute_total(&cards), cards });
    let winner = match player.total.cmp(&banker.total) {
        Ordering::Greater => ModelSide::Player,
        Ordering::Less => ModelSide::Banker,
        Ordering::Equal => ModelSide::Tie,
    };
    ModelCoup { player, banker, winner }
}

fn get_card_value(card: &ModelCard) -> u8 {
    match card.rank {
        2..=9 => card.rank,
        10..=13 => 0,
        _ => 1,
    }
}

fn compute_total(cards: &[ModelCard]) -> u8 {
    cards.iter().map(get_card_value).sum::<u8>() % 10
}
