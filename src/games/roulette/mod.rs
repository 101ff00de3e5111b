//! Single-zero roulette: one `spin` action places up to `MAX_BETS` bets and settles them all.

mod bets;
mod layout;
mod page;

use arbitrary::Arbitrary;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::layout::Color;
use super::proposal::ProposalBuilder;
use super::rules::Rules;
use super::spec::{GameSpec, RulesVersion};
use super::stake::{MAX_STAKE, StakeLimits, check_balance};
use super::strategy::{Strategy, StrategyInput};
use super::{Action, ActionError, Event, Flow, LegalAction, Points, PublicView, Seat, Shoe};

const STAKE_LIMITS: StakeLimits = StakeLimits::from_unit(1);
pub(super) const MAX_BETS: usize = 200;

pub(super) const SPEC: GameSpec = GameSpec {
    display_name: "roulette",
    flow: Flow::Session,
    seats: 1..=1,
    versions: &[RulesVersion::FIRST],
    sample_actions: |amount| vec![build_example_spin(amount)],
    timeout_actions: &[],
    event_types: &["staked", "spun"],
    secrecy: None,
    // A spin's entry can be 15 KB. Ten entries fill the event log, and one more may close the table.
    page_entry_count: 11,
    rules: &[
        "One wheel of 37 pockets, 0-36. A bet wins if the pocket is among its numbers, and is otherwise lost in full.",
        "The layout has rows 1-2-3, 4-5-6, ... 34-35-36, and 0 touches 1, 2 and 3. A bet lists every number that it covers, in any order.",
        "One number pays 35:1. Two that touch pay 17:1. A row, 0-1-2 or 0-2-3 pays 11:1. Four that meet at a corner, or 0-1-2-3, pay 8:1. Two neighbouring rows pay 5:1.",
        "A dozen (1-12, 13-24, 25-36) or a column (every third number from 1, 2 or 3) pays 2:1.",
        "1-18, 19-36, odd, even (without 0), red or black pays 1:1. Red is 1 3 5 7 9 12 14 16 18 19 21 23 25 27 30 32 34 36.",
    ],
    actions: &[
        "spin {bets: [{numbers, amount}]}: place 1 to 200 bets and play the whole round; the listed spin is only an example",
    ],
    stakes: "At least 1 point a bet, and at most 500 a spin.",
    hidden: "Only the pockets of future spins. The seed, revealed when the table closes, determines them.",
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Arbitrary)]
pub struct RouletteBet {
    /// Every number covered
    #[schemars(length(max = 37))]
    pub numbers: Vec<i64>,
    pub amount: Points,
}

impl RouletteBet {
    /// Returns this bet's payout for `pocket`, including the stake. The odds would be fair with 36 pockets.
    fn compute_payout(&self, pocket: u8) -> Points {
        if self.numbers.contains(&pocket.into()) { self.amount * 36 / self.numbers.len() as i64 } else { Points::ZERO }
    }
}

/// The public view of a roulette table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RouletteView {
    /// The most recently settled round.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last: Option<SpinView>,
}

/// The default strategy bets on the first dozen.
impl Strategy for RouletteView {
    fn choose_action(&self, input: &StrategyInput<'_>) -> Action {
        let amount = input.stake.clamp(Points::new(1), MAX_STAKE);
        Action::Spin { bets: vec![RouletteBet { numbers: (1..=12).collect(), amount }] }
    }
}

/// One settled round of roulette.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SpinView {
    pub pocket: u8,
    pub color: Color,
    pub staked: Points,
    pub paid: Points,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roulette {
    /// True between the start of a round and its spin.
    #[serde(rename = "open")]
    is_awaiting_bets: bool,
    last: Option<SpinView>,
}

impl Rules for Roulette {
    fn begin_round(&mut self, _: &[Points], _: &mut dyn Shoe, _: &mut ProposalBuilder) {
        self.is_awaiting_bets = true;
    }

    fn turn(&self) -> Option<Seat> {
        self.is_awaiting_bets.then_some(Seat::SOLE)
    }

    fn list_legal_actions(&self, balance: Points) -> Vec<LegalAction> {
        // The amount is nested in `bets`, which a `RangeField` cannot address, so the range is dropped.
        Vec::from_iter(
            STAKE_LIMITS.build_legal_action(balance, build_example_spin).map(|legal_action| legal_action.action.into()),
        )
    }

    fn apply_action(
        &mut self,
        action: &Action,
        balance: Points,
        shoe: &mut dyn Shoe,
        builder: &mut ProposalBuilder,
    ) -> Result<(), ActionError> {
        let Action::Spin { bets } = action else {
            return Err(ActionError::from_unexpected_action(action, "roulette is played with spin"));
        };
        let staked = compute_total_stake(bets)?;
        check_balance(staked, balance)?;
        builder.post_stake(Seat::SOLE, staked);
        builder.emit_event(Event::Staked { amount: staked });

        let pocket = shoe.draw_item(layout::POCKET_COUNT, 0) as u8;
        let color = Color::from_pocket(pocket);
        let paid = bets.iter().map(|bet| bet.compute_payout(pocket)).sum();
        builder.emit_event(Event::Spun { pocket, color });
        builder.settle_seat(Seat::SOLE, staked, paid);
        self.is_awaiting_bets = false;
        self.last = Some(SpinView { pocket, color, staked, paid });
        Ok(())
    }

    fn public_view(&self) -> PublicView {
        PublicView::Roulette(RouletteView { last: self.last })
    }
}

fn build_example_spin(amount: Points) -> Action {
    Action::Spin { bets: vec![RouletteBet { numbers: vec![17], amount }] }
}

/// Validates each of `bets` and their sum, and returns the sum.
fn compute_total_stake(bets: &[RouletteBet]) -> Result<Points, ActionError> {
    if !(1..=MAX_BETS).contains(&bets.len()) {
        return Err(ActionError::from_message(format!("a spin takes 1 to {MAX_BETS} bets")));
    }
    for (index, bet) in bets.iter().enumerate() {
        layout::validate_numbers(&bet.numbers)
            .map_err(ActionError::from_message)
            .and_then(|()| STAKE_LIMITS.validate_amount("the amount", bet.amount))
            .map_err(|error| ActionError::from_message(format!("bets[{index}]: {error}")))?;
    }
    let total = bets.iter().map(|bet| bet.amount).sum();
    STAKE_LIMITS.validate_amount("the sum of a spin's bets", total)?;
    Ok(total)
}
