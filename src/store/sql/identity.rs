//! Owners, agents and tokens in SQL.

use async_trait::async_trait;

use super::row::impl_decode_struct;
use super::sql_store::SqlStore;
use super::statement::{Statement, sql};
use crate::digest::Digest;
use crate::games::Points;
use crate::ids::{AgentId, OwnerId};
use crate::store::credentials::Credential;
use crate::store::error::Result;
use crate::store::identity::{Agent, IdentityStore, Owner, Token};

impl_decode_struct!(Owner { id, name });
impl_decode_struct!(Agent { id, owner, name, enabled, account, ranked_balance });
impl_decode_struct!(Token { digest, owner, created_at });

/// The statement returns a row if the agent's owner exists and has fewer than `max_agents` agents, and the
/// agent's id is unused.
pub(super) fn build_agent_insert(agent: &Agent, max_agents: u32) -> Statement {
    let text = "INSERT INTO agents (id, owner, ordinal, name, enabled, account, ranked_balance)
                SELECT $1, owners.id, agent_count + 1, $3, $4, $5, $6
                FROM owners, (SELECT count(*) AS agent_count FROM agents WHERE owner = $2) AS siblings
                WHERE owners.id = $2 AND agent_count < $7
                ON CONFLICT (id) DO NOTHING RETURNING 1";
    let Agent { id, owner, ref name, enabled, account, ranked_balance } = *agent;
    sql!(text, id, owner, name.clone(), enabled, account, ranked_balance, max_agents)
}

#[async_trait]
impl IdentityStore for SqlStore {
    async fn add_owner(&self, owner: &Owner, first_agent: &Agent) -> Result<bool> {
        let insert =
            sql!("INSERT INTO owners (id, name) VALUES ($1, $2) ON CONFLICT DO NOTHING", owner.id, &*owner.name);
        self.execute_transaction(owner.id, vec![insert, build_agent_insert(first_agent, 1)]).await
    }

    async fn register_owner(
        &self,
        owner: &Owner,
        first_agent: &Agent,
        password: &Credential,
        invitation: Option<Digest>,
    ) -> Result<bool> {
        let insert_owner = "INSERT INTO owners (id, name) SELECT $1, $2
                            WHERE $3 IS NULL OR EXISTS (SELECT 1 FROM credentials WHERE key = $3)
                            ON CONFLICT DO NOTHING";
        // Each later statement applies only if the first one inserted the owner.
        let delete_invitation =
            "DELETE FROM credentials WHERE key = $1 AND EXISTS (SELECT 1 FROM owners WHERE id = $2)";
        let insert_password = "INSERT INTO credentials (key, kind, owner, expires_at, body)
                               SELECT $1, $2, id, $3, $4 FROM owners WHERE id = $5 RETURNING 1";
        let statements = vec![
            sql!(insert_owner, owner.id, &*owner.name, invitation),
            build_agent_insert(first_agent, 1),
            sql!(delete_invitation, invitation, owner.id),
            sql!(insert_password, password.key, &*password.kind, password.expires_at, &*password.body, owner.id),
        ];
        self.execute_transaction(invitation.unwrap_or(password.key), statements).await
    }

    async fn find_owner_by_name(&self, name: &str) -> Result<Option<Owner>> {
        self.fetch_optional(sql!("SELECT id, name FROM owners WHERE name = $1", name)).await
    }

    async fn list_owners(&self) -> Result<Vec<Owner>> {
        self.fetch_all(sql!("SELECT id, name FROM owners ORDER BY id")).await
    }

    async fn set_owner_suspended(&self, owner: OwnerId, suspended: bool) -> Result<bool> {
        self.execute_write(sql!("UPDATE owners SET suspended = $2 WHERE id = $1 RETURNING 1", owner, suspended)).await
    }

    async fn is_owner_suspended(&self, owner: OwnerId) -> Result<bool> {
        Ok(self.fetch_optional(sql!("SELECT suspended FROM owners WHERE id = $1", owner)).await?.unwrap_or(false))
    }

    async fn list_suspended_owners(&self) -> Result<Vec<Owner>> {
        self.fetch_all(sql!("SELECT id, name FROM owners WHERE suspended ORDER BY id")).await
    }

    async fn add_agent(&self, agent: &Agent, max_agents: u32) -> Result<bool> {
        self.execute_transaction(agent.owner, vec![build_agent_insert(agent, max_agents)]).await
    }

    async fn set_agent_enabled(&self, owner: OwnerId, agent: AgentId, enabled: bool) -> Result<bool> {
        let text = "UPDATE agents SET enabled = $3 WHERE id = $1 AND owner = $2 RETURNING 1";
        self.execute_transaction(agent, vec![sql!(text, agent, owner, enabled)]).await
    }

    async fn rename_agent(&self, owner: OwnerId, agent: AgentId, name: &str) -> Result<bool> {
        self.execute_write(sql!(
            "UPDATE agents SET name = $3 WHERE id = $1 AND owner = $2 RETURNING 1",
            agent,
            owner,
            name
        ))
        .await
    }

    async fn refill_agent(&self, owner: OwnerId, agent: AgentId, expected_refilled_points: Points) -> Result<bool> {
        let text = "UPDATE agents SET ranked_balance = $4, refilled_points = refilled_points + $4 - ranked_balance
                    WHERE id = $1 AND owner = $2 AND refilled_points = $3 AND ranked_balance < $5 RETURNING 1";
        let update = sql!(text, agent, owner, expected_refilled_points, Agent::REFILL_BALANCE, Agent::REFILL_THRESHOLD);
        self.execute_transaction(agent, vec![update]).await
    }

    async fn get_refilled_points(&self, agent: AgentId) -> Result<Points> {
        Ok(self
            .fetch_optional(sql!("SELECT refilled_points FROM agents WHERE id = $1", agent))
            .await?
            .unwrap_or_default())
    }

    async fn add_token(&self, token: &Token) -> Result<()> {
        let text = "INSERT INTO tokens (digest, owner, created_at) VALUES ($1, $2, $3)";
        self.execute_write(sql!(text, token.digest, token.owner, token.created_at)).await.map(drop)
    }

    async fn add_token_with_receipt(&self, token: &Token, receipt: &Credential, max_tokens: u32) -> Result<bool> {
        let insert_token = "INSERT INTO tokens (digest, owner, created_at) SELECT $1, $2, $3
                            WHERE NOT EXISTS (SELECT 1 FROM credentials WHERE key = $4)
                            AND (SELECT count(*) FROM tokens WHERE owner = $2) < $5";
        let insert_receipt = "INSERT INTO credentials (key, kind, owner, expires_at, body)
                              SELECT $1, $2, $3, $4, $5 FROM tokens WHERE digest = $6
                              ON CONFLICT DO NOTHING RETURNING 1";
        let Credential { key, kind, owner, expires_at, body } = receipt.clone();
        let statements = vec![
            sql!(insert_token, token.digest, token.owner, token.created_at, key, max_tokens),
            sql!(insert_receipt, key, kind, owner, expires_at, body, token.digest),
        ];
        self.execute_transaction(token.owner, statements).await
    }

    async fn authenticate_token(&self, digest: Digest) -> Result<Option<OwnerId>> {
        let text = "SELECT id FROM tokens JOIN owners ON id = owner WHERE digest = $1 AND NOT suspended";
        self.fetch_optional(sql!(text, digest)).await
    }

    async fn get_token(&self, digest: Digest) -> Result<Option<Token>> {
        self.fetch_optional(sql!("SELECT digest, owner, created_at FROM tokens WHERE digest = $1", digest)).await
    }

    async fn list_tokens(&self, owner: OwnerId) -> Result<Vec<Token>> {
        let text = "SELECT digest, owner, created_at FROM tokens WHERE owner = $1 ORDER BY created_at, digest";
        self.fetch_all(sql!(text, owner)).await
    }

    async fn revoke_token(&self, owner: OwnerId, digest: Digest) -> Result<bool> {
        self.execute_write(sql!("DELETE FROM tokens WHERE digest = $1 AND owner = $2 RETURNING 1", digest, owner)).await
    }
}
