//! A token-bucket rate limiter. Each owner's bucket holds one second of calls, and refills at a constant rate.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::ids::OwnerId;
use crate::time::Timestamp;

/// Buckets count thousandths of a call, so that each millisecond adds an integer amount.
const MILLITOKENS_PER_CALL: i64 = 1_000;

#[derive(Default)]
pub(super) struct RateLimiter(Mutex<BTreeMap<OwnerId, (Timestamp, i64)>>);

impl RateLimiter {
    /// Removes one call's tokens from `owner`'s bucket. Returns `false` if the bucket has too few.
    pub fn try_take_token(&self, owner: OwnerId, calls_per_second: u32, now: Timestamp) -> bool {
        let (rate, mut buckets) = (i64::from(calls_per_second), self.0.lock());
        let (refilled_at, millitokens) = buckets.entry(owner).or_insert((now, rate * MILLITOKENS_PER_CALL));
        // If the clock moved backwards, the token count does not change.
        let elapsed_ms = (now.0 - refilled_at.0).clamp(0, 1_000);
        (*refilled_at, *millitokens) = (now, (*millitokens + elapsed_ms * rate).min(rate * MILLITOKENS_PER_CALL));
        let is_admitted = *millitokens >= MILLITOKENS_PER_CALL;
        if is_admitted {
            *millitokens -= MILLITOKENS_PER_CALL;
        }
        is_admitted
    }
}
