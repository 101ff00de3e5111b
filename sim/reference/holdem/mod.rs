//! No-limit Hold'em: the state, the deal and the streets.

mod betting;
mod ranking;
mod settlement;
mod view;

use super::deck::{ModelDeck, ModelSeed};
use super::effects::ModelEffects;
use super::knowledge::Visibility;
use super::{ModelBlinds, ModelCard, ModelEvent, ModelStreet};

const BLINDS: ModelBlinds = ModelBlinds { small: 5, big: 10 };

/// The only difference between rules versions 1 and 2.
#[derive(Clone, Copy, Debug)]
pub enum FirstButton {
    LowestSeat,
    Drawn,
}

#[derive(Clone, Debug)]
pub struct ModelHoldem {
    first_button: FirstButton,
    /// `None` before the first round.
    button: Option<usize>,
    /// One for each seat, from the first round on.
    players: Vec<ModelPlayer>,
    board: Vec<ModelCard>,
    /// The street's largest bet or raise, and at least the big blind.
    full_raise: i64,
    /// `None` unless a round is in play.
    pub turn: Option<usize>,
}

#[derive(Clone, Debug, Default)]
struct ModelPlayer {
    /// `None` if the seat sits out.
    cards: Option<[ModelCard; 2]>,
    /// The points left to bet, which exclude `won`.
    stack: i64,
    /// The total for this street.
    bet: i64,
    /// The total for this round, less refunds.
    staked: i64,
    won: i64,
    has_folded: bool,
    has_shown: bool,
    /// The price after the seat's last action on this street.
    price_after_action: Option<i64>,
}

impl ModelPlayer {
    fn is_in_hand(&self) -> bool {
        self.cards.is_some() && !self.has_folded
    }

    fn can_bet(&self) -> bool {
        self.is_in_hand() && self.stack > 0
    }
}

impl ModelHoldem {
    pub fn new(first_button: FirstButton) -> Self {
        Self { first_button, button: None, players: Vec::new(), board: Vec::new(), full_raise: BLINDS.big, turn: None }
    }

    pub fn begin_round(&mut self, stacks: &[i64], seed: &ModelSeed, deck: &mut ModelDeck, effects: &mut ModelEffects) {
        self.board.clear();
        self.full_raise = BLINDS.big;
        self.players.clear();
        for (seat, &stack) in stacks.iter().enumerate() {
            let deal_card = |position| deck.deal_card(position, Visibility::OnlySeat(seat));
            let cards = (stack > 0).then(|| [2 * seat, 2 * seat + 1].map(deal_card));
            self.players.push(ModelPlayer { cards, stack, ..ModelPlayer::default() });
        }

        let dealt_in = self.list_seats_in_hand_after(self.button.unwrap_or(stacks.len() - 1));
        let button = match (self.button, self.first_button) {
            (None, FirstButton::Drawn) => dealt_in[seed.draw_first_button(dealt_in.len())],
            _ => dealt_in[0],
        };
        self.button = Some(button);
        effects.emit_event(ModelEvent::ButtonMoved { seat: button });

        let (small_seat, big_seat) = match self.list_seats_in_hand_after(button)[..] {
            [opponent, _] => (button, opponent),
            [first, second, ..] => (first, second),
            _ => unreachable!("a round has two seats with points"),
        };
        for (seat, blind) in [(small_seat, BLINDS.small), (big_seat, BLINDS.big)] {
            let amount = blind.min(self.players[seat].stack);
            let all_in = self.add_to_bet(seat, amount, effects);
            effects.emit_event(ModelEvent::BlindPosted { seat, amount, all_in });
        }
        self.advance_turn(big_seat, deck, effects);
    }

    /// Lists the seats that hold cards, clockwise from the one after `seat`, so that `seat` is last.
    fn list_seats_in_hand_after(&self, seat: usize) -> Vec<usize> {
        let seat_count = self.players.len();
        let seats = (1..=seat_count).map(|offset| (seat + offset) % seat_count);
        seats.filter(|&seat| self.players[seat].is_in_hand()).collect()
    }

    /// Gives the turn to the next seat after `previous_seat` that must act. While there is none, it ends the street,
    /// and deals the next or settles the round.
    fn advance_turn(&mut self, mut previous_seat: usize, deck: &mut ModelDeck, effects: &mut ModelEffects) {
        let button = self.button.expect("a round in play has a button");
        loop {
            let seats = self.list_seats_in_hand_after(previous_seat);
            let is_contested = seats.len() > 1;
            self.turn = seats.into_iter().find(|&seat| is_contested && self.must_act(seat));
            if self.turn.is_some() {
                return;
            }
            self.end_street(effects);
            if !is_contested || self.get_street() == ModelStreet::River {
                return self.settle_round(button, deck, effects);
            }
            let first_position = 2 * self.players.len() + self.board.len();
            let positions = first_position..first_position + if self.board.is_empty() { 3 } else { 1 };
            let cards = Vec::from_iter(positions.map(|position| deck.deal_card(position, Visibility::Public)));
            self.board.extend(&cards);
            effects.emit_event(ModelEvent::Board { street: self.get_street(), cards });
            previous_seat = button;
        }
    }

    fn get_street(&self) -> ModelStreet {
        match self.board.len() {
            0 => ModelStreet::Preflop,
            3 => ModelStreet::Flop,
            4 => ModelStreet::Turn,
            _ => ModelStreet::River,
        }
    }
}
