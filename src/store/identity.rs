//! Owners, their agents and their tokens.

use std::sync::Arc;

use async_trait::async_trait;

use super::credentials::Credential;
use super::error::Result;
use crate::digest::Digest;
use crate::games::Points;
use crate::ids::{AccountId, AgentId, OwnerId};
use crate::time::Timestamp;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Owner {
    pub id: OwnerId,
    /// The owner's unique name, stored without normalization.
    pub name: String,
}

/// An agent, with its single persistent account.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Agent {
    pub id: AgentId,
    pub owner: OwnerId,
    pub name: Arc<str>,
    pub enabled: bool,
    pub account: AccountId,
    pub ranked_balance: Points,
}

impl Agent {
    /// A ranked balance below this can be [refilled](Identity::refill_agent).
    pub const REFILL_THRESHOLD: Points = Points::new(100);
    /// The ranked balance after a refill.
    pub const REFILL_BALANCE: Points = Points::new(1_000);

    pub fn is_refillable(&self) -> bool {
        self.ranked_balance < Self::REFILL_THRESHOLD
    }
}

/// A bearer token, of which only the hash is stored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Token {
    pub digest: Digest,
    pub owner: OwnerId,
    pub created_at: Timestamp,
}

/// A `bool` result of a write is whether the method wrote anything.
#[async_trait]
pub trait IdentityStore: Send + Sync {
    /// Adds `owner` and `first_agent`, unless the owner's name already exists.
    async fn add_owner(&self, owner: &Owner, first_agent: &Agent) -> Result<bool>;

    /// In one transaction, adds an owner with its first agent and its `password`, and removes the
    /// credential whose key is `invitation`. Writes nothing if the name exists or `invitation` is not stored.
    async fn register_owner(
        &self,
        owner: &Owner,
        first_agent: &Agent,
        password: &Credential,
        invitation: Option<Digest>,
    ) -> Result<bool>;

    async fn find_owner_by_name(&self, name: &str) -> Result<Option<Owner>>;

    /// Lists every owner, sorted by id.
    async fn list_owners(&self) -> Result<Vec<Owner>>;

    async fn set_owner_suspended(&self, owner: OwnerId, suspended: bool) -> Result<bool>;

    async fn is_owner_suspended(&self, owner: OwnerId) -> Result<bool>;

    /// Lists every suspended owner, sorted by id.
    async fn list_suspended_owners(&self) -> Result<Vec<Owner>>;

    /// Adds `agent`, unless its id already exists or its owner already has `max_agents` agents.
    async fn add_agent(&self, agent: &Agent, max_agents: u32) -> Result<bool>;

    /// After this call has disabled `agent`, no commit for that agent is applied.
    async fn set_agent_enabled(&self, owner: OwnerId, agent: AgentId, enabled: bool) -> Result<bool>;

    async fn rename_agent(&self, owner: OwnerId, agent: AgentId, name: &str) -> Result<bool>;

    /// Raises a [refillable](Agent::is_refillable) balance to [`Agent::REFILL_BALANCE`] and adds the
    /// difference to the agent's refilled points, if those still equal `expected_refilled_points`.
    /// That total only grows, so a repeated call writes nothing.
    async fn refill_agent(&self, owner: OwnerId, agent: AgentId, expected_refilled_points: Points) -> Result<bool>;

    /// The total that refills have added to the agent's ranked balance; zero for an unknown agent.
    async fn get_refilled_points(&self, agent: AgentId) -> Result<Points>;

    async fn add_token(&self, token: &Token) -> Result<()>;

    /// In one transaction, adds `token` and `receipt`, unless the key of `receipt` exists or the
    /// owner already has `max_tokens`.
    async fn add_token_with_receipt(&self, token: &Token, receipt: &Credential, max_tokens: u32) -> Result<bool>;

    /// The owner that a token authenticates: `None` if the token is not stored or its owner is suspended.
    async fn authenticate_token(&self, digest: Digest) -> Result<Option<OwnerId>>;

    async fn get_token(&self, digest: Digest) -> Result<Option<Token>>;

    /// Lists the tokens of `owner`, sorted by creation time and then digest.
    async fn list_tokens(&self, owner: OwnerId) -> Result<Vec<Token>>;

    async fn revoke_token(&self, owner: OwnerId, digest: Digest) -> Result<bool>;
}
