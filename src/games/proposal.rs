//! The result of applying an action: the next state, with its postings, events and outcome.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Event, Points, Seat, State};

/// A legal state transition. It has no effect until a table commits it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Proposal {
    pub state: State,
    /// The postings. Applied in order, they never make a balance negative.
    pub ledger: Vec<Posting>,
    /// The public events, in order.
    pub events: Vec<Event>,
    /// A result for each seat that was dealt in, if this proposal settles the round.
    pub outcome: Option<Vec<SeatResult>>,
}

/// A transfer of points between a seat and the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Posting {
    pub seat: Seat,
    /// The change to the seat's balance: negative for a debit, and never 0.
    pub amount: Points,
    pub reason: PostingReason,
}

/// The reason for a posting. A payout includes the stake; a refund returns an uncalled bet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PostingReason {
    Stake,
    Payout,
    Refund,
}

/// The result of a settled round for one seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SeatResult {
    pub seat: Seat,
    /// Total stakes minus refunds.
    pub staked: Points,
    /// Total payouts, including returned stakes.
    pub paid: Points,
    /// `paid - staked`.
    pub net: Points,
}

/// Accumulates the postings, events and outcome of a [`Proposal`] while a game applies an action.
#[derive(Default)]
pub(super) struct ProposalBuilder {
    ledger: Vec<Posting>,
    events: Vec<Event>,
    outcome: Option<Vec<SeatResult>>,
}

impl ProposalBuilder {
    pub fn emit_event(&mut self, event: Event) {
        self.events.push(event);
    }

    pub fn post_stake(&mut self, seat: Seat, amount: Points) {
        self.add_posting(seat, -amount, PostingReason::Stake);
    }

    pub fn post_refund(&mut self, seat: Seat, amount: Points) {
        self.add_posting(seat, amount, PostingReason::Refund);
    }

    /// Posts the payout `paid` to `seat` and records its result. `staked` is the total for the whole round.
    pub fn settle_seat(&mut self, seat: Seat, staked: Points, paid: Points) {
        self.add_posting(seat, paid, PostingReason::Payout);
        let net = paid - staked;
        let result = SeatResult { seat, staked, paid, net };
        self.outcome.get_or_insert_default().push(result);
    }

    pub fn into_proposal(self, state: State) -> Proposal {
        Proposal { state, ledger: self.ledger, events: self.events, outcome: self.outcome }
    }

    fn add_posting(&mut self, seat: Seat, amount: Points, reason: PostingReason) {
        if amount != Points::ZERO {
            self.ledger.push(Posting { seat, amount, reason });
        }
    }
}
