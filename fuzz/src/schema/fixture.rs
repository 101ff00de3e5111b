//! An in-memory arena fixture with `OWNER_COUNT` owners, whose initial state is identical for every input.

use std::sync::Arc;
use std::time::Duration;

use futures::executor::block_on;
use futures::future::BoxFuture;
use redeal::arena::{Arena, Dependencies, Limits, Tool, ToolResponse, verify_database};
use redeal::auth::Provisioner;
use redeal::entropy::SeededEntropy;
use redeal::ids::TableId;
use redeal::mcp::call_tool;
use redeal::store::{Agent, MemoryStore};
use redeal::table::Table;
use redeal::time::{Clock, Timestamp};
use serde_json::{Map, Value};

pub struct FuzzArena {
    dependencies: Dependencies,
    arena: Arena,
    /// One agent per owner, indexed by owner.
    agents: Vec<Agent>,
    /// The ids of all tables, in creation order.
    tables: Vec<TableId>,
    call_count: u32,
}

impl FuzzArena {
    pub const OWNER_COUNT: usize = 3;

    pub fn new() -> Self {
        let dependencies = Dependencies {
            clock: Arc::new(FrozenClock),
            entropy: Arc::new(SeededEntropy::new("schema")),
            limits: Limits { open_tables: 4, ..Limits::default() }.with_rate_limit(0),
            ..Dependencies::new(Arc::new(MemoryStore::default()))
        };
        let add_owner = |owner: usize| block_on(Provisioner(&dependencies).add_owner(&owner.to_string())).unwrap().1;
        let agents = (0..Self::OWNER_COUNT).map(add_owner).collect();
        Self { arena: Arena::new(&dependencies), dependencies, agents, tables: Vec::new(), call_count: 0 }
    }

    /// Replaces the placeholders in `arguments` with ids, versions and idempotency keys, which a fuzzer
    /// cannot guess.
    pub fn substitute_placeholders(&self, owner: usize, arguments: &Map<String, Value>) -> Value {
        let find_latest_table = |placeholder: &Value| {
            self.tables.iter().copied().rfind(|table| match table {
                TableId::Session(_) => placeholder == "$session",
                TableId::Room(_) => placeholder == "$room",
            })
        };
        let substitute = |value: &Value| -> Option<Value> {
            Some(match value.as_str()? {
                "$agent" => self.agents[owner].id.to_string().into(),
                "$other_agent" => self.agents[(owner + 1) % Self::OWNER_COUNT].id.to_string().into(),
                "$new_key" => format!("key {}", self.call_count).into(),
                "$version" => block_on(self.arena.load_table(arguments.values().find_map(find_latest_table)?))
                    .ok()?
                    .version()
                    .into(),
                _ => find_latest_table(value)?.to_string().into(),
            })
        };
        arguments
            .iter()
            .map(|(name, value)| (name.as_str(), substitute(value).unwrap_or_else(|| value.clone())))
            .collect()
    }

    pub fn call_tool(&mut self, owner: usize, tool: Tool, arguments: Map<String, Value>) -> ToolResponse {
        let response = block_on(call_tool(&self.arena, self.agents[owner].owner, tool, arguments));
        self.call_count += 1;
        let new_table_id = self.load_all_tables().iter().map(|table| table.id()).find(|id| !self.tables.contains(id));
        self.tables.extend(new_table_id);
        response
    }

    /// Returns a comparable snapshot of every table and every balance.
    pub fn take_snapshot(&self) -> impl PartialEq + use<> {
        let agents =
            self.agents.iter().map(|agent| block_on(self.dependencies.database.list_agents(agent.owner)).unwrap());
        (self.load_all_tables(), agents.collect::<Vec<_>>())
    }

    /// Replays every table, and checks the ledger.
    pub fn verify_database(&self) {
        assert_eq!(block_on(verify_database(&*self.dependencies.database)).unwrap().difference, None);
    }

    fn load_all_tables(&self) -> Vec<Arc<Table>> {
        let ids = block_on(self.dependencies.database.list_table_ids(None, u32::MAX)).unwrap();
        ids.into_iter().map(|id| block_on(self.arena.load_table(id)).unwrap()).collect()
    }
}

/// A clock whose `now` is constant, and whose `sleep` returns immediately.
struct FrozenClock;

impl Clock for FrozenClock {
    fn now(&self) -> Timestamp {
        Timestamp(0)
    }

    fn sleep(&self, _: Duration) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }
}
