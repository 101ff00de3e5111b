//! Roulette.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::deck::ModelDeck;
use super::effects::ModelEffects;
use super::knowledge::Visibility;
use super::stakes::{MAX_STAKE, check_stake};
use super::{
    ModelAction, ModelBet, ModelColor, ModelEvent, ModelLegalAction, ModelPublicView, ModelRejection, ModelSpinView,
};

const MAX_BETS: usize = 200;
const RED_NUMBERS: [i64; 18] = [1, 3, 5, 7, 9, 12, 14, 16, 18, 19, 21, 23, 25, 27, 30, 32, 34, 36];

/// The odds of each bet on the layout, by its numbers in ascending order.
static ODDS: LazyLock<BTreeMap<Vec<i64>, i64>> = LazyLock::new(|| {
    let mut odds = BTreeMap::from([
        (vec![0], 35),
        (vec![0, 1], 17),
        (vec![0, 2], 17),
        (vec![0, 3], 17),
        (vec![0, 1, 2], 11),
        (vec![0, 2, 3], 11),
        (vec![0, 1, 2, 3], 8),
    ]);
    // The other numbers form a grid of 12 rows and 3 columns, in which most bets are rectangles.
    for (height, width, pays) in [(1, 1, 35), (1, 2, 17), (2, 1, 17), (1, 3, 11), (2, 2, 8), (2, 3, 5), (12, 1, 2)] {
        for top in 0..=12 - height {
            for left in 0..=3 - width {
                let list_row = |row: i64| (left..left + width).map(move |column| 3 * row + column + 1);
                odds.insert((top..top + height).flat_map(list_row).collect(), pays);
            }
        }
    }
    odds.extend([1..=12, 13..=24, 25..=36].map(|dozen| (dozen.collect(), 2)));
    let halves: [fn(&i64) -> bool; 3] =
        [|&number| number <= 18, |number| number % 2 == 1, |number| RED_NUMBERS.contains(number)];
    for is_in_half in halves {
        let (half, other_half) = (1..=36).partition(is_in_half);
        odds.extend([(half, 1), (other_half, 1)]);
    }
    odds
});

/// Lists the numbers of each bet that the layout allows.
pub fn list_roulette_bets() -> impl ExactSizeIterator<Item = &'static [i64]> {
    ODDS.keys().map(Vec::as_slice)
}

#[derive(Clone, Debug, Default)]
pub struct ModelRoulette {
    last: Option<ModelSpinView>,
}

impl ModelRoulette {
    pub fn apply_action(
        &mut self,
        action: &ModelAction,
        balance: i64,
        deck: &mut ModelDeck,
        effects: &mut ModelEffects,
    ) -> Result<(), ModelRejection> {
        let ModelAction::Spin { bets } = action else { return Err(ModelRejection::IllegalAction) };
        let is_valid = |bet: &ModelBet| (1..=MAX_STAKE).contains(&bet.amount) && find_odds(bet).is_some();
        (bets.len() <= MAX_BETS && bets.iter().all(is_valid)).ok_or(ModelRejection::IllegalAction)?;
        let staked = bets.iter().map(|bet| bet.amount).sum();
        check_stake(staked, 1, balance)?;

        let pocket = i64::from(deck.deal_item(0, Visibility::Public));
        let color = match pocket {
            0 => ModelColor::Green,
            _ if RED_NUMBERS.contains(&pocket) => ModelColor::Red,
            _ => ModelColor::Black,
        };
        let winning_bets = bets.iter().filter(|bet| bet.numbers.contains(&pocket));
        let paid = winning_bets.filter_map(|bet| Some(bet.amount + bet.amount * find_odds(bet)?)).sum();
        effects.post_stake(0, staked);
        effects.emit_event(ModelEvent::Staked { amount: staked });
        effects.emit_event(ModelEvent::Spun { pocket, color });
        effects.settle_seat(0, staked, paid);
        self.last = Some(ModelSpinView { pocket, color, staked, paid });
        Ok(())
    }

    pub fn build_view(&self) -> ModelPublicView {
        ModelPublicView::Roulette { last: self.last }
    }
}

/// The list has one example, which stands for every legal spin.
pub fn list_legal_actions(balance: i64) -> Vec<ModelLegalAction> {
    let example = ModelAction::Spin { bets: vec![ModelBet { numbers: vec![17], amount: 1 }] };
    if balance >= 1 { vec![example.into()] } else { Vec::new() }
}

fn find_odds(bet: &ModelBet) -> Option<i64> {
    let mut numbers = bet.numbers.clone();
    numbers.sort_unstable();
    ODDS.get(&numbers).copied()
}
