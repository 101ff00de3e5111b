//! The showdown and the pots.

use std::collections::{BTreeMap, BTreeSet};

use super::super::ModelEvent;
use super::super::deck::ModelDeck;
use super::super::effects::ModelEffects;
use super::ModelHoldem;
use super::ranking::rank_best_hand;

impl ModelHoldem {
    pub(super) fn settle_round(&mut self, button: usize, deck: &mut ModelDeck, effects: &mut ModelEffects) {
        let seats = self.list_seats_in_hand_after(button);
        let mut hand_ranks = BTreeMap::new();
        if seats.len() > 1 {
            for &seat in &seats {
                let cards = self.players[seat].cards.expect("a seat in the hand has cards");
                let hand_rank = rank_best_hand(&[&cards[..], &self.board].concat());
                self.players[seat].has_shown = true;
                deck.deal.reveal_item(2 * seat);
                deck.deal.reveal_item(2 * seat + 1);
                effects.emit_event(ModelEvent::Shown { seat, cards, category: hand_rank.category });
                hand_ranks.insert(seat, hand_rank);
            }
        }

        let caps = BTreeSet::from_iter(seats.iter().map(|&seat| self.players[seat].staked));
        let mut previous_cap = 0;
        for (pot, cap) in caps.into_iter().enumerate() {
            let size: i64 =
                self.players.iter().map(|player| player.staked.clamp(previous_cap, cap) - previous_cap).sum();
            let eligible = seats.iter().filter(|&&seat| self.players[seat].staked >= cap);
            let best_rank = eligible.clone().map(|seat| hand_ranks.get(seat)).max();
            let winners = Vec::from_iter(eligible.filter(|seat| Some(hand_ranks.get(seat)) == best_rank).copied());
            let winner_count = winners.len() as i64;
            for (index, seat) in (0..).zip(winners) {
                let amount = size / winner_count + i64::from(index < size % winner_count);
                self.players[seat].won += amount;
                effects.emit_event(ModelEvent::PotWon { pot, seat, amount });
            }
            previous_cap = cap;
        }

        for (seat, player) in self.players.iter().enumerate() {
            if player.cards.is_some() {
                effects.settle_seat(seat, player.staked, player.won);
            }
        }
    }
}
