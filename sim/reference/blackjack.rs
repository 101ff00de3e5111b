//! Blackjack.

use super::card::ACE;
use super::deck::ModelDeck;
use super::effects::ModelEffects;
use super::knowledge::Visibility;
use super::stakes::{check_stake, list_stake};
use super::{
    ModelAction, ModelCard, ModelCardsView, ModelEvent, ModelHandResult, ModelHandView, ModelLegalAction,
    ModelPublicView, ModelRejection,
};

const STAKE_STEP: i64 = 2;
const MAX_HANDS: usize = 4;
const HOLE_POSITION: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct ModelBlackjack {
    hands: Vec<BlackjackHand>,
    /// `None` between rounds.
    pub active_hand: Option<usize>,
    /// The dealer's face-up cards.
    dealer: Vec<ModelCard>,
    /// `Some` while it is face down.
    hole_card: Option<ModelCard>,
}

#[derive(Clone, Debug, Default)]
struct BlackjackHand {
    cards: Vec<ModelCard>,
    stake: i64,
    /// Whether the hand has stood, doubled, or come from split aces.
    is_finished: bool,
    result: Option<ModelHandResult>,
}

impl ModelBlackjack {
    pub fn list_legal_actions(&self, balance: i64) -> Vec<ModelLegalAction> {
        let Some(index) = self.active_hand else {
            return Vec::from_iter(list_stake(ModelAction::Bet { amount: STAKE_STEP }, STAKE_STEP, balance));
        };
        let actions = [ModelAction::Hit, ModelAction::Stand, ModelAction::Double, ModelAction::Split];
        actions.into_iter().filter(|action| self.check_action(index, action, balance).is_ok()).map(Into::into).collect()
    }

    pub fn apply_action(
        &mut self,
        action: &ModelAction,
        balance: i64,
        deck: &mut ModelDeck,
        effects: &mut ModelEffects,
    ) -> Result<(), ModelRejection> {
        match (self.active_hand, action) {
            (None, &ModelAction::Bet { amount }) => {
                check_stake(amount, STAKE_STEP, balance)?;
                self.deal_round(amount, deck, effects);
            }
            (None, _) => return Err(ModelRejection::IllegalAction),
            (Some(index), _) => {
                self.check_action(index, action, balance)?;
                self.play_hand(index, action, deck, effects);
            }
        }
        self.active_hand = self.hands.iter().position(|hand| !hand.is_finished && compute_total(&hand.cards) < 21);
        if self.active_hand.is_none() {
            self.settle_round(deck, effects);
        }
        Ok(())
    }

    pub fn build_view(&self) -> ModelPublicView {
        let build_cards = |cards: &[ModelCard]| {
            let total = compute_total(cards);
            ModelCardsView { cards: cards.to_vec(), total, soft: total != compute_hard_total(cards) }
        };
        let build_hand = |hand: &BlackjackHand| ModelHandView {
            cards: build_cards(&hand.cards),
            stake: hand.stake,
            result: hand.result,
        };
        ModelPublicView::Blackjack {
            hands: self.hands.iter().map(build_hand).collect(),
            active_hand: self.active_hand,
            dealer: build_cards(&self.dealer),
        }
    }

    fn check_action(&self, index: usize, action: &ModelAction, balance: i64) -> Result<(), ModelRejection> {
        let hand = &self.hands[index];
        let is_allowed = match (action, &hand.cards[..]) {
            (ModelAction::Hit | ModelAction::Stand, _) => return Ok(()),
            (ModelAction::Double, [_, _]) => true,
            (ModelAction::Split, [first, second]) => {
                get_card_value(first) == get_card_value(second) && self.hands.len() < MAX_HANDS
            }
            _ => false,
        };
        is_allowed.ok_or(ModelRejection::IllegalAction)?;
        (hand.stake <= balance).ok_or(ModelRejection::InsufficientBalance)
    }

    fn deal_round(&mut self, stake: i64, deck: &mut ModelDeck, effects: &mut ModelEffects) {
        *self = Self { hands: vec![BlackjackHand { stake, ..BlackjackHand::default() }], ..Self::default() };
        effects.post_stake(0, stake);
        effects.emit_event(ModelEvent::Staked { amount: stake });
        self.deal_to_hand(0, deck, effects);
        self.deal_to_dealer(deck, effects);
        self.deal_to_hand(0, deck, effects);
        let (up_card, hole_card) = (self.dealer[0], deck.deal_card(HOLE_POSITION, Visibility::Hidden));
        self.hole_card = Some(hole_card);

        // The dealer peeks. If the round continues, every observer can infer that there is no natural.
        let natural_ranks: &[u8] = match up_card.rank {
            ACE => &[10, 11, 12, 13],
            10..=13 => &[ACE],
            _ => &[],
        };
        if natural_ranks.contains(&hole_card.rank) {
            self.hands[0].is_finished = true;
        } else {
            deck.deal.exclude_ranks(HOLE_POSITION, natural_ranks);
        }
    }

    fn play_hand(&mut self, index: usize, action: &ModelAction, deck: &mut ModelDeck, effects: &mut ModelEffects) {
        let hand = &mut self.hands[index];
        match action {
            ModelAction::Hit => self.deal_to_hand(index, deck, effects),
            ModelAction::Stand => {
                hand.is_finished = true;
                effects.emit_event(ModelEvent::Stood { hand: index });
            }
            ModelAction::Double => {
                effects.post_stake(0, hand.stake);
                effects.emit_event(ModelEvent::Doubled { hand: index });
                hand.stake *= 2;
                hand.is_finished = true;
                self.deal_to_hand(index, deck, effects);
            }
            ModelAction::Split => {
                effects.post_stake(0, hand.stake);
                effects.emit_event(ModelEvent::Split { hand: index });
                hand.is_finished = hand.cards[0].rank == ACE;
                let new_hand = BlackjackHand { cards: hand.cards.split_off(1), ..*hand };
                self.hands.insert(index + 1, new_hand);
                self.deal_to_hand(index, deck, effects);
                self.deal_to_hand(index + 1, deck, effects);
            }
            _ => unreachable!("`check_action` rejects {action:?}"),
        }
    }

    fn deal_to_hand(&mut self, index: usize, deck: &mut ModelDeck, effects: &mut ModelEffects) {
        let (card, cards) = (deck.deal_next_card(), &mut self.hands[index].cards);
        cards.push(card);
        effects.emit_event(ModelEvent::PlayerCard { hand: index, card, total: compute_total(cards) });
    }

    fn deal_to_dealer(&mut self, deck: &mut ModelDeck, effects: &mut ModelEffects) {
        let card = deck.deal_next_card();
        self.dealer.push(card);
        effects.emit_event(ModelEvent::DealerCard { card, total: compute_total(&self.dealer) });
    }

    fn settle_round(&mut self, deck: &mut ModelDeck, effects: &mut ModelEffects) {
        let card = self.hole_card.take().expect("a round in play has a hole card");
        self.dealer.push(card);
        deck.deal.reveal_item(HOLE_POSITION);
        effects.emit_event(ModelEvent::HoleCardShown { card, total: compute_total(&self.dealer) });

        let has_natural =
            matches!(&self.hands[..], [hand] if hand.cards.len() == 2 && compute_total(&hand.cards) == 21);
        let dealer_has_natural = compute_total(&self.dealer) == 21;
        let is_every_hand_bust = self.hands.iter().all(|hand| compute_total(&hand.cards) > 21);
        while !has_natural && !is_every_hand_bust && compute_total(&self.dealer) < 17 {
            self.deal_to_dealer(deck, effects);
        }

        let dealer_total = compute_total(&self.dealer);
        let (mut total_staked, mut total_paid) = (0, 0);
        for (index, hand) in self.hands.iter_mut().enumerate() {
            let (result, paid) = match compute_total(&hand.cards) {
                22.. => (ModelHandResult::Bust, 0),
                _ if has_natural && !dealer_has_natural => (ModelHandResult::Natural, hand.stake + hand.stake * 3 / 2),
                total if dealer_total > 21 || total > dealer_total => (ModelHandResult::Win, 2 * hand.stake),
                total if total == dealer_total => (ModelHandResult::Push, hand.stake),
                _ => (ModelHandResult::Lose, 0),
            };
            hand.result = Some(result);
            effects.emit_event(ModelEvent::HandSettled { hand: index, result, paid });
            total_staked += hand.stake;
            total_paid += paid;
        }
        effects.settle_seat(0, total_staked, total_paid);
    }
}

/// An ace counts 1 here.
fn get_card_value(card: &ModelCard) -> u8 {
    if card.rank == ACE { 1 } else { card.rank.min(10) }
}

fn compute_hard_total(cards: &[ModelCard]) -> u8 {
    cards.iter().map(get_card_value).sum()
}

/// One ace counts 11 if that does not exceed 21.
fn compute_total(cards: &[ModelCard]) -> u8 {
    let hard_total = compute_hard_total(cards);
    if cards.iter().any(|card| card.rank == ACE) && hard_total + 10 <= 21 { hard_total + 10 } else { hard_total }
}
