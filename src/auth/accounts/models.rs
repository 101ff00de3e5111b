//! The stored credential types of accounts.

use serde::{Deserialize, Serialize};

use super::password::HashedPassword;
use crate::auth::credential_repository::{CredentialKind, StoredCredential};
use crate::digest::Digest;
use crate::ids::OwnerId;
use crate::store::Owner;

/// An account's password hash and epoch. An owner has no record, and is in epoch 0, until a password is set or reset.
#[derive(Serialize, Deserialize)]
pub(super) struct PasswordRecord {
    pub password: Option<HashedPassword>,
    /// The number of password changes and resets. Sessions and links are valid only in the epoch in which they
    /// were created, so one write invalidates all of them, including any that is being created concurrently.
    pub epoch: u64,
    /// The hash of the form submission that began this epoch, by which its duplicates are recognised.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed_by: Option<Digest>,
}

/// An owner and a snapshot of its password record.
pub(super) struct Account {
    pub owner: Owner,
    pub password_record: Option<StoredCredential<PasswordRecord>>,
}

/// The login session of one browser.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct LoginSession {
    pub owner: OwnerId,
    pub name: String,
    pub epoch: u64,
}

/// A browser that has signed in before, identified by the same cookie after that session has ended. It grants
/// no access, only a separate limit on password attempts that other clients cannot exhaust.
#[derive(Serialize, Deserialize)]
pub(super) struct TrustedDevice(pub LoginSession);

/// A one-time link, which starts `session` in the first browser that redeems it.
#[derive(Serialize, Deserialize)]
pub(super) struct LoginLink {
    #[serde(flatten)]
    pub session: LoginSession,
    /// The hash of the form submission that used this link. Only its duplicates can use the link again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used_by: Option<Digest>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Invitation {}

/// A marker that exists once a server has printed the local owner's initial credentials.
#[derive(Serialize, Deserialize)]
pub(super) struct FirstStart {}

impl CredentialKind for FirstStart {
    const NAME: &'static str = "first_start";
}

impl CredentialKind for PasswordRecord {
    const NAME: &'static str = "lock";
}

impl CredentialKind for LoginSession {
    const NAME: &'static str = "sign_in";
}

impl CredentialKind for TrustedDevice {
    const NAME: &'static str = "known";
}

impl CredentialKind for LoginLink {
    const NAME: &'static str = "link";
}

impl CredentialKind for Invitation {
    const NAME: &'static str = "invitation";
}

impl Account {
    pub fn epoch(&self) -> u64 {
        self.password_record.as_ref().map_or(0, |record| record.value.epoch)
    }

    pub fn password(&self) -> Option<&HashedPassword> {
        self.password_record.as_ref()?.value.password.as_ref()
    }

    pub fn to_session(&self) -> LoginSession {
        LoginSession { owner: self.owner.id, name: self.owner.name.clone(), epoch: self.epoch() }
    }
}
