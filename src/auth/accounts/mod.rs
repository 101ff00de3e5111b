//! Owner registration and authentication: invitations, passwords, one-time links and login sessions.

mod models;
mod password;
mod proof;
mod queue;
mod sign_in;
mod sign_up;
mod throttle;

use std::time::Duration;

pub use password::MIN_PASSWORD_CHARS;
pub use proof::Challenge;
pub use sign_in::SignInRequest;

use self::models::{Account, FirstStart, LoginLink, LoginSession, PasswordRecord, TrustedDevice};
use self::password::{HashedPassword, MAX_PASSWORD_CHARS, check_password_length, hash_password};
use self::queue::{HashPriority, HashQueue};
use self::throttle::Throttle;
use super::credential_repository::{CredentialKind, CredentialRepository};
use super::{ProvisioningError, Secret, Submission};
use crate::arena::Dependencies;
use crate::digest::Digest;
use crate::store::{Owner, StoreError};
use crate::time::Timestamp;

/// How long a browser remains a trusted device. Its login session expires much sooner.
pub const COOKIE_LIFETIME: Duration = Duration::from_hours(365 * 24);
const SESSION_LIFETIME: Duration = Duration::from_hours(30 * 24);
const LINK_LIFETIME: Duration = Duration::from_hours(24);
/// How long a redeemed link still accepts duplicates of the submission that redeemed it.
const LINK_RETRY_PERIOD: Duration = Duration::from_mins(10);
const NO_EXPIRY: Timestamp = Timestamp(i64::MAX);

/// The policy for registering new owners.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum SignUpPolicy {
    #[default]
    ByInvitation,
    Open,
}

#[derive(Debug, thiserror::Error)]
pub enum AccountError {
    #[error("the name or the password is wrong")]
    WrongPassword,
    #[error("a password has {MIN_PASSWORD_CHARS} to {MAX_PASSWORD_CHARS} characters")]
    InvalidPassword,
    #[error(
        "signing up takes an invitation that has not been used or expired. \
         If you have already signed up, sign in; otherwise ask this arena's operator for one"
    )]
    NotInvited,
    #[error("this link has been used or has expired")]
    InvalidLink,
    #[error("the password was changed elsewhere just now; sign in again")]
    PasswordChanged,
    #[error("too many attempts; try again in {minutes} min")]
    Throttled { minutes: u64 },
    #[error("many people are signing in just now; try again in a moment")]
    Busy,
    #[error(transparent)]
    Provisioning(#[from] ProvisioningError),
}

impl From<StoreError> for AccountError {
    fn from(error: StoreError) -> Self {
        Self::Provisioning(error.into())
    }
}

type Result<T> = std::result::Result<T, AccountError>;

/// The account service. Methods that start a login session return the secret for the browser's cookie, which is
/// the same for every duplicate of a [`Submission`].
pub struct Accounts {
    dependencies: Dependencies,
    queue: HashQueue,
}

impl Accounts {
    pub fn new(dependencies: &Dependencies) -> Self {
        Self { dependencies: dependencies.clone(), queue: HashQueue::new(dependencies.clock.clone()) }
    }

    /// Returns true exactly once per database, even if several servers call it concurrently.
    pub async fn claim_first_start(&self) -> Result<bool> {
        Ok(self.credentials().insert(FirstStart::derive_key(""), None, &FirstStart {}, NO_EXPIRY).await?)
    }

    /// Creates a one-time sign-in link for `owner`, and returns its secret.
    pub async fn create_sign_in_link(&self, owner: &Owner) -> Result<Secret> {
        let link = LoginLink { session: self.load_account(owner.clone()).await?.to_session(), used_by: None };
        Ok(self.credentials().issue_secret(Some(owner.id), &link, LINK_LIFETIME).await?)
    }

    /// Returns the name of the owner that `link` signs in, without redeeming it.
    pub async fn get_link_owner_name(&self, link: &Secret) -> Result<String> {
        let key = LoginLink::derive_key(link.expose_secret());
        let link = self.credentials().get::<LoginLink>(key).await?.map(|stored| stored.value);
        let session = link.filter(|link| link.used_by.is_none()).map(|link| link.session);
        Ok(self.find_account_by_session(session).await?.ok_or(AccountError::InvalidLink)?.owner.name)
    }

    pub async fn redeem_link(&self, link: &Secret, submission: &Submission) -> Result<Secret> {
        let key = LoginLink::derive_key(link.expose_secret());
        // A failed update means that the link is now used or removed, so this loops at most twice.
        loop {
            let mut stored = self.credentials().get::<LoginLink>(key).await?.ok_or(AccountError::InvalidLink)?;
            let session = Some(stored.value.session.clone());
            let account = self.find_account_by_session(session).await?.ok_or(AccountError::InvalidLink)?;
            match stored.value.used_by.replace(submission.to_digest()) {
                Some(used_by) if used_by != submission.to_digest() => return Err(AccountError::InvalidLink),
                Some(_) => {}
                None => {
                    stored.expires_at = self.dependencies.clock.now() + LINK_RETRY_PERIOD;
                    if !self.credentials().compare_and_swap(&stored).await? {
                        continue;
                    }
                }
            }
            return self.start_session(account.to_session(), submission).await?.ok_or(AccountError::InvalidLink);
        }
    }

    /// Returns the owner of the session in `cookie`, and whether that owner has a password. Fails if the owner
    /// is suspended.
    pub async fn find_signed_in_owner(&self, cookie: &Secret) -> Result<Option<(Owner, bool)>> {
        let account = self.find_account_by_cookie(cookie).await?;
        Ok(account.map(|account| (account.owner.clone(), account.password().is_some())))
    }

    /// Deletes the login session. The browser retains `cookie`, and so remains a trusted device.
    pub async fn sign_out(&self, cookie: &Secret) -> Result<()> {
        self.credentials().remove(LoginSession::derive_key(cookie.expose_secret())).await?;
        Ok(())
    }

    /// Sets the password and invalidates all other sessions. `current_password` is checked only if the account
    /// has a password.
    pub async fn change_password(
        &self,
        cookie: &Secret,
        current_password: Secret,
        new_password: Secret,
        submission: &Submission,
    ) -> Result<Secret> {
        check_password_length(&new_password)?;
        let permit = self.queue.acquire_permit(HashPriority::Authenticated).await?;
        let account = self.find_account_by_cookie(cookie).await?.ok_or(AccountError::PasswordChanged)?;
        if let Some(stored) = account.password() {
            let throttle = Throttle::for_trusted_devices(&account.to_session());
            self.check_password(&permit, throttle, None, current_password, Some(stored)).await?;
        }
        let password = hash_password(&permit, new_password, &*self.dependencies.entropy).await;
        let session = self.replace_password_record(account, Some(password), Some(submission.to_digest())).await?;
        self.start_session(session, submission).await?.ok_or(AccountError::PasswordChanged)
    }

    /// Returns the cookie that [`Self::change_password`] returned for `submission`, if that change is the
    /// latest. `cookie` may predate the change, which invalidated its session.
    pub async fn find_password_change(&self, cookie: &Secret, submission: &Submission) -> Result<Option<Secret>> {
        let key = LoginSession::derive_key(cookie.expose_secret());
        let Some(stored) = self.credentials().get::<LoginSession>(key).await? else {
            return Ok(None);
        };
        let account = self.load_account(Owner { id: stored.value.owner, name: stored.value.name }).await?;
        if account.password_record.as_ref().and_then(|record| record.value.changed_by) != Some(submission.to_digest()) {
            return Ok(None);
        }
        self.check_not_suspended(&account).await?;
        self.start_session(account.to_session(), submission).await
    }

    /// Removes the password and invalidates all sessions. The owner then needs a
    /// [link](Self::create_sign_in_link) to sign in.
    pub async fn reset_password(&self, owner: &Owner) -> Result<()> {
        loop {
            match self.replace_password_record(self.load_account(owner.clone()).await?, None, None).await {
                Ok(_) => return Ok(Throttle::for_owner_name(&owner.name).reset_attempts(self.credentials()).await?),
                Err(AccountError::PasswordChanged) => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Stores `password` and increments the epoch. Fails if the record was modified since `account` was read.
    async fn replace_password_record(
        &self,
        account: Account,
        password: Option<HashedPassword>,
        changed_by: Option<Digest>,
    ) -> Result<LoginSession> {
        let (owner, epoch) = (account.owner.id, account.epoch() + 1);
        let (session, password_record) =
            (LoginSession { epoch, ..account.to_session() }, PasswordRecord { password, epoch, changed_by });
        let is_replaced = match account.password_record {
            Some(mut stored) => {
                stored.value = password_record;
                self.credentials().compare_and_swap(&stored).await?
            }
            None => {
                self.credentials()
                    .insert(PasswordRecord::derive_key(&owner.to_string()), Some(owner), &password_record, NO_EXPIRY)
                    .await?
            }
        };
        if is_replaced { Ok(session) } else { Err(AccountError::PasswordChanged) }
    }

    /// Stores `session` and returns the cookie derived from `submission`, or `None` if that cookie has been
    /// signed out.
    async fn start_session(&self, session: LoginSession, submission: &Submission) -> Result<Option<Secret>> {
        let cookie = submission.derive_secret("", Digest::hash_bytes(format!("{} {}", session.owner, session.epoch)));
        let (credentials, owner, now) = (self.credentials(), Some(session.owner), self.dependencies.clock.now());
        let (session_key, device_key) =
            (LoginSession::derive_key(cookie.expose_secret()), TrustedDevice::derive_key(cookie.expose_secret()));
        // `TrustedDevice` is stored second and outlives `LoginSession`, so it marks a session that must not be
        // stored again.
        if credentials.get::<TrustedDevice>(device_key).await?.is_some() {
            return Ok(credentials.get::<LoginSession>(session_key).await?.map(|_| cookie));
        }
        credentials.insert(session_key, owner, &session, now + SESSION_LIFETIME).await?;
        credentials.insert(device_key, owner, &TrustedDevice(session), now + COOKIE_LIFETIME).await?;
        Ok(Some(cookie))
    }

    async fn find_account_by_cookie(&self, cookie: &Secret) -> Result<Option<Account>> {
        let session = self.credentials().get::<LoginSession>(LoginSession::derive_key(cookie.expose_secret())).await?;
        self.find_account_by_session(session.map(|stored| stored.value)).await
    }

    async fn find_account_by_session(&self, session: Option<LoginSession>) -> Result<Option<Account>> {
        let Some(LoginSession { owner, name, epoch }) = session else { return Ok(None) };
        let account = self.load_account(Owner { id: owner, name }).await?;
        if account.epoch() != epoch {
            return Ok(None);
        }
        self.check_not_suspended(&account).await?;
        Ok(Some(account))
    }

    async fn check_not_suspended(&self, account: &Account) -> Result<()> {
        let is_suspended = self.dependencies.database.is_owner_suspended(account.owner.id).await?;
        (!is_suspended).ok_or(ProvisioningError::OwnerSuspended.into())
    }

    async fn load_account(&self, owner: Owner) -> Result<Account> {
        let key = PasswordRecord::derive_key(&owner.id.to_string());
        Ok(Account { password_record: self.credentials().get(key).await?, owner })
    }

    fn credentials(&self) -> CredentialRepository<'_> {
        CredentialRepository(&self.dependencies)
    }
}
