//! Settlement of a round: the showdown, side pots and the remainder of a split pot.

use arrayvec::ArrayVec;

use super::{Holdem, MAX_SEATS, Strength};
use crate::games::card::FaceDown;
use crate::games::proposal::ProposalBuilder;
use crate::games::{Card, Event, Points, Seat};

/// The stake and hand strength with which a live seat competes for the pots.
struct PotClaim {
    seat: Seat,
    staked: Points,
    /// The hand's strength, or `None` if all other seats folded and there is no showdown.
    strength: Option<Strength>,
}

impl Holdem {
    pub(super) fn settle_round(&mut self, builder: &mut ProposalBuilder) {
        let live_seats = self.live_seats().into_iter();
        let mut claims: ArrayVec<_, MAX_SEATS> = live_seats.map(|seat| self.build_claim(seat, builder)).collect();

        // Each distinct stake among the live seats caps one pot. A folded seat contributes to each pot up to
        // its own stake, which never exceeds the last cap: a live seat always has the highest stake.
        let (mut pot_index, mut distributed) = (0, Points::ZERO);
        while let Some(cap) = claims.iter().map(|claim| claim.staked).min() {
            let total_up_to_cap: Points = self.players.iter().map(|player| player.staked.min(cap)).sum();
            self.split_pot(pot_index, total_up_to_cap - distributed, &claims, builder);
            claims.retain(|claim| claim.staked > cap);
            (pot_index, distributed) = (pot_index + 1, total_up_to_cap);
        }

        for (player, seat) in self.players.iter_mut().zip(0..) {
            if player.cards.is_some() {
                player.stack += player.won;
                builder.settle_seat(Seat(seat), player.staked, player.won);
            }
        }
    }

    /// Returns the hole cards of `seat` if the round ended in a showdown and the seat had not folded.
    pub(super) fn get_shown_cards(&self, seat: Seat) -> Option<[Card; 2]> {
        let player = self.get_player(seat);
        let is_showdown = self.turn.is_none() && self.is_contested();
        let FaceDown(cards) = player.cards.filter(|_| is_showdown && !player.folded)?;
        Some(cards)
    }

    fn build_claim(&self, seat: Seat, builder: &mut ProposalBuilder) -> PotClaim {
        let strength = self.get_shown_cards(seat).map(|cards| {
            let all_cards: ArrayVec<_, 7> = self.board.iter().copied().chain(cards).collect();
            let strength = Strength::from_cards(&all_cards);
            builder.emit_event(Event::Shown { seat, cards, category: strength.category() });
            strength
        });
        PotClaim { seat, staked: self.get_player(seat).staked, strength }
    }

    /// Splits `points` among the strongest `claims`. `claims` is ordered clockwise from the button, and the
    /// remainder is distributed in that order, one point per winner.
    fn split_pot(&mut self, pot: u8, points: Points, claims: &[PotClaim], builder: &mut ProposalBuilder) {
        let best_strength = claims.iter().filter_map(|claim| claim.strength).max();
        let winners = claims.iter().filter(|claim| claim.strength == best_strength);
        let winner_count = winners.clone().count() as i64;
        for (&PotClaim { seat, .. }, index) in winners.zip(0..) {
            let gets_odd_point = index < points.get() % winner_count;
            let amount = points / winner_count + Points::new(gets_odd_point.into());
            self.players[seat.index()].won += amount;
            builder.emit_event(Event::PotWon { pot, seat, amount });
        }
    }
}
