//! Limits on stakes against the house. Listing and validation use the same `StakeLimits`, so they are consistent.

use super::{Action, ActionError, LegalAction, Points, Range, RangeField};

pub(super) const MAX_STAKE: Points = Points::new(500);

/// The multiples of a unit, from one unit to `MAX_STAKE`. Each game chooses a unit that makes its payouts integers.
#[derive(Clone, Copy)]
pub(super) struct StakeLimits(Range);

impl StakeLimits {
    pub const fn from_unit(unit: i64) -> Self {
        Self(Range { field: RangeField::Amount, min: Points::new(unit), max: MAX_STAKE, step: Points::new(unit) })
    }

    /// Returns `action` at the minimum stake, with its range capped at `balance`, or `None` if `balance` is
    /// below the minimum.
    pub fn build_legal_action(self, balance: Points, action: impl Fn(Points) -> Action) -> Option<LegalAction> {
        let unit = self.0.step.get();
        let max = self.0.max.min(balance) / unit * unit;
        (max >= self.0.min).then(|| LegalAction { action: action(self.0.min), range: Some(Range { max, ..self.0 }) })
    }

    /// Fails if `amount` is outside the limits. `label` names the amount in the error message.
    pub fn validate_amount(self, label: &str, amount: Points) -> Result<(), ActionError> {
        if self.0.contains(amount) {
            return Ok(());
        }
        let Range { min, max, step, .. } = self.0;
        Err(ActionError::from_message(match step.get() {
            1 => format!("{label} must be from {min} to {max} points, not {amount}"),
            _ => format!("{label} must be a multiple of {step} from {min} to {max}, not {amount}"),
        }))
    }
}

/// Fails with `InsufficientBalance` if `needed` exceeds `balance`.
pub(super) fn check_balance(needed: Points, balance: Points) -> Result<(), ActionError> {
    if needed > balance {
        return Err(ActionError::InsufficientBalance { needed, balance });
    }
    Ok(())
}
