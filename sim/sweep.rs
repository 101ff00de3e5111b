//! Runs many seeds in parallel. The result does not depend on the thread count.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc;

use super::{CoverageCounters, Invariant, Overrides, RunError, RunResult, Schedule, ScheduleSource, Shard, Simulator};
use crate::digest::Digest;

/// The thread of a run that timed out cannot be stopped, so even `keep_going` ends at this many.
const MAX_TIMEOUT_COUNT: usize = 8;

pub struct Sweep {
    pub simulator: Simulator,
    pub from: u64,
    /// The length of the range of seeds, of which `shard` selects a part.
    pub seeds: u64,
    pub shard: Shard,
    pub jobs: NonZero<usize>,
    pub overrides: Overrides,
    /// Whether to continue after a failure.
    pub keep_going: bool,
}

/// The combined result of consecutive runs, in seed order.
pub struct SweepResult {
    pub coverage: CoverageCounters,
    pub trace_hash: Digest,
    /// One group for each violated invariant, in order of its first failure.
    pub failures: Vec<FailureGroup>,
    /// The seeds that were running when the simulator was cancelled. They are not counted.
    pub interrupted_seeds: Vec<u64>,
    timeout_count: usize,
}

/// The failures of one invariant.
pub struct FailureGroup {
    pub invariant: Invariant,
    pub count: u64,
    /// The first failure.
    pub example: Box<FailedRun>,
}

pub struct FailedRun {
    pub source: ScheduleSource,
    pub schedule: Schedule,
    pub run: RunResult,
}

impl Sweep {
    /// Creates a sweep with one thread per core and no overrides, which stops at its first failure.
    pub fn new(simulator: Simulator, from: u64, seeds: u64) -> Self {
        let jobs = std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN);
        Self {
            simulator,
            from,
            seeds,
            shard: Shard::WHOLE_RANGE,
            jobs,
            overrides: Overrides::default(),
            keep_going: false,
        }
    }

    pub fn run_seeds(&self) -> Result<SweepResult, RunError> {
        self.run_seeds_while(|| true, |_, _| {})
    }

    /// Starts seeds while `should_continue` returns `true`. `on_result` gets each seed's own result, in seed order.
    pub fn run_seeds_while(
        &self,
        should_continue: impl Fn() -> bool + Sync,
        mut on_result: impl FnMut(u64, &SweepResult),
    ) -> Result<SweepResult, RunError> {
        let mut simulator = self.simulator.clone();
        simulator.cancellation = self.simulator.cancellation.child_token();
        let (next_index, seed_count, is_stopping) =
            (AtomicU64::new(0), self.shard.count_seeds(self.seeds), AtomicBool::new(false));
        let take_index = || {
            let may_start = !is_stopping.load(Relaxed) && !simulator.cancellation.is_cancelled() && should_continue();
            may_start.then(|| next_index.fetch_add(1, Relaxed)).filter(|&index| index < seed_count)
        };
        let run_index = |index| {
            let result = self.run_seed(&simulator, self.shard.get_seed(self.from, index));
            // A lower seed may still be running, and then this result waits for it.
            is_stopping
                .fetch_or(!self.keep_going && result.as_ref().is_ok_and(|run| !run.failures.is_empty()), Relaxed);
            (index, result)
        };
        std::thread::scope(|scope| {
            let _abandon_runs = simulator.cancellation.drop_guard_ref();
            let (sender, receiver) = mpsc::sync_channel(self.jobs.get());
            for sender in std::iter::repeat_n(sender, seed_count.min(self.jobs.get() as u64) as usize) {
                let mut results = std::iter::from_fn(&take_index).map(&run_index);
                scope.spawn(move || results.try_for_each(|result| sender.send(result).map_err(drop)));
            }
            let (mut total, mut reorder_buffer, mut expected_index) = (SweepResult::default(), BTreeMap::new(), 0);
            for (index, result) in receiver {
                reorder_buffer.insert(index, result);
                while let Some(result) = reorder_buffer.remove(&expected_index) {
                    let seed = self.shard.get_seed(self.from, expected_index);
                    expected_index += 1;
                    match result {
                        Err(RunError::Cancelled) => total.interrupted_seeds.push(seed),
                        Err(error) => return Err(RunError::Seed(seed, error.into())),
                        Ok(result) => {
                            on_result(seed, &result);
                            total.append_result(result);
                        }
                    }
                    if !total.failures.is_empty() && (!self.keep_going || total.timeout_count >= MAX_TIMEOUT_COUNT) {
                        return Ok(total);
                    }
                }
            }
            Ok(total)
        })
    }

    pub fn generate_schedule(&self, seed: u64) -> Schedule {
        self.overrides.apply_to_schedule(Schedule::from_seed(seed))
    }

    fn run_seed(&self, simulator: &Simulator, seed: u64) -> Result<SweepResult, RunError> {
        let schedule = self.generate_schedule(seed);
        let run = simulator.run_schedule(&schedule)?;
        if simulator.cancellation.is_cancelled() && run.violation.is_none() {
            return Err(RunError::Cancelled);
        }
        Ok(SweepResult::from_run(ScheduleSource::Seed(seed), schedule, run))
    }
}

/// The result of no runs, with a zero for every counter.
impl Default for SweepResult {
    fn default() -> Self {
        Self::new(CoverageCounters::with_all_names(), Digest::default())
    }
}

impl SweepResult {
    fn new(coverage: CoverageCounters, trace_hash: Digest) -> Self {
        Self { coverage, trace_hash, failures: Vec::new(), interrupted_seeds: Vec::new(), timeout_count: 0 }
    }

    pub fn from_run(source: ScheduleSource, schedule: Schedule, mut run: RunResult) -> Self {
        let mut result = Self::new(std::mem::take(&mut run.coverage), run.history.compute_hash());
        result.timeout_count = run.has_timed_out.into();
        if let Some(invariant) = run.violated_invariant() {
            result.failures.push(FailureGroup {
                invariant,
                count: 1,
                example: FailedRun { source, schedule, run }.into(),
            });
        }
        result
    }

    /// The first run's hash is used unchanged, so `--seed S` and a sweep of that one seed have the same hash.
    pub fn append_result(&mut self, next: Self) {
        self.trace_hash =
            if self.coverage.schedules == 0 { next.trace_hash } else { self.trace_hash.chain_bytes(next.trace_hash.0) };
        self.coverage += &next.coverage;
        self.timeout_count += next.timeout_count;
        for group in next.failures {
            match self.failures.iter_mut().find(|earlier| earlier.invariant == group.invariant) {
                Some(earlier) => earlier.count += group.count,
                None => self.failures.push(group),
            }
        }
    }
}
