//! Rate limits whose counters are in the database, so that all servers share one limit.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::AccountError;
use super::models::LoginSession;
use super::proof::{MIN_DIFFICULTY, ProofOfWork};
use crate::auth::credential_repository::{CredentialKind, CredentialRepository};
use crate::store::StoreError;

/// Allows `max_attempts` in a `window` that starts at the first attempt. Each further attempt needs a
/// [`ProofOfWork`], whose cost doubles every `max_attempts` attempts.
pub(super) struct Throttle {
    subject: String,
    max_attempts: u32,
    window: Duration,
}

#[derive(Serialize, Deserialize)]
struct AttemptCount(u32);

impl CredentialKind for AttemptCount {
    const NAME: &'static str = "attempts";
}

impl Throttle {
    /// The throttle that all clients share for `name`, so any client can exhaust the attempts that need no proof.
    pub fn for_owner_name(name: &str) -> Self {
        Self::for_password_attempts(format!("guesses at {name}"))
    }

    /// The throttle for an owner's [trusted devices](super::models::TrustedDevice). They share it, so that
    /// additional cookies do not allow additional attempts.
    pub fn for_trusted_devices(session: &LoginSession) -> Self {
        Self::for_password_attempts(format!("known guesses at {} in epoch {}", session.owner, session.epoch))
    }

    fn for_password_attempts(subject: String) -> Self {
        Self { subject, max_attempts: 10, window: Duration::from_mins(15) }
    }

    pub fn for_sign_ups() -> Self {
        Self { subject: "open sign-ups".into(), max_attempts: 100, window: Duration::from_hours(1) }
    }

    /// Counts an attempt before the password is verified. Counting failures afterwards would admit any number
    /// of concurrent attempts.
    pub async fn admit_attempt(
        &self,
        credentials: CredentialRepository<'_>,
        proof: Option<&ProofOfWork>,
    ) -> Result<(), AccountError> {
        let key = AttemptCount::derive_key(&self.subject);
        // A write fails only because another attempt was counted, so the limit bounds this loop.
        loop {
            let now = credentials.0.clock.now();
            let is_counted = match credentials.get::<AttemptCount>(key).await? {
                None => credentials.insert(key, None, &AttemptCount(1), now + self.window).await?,
                Some(attempt_count)
                    if self.compute_difficulty(&attempt_count.value) > proof.map_or(0, ProofOfWork::difficulty) =>
                {
                    let minutes = attempt_count.expires_at.0.abs_diff(now.0).div_ceil(60_000);
                    return Err(AccountError::Throttled { minutes });
                }
                Some(mut attempt_count) => {
                    attempt_count.value.0 += 1;
                    credentials.compare_and_swap(&attempt_count).await?
                }
            };
            if is_counted {
                return Ok(());
            }
        }
    }

    /// Returns the proof difficulty that the next attempt needs, or 0 if it needs no proof.
    pub async fn get_difficulty(&self, credentials: CredentialRepository<'_>) -> Result<u32, StoreError> {
        let attempt_count = credentials.get::<AttemptCount>(AttemptCount::derive_key(&self.subject)).await?;
        Ok(attempt_count.map_or(0, |attempt_count| self.compute_difficulty(&attempt_count.value)))
    }

    fn compute_difficulty(&self, attempt_count: &AttemptCount) -> u32 {
        attempt_count.0.checked_sub(self.max_attempts).map_or(0, |excess| MIN_DIFFICULTY + excess / self.max_attempts)
    }

    pub async fn reset_attempts(&self, credentials: CredentialRepository<'_>) -> Result<(), StoreError> {
        credentials.remove(AttemptCount::derive_key(&self.subject)).await.map(drop)
    }
}
