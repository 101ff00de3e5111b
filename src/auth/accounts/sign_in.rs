//! Password sign-in, and the selection of the throttle that each attempt counts against.

use super::models::{Account, LoginSession, TrustedDevice};
use super::password::{HashedPassword, verify_password};
use super::proof::{Challenge, MIN_DIFFICULTY, ProofOfWork};
use super::queue::{HashPermit, HashPriority};
use super::throttle::Throttle;
use super::{AccountError, Accounts, Result};
use crate::auth::credential_repository::CredentialKind;
use crate::auth::name::trim_name;
use crate::auth::{Provisioner, Secret, Submission};

/// The number of queued proofs that doubles the required work, so that filling the queue is expensive.
const QUEUED_PROOFS_PER_DOUBLING: u32 = 4;

/// Every field but `name` and `password` may be empty.
#[derive(Default)]
pub struct SignInRequest<'a> {
    pub name: &'a str,
    pub password: Secret,
    /// The cookie from an earlier login session, which identifies a trusted device.
    pub cookie: Secret,
    /// One of the owner's personal tokens, which has the same effect as `cookie`.
    pub token: Secret,
    /// The solution of a [`Challenge`].
    pub proof: &'a str,
}

impl Accounts {
    pub async fn sign_in(&self, request: SignInRequest<'_>, submission: &Submission) -> Result<Secret> {
        let proof = self.find_unused_proof(&request).await?;
        let priority = if proof.is_some() { HashPriority::ProofOfWork } else { HashPriority::Anonymous };
        let permit = self.queue.acquire_permit(priority).await?;
        let account = self.find_account(request.name).await?;
        let throttle = match (&account, &proof) {
            (_, Some(proof)) if !proof.mark_used(self.credentials()).await? => return Err(AccountError::Busy),
            (Some(account), None) if self.is_trusted_device(account, &request).await? => {
                Throttle::for_trusted_devices(&account.to_session())
            }
            _ => get_shared_throttle(account.as_ref(), request.name),
        };
        let stored = account.as_ref().and_then(Account::password);
        self.check_password(&permit, throttle, proof.as_ref(), request.password, stored).await?;
        let account = account.ok_or(AccountError::WrongPassword)?;
        self.check_not_suspended(&account).await?;
        self.start_password_session(account.to_session(), submission).await
    }

    /// Returns the challenge whose solution admits an attempt that [`Self::sign_in`] rejected with `error`, or
    /// `None` if a proof of work does not apply to `error`.
    pub async fn create_challenge(&self, name: &str, error: &AccountError) -> Result<Option<Challenge>> {
        let throttle_difficulty = match error {
            // Under overload, a request is rejected without a database call.
            AccountError::Busy => 0,
            AccountError::Throttled { .. } => {
                let throttle = get_shared_throttle(self.find_account(name).await?.as_ref(), name);
                throttle.get_difficulty(self.credentials()).await?
            }
            _ => return Ok(None),
        };
        let difficulty = throttle_difficulty.max(self.get_queue_difficulty());
        Ok(Some(Challenge::new(name, difficulty, self.dependencies.clock.now())))
    }

    /// Verifies `candidate` against `stored`. An unknown name is throttled and rejected in the same way as a
    /// known one.
    pub(super) async fn check_password(
        &self,
        permit: &HashPermit<'_>,
        throttle: Throttle,
        proof: Option<&ProofOfWork>,
        candidate: Secret,
        stored: Option<&HashedPassword>,
    ) -> Result<()> {
        throttle.admit_attempt(self.credentials(), proof).await?;
        if !verify_password(permit, candidate, stored.cloned()).await {
            return Err(AccountError::WrongPassword);
        }
        Ok(throttle.reset_attempts(self.credentials()).await?)
    }

    /// Starts a session after password verification. A form that is resubmitted after sign-out therefore gets a
    /// new cookie.
    pub(super) async fn start_password_session(
        &self,
        session: LoginSession,
        submission: &Submission,
    ) -> Result<Secret> {
        if let Some(cookie) = self.start_session(session.clone(), submission).await? {
            return Ok(cookie);
        }
        let unique_submission = Submission::new(None, &[], &*self.dependencies.entropy);
        self.start_session(session, &unique_submission).await?.ok_or(AccountError::PasswordChanged)
    }

    async fn find_account(&self, name: &str) -> Result<Option<Account>> {
        let Some(owner) = Provisioner(&self.dependencies).find_owner(name).await? else { return Ok(None) };
        self.load_account(owner).await.map(Some)
    }

    async fn find_unused_proof(&self, request: &SignInRequest<'_>) -> Result<Option<ProofOfWork>> {
        let proof = ProofOfWork::parse(request.proof, request.name, self.dependencies.clock.now());
        match proof.filter(|proof| proof.difficulty() >= self.get_queue_difficulty()) {
            Some(proof) if !proof.is_used(self.credentials()).await? => Ok(Some(proof)),
            _ => Ok(None),
        }
    }

    async fn is_trusted_device(&self, account: &Account, request: &SignInRequest<'_>) -> Result<bool> {
        let device =
            self.credentials().get::<TrustedDevice>(TrustedDevice::derive_key(request.cookie.expose_secret())).await?;
        let database = &self.dependencies.database;
        Ok(device.is_some_and(|device| device.value.0 == account.to_session())
            || database.get_token(request.token.digest()).await?.is_some_and(|token| token.owner == account.owner.id))
    }

    fn get_queue_difficulty(&self) -> u32 {
        MIN_DIFFICULTY + self.queue.count_requests(HashPriority::ProofOfWork) / QUEUED_PROOFS_PER_DOUBLING
    }
}

/// All variants of `name` that resolve to one account share one throttle.
fn get_shared_throttle(account: Option<&Account>, name: &str) -> Throttle {
    Throttle::for_owner_name(account.map_or(trim_name(name), |account| &account.owner.name))
}
