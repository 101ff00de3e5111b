//! No-limit Texas Hold'em: the state machine of a round, from the blinds to the last street.
//!
//! With `n` seats, including those sitting out, seat `s` gets shoe positions `2s` and `2s + 1`, and the board
//! is `2n..2n + 5`. There are no burn cards.

mod betting;
mod last_hand;
mod page;
mod pots;
mod secrecy;
mod strategy;
mod strength;
mod view;

use arrayvec::ArrayVec;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::strength::{Category, Strength};
pub use self::view::{HoldemSeatView, HoldemView, SeatStatus, Street};
use super::card::FaceDown;
use super::proposal::ProposalBuilder;
use super::rules::Rules;
use super::spec::{GameSpec, RulesVersion};
use super::{
    Action, ActionError, Card, Event, Flow, LegalAction, Points, PrivateView, Proposal, PublicView, Seat, Shoe, State,
};

const MAX_SEATS: usize = 9;

pub(super) const SPEC: GameSpec = GameSpec {
    display_name: "Hold’em",
    flow: Flow::Room,
    seats: 2..=MAX_SEATS as u8,
    versions: &[
        RulesVersion::FIRST,
        RulesVersion {
            name: "2",
            rules: &["The first button is drawn from the deal seed, among the seats that are dealt in."],
        },
    ],
    sample_actions: |to| vec![Action::Fold, Action::Check, Action::Call, Action::Raise { to }],
    timeout_actions: &[Action::Check, Action::Fold],
    event_types: &[
        "button_moved",
        "blind_posted",
        "folded",
        "checked",
        "called",
        "raised",
        "refunded",
        "board",
        "shown",
        "pot_won",
    ],
    secrecy: Some(secrecy::compute_knowledge),
    page_entry_count: 80,
    rules: &[
        "No-limit Texas Hold'em for 2 to 9 seats. A round is one hand. The button moves and stacks carry over; a seat with no points sits out. The room closes after its rounds, or when one seat has points.",
        "The two seats after the button post the blinds; heads-up the button posts the small one. The seat after the big blind acts first before the flop, and the seat after the button on later streets.",
        "The price is the total that a seat must have bet on this street to stay in. A short big blind does not lower it.",
        "A raise increases the price by at least the street's largest bet or raise, and at least the big blind, unless it is all-in. A seat that has acted may raise again only once the price has risen by that much.",
        "The best five of a seat's two cards and the five on the board win. An all-in wins from each seat only what it matched, and uncalled points are refunded. Ties split each pot, with odd points going to the first winners after the button.",
    ],
    actions: &[
        "fold: give up the hand; only when points are owed",
        "check: pass; only when nothing is owed",
        "call: match the price, or go all-in for less",
        "raise {to}: bet or raise; `to` is your total for this street, blind included",
    ],
    stakes: "Each seat starts with 1,000 points. Blinds are 5 and 10. A seat may bet its whole stack.",
    hidden: "Other seats' hole cards and the undealt board. A showdown shows every hand that has not folded. Folded hands are never shown, but the seed, revealed when the room closes, determines every card, theirs too.",
};

/// The two forced bets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Blinds {
    pub small: Points,
    pub big: Points,
}

impl Default for Blinds {
    fn default() -> Self {
        Self { small: Points::new(5), big: Points::new(10) }
    }
}

/// The state of one seat during a round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct HoldemPlayer {
    /// The seat's points that are not in the pot.
    stack: Points,
    /// The points added to the pot on this street.
    #[serde(skip_serializing_if = "is_default")]
    bet: Points,
    /// The points added to the pot in this round, including `bet`.
    #[serde(skip_serializing_if = "is_default")]
    staked: Points,
    #[serde(skip_serializing_if = "is_default")]
    won: Points,
    /// The hole cards, or `None` for a seat that sits out.
    #[serde(skip_serializing_if = "is_default")]
    cards: Option<FaceDown<[Card; 2]>>,
    #[serde(skip_serializing_if = "is_default")]
    folded: bool,
    /// The price after the seat's last action on this street. Posting a blind does not set it.
    #[serde(skip_serializing_if = "is_default")]
    acted_at: Option<Points>,
}

/// Lets serde omit default values: the state is stored on every action, and most seat fields are usually default.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl HoldemPlayer {
    fn is_live(&self) -> bool {
        self.cards.is_some() && !self.folded
    }

    fn can_bet(&self) -> bool {
        self.is_live() && self.stack > Points::ZERO
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holdem {
    blinds: Blinds,
    /// True before the first round in rules version 2 and later. In version 1, the lowest seat has the first
    /// button.
    #[serde(default, skip_serializing_if = "is_default")]
    draws_first_button: bool,
    /// The button's seat, or `None` before the first round.
    button: Option<Seat>,
    players: ArrayVec<HoldemPlayer, MAX_SEATS>,
    board: ArrayVec<Card, 5>,
    turn: Option<Seat>,
    /// The minimum increase of the price for a raise that is not all-in.
    #[serde(rename = "full_raise")]
    min_raise: Points,
}

/// Deals a round of Hold'em with explicit `blinds` and `button`, for replaying a recorded hand.
/// [`State::begin_round`] uses the same blinds for later rounds.
///
/// # Panics
///
/// Unless `stacks` has at most nine entries, `button` and one other seat have points, and `0 < blinds.small
/// <= blinds.big`.
pub fn deal_holdem(blinds: Blinds, button: Seat, stacks: &[Points], shoe: &mut dyn Shoe) -> Proposal {
    assert!(Points::ZERO < blinds.small && blinds.small <= blinds.big, "expected 0 < blinds.small <= blinds.big");
    let mut builder = ProposalBuilder::default();
    let holdem = Holdem::deal_round(blinds, button, stacks, shoe, &mut builder);
    builder.into_proposal(State::Holdem(holdem))
}

impl Rules for Holdem {
    fn select_version(&mut self, rules_version: &str) {
        self.draws_first_button = rules_version != "1";
    }

    fn begin_round(&mut self, stacks: &[Points], shoe: &mut dyn Shoe, builder: &mut ProposalBuilder) {
        let previous_button = self.button.unwrap_or(Seat(stacks.len() as u8 - 1));
        let candidates: ArrayVec<Seat, MAX_SEATS> = iter_seats_clockwise(previous_button, stacks.len())
            .filter(|seat| stacks[seat.index()] > Points::ZERO)
            .collect();
        let index = if self.draws_first_button { shoe.draw_index(candidates.len() as u16) } else { 0 };
        *self = Self::deal_round(self.blinds, candidates[usize::from(index)], stacks, shoe, builder);
    }

    fn turn(&self) -> Option<Seat> {
        self.turn
    }

    fn has_open_stake(&self) -> bool {
        self.turn.is_some()
    }

    // The `balance` parameter is unused: it equals the seat's stack, which is in the state.
    fn list_legal_actions(&self, _: Points) -> Vec<LegalAction> {
        self.turn.map_or_default(|seat| self.list_seat_actions(seat))
    }

    fn apply_action(
        &mut self,
        action: &Action,
        _: Points,
        shoe: &mut dyn Shoe,
        builder: &mut ProposalBuilder,
    ) -> Result<(), ActionError> {
        let seat = self.turn.ok_or(ActionError::NotYourTurn)?;
        self.apply_seat_action(seat, action, builder)?;
        self.advance_turn(seat, shoe, builder);
        Ok(())
    }

    fn forfeit_round(&mut self, shoe: &mut dyn Shoe, builder: &mut ProposalBuilder) -> Option<()> {
        let seat = self.turn?;
        self.fold_seat(seat, builder);
        self.advance_turn(seat, shoe, builder);
        Some(())
    }

    fn public_view(&self) -> PublicView {
        PublicView::Holdem(self.view())
    }

    fn get_private_view(&self, viewer: Seat) -> Option<PrivateView> {
        let FaceDown(hole_cards) = self.players.get(viewer.index())?.cards?;
        Some(PrivateView { hole_cards: hole_cards.into_iter().collect() })
    }
}

impl Holdem {
    fn deal_round(
        blinds: Blinds,
        button: Seat,
        stacks: &[Points],
        shoe: &mut dyn Shoe,
        builder: &mut ProposalBuilder,
    ) -> Self {
        let players = stacks.iter().zip(0..).map(|(&stack, seat)| HoldemPlayer {
            stack,
            cards: (stack > Points::ZERO)
                .then(|| FaceDown([shoe.draw_card(1, 2 * seat), shoe.draw_card(1, 2 * seat + 1)])),
            ..HoldemPlayer::default()
        });
        let mut round =
            Self { blinds, button: Some(button), players: players.collect(), min_raise: blinds.big, ..Self::default() };
        builder.emit_event(Event::ButtonMoved { seat: button });

        let (small, big) = match round.live_seats()[..] {
            [other, last] if last == button => (button, other),
            [small, big, .., last] if last == button => (small, big),
            _ => panic!("`button` and at least one other seat must have a positive stack"),
        };
        round.post_blind(small, blinds.small, builder);
        round.post_blind(big, blinds.big, builder);
        round.advance_turn(big, shoe, builder);
        round
    }

    /// Advances the turn to the next seat after `last_seat`, dealing streets until a seat must act or the
    /// round is settled.
    fn advance_turn(&mut self, mut last_seat: Seat, shoe: &mut dyn Shoe, builder: &mut ProposalBuilder) {
        loop {
            self.turn = self.find_next_to_act(last_seat);
            if self.turn.is_some() {
                return;
            }
            self.end_street(builder);
            if self.board.is_full() || !self.is_contested() {
                return self.settle_round(builder);
            }
            self.deal_street(shoe, builder);
            last_seat = self.button();
        }
    }

    fn deal_street(&mut self, shoe: &mut dyn Shoe, builder: &mut ProposalBuilder) {
        let dealt_count = self.board.len();
        let first_position = 2 * self.players.len() + dealt_count;
        let card_count = if dealt_count == 0 { 3 } else { 1 };
        let cards = (first_position..first_position + card_count).map(|position| shoe.draw_card(1, position as u16));
        self.board.extend(cards);
        builder.emit_event(Event::Board { street: self.street(), cards: self.board[dealt_count..].to_vec() });
    }

    fn street(&self) -> Street {
        match self.board.len() {
            0 => Street::Preflop,
            3 => Street::Flop,
            4 => Street::Turn,
            _ => Street::River,
        }
    }

    fn button(&self) -> Seat {
        self.button.expect("`button` is set when the first round is dealt")
    }

    fn get_player(&self, seat: Seat) -> &HoldemPlayer {
        &self.players[seat.index()]
    }

    /// Whether more than one hand is live.
    fn is_contested(&self) -> bool {
        self.players.iter().filter(|player| player.is_live()).count() > 1
    }

    /// The seats that were dealt in and have not folded, clockwise from the one after the button.
    fn live_seats(&self) -> ArrayVec<Seat, MAX_SEATS> {
        let seats = iter_seats_clockwise(self.button(), self.players.len());
        seats.filter(|&seat| self.get_player(seat).is_live()).collect()
    }
}

/// Iterates over all `seat_count` seats once, starting after `last_seat` and ending with it.
fn iter_seats_clockwise(last_seat: Seat, seat_count: usize) -> impl Iterator<Item = Seat> {
    (1..seat_count + 1).map(move |offset| Seat(((last_seat.index() + offset) % seat_count) as u8))
}
