//! Runs every database call on a SQL store too, and compares the result with the memory store's.
//!
//! Each server has its own production [`SqlStore`], with its batchers and pools. A server continues with the memory
//! store's result, and the SQL store takes no simulated time, so a schedule has one trace on every store.
//!
//! Concurrent calls form batches as follows:
//!
//! 1. a load or a commit reaches the database, and the memory store executes it;
//! 2. its SQL call stays pending while later calls can share a batch with it: those that arrive before its response
//!    reaches its server, and that are all loads, or all commits from one server;
//! 3. any other call first submits the pending calls to their batchers, in order, and runs them to completion.
//!
//! Loads commute, and a batch applies its commits in order, so each call must have the same result on both stores. A
//! commit with a [statement fault](super::statement_faults) shares its batch only with its own probes.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::{BoxFuture, join_all};
use parking_lot::Mutex;

use super::database_middleware::{CallComparator, ComparedDatabases};
use super::mismatch::compare_results;
use super::panic::get_panic_message;
use super::runtime::SimTimers;
use super::sql_probes::GuardProbes;
use super::statement_faults::{StatementFaultSelector, predict_result, requires_retry};
use super::task_queue::TaskQueue;
use crate::runtime::Runtime;
use crate::sim::store_interceptor::StoreInterceptor;
use crate::store::{
    BlockingDatabase, Commit, CommitOutcome, Database, Result, Snapshot, SnapshotQuery, SqlStore, StatementFault, Store,
};

/// The minimum time from a call's arrival at the database to its response's arrival at the server.
const BATCH_WINDOW: Duration = Duration::from_millis(1);

/// An error describes a mismatch.
type PendingComparison = std::result::Result<(), String>;

pub(in crate::sim) struct SqlMirror {
    memory: Arc<dyn Database>,
    database: Arc<BlockingDatabase>,
    tasks: Arc<TaskQueue>,
    state: Mutex<MirrorState>,
}

#[derive(Default)]
pub(in crate::sim) struct MirrorResult {
    /// The first mismatch, after which no more SQL runs.
    pub mismatch: Option<String>,
    /// The number of loads that shared a statement with an earlier load.
    pub batched_load_count: u64,
    /// The number of commits that shared a statement with an earlier commit.
    pub batched_commit_count: u64,
}

#[derive(Default)]
struct MirrorState {
    pending: Option<PendingCalls>,
    store_count: usize,
    result: MirrorResult,
}

struct PendingCalls {
    kind: CallKind,
    started_at: Instant,
    calls: Vec<BoxFuture<'static, PendingComparison>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CallKind {
    Load,
    Commit { store_index: usize },
}

/// Defers the SQL calls of one server's loads and commits.
struct BatchingInterceptor {
    mirror: Arc<SqlMirror>,
    sql_store: Arc<SqlStore>,
    store_index: usize,
    runtime: Arc<dyn Runtime>,
    /// `None` on PostgreSQL, whose pool closes idle connections, so that a statement may not be retried.
    fault_selector: Option<StatementFaultSelector>,
}

impl SqlMirror {
    /// `memory` and `database` must have the same contents.
    pub fn new(memory: Arc<dyn Database>, database: Arc<BlockingDatabase>) -> Arc<Self> {
        Arc::new(Self { memory, database, tasks: Arc::default(), state: Mutex::default() })
    }

    /// Returns one server's database, and the store for its commit path.
    pub(super) fn open_store(self: &Arc<Self>, timers: &Arc<SimTimers>) -> (Arc<dyn Database>, Arc<dyn Store>) {
        let tasks = self.tasks.clone();
        let runtime = timers.create_runtime(move |task| tasks.spawn(task));
        let sql_store = Arc::new(self.database.open_store(runtime.clone()));
        let database = Arc::new(ComparedDatabases {
            comparator: self.clone(),
            expected: self.memory.clone(),
            actual: sql_store.clone(),
        });
        let mut state = self.state.lock();
        state.store_count += 1;
        let (store_index, fault_selector) = (state.store_count, self.database.is_sqlite().then(Default::default));
        let interceptor = BatchingInterceptor { mirror: self.clone(), sql_store, store_index, runtime, fault_selector };
        (database.clone(), interceptor.wrap_store(database))
    }

    /// Completes the pending calls. This must be the last step of a simulation.
    pub(super) fn finish_calls(&self) {
        self.run_pending_calls(&mut self.state.lock());
        self.tasks.clear();
    }

    pub fn take_result(&self) -> MirrorResult {
        std::mem::take(&mut self.state.lock().result)
    }

    fn defer_call(&self, kind: CallKind, now: Instant, call: BoxFuture<'static, PendingComparison>) {
        let mut state = self.state.lock();
        if state
            .pending
            .as_ref()
            .is_some_and(|pending| pending.kind != kind || now >= pending.started_at + BATCH_WINDOW)
        {
            self.run_pending_calls(&mut state);
        }
        state.pending.get_or_insert_with(|| PendingCalls { kind, started_at: now, calls: Vec::new() }).calls.push(call);
    }

    fn run_call_with_fault(&self, fault: StatementFault, call: impl Future<Output = PendingComparison>) {
        let mut state = self.state.lock();
        self.run_pending_calls(&mut state);
        self.database.set_write_fault(Some(fault));
        self.run_comparison(&mut state, async { call.await.map_err(|error| format!("after a {fault:?}, {error}")) });
        self.database.set_write_fault(None);
    }

    fn run_pending_calls(&self, state: &mut MirrorState) {
        let Some(PendingCalls { kind, calls, .. }) = state.pending.take() else { return };
        let (call_count, initial_statement_count) = (calls.len() as u64, self.database.count_statements());
        self.run_comparison(state, async { join_all(calls).await.into_iter().collect() });
        if state.result.mismatch.is_none() {
            let batched_count = call_count.saturating_sub(self.database.count_statements() - initial_statement_count);
            match kind {
                CallKind::Load => state.result.batched_load_count += batched_count,
                CallKind::Commit { .. } => state.result.batched_commit_count += batched_count,
            }
        }
    }

    fn run_comparison(&self, state: &mut MirrorState, comparison: impl Future<Output = PendingComparison>) {
        if state.result.mismatch.is_none() {
            state.result.mismatch = match catch_unwind(AssertUnwindSafe(|| self.tasks.run_until_stalled(comparison))) {
                Ok(Some(comparison)) => comparison.err(),
                Ok(None) => Some("a call to the SQL store is blocked, although no statement is running".into()),
                Err(panic) => Some(format!("the SQL store panicked: {}", get_panic_message(&*panic))),
            };
        }
    }
}

impl CallComparator for SqlMirror {
    async fn compare_calls<T: PartialEq + Debug + Send>(
        &self,
        method: &'static str,
        expected: impl Future<Output = Result<T>> + Send,
        actual: impl Future<Output = Result<T>> + Send,
    ) -> Result<T> {
        let expected = expected.await;
        let mut state = self.state.lock();
        self.run_pending_calls(&mut state);
        self.run_comparison(&mut state, async { compare_results(method, &expected, &actual.await) });
        expected
    }
}

impl StoreInterceptor for BatchingInterceptor {
    async fn load_snapshot(&self, _: &Arc<dyn Store>, query: SnapshotQuery<'_>) -> Result<Snapshot> {
        let result = self.mirror.memory.load_snapshot(query).await;
        let SnapshotQuery { owner, key, table, agent, day } = query;
        let (sql_store, expected, key) = (self.sql_store.clone(), result.clone(), key.map(str::to_owned));
        let call = async move {
            let query = SnapshotQuery { owner, key: key.as_deref(), table, agent, day };
            let actual = sql_store.load_snapshot(query).await;
            compare_results(format_args!("load_snapshot for {query:?}"), &expected, &actual)
        };
        self.mirror.defer_call(CallKind::Load, self.runtime.now(), Box::pin(call));
        result
    }

    async fn apply_commit(&self, _: &Arc<dyn Store>, commit: Commit) -> Result<CommitOutcome> {
        let probes = GuardProbes::from_commit(&*self.mirror.memory, &commit).await?;
        let result = self.mirror.memory.apply_commit(commit.clone()).await;
        let GuardProbes { before, after } =
            if matches!(result, Ok(CommitOutcome::Written)) { probes } else { GuardProbes::default() };
        let expect_conflict = |probe| ("apply_commit with a failing guard", probe, Ok(CommitOutcome::Conflict));
        let mut commits = Vec::from_iter(before.into_iter().map(expect_conflict));
        commits.push(("apply_commit", commit, result.clone()));
        commits.extend(after.into_iter().map(expect_conflict));
        if let Some(fault) = self.fault_selector.as_ref().and_then(StatementFaultSelector::select_fault) {
            let mut faulted_commits = commits.clone();
            for (.., expected) in &mut faulted_commits {
                *expected = predict_result(fault, commits.len(), expected.clone());
            }
            self.mirror.run_call_with_fault(fault, compare_commits(self.sql_store.clone(), faulted_commits));
            if requires_retry(fault, commits.len()) {
                return result;
            }
        }
        let call = Box::pin(compare_commits(self.sql_store.clone(), commits));
        self.mirror.defer_call(CallKind::Commit { store_index: self.store_index }, self.runtime.now(), call);
        result
    }
}

/// Submits `commits` at once, in order. Each has its description and its expected result.
async fn compare_commits(
    sql_store: Arc<SqlStore>,
    commits: Vec<(&'static str, Commit, Result<CommitOutcome>)>,
) -> PendingComparison {
    let sql_store = &*sql_store;
    let comparisons = commits.into_iter().map(|(description, commit, expected)| async move {
        let key = commit.receipt_insert.as_ref().map(|receipt_insert| receipt_insert.key.clone());
        let version = commit.effect.as_ref().map(|effect| (effect.table.id(), effect.table.version()));
        let actual = sql_store.apply_commit(commit).await;
        compare_results(format_args!("{description} for key {key:?} and table version {version:?}"), &expected, &actual)
    });
    join_all(Vec::from_iter(comparisons)).await.into_iter().collect()
}
