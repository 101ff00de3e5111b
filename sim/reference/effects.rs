//! Collects the events and postings of one log entry.

use super::{ModelEvent, ModelPosting, ModelPostingReason, ModelResult};

#[derive(Default)]
pub struct ModelEffects {
    pub events: Vec<ModelEvent>,
    pub ledger: Vec<ModelPosting>,
    /// Not empty once the game has settled the round. The table then takes it.
    pub results: Vec<ModelResult>,
}

impl ModelEffects {
    pub fn emit_event(&mut self, event: ModelEvent) {
        self.events.push(event);
    }

    pub fn post_stake(&mut self, seat: usize, amount: i64) {
        self.ledger.push(ModelPosting { seat, amount: -amount, reason: ModelPostingReason::Stake });
    }

    pub fn post_refund(&mut self, seat: usize, amount: i64) {
        self.ledger.push(ModelPosting { seat, amount, reason: ModelPostingReason::Refund });
    }

    /// Records the result of `seat`, and posts its payout, if any. `paid` includes the stake.
    pub fn settle_seat(&mut self, seat: usize, staked: i64, paid: i64) {
        if paid > 0 {
            self.ledger.push(ModelPosting { seat, amount: paid, reason: ModelPostingReason::Payout });
        }
        self.results.push(ModelResult { seat, staked, paid, net: paid - staked });
    }
}
