//! Owners, agents and tokens in memory.

use async_trait::async_trait;

use super::state::{MemoryState, MemoryStore, OwnerRow};
use crate::digest::Digest;
use crate::games::Points;
use crate::ids::{AgentId, OwnerId};
use crate::store::credentials::Credential;
use crate::store::error::{Result, StoreError};
use crate::store::identity::{Agent, IdentityStore, Owner, Token};

#[async_trait]
impl IdentityStore for MemoryStore {
    async fn add_owner(&self, owner: &Owner, first_agent: &Agent) -> Result<bool> {
        Ok(self.0.lock().insert_owner(owner, first_agent))
    }

    async fn register_owner(
        &self,
        owner: &Owner,
        first_agent: &Agent,
        password: &Credential,
        invitation: Option<Digest>,
    ) -> Result<bool> {
        let mut state = self.0.lock();
        if invitation.is_some_and(|key| !state.credentials.contains_key(&key))
            || !state.insert_owner(owner, first_agent)
        {
            return Ok(false);
        }
        if let Some(key) = invitation {
            state.credentials.remove(&key);
        }
        state.credentials.insert(password.key, password.clone());
        Ok(true)
    }

    async fn find_owner_by_name(&self, name: &str) -> Result<Option<Owner>> {
        Ok(self.0.lock().owners.values().map(|row| &row.owner).find(|owner| owner.name == name).cloned())
    }

    async fn list_owners(&self) -> Result<Vec<Owner>> {
        Ok(self.0.lock().owners.values().map(|row| row.owner.clone()).collect())
    }

    async fn set_owner_suspended(&self, owner: OwnerId, suspended: bool) -> Result<bool> {
        Ok(self.0.lock().owners.get_mut(&owner).map(|row| row.suspended = suspended).is_some())
    }

    async fn is_owner_suspended(&self, owner: OwnerId) -> Result<bool> {
        Ok(self.0.lock().is_suspended(owner))
    }

    async fn list_suspended_owners(&self) -> Result<Vec<Owner>> {
        Ok(self.0.lock().owners.values().filter(|row| row.suspended).map(|row| row.owner.clone()).collect())
    }

    async fn add_agent(&self, agent: &Agent, max_agents: u32) -> Result<bool> {
        let mut state = self.0.lock();
        if state.agents.contains_key(&agent.id) {
            return Ok(false);
        }
        let Some(row) = state.owners.get_mut(&agent.owner).filter(|row| row.agents.len() < max_agents as usize) else {
            return Ok(false);
        };
        row.agents.push(agent.id);
        state.agents.insert(agent.id, agent.clone());
        Ok(true)
    }

    async fn set_agent_enabled(&self, owner: OwnerId, agent: AgentId, enabled: bool) -> Result<bool> {
        Ok(self.edit_agent(owner, agent, |agent| agent.enabled = enabled))
    }

    async fn rename_agent(&self, owner: OwnerId, agent: AgentId, name: &str) -> Result<bool> {
        Ok(self.edit_agent(owner, agent, |agent| agent.name = name.into()))
    }

    async fn refill_agent(&self, owner: OwnerId, agent: AgentId, expected_refilled_points: Points) -> Result<bool> {
        let MemoryState { agents, refilled_points, .. } = &mut *self.0.lock();
        let Some(agent) = agents.get_mut(&agent).filter(|agent| agent.owner == owner && agent.is_refillable()) else {
            return Ok(false);
        };
        let total = refilled_points.entry(agent.id).or_default();
        if *total != expected_refilled_points {
            return Ok(false);
        }
        *total += Agent::REFILL_BALANCE - agent.ranked_balance;
        agent.ranked_balance = Agent::REFILL_BALANCE;
        Ok(true)
    }

    async fn get_refilled_points(&self, agent: AgentId) -> Result<Points> {
        Ok(self.0.lock().refilled_points.get(&agent).copied().unwrap_or_default())
    }

    async fn add_token(&self, token: &Token) -> Result<()> {
        self.0.lock().insert_token(token)
    }

    async fn add_token_with_receipt(&self, token: &Token, receipt: &Credential, max_tokens: u32) -> Result<bool> {
        let mut state = self.0.lock();
        let token_count = state.tokens.values().filter(|stored| stored.owner == token.owner).count();
        if state.credentials.contains_key(&receipt.key) || token_count >= max_tokens as usize {
            return Ok(false);
        }
        state.insert_token(token)?;
        state.credentials.insert(receipt.key, receipt.clone());
        Ok(true)
    }

    async fn authenticate_token(&self, digest: Digest) -> Result<Option<OwnerId>> {
        let state = self.0.lock();
        Ok(state.tokens.get(&digest).map(|token| token.owner).filter(|&owner| !state.is_suspended(owner)))
    }

    async fn get_token(&self, digest: Digest) -> Result<Option<Token>> {
        Ok(self.0.lock().tokens.get(&digest).cloned())
    }

    async fn list_tokens(&self, owner: OwnerId) -> Result<Vec<Token>> {
        let mut tokens: Vec<_> = self.0.lock().tokens.values().filter(|token| token.owner == owner).cloned().collect();
        tokens.sort_by_key(|token| (token.created_at, token.digest));
        Ok(tokens)
    }

    async fn revoke_token(&self, owner: OwnerId, digest: Digest) -> Result<bool> {
        let tokens = &mut self.0.lock().tokens;
        Ok(tokens.get(&digest).is_some_and(|token| token.owner == owner) && tokens.remove(&digest).is_some())
    }
}

impl MemoryStore {
    fn edit_agent(&self, owner: OwnerId, agent: AgentId, edit: impl FnOnce(&mut Agent)) -> bool {
        self.0.lock().agents.get_mut(&agent).filter(|agent| agent.owner == owner).map(edit).is_some()
    }
}

impl MemoryState {
    fn insert_owner(&mut self, owner: &Owner, first_agent: &Agent) -> bool {
        if self.owners.values().any(|row| row.owner.name == owner.name) {
            return false;
        }
        let row = OwnerRow {
            owner: owner.clone(),
            suspended: false,
            agents: vec![first_agent.id],
            receipts: Default::default(),
            keys_by_day: Default::default(),
            seats: Default::default(),
            released_at: Default::default(),
            open_tables: Default::default(),
            rejected_requests: Default::default(),
        };
        self.owners.insert(owner.id, row);
        self.agents.insert(first_agent.id, first_agent.clone());
        true
    }

    fn insert_token(&mut self, token: &Token) -> Result<()> {
        if self.tokens.contains_key(&token.digest) || !self.owners.contains_key(&token.owner) {
            return Err(StoreError::Unavailable("the token already exists, or its owner does not exist".into()));
        }
        self.tokens.insert(token.digest, token.clone());
        Ok(())
    }

    pub(super) fn is_suspended(&self, owner: OwnerId) -> bool {
        self.owners.get(&owner).is_some_and(|row| row.suspended)
    }
}
