//! The limits of a stake against the house: a multiple of a step, from that step to 500.

use super::{ModelAction, ModelLegalAction, ModelRange, ModelRejection};

pub const MAX_STAKE: i64 = 500;

pub fn check_stake(amount: i64, step: i64, balance: i64) -> Result<(), ModelRejection> {
    ((step..=MAX_STAKE).contains(&amount) && amount % step == 0).ok_or(ModelRejection::IllegalAction)?;
    (amount <= balance).ok_or(ModelRejection::InsufficientBalance)
}

/// Lists `action`, whose amount is `step`, with the range of stakes that `balance` covers.
pub fn list_stake(action: ModelAction, step: i64, balance: i64) -> Option<ModelLegalAction> {
    let max = balance.min(MAX_STAKE) / step * step;
    let range = Some(ModelRange { field: "amount", min: step, max, step });
    (max >= step).then_some(ModelLegalAction { action, range })
}
