//! Runs one schedule and checks its invariants. Seeds, files, proptest and libFuzzer all use this entry point.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::backend::Backend;
use super::cluster::{ClusterConfig, SqlMirror, simulate_schedule};
use super::coverage::CoverageCounters;
use super::final_state::FinalState;
use super::history::History;
use super::invariant_kind::Invariant;
use super::invariants::{ReplayedRun, Violation};
use super::run_result::RunResult;
use super::schedule::Schedule;
use super::store_interceptor::StoreDecorator;
use super::watchdog::{RunFailure, WatchedRun};
use crate::store::{BlockingDatabase, OpenError, Store};

/// About a thousand times a typical run.
pub const DEFAULT_RUN_TIMEOUT: Duration = Duration::from_secs(20);

type CustomCheck = Arc<dyn Fn(&History, &FinalState) -> Result<(), String> + Send + Sync>;

/// How schedules are run and checked. The default uses each schedule's own store, and the built-in invariants.
#[derive(Clone)]
pub struct Simulator {
    pub backend: Arc<Backend>,
    /// The wall-clock limit for a simulation and its checks. A run that exceeds it violates `liveness`.
    pub run_timeout: Duration,
    /// If set, the arena's `tracing` events that match these directives are recorded in the history.
    pub log_directives: Option<Arc<str>>,
    /// When this token is cancelled, a run in progress is abandoned.
    pub cancellation: CancellationToken,
    store_decorator: Option<StoreDecorator>,
    custom_checks: Vec<(&'static str, CustomCheck)>,
}

/// The reason that a run has no result. It says nothing about the code under test.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("the temporary database failed")]
    Database(#[from] OpenError),
    #[error("the database did not respond within the run's timeout")]
    DatabaseTimeout,
    #[error("seed {0} could not be run")]
    Seed(u64, #[source] Box<RunError>),
    #[error("cannot start a run's thread")]
    Thread(#[from] std::io::Error),
    #[error("interrupted")]
    Cancelled,
}

/// Runs a schedule with the default [`Simulator`]. Panics if the host fails.
pub fn run_schedule(schedule: &Schedule) -> RunResult {
    Simulator::default().run_schedule(schedule).expect("a run on an in-memory database has a result")
}

impl Default for Simulator {
    fn default() -> Self {
        Self::new(Backend::default())
    }
}

impl Simulator {
    pub fn new(backend: Backend) -> Self {
        Self {
            backend: backend.into(),
            run_timeout: DEFAULT_RUN_TIMEOUT,
            log_directives: None,
            cancellation: CancellationToken::new(),
            store_decorator: None,
            custom_checks: Vec::new(),
        }
    }

    /// Adds [`Invariant::Custom`], which is checked after the built-in ones. `check` returns the violation's message.
    pub fn with_invariant(
        mut self,
        name: &'static str,
        check: impl Fn(&History, &FinalState) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.custom_checks.push((name, Arc::new(check)));
        self
    }

    /// Makes each server's arena use the store that `create_store` returns. It is called whenever a server starts,
    /// with that server's connection to the shared database, which has the latency and the faults.
    pub fn with_store(self, create_store: impl Fn(Arc<dyn Store>) -> Arc<dyn Store> + Send + Sync + 'static) -> Self {
        Self { store_decorator: Some(Arc::new(create_store)), ..self }
    }

    /// A failure of the host is an error, and never a violation.
    pub fn run_schedule(&self, schedule: &Schedule) -> Result<RunResult, RunError> {
        let mut has_sql_database = false;
        let run = self.backend.with_database(schedule.settings.store, |sql_database| {
            has_sql_database = sql_database.is_some();
            let result = self.run_with_watchdog(schedule, sql_database);
            let is_reusable = result.as_ref().is_ok_and(|run| run.violation.is_none());
            (result, is_reusable)
        })??;
        if run.has_timed_out && has_sql_database {
            let memory_run = self.run_with_watchdog(schedule, None)?;
            return memory_run.has_timed_out.then_some(memory_run).ok_or(RunError::DatabaseTimeout);
        }
        Ok(run)
    }

    fn run_with_watchdog(
        &self,
        schedule: &Schedule,
        sql_database: Option<Arc<BlockingDatabase>>,
    ) -> Result<RunResult, RunError> {
        let (watched_run, simulator, schedule) = (Arc::<WatchedRun>::default(), self.clone(), schedule.clone());
        let run_and_check = move || simulator.simulate_and_check(&schedule, sql_database);
        let mut run = match watched_run.watch_function(self.run_timeout, &self.cancellation, run_and_check)? {
            Ok(run) => run,
            Err(RunFailure::Cancelled) => return Err(RunError::Cancelled),
            Err(failure) => RunResult {
                history: watched_run
                    .recorder
                    .get()
                    .and_then(|recorder| recorder.try_take_history())
                    .unwrap_or_default(),
                coverage: CoverageCounters { schedules: 1, ..CoverageCounters::default() },
                has_timed_out: matches!(failure, RunFailure::TimedOut),
                ..RunResult::default()
            },
        };
        run.panic = watched_run.first_panic.get().cloned();
        let timeout_message = || {
            let timeout = humantime::format_duration(self.run_timeout);
            format!("the run did not finish in {timeout} of wall-clock time, so it has a deadlock or an endless loop")
        };
        let message = run.panic.as_ref().map(ToString::to_string).or_else(|| run.has_timed_out.then(timeout_message));
        if let Some(message) = message {
            let last_pending =
                run.history.deliveries.iter().rfind(|delivery| run.has_timed_out && delivery.response.is_none());
            let deliveries = Vec::from_iter(last_pending.map(|delivery| delivery.id));
            run.violation = Some(Violation { deliveries, ..Violation::new(Invariant::Liveness, message) });
        }
        run.is_customized = self.store_decorator.is_some() || !self.custom_checks.is_empty();
        Ok(run)
    }

    fn simulate_and_check(&self, schedule: &Schedule, sql_database: Option<Arc<BlockingDatabase>>) -> RunResult {
        let config = ClusterConfig { log_directives: self.log_directives.clone(), ..self.create_config() };
        let sql_mirror = sql_database.map(|sql_database| SqlMirror::new(config.database.clone(), sql_database));
        let entropy_draws = config.entropy_draws.clone();
        let (history, final_state) =
            simulate_schedule(schedule, ClusterConfig { sql_mirror: sql_mirror.clone(), ..config });
        let mirror_result = sql_mirror.map_or_default(|sql_mirror| sql_mirror.take_result());
        let mut coverage = CoverageCounters::from_run(schedule, &history, &final_state);
        coverage.add_reached("batched_load", mirror_result.batched_load_count);
        coverage.add_reached("batched_commit", mirror_result.batched_commit_count);
        // The watchdog reports a checker's panic. Catching it here keeps the history for the report.
        let check_run = AssertUnwindSafe(|| {
            self.find_violation(schedule, &history, &final_state, &entropy_draws.lock(), &mut coverage)
        });
        let mismatch = mirror_result.mismatch.map(|message| Violation::new(Invariant::Replay, message));
        let violation = catch_unwind(check_run).unwrap_or_default().or(mismatch);
        RunResult { history, final_state, coverage, violation, ..RunResult::default() }
    }

    fn find_violation(
        &self,
        schedule: &Schedule,
        history: &History,
        final_state: &FinalState,
        entropy_draws: &[Vec<u8>],
        coverage: &mut CoverageCounters,
    ) -> Option<Violation> {
        let run = match ReplayedRun::check_stored_state(&schedule.settings, history, final_state) {
            Ok(run) => run,
            Err(violation) => return Some(violation),
        };
        let violation = run.check_responses().and_then(|()| run.check_seeds_independent(entropy_draws)).err();
        // A response that is incorrect only for some hidden cards is a leak, which takes precedence.
        let suspect_delivery = violation.as_ref().and_then(|violation| match violation.invariant {
            Invariant::Legality | Invariant::Replay => violation.deliveries.last().copied(),
            _ => None,
        });
        if violation.is_none() || suspect_delivery.is_some() {
            for deal in run.generate_alternate_deals(suspect_delivery) {
                let config = ClusterConfig {
                    house: deal.house(),
                    stop_index: Some(deal.stop_index),
                    earlier_responses: history.deliveries.iter().map(|delivery| delivery.response.clone()).collect(),
                    ..self.create_config()
                };
                if let Err(leak) = deal.compare_histories(&simulate_schedule(schedule, config).0) {
                    return Some(leak);
                }
                coverage.add_reached("alternate_deal", deal.changes_dealt_card().into());
            }
        }
        violation.or_else(|| {
            self.custom_checks.iter().find_map(|(name, check)| {
                check(history, final_state).err().map(|message| Violation::new(Invariant::Custom(name), message))
            })
        })
    }

    fn create_config(&self) -> ClusterConfig {
        ClusterConfig { store_decorator: self.store_decorator.clone(), ..ClusterConfig::default() }
    }
}
