//! Baccarat (punto banco): the seat stakes on a side, and fixed rules play both hands.

mod page;

use std::cmp::Ordering;

use arbitrary::Arbitrary;
use arrayvec::ArrayVec;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::proposal::ProposalBuilder;
use super::rules::Rules;
use super::spec::{GameSpec, RulesVersion};
use super::stake::{StakeLimits, check_balance};
use super::strategy::Strategy;
use super::{Action, ActionError, Card, Event, Flow, LegalAction, Points, PublicView, Seat, Shoe};

const DECKS: u16 = 8;

pub(super) const SPEC: GameSpec = GameSpec {
    display_name: "baccarat",
    flow: Flow::Session,
    seats: 1..=1,
    versions: &[RulesVersion::FIRST],
    sample_actions: |amount| vec![Action::Deal { side: Side::Banker, amount }],
    timeout_actions: &[],
    event_types: &["staked", "coup"],
    secrecy: None,
    page_entry_count: 80,
    rules: &[
        "Eight decks, shuffled anew each round. Player and banker get two cards each; the higher total wins.",
        "An ace counts 1, tens and faces 0, and a total is the last digit of the sum.",
        "If either has 8 or 9, neither draws. Otherwise player draws on 0-5.",
        "If player stood, banker draws on 0-5. Otherwise banker draws on 0-2, on 3 unless player's third card counts 8, on 4 against 2-7, on 5 against 4-7, and on 6 against 6-7.",
        "Player pays 1:1, banker 19:20 and tie 8:1. A tie returns stakes on player and banker.",
    ],
    actions: &["deal {side, amount}: stake on player, banker or tie, and play the whole round"],
    stakes: "1 to 500 points; on banker, a multiple of 20.",
    hidden: "Only the undealt cards. The seed, revealed when the table closes, determines them.",
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Arbitrary, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Side {
    Player,
    Banker,
    Tie,
}

impl Side {
    fn stake_limits(self) -> StakeLimits {
        match self {
            Self::Banker => StakeLimits::from_unit(20),
            Self::Player | Self::Tie => StakeLimits::from_unit(1),
        }
    }

    /// Returns the payout for `stake` on this side when `winner` wins, including the stake.
    fn compute_payout(self, stake: Points, winner: Side) -> Points {
        match (self, winner) {
            (Self::Player, Self::Player) => stake * 2,
            (Self::Banker, Self::Banker) => stake + stake * 19 / 20,
            (Self::Tie, Self::Tie) => stake * 9,
            (_, Self::Tie) => stake,
            _ => Points::ZERO,
        }
    }
}

/// The public view of a baccarat table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BaccaratView {
    /// The most recently settled round.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last: Option<Coup>,
}

/// The default strategy stakes on the player, which is the first legal action.
impl Strategy for BaccaratView {}

/// One settled round of baccarat.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Coup {
    pub player: BaccaratHand,
    pub banker: BaccaratHand,
    pub winner: Side,
    /// The side that was staked on.
    pub side: Side,
    pub staked: Points,
    pub paid: Points,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BaccaratHand {
    #[schemars(with = "Vec<Card>")]
    pub cards: ArrayVec<Card, 3>,
    pub total: u8,
}

impl BaccaratHand {
    fn new(first: Card, second: Card) -> Self {
        let mut hand = Self { cards: ArrayVec::new(), total: 0 };
        hand.add_card(first);
        hand.add_card(second);
        hand
    }

    fn add_card(&mut self, card: Card) {
        self.cards.push(card);
        self.total = (self.total + card.pips()) % 10;
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Baccarat {
    /// True between the start of a round and its stake.
    #[serde(rename = "open")]
    is_awaiting_stake: bool,
    last: Option<Coup>,
}

impl Rules for Baccarat {
    fn begin_round(&mut self, _: &[Points], _: &mut dyn Shoe, _: &mut ProposalBuilder) {
        self.is_awaiting_stake = true;
    }

    fn turn(&self) -> Option<Seat> {
        self.is_awaiting_stake.then_some(Seat::SOLE)
    }

    fn list_legal_actions(&self, balance: Points) -> Vec<LegalAction> {
        let build_legal_action =
            |side: Side| side.stake_limits().build_legal_action(balance, |amount| Action::Deal { side, amount });
        [Side::Player, Side::Banker, Side::Tie].into_iter().filter_map(build_legal_action).collect()
    }

    fn apply_action(
        &mut self,
        action: &Action,
        balance: Points,
        shoe: &mut dyn Shoe,
        builder: &mut ProposalBuilder,
    ) -> Result<(), ActionError> {
        let &Action::Deal { side, amount } = action else {
            return Err(ActionError::from_unexpected_action(action, "baccarat is played with deal"));
        };
        side.stake_limits().validate_amount("a stake on this side", amount)?;
        check_balance(amount, balance)?;
        builder.post_stake(Seat::SOLE, amount);
        builder.emit_event(Event::Staked { amount });

        let (player, banker) = deal_hands(shoe);
        let winner = match player.total.cmp(&banker.total) {
            Ordering::Greater => Side::Player,
            Ordering::Less => Side::Banker,
            Ordering::Equal => Side::Tie,
        };
        let paid = side.compute_payout(amount, winner);
        builder.emit_event(Event::Coup { player: player.clone(), banker: banker.clone(), winner });
        builder.settle_seat(Seat::SOLE, amount, paid);
        self.is_awaiting_stake = false;
        self.last = Some(Coup { player, banker, winner, side, staked: amount, paid });
        Ok(())
    }

    fn public_view(&self) -> PublicView {
        PublicView::Baccarat(BaccaratView { last: self.last.clone() })
    }
}

/// Deals both hands. Player gets shoe positions 0 and 2, banker 1 and 3, and third cards are drawn
/// sequentially from 4.
fn deal_hands(shoe: &mut dyn Shoe) -> (BaccaratHand, BaccaratHand) {
    let mut draw_card = |position| shoe.draw_card(DECKS, position);
    let mut player = BaccaratHand::new(draw_card(0), draw_card(2));
    let mut banker = BaccaratHand::new(draw_card(1), draw_card(3));
    if player.total >= 8 || banker.total >= 8 {
        return (player, banker);
    }
    if player.total <= 5 {
        let third_card = draw_card(4);
        player.add_card(third_card);
        if should_banker_draw(banker.total, third_card) {
            banker.add_card(draw_card(5));
        }
    } else if banker.total <= 5 {
        banker.add_card(draw_card(4));
    }
    (player, banker)
}

fn should_banker_draw(banker_total: u8, player_third_card: Card) -> bool {
    matches!(
        (banker_total, player_third_card.pips() % 10),
        (0..=2, _) | (3, 0..=7 | 9) | (4, 2..=7) | (5, 4..=7) | (6, 6..=7)
    )
}
