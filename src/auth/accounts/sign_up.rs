//! Invitations and owner registration.

use std::time::Duration;

use super::models::{Invitation, LoginSession, PasswordRecord};
use super::password::{check_password_length, hash_password};
use super::queue::HashPriority;
use super::throttle::Throttle;
use super::{AccountError, Accounts, NO_EXPIRY, Result, SignInRequest, SignUpPolicy};
use crate::auth::credential_repository::CredentialKind;
use crate::auth::name::trim_name;
use crate::auth::{Provisioner, ProvisioningError, Secret, Submission};
use crate::digest::Digest;

const INVITATION_LIFETIME: Duration = Duration::from_hours(7 * 24);

impl Accounts {
    pub async fn create_invitation(&self) -> Result<Secret> {
        Ok(self.credentials().issue_secret(None, &Invitation {}, INVITATION_LIFETIME).await?)
    }

    /// Fails unless `policy` and `invitation` allow signing up. Returns the invitation's key, if it is valid.
    pub async fn check_invitation(&self, policy: SignUpPolicy, invitation: &Secret) -> Result<Option<Digest>> {
        let key = Invitation::derive_key(invitation.expose_secret());
        let key = self.credentials().get::<Invitation>(key).await?.map(|stored| stored.key);
        (key.is_some() || policy == SignUpPolicy::Open).then_some(key).ok_or(AccountError::NotInvited)
    }

    /// A repeated sign-up fails on the used invitation or the existing name, and falls back to a throttled sign-in.
    pub async fn sign_up(
        &self,
        policy: SignUpPolicy,
        invitation: &Secret,
        name: &str,
        password: Secret,
        submission: &Submission,
    ) -> Result<Secret> {
        let rejection = match self.register_owner(policy, invitation, name, password.clone()).await {
            Ok(session) => return self.start_password_session(session, submission).await,
            Err(error @ (AccountError::NotInvited | AccountError::Provisioning(ProvisioningError::NameTaken))) => error,
            Err(error) => return Err(error),
        };
        let request = SignInRequest { name: trim_name(name), password, ..SignInRequest::default() };
        match self.sign_in(request, submission).await {
            Err(AccountError::WrongPassword | AccountError::Throttled { .. } | AccountError::Busy) => Err(rejection),
            result => result,
        }
    }

    /// Stores the owner, its agent and its password, and removes the invitation, in one transaction.
    async fn register_owner(
        &self,
        policy: SignUpPolicy,
        invitation: &Secret,
        name: &str,
        password: Secret,
    ) -> Result<LoginSession> {
        check_password_length(&password)?;
        let (database, (owner, agent)) =
            (&self.dependencies.database, Provisioner(&self.dependencies).build_owner(name)?);
        let invitation_key = self.check_invitation(policy, invitation).await?;
        let priority = if invitation_key.is_some() { HashPriority::Authenticated } else { HashPriority::Anonymous };
        let permit = self.queue.acquire_permit(priority).await?;
        let check_name_available = async || -> Result<()> {
            database.find_owner_by_name(&owner.name).await?.is_none().ok_or(ProvisioningError::NameTaken.into())
        };
        check_name_available().await?;
        if invitation_key.is_none() {
            Throttle::for_sign_ups().admit_attempt(self.credentials(), None).await?;
        }
        let password = Some(hash_password(&permit, password, &*self.dependencies.entropy).await);
        let password_record = PasswordRecord { password, epoch: 1, changed_by: None };
        let credential =
            password_record.to_credential(PasswordRecord::derive_key(&owner.id.to_string()), Some(owner.id), NO_EXPIRY);
        if !database.register_owner(&owner, &agent, &credential, invitation_key).await? {
            check_name_available().await?;
            return Err(AccountError::NotInvited);
        }
        Ok(LoginSession { owner: owner.id, name: owner.name, epoch: password_record.epoch })
    }
}
