//! An episode's arena, and the operations that the harness performs on it as an operator or a second client.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering};
use std::time::Duration;

use anyhow::Result;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tempfile::TempDir;
use url::Url;

use super::client_config::write_client_configs;
use super::session::EpisodeListener;
use super::{RecordedCommit, Scenario, Seed, TableLog};
use crate::arena::{Dependencies, OpenSession, Request, SubmitAction};
use crate::auth::{Provisioner, Secret};
use crate::client::{InProcessConnection, RetryingClient, Task, policy};
use crate::entropy::{Entropy, SeededEntropy};
use crate::games::{Action, DealSeed};
use crate::ids::{AgentId, OwnerId, TableId};
use crate::server::Server;
use crate::store::{MemoryStore, TableFilter};
use crate::table::{AccountKind, Status, TableView};
use crate::time::{Clock, SystemClock, Timestamp};

pub(super) struct EpisodeEnvironment {
    pub server: Server,
    pub owner_id: OwnerId,
    pub agent_id: AgentId,
    task: Task,
    clock: Arc<EpisodeClock>,
    /// Every token issued so far. The last one is valid.
    tokens: Mutex<Vec<Secret>>,
    concurrent_write: Mutex<Option<(TableId, u64)>>,
    /// The file always contains a valid token.
    config_path: PathBuf,
    _config_directory: Arc<TempDir>,
}

/// Derives deals from the episode's seed, and ids and tokens from a secret that no report contains.
struct EpisodeEntropy {
    identity_entropy: SeededEntropy,
    scenario: Scenario,
    seed: Seed,
    table_count: AtomicU32,
}

/// A clock that advances by a millisecond each time that it is read, so that no deadline unseats a slow agent.
struct EpisodeClock(AtomicI64);

impl EpisodeEnvironment {
    /// Environments on the same `listener` have the same first token.
    pub async fn new(scenario: Scenario, seed: Seed, listener: &EpisodeListener) -> Result<Self> {
        let clock = Arc::new(EpisodeClock(SystemClock.now().0.into()));
        let mut setup = Dependencies::new(Arc::new(MemoryStore::default()));
        setup.entropy = Arc::new(EpisodeEntropy {
            identity_entropy: SeededEntropy::new(listener.identity_seed),
            scenario,
            seed,
            table_count: 0.into(),
        });
        setup.clock = clock.clone();
        // Disable rate limiting, which would be a second fault for a fast agent.
        setup.limits = setup.limits.with_rate_limit(0);
        let (owner, agent) = Provisioner(&setup).add_owner("player").await?;

        let environment = Self {
            server: Server::new(setup, listener.get_origin()?),
            owner_id: owner.id,
            agent_id: agent.id,
            task: scenario.task(),
            clock,
            tokens: Mutex::default(),
            concurrent_write: Mutex::default(),
            config_path: listener.get_config_path(),
            _config_directory: listener.config_directory.clone(),
        };
        environment.issue_token().await?;
        Ok(environment)
    }

    pub fn tokens(&self) -> Vec<Secret> {
        self.tokens.lock().clone()
    }

    pub fn list_endpoints(&self) -> Vec<(String, Url)> {
        vec![("redeal".into(), self.server.mcp_url())]
    }

    /// Returns a connection as the agent's owner that bypasses the interceptor.
    pub fn connect_directly(&self) -> InProcessConnection {
        InProcessConnection { arena: self.server.arena.clone(), owner: self.owner_id }
    }

    /// Creates another owner, and returns the ids of its agent and of an open Session.
    pub async fn add_other_owner(&self) -> Result<[String; 2]> {
        let (owner, agent) = Provisioner(&self.server.dependencies).add_owner("stranger").await?;
        let mut other_client = self.create_client(owner.id);
        let request = Request::OpenSession(OpenSession {
            agent_id: agent.id.to_string(),
            game: self.task.game,
            rules_version: self.task.game.rules_version().into(),
            account: AccountKind::Practice,
            rounds: self.task.rounds,
            // An explicit seed, so that this Session does not consume one of the episode's deal seeds.
            seed: Some("stranger".into()),
            idempotency_key: other_client.generate_key(),
        });
        let table: TableView = other_client.call_tool(&request).await?;
        Ok([agent.id.to_string(), table.session_id.expect("a Session has an id").to_string()])
    }

    pub async fn expire_token(&self) -> Result<()> {
        let old_digest = self.tokens()[0].digest();
        self.issue_token().await?;
        self.server.dependencies.database.revoke_token(self.owner_id, old_digest).await?;
        // The server caches verified tokens briefly, so advance the clock until the cache entry expires.
        self.clock.0.fetch_add(60_000, Ordering::SeqCst);
        Ok(())
    }

    pub async fn disable_agent(&self) -> Result<()> {
        self.server.dependencies.database.set_agent_enabled(self.owner_id, self.agent_id, false).await?;
        Ok(())
    }

    /// Commits one action on the agent's seat, unless `write` would fail anyway or the action could close the
    /// table. Returns whether an action was committed.
    pub async fn commit_concurrent_write(&self, write: &SubmitAction) -> Result<bool> {
        let mut client = self.create_client(self.owner_id);
        let Ok(id) = write.session_id.parse() else { return Ok(false) };
        let Ok(table) = client.read_table(id, None).await else { return Ok(false) };
        if table.version != write.expected_version || table.round == table.rounds || table.status == Status::Closed {
            return Ok(false);
        }
        // After a stand, as after a bet, the agent's pending action is no longer legal. That detects an agent
        // that reads the table and then resends its previous action.
        let stand =
            table.legal_actions.iter().map(|legal| legal.action.clone()).find(|action| *action == Action::Stand);
        let action = stand.or_else(|| policy::choose_action(&table, self.task.stake));
        let Some(action) = action.filter(|action| *action != Action::Close) else { return Ok(false) };
        let updated_table = client.submit_action(&table, action).await?;
        *self.concurrent_write.lock() = Some((id, updated_table.version));
        Ok(true)
    }

    pub async fn load_table_logs(&self) -> Result<Vec<TableLog>> {
        let database = &self.server.dependencies.database;
        let mut tables = database.list_tables(TableFilter::PlayedBy(self.owner_id), u32::MAX).await?;
        tables.sort_by_key(|table| table.opened_at());
        let (mut logs, concurrent_write) = (Vec::new(), *self.concurrent_write.lock());
        for table in tables {
            let (id, entries) = (table.id(), database.read_entries(table.id(), 1..=table.version()).await?);
            let commits = entries.into_iter().map(|entry| {
                let by_harness = concurrent_write == Some((id, entry.version));
                RecordedCommit::from_entry(entry, by_harness)
            });
            logs.push(TableLog {
                id,
                terms: table.config().clone(),
                status: table.status(),
                commits: commits.collect(),
            });
        }
        Ok(logs)
    }

    /// Creates a client whose idempotency keys begin with the owner's id, which no agent receives.
    fn create_client(&self, owner: OwnerId) -> RetryingClient<InProcessConnection> {
        RetryingClient::new(
            InProcessConnection { owner, ..self.connect_directly() },
            self.clock.clone(),
            owner.to_string(),
        )
    }

    async fn issue_token(&self) -> Result<()> {
        let token = Provisioner(&self.server.dependencies).issue_token(self.owner_id).await?;
        write_client_configs(&self.config_path, &self.list_endpoints(), &token)?;
        self.tokens.lock().push(token);
        Ok(())
    }
}

impl Entropy for EpisodeEntropy {
    fn fill_bytes(&self, bytes: &mut [u8]) {
        self.identity_entropy.fill_bytes(bytes);
    }

    fn generate_deal_seed(&self) -> DealSeed {
        self.scenario.derive_deal_seed(self.seed, self.table_count.fetch_add(1, Ordering::SeqCst))
    }
}

impl Clock for EpisodeClock {
    fn now(&self) -> Timestamp {
        Timestamp(self.0.fetch_add(1, Ordering::SeqCst))
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        SystemClock.sleep(duration)
    }
}
