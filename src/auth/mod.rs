//! Authentication. Owners sign in to [accounts](Accounts). Their MCP clients present bearer tokens, which are
//! either personal tokens or issued by the [OAuth server](oauth).

mod accounts;
mod authenticator;
mod bearer;
mod credential_list;
mod credential_repository;
pub mod name;
pub mod oauth;
mod origins;
mod provisioning;
mod secret;
mod submission;

pub use accounts::{
    AccountError, Accounts, COOKIE_LIFETIME, Challenge, MIN_PASSWORD_CHARS, SignInRequest, SignUpPolicy,
};
pub use authenticator::Authenticator;
pub use bearer::require_bearer;
pub use credential_list::CredentialSummary;
pub use origins::{LOOPBACK_HOSTS, PublicOrigins};
pub use provisioning::{IssuedToken, LOCAL_OWNER, Provisioner, ProvisioningError};
pub use secret::{Secret, format_fingerprint};
pub use submission::Submission;
