//! The betting on one street.

use super::super::deck::ModelDeck;
use super::super::effects::ModelEffects;
use super::super::{ModelAction, ModelEvent, ModelLegalAction, ModelRange, ModelRejection};
use super::{BLINDS, ModelHoldem, ModelPlayer};

impl ModelHoldem {
    pub fn list_legal_actions(&self) -> Vec<ModelLegalAction> {
        let Some(seat) = self.turn else { return Vec::new() };
        let mut actions = match self.compute_call_amount(seat) {
            0 => vec![ModelAction::Check.into()],
            _ => vec![ModelAction::Fold.into(), ModelAction::Call.into()],
        };
        if let Some(range) = self.find_raise_range(seat) {
            actions.push(ModelLegalAction { action: ModelAction::Raise { to: range.min }, range: Some(range) });
        }
        actions
    }

    pub fn get_timeout_action(&self) -> Option<ModelAction> {
        self.turn.map(|seat| if self.compute_call_amount(seat) == 0 { ModelAction::Check } else { ModelAction::Fold })
    }

    pub fn apply_action(
        &mut self,
        action: &ModelAction,
        deck: &mut ModelDeck,
        effects: &mut ModelEffects,
    ) -> Result<(), ModelRejection> {
        let seat = self.turn.ok_or(ModelRejection::NotYourTurn)?;
        let mut price = self.compute_price();
        let event = match (action, self.compute_call_amount(seat)) {
            (ModelAction::Check, 0) => ModelEvent::Checked { seat },
            (ModelAction::Fold, 1..) | (ModelAction::Leave, _) => {
                self.players[seat].has_folded = true;
                ModelEvent::Folded { seat }
            }
            (ModelAction::Call, amount @ 1..) => {
                ModelEvent::Called { seat, amount, all_in: self.add_to_bet(seat, amount, effects) }
            }
            (&ModelAction::Raise { to }, _) => {
                let range = self.find_raise_range(seat).ok_or(ModelRejection::IllegalAction)?;
                (to >= range.min).ok_or(ModelRejection::IllegalAction)?;
                (to <= range.max).ok_or(ModelRejection::InsufficientBalance)?;
                self.full_raise = self.full_raise.max(to - price);
                price = to;
                ModelEvent::Raised { seat, to, all_in: self.add_to_bet(seat, to - self.players[seat].bet, effects) }
            }
            _ => return Err(ModelRejection::IllegalAction),
        };
        effects.emit_event(event);
        self.players[seat].price_after_action = Some(price);
        self.advance_turn(seat, deck, effects);
        Ok(())
    }

    /// The total for this street that a seat must match.
    pub(super) fn compute_price(&self) -> i64 {
        let highest_bet = self.players.iter().map(|player| player.bet).max().unwrap_or(0);
        let bettor_count = self.players.iter().filter(|player| player.can_bet()).count();
        if self.board.is_empty() && bettor_count > 1 { highest_bet.max(BLINDS.big) } else { highest_bet }
    }

    pub(super) fn compute_call_amount(&self, seat: usize) -> i64 {
        let player = &self.players[seat];
        (self.compute_price() - player.bet).min(player.stack)
    }

    pub(super) fn must_act(&self, seat: usize) -> bool {
        let player = &self.players[seat];
        let has_option = player.price_after_action.is_none() && self.list_opponents(seat).any(ModelPlayer::can_bet);
        player.can_bet() && (player.bet < self.compute_price() || has_option)
    }

    /// Moves `amount` from the seat's stack to its bet, and returns whether the seat is then all-in.
    pub(super) fn add_to_bet(&mut self, seat: usize, amount: i64, effects: &mut ModelEffects) -> bool {
        let player = &mut self.players[seat];
        player.stack -= amount;
        player.bet += amount;
        player.staked += amount;
        effects.post_stake(seat, amount);
        player.stack == 0
    }

    /// Refunds the part of the highest bet that no other seat matched, and resets the betting.
    pub(super) fn end_street(&mut self, effects: &mut ModelEffects) {
        let bets = Vec::from_iter(self.players.iter().map(|player| player.bet));
        for (seat, player) in self.players.iter_mut().enumerate() {
            let other_bets = (0..bets.len()).filter(|&other| other != seat).map(|other| bets[other]);
            let amount = player.bet - other_bets.max().unwrap_or(0);
            if amount > 0 {
                player.stack += amount;
                player.staked -= amount;
                effects.post_refund(seat, amount);
                effects.emit_event(ModelEvent::Refunded { seat, amount });
            }
            player.bet = 0;
            player.price_after_action = None;
        }
        self.full_raise = BLINDS.big;
    }

    fn find_raise_range(&self, seat: usize) -> Option<ModelRange> {
        let (player, price) = (&self.players[seat], self.compute_price());
        let can_exceed_price = |player: &ModelPlayer| player.bet + player.stack > price;
        let is_open = player.price_after_action.is_none_or(|old_price| price - old_price >= self.full_raise);
        let max = player.bet + player.stack;
        let range = ModelRange { field: "to", min: max.min(price + self.full_raise), max, step: 1 };
        (is_open && can_exceed_price(player) && self.list_opponents(seat).any(can_exceed_price)).then_some(range)
    }

    fn list_opponents(&self, seat: usize) -> impl Iterator<Item = &ModelPlayer> {
        let players = self.players.iter().enumerate();
        players.filter(move |&(other, player)| other != seat && player.is_in_hand()).map(|(_, player)| player)
    }
}
