//! The simulated cluster: production servers on madsim's nodes and clock, and the network between them and the clients.
//!
//! madsim only schedules tasks and provides time. Every fault is in the schedule, so deleting one step does not change
//! the other steps' faults.

mod account_order;
mod clock;
mod database_middleware;
mod deal_bias;
mod entropy;
mod final_phase;
mod host;
mod log_capture;
mod mismatch;
mod network;
mod oauth_flow;
mod outage_status;
mod panic;
mod runtime;
mod server_process;
mod sql_mirror;
mod sql_probes;
mod statement_faults;
mod store_faults;
mod task_queue;
mod token_cache;
mod tokio_bridge;
mod transport;

#[cfg(test)]
mod tests;

use std::pin::pin;
use std::sync::Arc;

use futures::future::select;
use madsim::runtime::Runtime;
use parking_lot::Mutex;

pub(super) use sql_mirror::SqlMirror;

use self::clock::SimClock;
use self::deal_bias::BiasedEntropy;
use self::entropy::RecordingEntropy;
use self::network::SimCluster;
use self::runtime::SimTimers;
use super::clients::{OwnerFixtures, WorkloadRunner};
use super::final_state::FinalState;
use super::history::{DeliveryResponse, History, HistoryRecorder};
use super::schedule::{LATEST_RULES_VERSION, Schedule};
use super::store_interceptor::StoreDecorator;
use super::watchdog::WatchedRun;
use crate::arena::Dependencies;
use crate::entropy::SeededEntropy;
use crate::store::{Database, MemoryStore};
use crate::table::{FairHouse, House};

/// The inputs of a simulation, other than its schedule.
pub(super) struct ClusterConfig {
    pub database: Arc<dyn Database>,
    /// The store behind `database`, which a test can wrap. It names the guard that rejects a commit.
    pub memory_store: Arc<MemoryStore>,
    /// If set, it must mirror `database`.
    pub sql_mirror: Option<Arc<SqlMirror>>,
    pub house: Arc<dyn House>,
    /// If set, the simulation stops after this many events.
    pub stop_index: Option<usize>,
    /// The responses of an earlier run of the schedule, by delivery.
    pub earlier_responses: Vec<Option<Arc<DeliveryResponse>>>,
    pub store_decorator: Option<StoreDecorator>,
    /// If set, the `tracing` events that match these directives are recorded.
    pub log_directives: Option<Arc<str>>,
    /// Receives each output of the entropy source.
    pub entropy_draws: Arc<Mutex<Vec<Vec<u8>>>>,
}

/// A whole run on an empty memory store.
impl Default for ClusterConfig {
    fn default() -> Self {
        let memory_store = Arc::new(MemoryStore::default());
        Self {
            database: memory_store.clone(),
            memory_store,
            sql_mirror: None,
            house: Arc::new(FairHouse),
            stop_index: None,
            earlier_responses: Vec::new(),
            store_decorator: None,
            log_directives: None,
            entropy_draws: Arc::default(),
        }
    }
}

/// Runs `schedule`. The final state is empty if `config.stop_index` is set.
pub(super) fn simulate_schedule(schedule: &Schedule, config: ClusterConfig) -> (History, FinalState) {
    let watched_run = WatchedRun::get_current();
    let run_simulation = || {
        watched_run.into_iter().for_each(WatchedRun::enter_simulation);
        let mut runtime = Runtime::with_seed_and_config(schedule.settings.entropy.into(), Default::default());
        runtime.set_allow_system_thread(true);
        runtime.block_on(run_phases(schedule, config))
    };
    // madsim seeds the iteration order of hash maps only on a thread that has not created one yet.
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("redeal-cluster".into()).spawn_scoped(scope, run_simulation);
        thread
            .expect("spawning the simulation thread failed")
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

async fn run_phases(schedule: &Schedule, config: ClusterConfig) -> (History, FinalState) {
    let ClusterConfig {
        database,
        memory_store,
        sql_mirror,
        house,
        stop_index,
        earlier_responses,
        store_decorator,
        log_directives,
        entropy_draws,
    } = config;
    let settings = &schedule.settings;
    let recorder =
        Arc::new(HistoryRecorder::new(Arc::new(SimClock::without_skew())).with_earlier_responses(earlier_responses));
    if let Some(watched_run) = WatchedRun::get_current() {
        _ = watched_run.recorder.set(recorder.clone());
    }
    let log_guard = log_directives.map(|directives| log_capture::capture_events(&directives, recorder.clone()));
    // Outside the servers no call waits for a timeout, so these timers are not driven.
    let timers = SimTimers::new(SimClock::without_skew());
    let (database, store) = match &sql_mirror {
        Some(sql_mirror) => sql_mirror.open_store(&timers),
        None => (database.clone(), database as _),
    };
    let setup = Dependencies {
        store,
        database,
        clock: Arc::new(SimClock::without_skew()),
        runtime: timers.create_runtime(|task| _ = madsim::task::spawn(task)),
        entropy: Arc::new(BiasedEntropy {
            source: RecordingEntropy {
                source: SeededEntropy::new(settings.entropy.to_le_bytes()),
                draws: entropy_draws,
            },
            bias: settings.deal_bias,
        }),
        house,
        limits: settings.limits(),
        allows_superseded_ranked_rules: settings.max_rules_version < LATEST_RULES_VERSION,
        uses_table_cache: settings.table_cache,
    };
    let fixtures = Arc::new(OwnerFixtures::create_owners(setup, schedule).await);
    let cluster = SimCluster::start(
        schedule,
        fixtures.clone(),
        recorder.clone(),
        memory_store,
        sql_mirror.clone(),
        store_decorator,
    );
    let runner = WorkloadRunner::new(Arc::new(cluster.clone()), recorder.clone(), fixtures.clone());

    let phases = async {
        runner.run_workload(&schedule.steps).await;
        cluster.wait_until_idle().await;
        runner.resolve_indeterminate_mutations().await;
        runner.read_final_views().await;
        cluster.wait_until_idle().await;
        // The mirror records a probe's mismatch or error.
        if sql_mirror.is_some() {
            _ = sql_probes::probe_tables(&fixtures).await.and(sql_probes::probe_listings(&fixtures).await);
        }
        final_phase::advance_until_tables_close(&cluster).await;
        if sql_mirror.is_some() {
            _ = sql_probes::probe_listings(&fixtures).await;
        }
    };
    select(pin!(phases), pin!(recorder.wait_for_event_count(stop_index))).await;
    drop(log_guard);
    let history = recorder.take_history();
    cluster.shut_down().await;
    let final_state = if stop_index.is_none() {
        FinalState::capture_snapshot(&fixtures, &history).await
    } else {
        FinalState::default()
    };
    sql_mirror.iter().for_each(|sql_mirror| sql_mirror.finish_calls());
    (history, final_state)
}
