//! One street of no-limit betting: turn order, legal actions and their effects on the state.

use super::{Holdem, HoldemPlayer, iter_seats_clockwise};
use crate::games::proposal::ProposalBuilder;
use crate::games::stake::check_balance;
use crate::games::{Action, ActionError, Event, LegalAction, Points, Range, RangeField, Seat};

impl Holdem {
    /// The total for this street that a seat must match.
    pub(super) fn price(&self) -> Points {
        let bets = self.players.iter().map(|player| player.bet);
        let highest = bets.max().unwrap_or_default();
        // A short big blind does not lower the price, unless fewer than two seats can still bet.
        if self.board.is_empty() && self.has_two_bettors() { highest.max(self.blinds.big) } else { highest }
    }

    /// Returns the points that a call by `seat` would add to the pot.
    pub(super) fn get_call_amount(&self, seat: Seat) -> Points {
        let player = self.get_player(seat);
        (self.price() - player.bet).min(player.stack)
    }

    /// Returns the first seat after `last_seat` that must act on this street.
    pub(super) fn find_next_to_act(&self, last_seat: Seat) -> Option<Seat> {
        if !self.is_contested() {
            return None;
        }
        // A seat that has matched the price gets no turn when all other live seats are all-in.
        let (price, has_two_bettors) = (self.price(), self.has_two_bettors());
        iter_seats_clockwise(last_seat, self.players.len()).find(|&seat| {
            let player = self.get_player(seat);
            player.can_bet() && (player.bet < price || (has_two_bettors && player.acted_at.is_none()))
        })
    }

    pub(super) fn list_seat_actions(&self, seat: Seat) -> Vec<LegalAction> {
        let mut legal_actions = Vec::with_capacity(3);
        match self.get_call_amount(seat) {
            Points::ZERO => legal_actions.push(Action::Check.into()),
            _ => legal_actions.extend([Action::Fold.into(), Action::Call.into()]),
        }
        if let Ok(range) = self.get_raise_range(seat) {
            legal_actions.push(LegalAction { action: Action::Raise { to: range.min }, range: Some(range) });
        }
        legal_actions
    }

    pub(super) fn apply_seat_action(
        &mut self,
        seat: Seat,
        action: &Action,
        builder: &mut ProposalBuilder,
    ) -> Result<(), ActionError> {
        match (action, self.get_call_amount(seat)) {
            (Action::Check, Points::ZERO) => builder.emit_event(Event::Checked { seat }),
            (Action::Check, owed) => {
                return Err(ActionError::from_unexpected_action(
                    action,
                    &format!("{owed} points are owed, so call or fold"),
                ));
            }
            (Action::Fold | Action::Call, Points::ZERO) => {
                return Err(ActionError::from_unexpected_action(action, "nothing is owed, so check"));
            }
            (Action::Fold, _) => self.fold_seat(seat, builder),
            (Action::Call, amount) => {
                let all_in = self.add_to_pot(seat, amount, builder);
                builder.emit_event(Event::Called { seat, amount, all_in });
            }
            (&Action::Raise { to }, _) => self.apply_raise(seat, to, builder)?,
            _ => {
                return Err(ActionError::from_unexpected_action(
                    action,
                    "hold'em is played with fold, check, call and raise",
                ));
            }
        }
        // If this seat can act again, its `bet` now equals the price, which `acted_at` records.
        let player = &mut self.players[seat.index()];
        player.acted_at = Some(player.bet);
        Ok(())
    }

    pub(super) fn fold_seat(&mut self, seat: Seat, builder: &mut ProposalBuilder) {
        self.players[seat.index()].folded = true;
        builder.emit_event(Event::Folded { seat });
    }

    pub(super) fn post_blind(&mut self, seat: Seat, blind: Points, builder: &mut ProposalBuilder) {
        let amount = blind.min(self.get_player(seat).stack);
        let all_in = self.add_to_pot(seat, amount, builder);
        builder.emit_event(Event::BlindPosted { seat, amount, all_in });
    }

    /// Refunds the uncalled part of the highest bet, and resets the bets for the next street.
    pub(super) fn end_street(&mut self, builder: &mut ProposalBuilder) {
        let seats = iter_seats_clockwise(self.button(), self.players.len());
        if let Some(seat) = seats.max_by_key(|&seat| self.get_player(seat).bet) {
            let called = self.iter_other_players(seat).map(|other| other.bet).max();
            let player = &mut self.players[seat.index()];
            let amount = player.bet - called.unwrap_or_default();
            if amount > Points::ZERO {
                player.stack += amount;
                player.staked -= amount;
                builder.post_refund(seat, amount);
                builder.emit_event(Event::Refunded { seat, amount });
            }
        }
        for player in &mut self.players {
            player.bet = Points::ZERO;
            player.acted_at = None;
        }
        self.min_raise = self.blinds.big;
    }

    /// Returns the range of totals that `seat` may raise to, or the reason that it may not raise.
    fn get_raise_range(&self, seat: Seat) -> Result<Range, &'static str> {
        let (player, price) = (self.get_player(seat), self.price());
        let all_in_total = |player: &HoldemPlayer| player.bet + player.stack;
        if all_in_total(player) <= price {
            return Err("the stack does not exceed the price, so call or fold");
        }
        if !self.iter_other_players(seat).any(|other| other.is_live() && all_in_total(other) > price) {
            return Err("no other seat can bet more than the price");
        }
        if player.acted_at.is_some_and(|previous_price| price - previous_price < self.min_raise) {
            return Err("a short all-in does not reopen the betting, so call or fold");
        }
        Ok(Range {
            field: RangeField::To,
            min: (price + self.min_raise).min(all_in_total(player)),
            max: all_in_total(player),
            step: Points::new(1),
        })
    }

    fn apply_raise(&mut self, seat: Seat, to: Points, builder: &mut ProposalBuilder) -> Result<(), ActionError> {
        let to_error = |reason: &str| ActionError::from_unexpected_action(&Action::Raise { to }, reason);
        let Range { min, max, .. } = self.get_raise_range(seat).map_err(to_error)?;
        if to < min {
            return Err(ActionError::from_message(format!(
                "`to` is the seat's total for this street and must be from {min} to {max}, not {to}"
            )));
        }
        let added = to - self.get_player(seat).bet;
        check_balance(added, self.get_player(seat).stack)?;
        self.min_raise = self.min_raise.max(to - self.price());
        let all_in = self.add_to_pot(seat, added, builder);
        builder.emit_event(Event::Raised { seat, to, all_in });
        Ok(())
    }

    /// Moves `amount` from the stack of `seat` to the pot. Returns whether the seat is now all-in.
    fn add_to_pot(&mut self, seat: Seat, amount: Points, builder: &mut ProposalBuilder) -> bool {
        let player = &mut self.players[seat.index()];
        player.stack -= amount;
        player.bet += amount;
        player.staked += amount;
        builder.post_stake(seat, amount);
        player.stack == Points::ZERO
    }

    fn has_two_bettors(&self) -> bool {
        self.players.iter().filter(|player| player.can_bet()).count() > 1
    }

    fn iter_other_players(&self, seat: Seat) -> impl Iterator<Item = &HoldemPlayer> {
        let (before, after) = self.players.split_at(seat.index());
        before.iter().chain(&after[1..])
    }
}
