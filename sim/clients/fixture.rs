//! The owners of a run, and their direct database operations, which are those of an operator's tools.

use std::sync::Arc;
use std::time::Duration;

use crate::arena::Dependencies;
use crate::auth::Provisioner;
use crate::games::Points;
use crate::ids::{AccountId, AgentId, OwnerId};
use crate::sim::history::VersionSnapshot;
use crate::sim::schedule::{AGENTS_PER_OWNER, Schedule, ScheduleSettings, get_owner_name};
use crate::store::{Agent, Owner, TableFilter};
use crate::table::Table;

/// A real database may be restarting, so calls are retried. A simulated one never fails these calls.
const MAX_DATABASE_ATTEMPTS: usize = 600;

pub struct OwnerFixtures {
    pub owners: Vec<OwnerFixture>,
    pub(in crate::sim) setup: Dependencies,
    pub(super) settings: ScheduleSettings,
}

/// An owner's initial state.
pub struct OwnerFixture {
    pub id: OwnerId,
    pub agents: Vec<Agent>,
    pub first_token: Arc<str>,
}

impl OwnerFixtures {
    /// Creates the owners that `schedule` refers to. Their names are unique, so runs can share a database.
    pub async fn create_owners(setup: Dependencies, schedule: &Schedule) -> Self {
        let mut fixtures = Self { owners: Vec::new(), setup, settings: schedule.settings.clone() };
        for index in 0..schedule.count_owners() {
            let (entropy, database) = (&*fixtures.setup.entropy, &fixtures.setup.database);
            let id = OwnerId::random(entropy);
            let build_agent = |number| Agent {
                id: AgentId::random(entropy),
                owner: id,
                name: format!("{}'s agent {number}", get_owner_name(index)).into(),
                enabled: true,
                account: AccountId::random(entropy),
                ranked_balance: Points::new(schedule.settings.bankroll.into()),
            };
            let (owner, agents) =
                (Owner { id, name: id.to_string() }, Vec::from_iter((1..=AGENTS_PER_OWNER).map(build_agent)));
            fixtures.retry_until_success(|| database.add_owner(&owner, &agents[0])).await;
            for (existing_count, agent) in agents.iter().enumerate().skip(1) {
                // With this limit, a retry adds nothing if the first attempt was committed.
                fixtures.retry_until_success(|| database.add_agent(agent, existing_count as u32 + 1)).await;
            }
            fixtures.owners.push(OwnerFixture { id, agents, first_token: "".into() });
            fixtures.owners[index].first_token = fixtures.issue_token(index).await;
        }
        fixtures
    }

    pub(in crate::sim) async fn issue_token(&self, owner: usize) -> Arc<str> {
        let registry = Provisioner(&self.setup);
        self.retry_until_success(|| registry.issue_token(self.owners[owner].id)).await.expose_secret().into()
    }

    pub(in crate::sim) async fn set_enabled(&self, owner: usize, agent: usize, enabled: bool) {
        let OwnerFixture { id, agents, .. } = &self.owners[owner];
        self.retry_until_success(|| self.setup.database.set_agent_enabled(*id, agents[agent].id, enabled)).await;
    }

    pub(in crate::sim) async fn read_versions(&self, owner: usize) -> VersionSnapshot {
        let tables = self.list_owner_tables(owner).await;
        VersionSnapshot { owner, versions: tables.iter().map(|table| (table.id(), table.version())).collect() }
    }

    /// Returns every table at which one of the owners has ever had a seat.
    pub(in crate::sim) async fn list_tables(&self) -> Vec<Arc<Table>> {
        let mut tables = Vec::new();
        for owner in 0..self.owners.len() {
            tables.extend(self.list_owner_tables(owner).await);
        }
        tables.sort_by_key(|table| table.id());
        tables.dedup_by_key(|table| table.id());
        tables
    }

    async fn list_owner_tables(&self, owner: usize) -> Vec<Arc<Table>> {
        self.retry_until_success(|| {
            self.setup.database.list_tables(TableFilter::PlayedBy(self.owners[owner].id), u32::MAX)
        })
        .await
    }

    pub(in crate::sim) async fn retry_until_success<T, E: std::fmt::Display, F>(
        &self,
        database_call: impl Fn() -> F,
    ) -> T
    where
        F: Future<Output = Result<T, E>>,
    {
        for _ in 1..MAX_DATABASE_ATTEMPTS {
            if let Ok(value) = database_call().await.map_err(drop) {
                return value;
            }
            self.setup.clock.sleep(Duration::from_millis(100)).await;
        }
        database_call()
            .await
            .unwrap_or_else(|error| panic!("a database call failed {MAX_DATABASE_ATTEMPTS} times: {error}"))
    }
}
