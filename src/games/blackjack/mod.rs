//! Blackjack: the state machine of a round, from the bet to the dealer's last card.
//!
//! Shoe positions 0 and 2 are the seat's, 1 is the dealer's up card and 3 the hole card. Later cards are
//! drawn sequentially from position 4.

mod hand;
mod page;
mod secrecy;
mod strategy;
mod view;

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

pub use self::hand::HandResult;
use self::hand::{Cards, Hand, HandTotal, is_natural};
pub use self::strategy::choose_basic_strategy_action;
pub use self::view::{BlackjackView, DealerView, HandView};
use super::card::FaceDown;
use super::proposal::ProposalBuilder;
use super::rules::Rules;
use super::spec::{GameSpec, RulesVersion};
use super::stake::{StakeLimits, check_balance};
use super::{Action, ActionError, Card, Event, Flow, LegalAction, Points, PublicView, Seat, Shoe};

const DECKS: u16 = 6;
const MAX_HANDS: usize = 4;
/// The stake unit. It is even so that a 3:2 payout is an integer.
pub const BLACKJACK_UNIT: i64 = 2;
const STAKE_LIMITS: StakeLimits = StakeLimits::from_unit(BLACKJACK_UNIT);

pub(super) const SPEC: GameSpec = GameSpec {
    display_name: "blackjack",
    flow: Flow::Session,
    seats: 1..=1,
    versions: &[RulesVersion::FIRST],
    sample_actions: |amount| vec![Action::Bet { amount }, Action::Hit, Action::Stand, Action::Double, Action::Split],
    timeout_actions: &[Action::Stand],
    event_types: &[
        "staked",
        "player_card",
        "dealer_card",
        "hole_card_shown",
        "stood",
        "doubled",
        "split",
        "hand_settled",
    ],
    secrecy: Some(secrecy::compute_knowledge),
    page_entry_count: 80,
    rules: &[
        "Six decks, shuffled anew each round. Tens and faces count 10, an ace 1 or 11. A hand over 21 is bust and loses.",
        "A higher total than the dealer's, or a dealer's bust, pays 1:1. Equal totals return the stake.",
        "A natural, 21 on the first two cards, pays 3:2 and beats any other 21. The dealer peeks: a natural on either side settles the round immediately.",
        "The dealer draws to 17 and stands on soft 17. Your hand stands automatically at 21.",
        "Split up to four hands, which are played in order. Aces split once and get one card each. 21 after a split is not a natural.",
        "No insurance and no surrender.",
    ],
    actions: &[
        "bet {amount}: stake, and be dealt a hand",
        "hit: take a card",
        "stand: end this hand",
        "double: on any two cards, also after a split; double the stake, take one card and stand",
        "split: on two cards of equal value; add an equal stake, and each hand gets a second card",
    ],
    stakes: "An even number of points from 2 to 500. Doubles and splits may exceed this limit.",
    hidden: "The dealer's hole card, until the round is settled, and the undealt cards. The seed, revealed when the table closes, determines them all.",
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    /// Before the first round, or after a settled one.
    #[default]
    Idle,
    Betting,
    Playing {
        hand: usize,
        hole: FaceDown<Card>,
    },
}

/// The state of a blackjack table. It retains the cards of a settled round until the next bet.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blackjack {
    phase: Phase,
    hands: ArrayVec<Hand, MAX_HANDS>,
    /// The dealer's cards that are face up.
    dealer: Cards,
    #[serde(rename = "drawn")]
    drawn_count: u16,
}

impl Rules for Blackjack {
    fn begin_round(&mut self, _: &[Points], _: &mut dyn Shoe, _: &mut ProposalBuilder) {
        self.phase = Phase::Betting;
    }

    fn turn(&self) -> Option<Seat> {
        (self.phase != Phase::Idle).then_some(Seat::SOLE)
    }

    fn has_open_stake(&self) -> bool {
        self.active_hand().is_some()
    }

    fn open_stake(&self) -> Points {
        self.hands.iter().filter(|_| self.has_open_stake()).map(|hand| hand.stake).sum()
    }

    fn list_legal_actions(&self, balance: Points) -> Vec<LegalAction> {
        let Some(hand) = self.active_hand() else {
            return Vec::from_iter(STAKE_LIMITS.build_legal_action(balance, |amount| Action::Bet { amount }));
        };
        let actions = [
            Some(Action::Hit),
            Some(Action::Stand),
            self.check_double(hand, balance).is_ok().then_some(Action::Double),
            self.check_split(hand, balance).is_ok().then_some(Action::Split),
        ];
        actions.into_iter().flatten().map(Into::into).collect()
    }

    fn apply_action(
        &mut self,
        action: &Action,
        balance: Points,
        shoe: &mut dyn Shoe,
        builder: &mut ProposalBuilder,
    ) -> Result<(), ActionError> {
        match (self.phase, action) {
            (Phase::Playing { hand, hole }, _) => {
                let next_hand = self.apply_decision(hand, action, balance, shoe, builder)?;
                self.advance_turn(next_hand, hole, shoe, builder);
            }
            (_, &Action::Bet { amount }) => {
                STAKE_LIMITS.validate_amount("a bet", amount)?;
                check_balance(amount, balance)?;
                self.deal_round(amount, shoe, builder);
            }
            _ => {
                return Err(ActionError::from_unexpected_action(action, "no hand is in play, so bet first"));
            }
        }
        Ok(())
    }

    fn public_view(&self) -> PublicView {
        PublicView::Blackjack(self.view())
    }
}

impl Blackjack {
    fn active_hand(&self) -> Option<usize> {
        match self.phase {
            Phase::Playing { hand, .. } => Some(hand),
            Phase::Idle | Phase::Betting => None,
        }
    }

    fn was_split(&self) -> bool {
        self.hands.len() > 1
    }

    fn check_double(&self, hand: usize, balance: Points) -> Result<(), ActionError> {
        if self.hands[hand].cards.len() != 2 {
            return Err(ActionError::from_message("only a hand of two cards can be doubled"));
        }
        check_balance(self.hands[hand].stake, balance)
    }

    fn check_split(&self, hand: usize, balance: Points) -> Result<(), ActionError> {
        if !self.hands[hand].is_pair() {
            return Err(ActionError::from_message("only two cards of equal value can be split"));
        }
        if self.hands.is_full() {
            return Err(ActionError::from_message("a seat can split to at most four hands"));
        }
        check_balance(self.hands[hand].stake, balance)
    }

    fn deal_round(&mut self, stake: Points, shoe: &mut dyn Shoe, builder: &mut ProposalBuilder) {
        builder.post_stake(Seat::SOLE, stake);
        builder.emit_event(Event::Staked { amount: stake });
        *self = Self::default();
        self.hands.push(Hand { cards: Cards::new(), stake });
        self.deal_to_hand(0, shoe, builder);
        self.deal_to_dealer(shoe, builder);
        self.deal_to_hand(0, shoe, builder);
        let hole = FaceDown(self.draw_card(shoe));
        if is_natural(&[self.dealer[0], hole.0]) {
            self.settle_round(hole, shoe, builder);
        } else {
            self.advance_turn(0, hole, shoe, builder);
        }
    }

    /// Applies `action` to the hand at index `hand`, and returns the index of the first unfinished hand.
    fn apply_decision(
        &mut self,
        hand: usize,
        action: &Action,
        balance: Points,
        shoe: &mut dyn Shoe,
        builder: &mut ProposalBuilder,
    ) -> Result<usize, ActionError> {
        let stake = self.hands[hand].stake;
        match action {
            Action::Hit => {
                self.deal_to_hand(hand, shoe, builder);
                Ok(hand)
            }
            Action::Stand => {
                builder.emit_event(Event::Stood { hand: hand as u8 });
                Ok(hand + 1)
            }
            Action::Double => {
                self.check_double(hand, balance)?;
                builder.post_stake(Seat::SOLE, stake);
                builder.emit_event(Event::Doubled { hand: hand as u8 });
                self.hands[hand].stake += stake;
                self.deal_to_hand(hand, shoe, builder);
                Ok(hand + 1)
            }
            Action::Split => {
                self.check_split(hand, balance)?;
                builder.post_stake(Seat::SOLE, stake);
                builder.emit_event(Event::Split { hand: hand as u8 });
                let moved_card = self.hands[hand].cards.remove(1);
                let cards = Cards::from_iter([moved_card]);
                self.hands.insert(hand + 1, Hand { cards, stake });
                self.deal_to_hand(hand, shoe, builder);
                self.deal_to_hand(hand + 1, shoe, builder);
                Ok(if moved_card.rank() == Card::ACE { hand + 2 } else { hand })
            }
            _ => Err(ActionError::from_unexpected_action(action, "a hand is in play, so finish it first")),
        }
    }

    /// Activates the first hand at or after `first_hand` whose total is below 21, or settles the round if
    /// there is none.
    fn advance_turn(
        &mut self,
        first_hand: usize,
        hole: FaceDown<Card>,
        shoe: &mut dyn Shoe,
        builder: &mut ProposalBuilder,
    ) {
        match (first_hand..self.hands.len()).find(|&hand| self.hands[hand].total() < 21) {
            Some(hand) => self.phase = Phase::Playing { hand, hole },
            None => self.settle_round(hole, shoe, builder),
        }
    }

    fn settle_round(&mut self, FaceDown(card): FaceDown<Card>, shoe: &mut dyn Shoe, builder: &mut ProposalBuilder) {
        self.dealer.push(card);
        let total = HandTotal::from_cards(&self.dealer).total;
        builder.emit_event(Event::HoleCardShown { card, total });

        // The dealer draws only while a card could still change a result.
        let is_undecided = |result| !matches!(result, HandResult::Natural | HandResult::Bust);
        if self.results().any(is_undecided) {
            while HandTotal::from_cards(&self.dealer).total < 17 {
                self.deal_to_dealer(shoe, builder);
            }
        }

        let (mut total_staked, mut total_paid) = (Points::ZERO, Points::ZERO);
        for (hand, result) in self.results().enumerate() {
            let stake = self.hands[hand].stake;
            let paid = result.compute_payout(stake);
            builder.emit_event(Event::HandSettled { hand: hand as u8, result, paid });
            total_staked += stake;
            total_paid += paid;
        }
        builder.settle_seat(Seat::SOLE, total_staked, total_paid);
        self.phase = Phase::Idle;
    }

    /// The result of each hand against the dealer's current face-up cards.
    fn results(&self) -> impl Iterator<Item = HandResult> {
        let result = |hand: &Hand| hand.compare_with_dealer(&self.dealer, self.was_split());
        self.hands.iter().map(result)
    }

    fn deal_to_hand(&mut self, hand: usize, shoe: &mut dyn Shoe, builder: &mut ProposalBuilder) {
        let card = self.draw_card(shoe);
        self.hands[hand].cards.push(card);
        let total = self.hands[hand].total();
        builder.emit_event(Event::PlayerCard { hand: hand as u8, card, total });
    }

    fn deal_to_dealer(&mut self, shoe: &mut dyn Shoe, builder: &mut ProposalBuilder) {
        let card = self.draw_card(shoe);
        self.dealer.push(card);
        let total = HandTotal::from_cards(&self.dealer).total;
        builder.emit_event(Event::DealerCard { card, total });
    }

    fn draw_card(&mut self, shoe: &mut dyn Shoe) -> Card {
        self.drawn_count += 1;
        shoe.draw_card(DECKS, self.drawn_count - 1)
    }
}
