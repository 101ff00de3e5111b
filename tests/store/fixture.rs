//! A new database for each backend, and builders of commits, with which a test can make any guard fail.

use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures::FutureExt;
use redeal::digest::Digest;
use redeal::entropy::{Entropy, SeededEntropy};
use redeal::error::ErrorCode;
use redeal::games::{Action, Flow, Game, Points, Seat};
use redeal::ids::{AccountId, AgentId, OwnerId, TableId};
use redeal::store::{
    Agent, BalanceChange, Commit, CommitOutcome, Database, Effect, IfMissing, MemoryStore, Owner, Receipt,
    ReceiptInsert, RejectedRequest, SeatAssignment, Snapshot, SnapshotQuery, SqlStore, TempDatabase,
};
use redeal::table::{
    AccountKind, Actor, FairHouse, INITIAL_RANKED_BALANCE, Move, Player, Table, TableConfig, TransitionContext,
    TransitionResult,
};
use redeal::time::Timestamp;

/// Generates a test of each listed function for each backend.
macro_rules! test_on_every_store {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            test_on_store!(memory, Memory, $test);
            test_on_store!(sqlite, Sqlite, $test);
            test_on_store!(#[ignore = "needs PostgreSQL"] postgres, Postgres, $test);
        }
    )+};
}

macro_rules! test_on_sql_stores {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            test_on_store!(sqlite, Sqlite, $test);
            test_on_store!(#[ignore = "needs PostgreSQL"] postgres, Postgres, $test);
        }
    )+};
}

macro_rules! test_on_store {
    ($(#[$attribute:meta])* $name:ident, $backend:ident, $test:ident) => {
        #[tokio::test(flavor = "multi_thread")]
        $(#[$attribute])*
        async fn $name() {
            crate::fixture::StoreFixture::run_test(crate::fixture::StoreBackend::$backend, super::$test).await;
        }
    };
}

pub const NOW: Timestamp = Timestamp(1_800_000_001_234);

#[derive(Clone, Copy)]
pub enum StoreBackend {
    Memory,
    Sqlite,
    Postgres,
}

pub struct StoreFixture {
    pub database: Arc<dyn Database>,
    /// The same database through separate connections, as a second server accesses it.
    pub second_database: Arc<dyn Database>,
    pub address: String,
    pub entropy: SeededEntropy,
    key_count: AtomicU64,
}

pub async fn open_store(address: &str) -> Arc<SqlStore> {
    SqlStore::open(&address.parse().unwrap(), IfMissing::Fail).await.unwrap().into()
}

impl StoreFixture {
    pub fn new(database: Arc<dyn Database>, other: Arc<dyn Database>, address: &str) -> Self {
        Self {
            database,
            second_database: other,
            address: address.into(),
            entropy: SeededEntropy::new("store"),
            key_count: AtomicU64::new(0),
        }
    }

    pub async fn run_test(backend: StoreBackend, test: impl AsyncFnOnce(&Self)) {
        let temp_database = match backend {
            StoreBackend::Memory => {
                let database = Arc::new(MemoryStore::default());
                return test(&Self::new(database.clone(), database, "")).await;
            }
            StoreBackend::Sqlite => TempDatabase::create_sqlite().await.unwrap(),
            StoreBackend::Postgres => crate::common::create_postgres_database().await,
        };
        let fixture =
            Self::new(temp_database.store.clone(), open_store(&temp_database.address).await, &temp_database.address);
        let result = AssertUnwindSafe(test(&fixture)).catch_unwind().await;
        drop(fixture);
        temp_database.drop_database().await.unwrap();
        result.unwrap_or_else(|panic| resume_unwind(panic));
    }

    /// Builds an agent without storing it.
    pub fn build_agent(&self, owner: OwnerId, name: &str) -> Agent {
        let (id, account) = (AgentId::random(&self.entropy), AccountId::random(&self.entropy));
        Agent { id, owner, name: name.into(), enabled: true, account, ranked_balance: INITIAL_RANKED_BALANCE }
    }

    pub fn build_owner(&self, name: &str) -> (Owner, Agent) {
        let owner = Owner { id: OwnerId::random(&self.entropy), name: name.into() };
        let agent = self.build_agent(owner.id, name);
        (owner, agent)
    }

    /// Stores a new owner, and returns its first agent.
    pub async fn create_agent(&self, name: &str) -> Agent {
        let (owner, agent) = self.build_owner(name);
        assert!(self.database.add_owner(&owner, &agent).await.unwrap());
        agent
    }

    /// Builds a receipt insert with an unused idempotency key.
    pub fn build_receipt_insert(&self, owner: OwnerId) -> ReceiptInsert {
        let key = format!("key '{}\"\\", self.key_count.fetch_add(1, Ordering::Relaxed));
        let response = format!("{{\"ré\": {key:?}}}").into();
        let receipt = Receipt {
            fingerprint: Digest::hash_bytes(&key),
            response,
            is_error: false,
            created_at: NOW,
            rejection: None,
        };
        ReceiptInsert { owner, key, receipt, quota: None }
    }

    /// Builds the receipt insert of a rejection at `table`. Tests identify it by `expected_version`.
    pub fn build_rejection(
        &self,
        owner: OwnerId,
        table: TableId,
        version: u64,
        expected_version: u64,
    ) -> ReceiptInsert {
        let attempt = RejectedRequest {
            version,
            tool: "submit_action".into(),
            code: ErrorCode::VersionConflict,
            expected_version: Some(expected_version),
            action: Some(Action::Hit),
            omitted_action_bytes: None,
            balance: None,
        };
        let insert = self.build_receipt_insert(owner);
        ReceiptInsert {
            receipt: Receipt { is_error: true, rejection: Some((table, attempt)), ..insert.receipt },
            ..insert
        }
    }

    pub fn build_open_effect(&self, agent: &Agent, config: TableConfig, now: Timestamp) -> Effect {
        let id = TableId::random(config.game.flow(), &self.entropy);
        let change =
            Table::open(id, config, self.entropy.generate_deal_seed(), build_player(agent), build_context(now));
        Effect { seat_assignment: Some(build_seat_assignment(agent, 100)), ..build_effect(agent, change) }
    }

    /// Stores a new practice Session.
    pub async fn create_session(&self, agent: &Agent) -> Arc<Table> {
        self.commit_effect(self.build_open_effect(agent, build_config(Game::Baccarat, AccountKind::Practice), NOW))
            .await
    }

    pub async fn commit_effect(&self, effect: Effect) -> Arc<Table> {
        let table = effect.table.clone();
        assert_eq!(self.apply_commit(None, Some(effect)).await, CommitOutcome::Written);
        table
    }

    pub async fn apply_commit(&self, insert: Option<ReceiptInsert>, effect: Option<Effect>) -> CommitOutcome {
        self.database.apply_commit(Commit { receipt_insert: insert, effect }).await.unwrap()
    }

    pub async fn load_snapshot(&self, query: SnapshotQuery<'_>) -> Snapshot {
        self.second_database.load_snapshot(query).await.unwrap()
    }

    pub async fn load_table(&self, id: TableId) -> Option<Arc<Table>> {
        self.load_snapshot(SnapshotQuery { table: Some(id), ..SnapshotQuery::default() }).await.table
    }

    /// Loads the snapshot of `agent` and its owner.
    pub async fn load_account(&self, agent: &Agent) -> Snapshot {
        let day = Some(NOW.day());
        self.load_snapshot(SnapshotQuery {
            owner: Some(agent.owner),
            agent: Some(agent.id),
            day,
            ..SnapshotQuery::default()
        })
        .await
    }

    pub async fn load_receipt(&self, insert: &ReceiptInsert) -> Option<Receipt> {
        self.load_snapshot(SnapshotQuery {
            owner: Some(insert.owner),
            key: Some(&insert.key),
            ..SnapshotQuery::default()
        })
        .await
        .receipt
    }
}

pub fn build_config(game: Game, account: AccountKind) -> TableConfig {
    let room = game.flow() == Flow::Room;
    let (seats, turn_seconds) = (if room { 2 } else { 1 }, room.then_some(120));
    TableConfig { game, rules_version: "1".into(), account, rounds: 1000, seats, house_bots: 0, turn_seconds }
}

fn build_player(agent: &Agent) -> Player {
    Player { owner: agent.owner, agent: agent.id, account: agent.account }
}

fn build_context(now: Timestamp) -> TransitionContext<'static> {
    TransitionContext { house: &FairHouse, now, ranked_balance: Some(INITIAL_RANKED_BALANCE) }
}

fn build_effect(agent: &Agent, TransitionResult { table, entries }: TransitionResult) -> Effect {
    let (released, scores) = Default::default();
    Effect {
        table: table.into(),
        cached_table: None,
        transition_time: NOW,
        entries,
        agent: Some(agent.id),
        balance: None,
        seat_assignment: None,
        released_owners: released,
        scores,
    }
}

pub fn build_seat_assignment(agent: &Agent, max_open: u32) -> SeatAssignment {
    SeatAssignment { owner: agent.owner, agent: agent.id, max_open_tables: max_open }
}

pub fn build_balance_change(agent: &Agent, from: i64, to: i64) -> Option<BalanceChange> {
    Some(BalanceChange { agent: agent.id, from: Points::new(from), to: Points::new(to) })
}

pub fn build_move_effect(agent: &Agent, table: &Table, action: Move, now: Timestamp) -> Effect {
    let (seat, _) = table.find_seat(agent.owner).unwrap();
    build_effect(agent, table.apply_move(Actor::Agent { seat }, action, build_context(now)).unwrap())
}

/// Builds the effect of the first legal action of seat 0.
pub fn build_action_effect(agent: &Agent, table: &Table) -> Effect {
    let action = table.state().list_legal_actions(Seat(0), Some(INITIAL_RANKED_BALANCE)).remove(0).action;
    build_move_effect(agent, table, Move::Action(action), NOW)
}

/// Builds the effect of closing a Session, or of leaving a Room.
pub fn build_leave_effect(agent: &Agent, table: &Table) -> Effect {
    let action = if table.id().flow() == Flow::Room { Action::Leave } else { Action::Close };
    Effect { released_owners: vec![agent.owner], ..build_move_effect(agent, table, Move::Action(action), NOW) }
}

pub fn build_join_effect(agent: &Agent, table: &Table) -> Effect {
    let change =
        table.seat_player(table.state().free_seat().unwrap(), build_player(agent), build_context(NOW)).unwrap();
    Effect { seat_assignment: Some(build_seat_assignment(agent, 100)), ..build_effect(agent, change) }
}
