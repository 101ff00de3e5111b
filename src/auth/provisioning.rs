//! Creation of owners, agents and personal tokens.

use std::time::Duration;

use super::credential_repository::{CredentialKind, CredentialRepository};
use super::name::{InvalidName, parse_name, trim_name};
use super::submission::SubmissionReceipt;
use super::{Secret, Submission};
use crate::arena::Dependencies;
use crate::digest::Digest;
use crate::entropy::Entropy;
use crate::games::Points;
use crate::ids::{AccountId, AgentId, OwnerId};
use crate::store::{Agent, Owner, StoreError, Token};
use crate::table::INITIAL_RANKED_BALANCE;

/// The name of the owner that the first server start creates, and that `redeal stdio` serves.
pub const LOCAL_OWNER: &str = "local";
const TOKEN_PREFIX: &str = "rdl_";
/// The maximum number of personal tokens per owner. It applies only to forms: the operator's commands can issue more.
const MAX_TOKENS: u32 = 50;
/// How long a duplicate submission still returns the token that the first one created.
const TOKEN_DISPLAY_PERIOD: Duration = Duration::from_mins(10);

#[derive(Debug, thiserror::Error)]
pub enum ProvisioningError {
    #[error(transparent)]
    InvalidName(#[from] InvalidName),
    #[error("an owner with this name already exists")]
    NameTaken,
    #[error("an owner may have {0} agents")]
    TooManyAgents(u32),
    #[error("an owner may have {MAX_TOKENS} personal tokens; revoke one first")]
    TooManyTokens,
    #[error("only a ranked balance under {} points can be refilled", Agent::REFILL_THRESHOLD.get())]
    NotRefillable,
    #[error("this arena's operator has suspended this account")]
    OwnerSuspended,
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// The personal token that a submission created.
#[derive(Debug)]
pub enum IssuedToken {
    Visible(Secret),
    /// The token is valid, but its display period has ended.
    Hidden(Digest),
    Revoked,
}

pub struct Provisioner<'a>(pub &'a Dependencies);

impl Provisioner<'_> {
    /// Adds an owner, with a first agent of the same name.
    pub async fn add_owner(&self, name: &str) -> Result<(Owner, Agent), ProvisioningError> {
        let (owner, agent) = self.build_owner(name)?;
        let is_added = self.0.database.add_owner(&owner, &agent).await?;
        if is_added { Ok((owner, agent)) } else { Err(ProvisioningError::NameTaken) }
    }

    /// Looks `name` up as typed and then trimmed, since an earlier release stored names untrimmed.
    pub async fn find_owner(&self, name: &str) -> Result<Option<Owner>, StoreError> {
        match self.0.database.find_owner_by_name(name).await? {
            None if trim_name(name) != name => self.0.database.find_owner_by_name(trim_name(name)).await,
            owner => Ok(owner),
        }
    }

    /// Returns the local owner, creating it if it does not exist. Several servers may call this concurrently.
    pub async fn get_or_create_local_owner(&self) -> Result<Owner, ProvisioningError> {
        loop {
            if let Some(owner) = self.0.database.find_owner_by_name(LOCAL_OWNER).await? {
                return Ok(owner);
            }
            match self.add_owner(LOCAL_OWNER).await {
                Err(ProvisioningError::NameTaken) => {}
                result => return result.map(|(owner, _)| owner),
            }
        }
    }

    pub async fn add_agent(&self, owner: OwnerId, name: &str) -> Result<Agent, ProvisioningError> {
        self.insert_agent(build_agent(owner, name, &*self.0.entropy)?).await
    }

    /// The agent's id is derived from `submission`, so a duplicate finds the agent already stored.
    pub async fn add_agent_once(
        &self,
        owner: OwnerId,
        name: &str,
        submission: &Submission,
    ) -> Result<Agent, ProvisioningError> {
        self.insert_agent(build_agent(owner, name, &submission.to_entropy())?).await
    }

    pub async fn issue_token(&self, owner: OwnerId) -> Result<Secret, ProvisioningError> {
        let secret = Secret::generate_random(TOKEN_PREFIX, &*self.0.entropy);
        self.0.database.add_token(&Token { digest: secret.digest(), owner, created_at: self.0.clock.now() }).await?;
        Ok(secret)
    }

    /// Creates one token for `submission`. A duplicate derives the same token from the stored receipt.
    pub async fn issue_token_once(
        &self,
        owner: OwnerId,
        submission: &Submission,
    ) -> Result<IssuedToken, ProvisioningError> {
        let (database, credentials, key) =
            (&self.0.database, CredentialRepository(self.0), submission.to_receipt_key());
        let receipt = SubmissionReceipt::new(self.0);
        let secret = submission.derive_secret(TOKEN_PREFIX, receipt.salt);
        let token = Token { digest: secret.digest(), owner, created_at: receipt.created_at };
        let credential = receipt.to_credential(key, Some(owner), receipt.expires_at());
        if database.add_token_with_receipt(&token, &credential, MAX_TOKENS).await? {
            credentials.evict_excess_credentials::<SubmissionReceipt>(owner, key).await?;
            return Ok(IssuedToken::Visible(secret));
        }
        let receipt = credentials.get::<SubmissionReceipt>(key).await?.ok_or(ProvisioningError::TooManyTokens)?.value;
        let secret = submission.derive_secret(TOKEN_PREFIX, receipt.salt);
        Ok(match database.get_token(secret.digest()).await? {
            None => IssuedToken::Revoked,
            Some(token) if self.0.clock.now() < token.created_at + TOKEN_DISPLAY_PERIOD => IssuedToken::Visible(secret),
            Some(token) => IssuedToken::Hidden(token.digest),
        })
    }

    /// Returns false if `owner` has no agent with the id `agent`.
    pub async fn rename_agent(&self, owner: OwnerId, agent: AgentId, name: &str) -> Result<bool, ProvisioningError> {
        Ok(self.0.database.rename_agent(owner, agent, parse_name(name)?).await?)
    }

    /// Refills an agent whose refilled points the caller read as `refilled_points`. Also succeeds if
    /// another refill was applied since that read.
    pub async fn refill_agent(&self, agent: &Agent, refilled_points: Points) -> Result<(), ProvisioningError> {
        let database = &self.0.database;
        let is_refilled = database.refill_agent(agent.owner, agent.id, refilled_points).await?
            || database.get_refilled_points(agent.id).await? > refilled_points;
        is_refilled.ok_or(ProvisioningError::NotRefillable)
    }

    /// Builds an owner and its first agent, without storing them.
    pub(super) fn build_owner(&self, name: &str) -> Result<(Owner, Agent), ProvisioningError> {
        let owner = Owner { id: OwnerId::random(&*self.0.entropy), name: parse_name(name)?.into() };
        let agent = build_agent(owner.id, name, &*self.0.entropy)?;
        Ok((owner, agent))
    }

    async fn insert_agent(&self, agent: Agent) -> Result<Agent, ProvisioningError> {
        let (database, max_agents) = (&self.0.database, self.0.limits.agents);
        if database.add_agent(&agent, max_agents).await? {
            return Ok(agent);
        }
        let stored = database.list_agents(agent.owner).await?.into_iter().find(|stored| stored.id == agent.id);
        stored.ok_or(ProvisioningError::TooManyAgents(max_agents))
    }
}

fn build_agent(owner: OwnerId, name: &str, entropy: &dyn Entropy) -> Result<Agent, ProvisioningError> {
    Ok(Agent {
        name: parse_name(name)?.into(),
        id: AgentId::random(entropy),
        owner,
        enabled: true,
        account: AccountId::random(entropy),
        ranked_balance: INITIAL_RANKED_BALANCE,
    })
}
