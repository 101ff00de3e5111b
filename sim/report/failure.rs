//! The report of a failure: the violated invariant, the minimal steps, and the commands that reproduce it.

use std::fmt::{self, Display, Formatter};
use std::io;
use std::path::{Path, PathBuf};

use super::page::{RunSource, format_override_flags, iter_overrides, quote_path};
use super::timeline::build_brief_timeline;
use crate::harness::report::save_unique_file;
use crate::sim::{FailedRun, Invariant, Overrides, RunResult, Schedule, ScheduleSource, Simulator, shrink_schedule};

pub struct FailureReport {
    pub source: ScheduleSource,
    /// The overrides that were applied to the source's schedule.
    pub overrides: Overrides,
    /// The argument of `--store`, with a placeholder for a URL, or `None` for the memory store.
    pub store: Option<&'static str>,
    pub invariant: Invariant,
    /// The smallest failing schedule so far, and its run.
    pub schedule: Schedule,
    pub run: RunResult,
    /// The path of `schedule`, once it is saved.
    pub file: Option<io::Result<PathBuf>>,
    /// The hash of the schedule before shrinking.
    pub original_hash: String,
    original_size: usize,
}

impl FailureReport {
    pub fn new(FailedRun { source, schedule, run }: FailedRun) -> Self {
        let invariant = run.violated_invariant().expect("a failed run has a violation");
        let (original_hash, original_size) = (schedule.compute_hash(), schedule.size());
        let (overrides, store, file) = Default::default();
        Self { source, overrides, store, invariant, schedule, run, file, original_hash, original_size }
    }

    /// Shrinks the schedule while the same assertion fails, until `simulator` is cancelled. Each candidate of a run that
    /// timed out would take as long, so that run is not shrunk, and any candidate's timeout ends the search.
    pub fn shrink_schedule(&mut self, simulator: &Simulator) {
        let (mut has_timed_out, failure_site) = (self.run.has_timed_out, get_failure_site(&self.run));
        self.schedule = shrink_schedule(&self.schedule, self.invariant, |candidate| {
            let should_run = !has_timed_out && !simulator.cancellation.is_cancelled();
            let run = should_run.then(|| simulator.run_schedule(candidate))?.ok()?;
            has_timed_out = run.has_timed_out;
            let is_same_failure = !has_timed_out
                && run.violated_invariant() == Some(self.invariant)
                && get_failure_site(&run) == failure_site;
            is_same_failure.then(|| {
                self.run = run;
                self.invariant
            })
        });
    }

    pub fn save_schedule(&mut self, directory: &Path) {
        let name = self.invariant.to_string().replace(|character: char| !character.is_alphanumeric(), "_");
        let stem = format!("{name}-{}", self.schedule.compute_hash());
        self.file = Some(save_unique_file(directory, &stem, &self.schedule.to_text()));
    }

    pub fn saved_path(&self) -> Option<&Path> {
        self.file.as_ref()?.as_deref().ok()
    }

    pub fn to_run_source(&self) -> RunSource {
        RunSource {
            seed: self.source.seed(),
            overrides: self.overrides,
            file: self.saved_path().map(Into::into),
            original_size: Some(self.original_size),
            store: self.store,
        }
    }

    fn write_commands(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.run.is_customized {
            writeln!(
                f,
                "This run has a custom invariant or store, which `redeal sim` lacks. To rerun it, pass this to"
            )?;
            return write!(
                f,
                "`Schedule::from_text`, and the result to your `Simulator`:\n{}",
                self.schedule.to_text()
            );
        }
        let store_flag = self.store.map_or_default(|store| format!(" --store {store}"));
        let store_variable = self.store.map_or_default(|store| format!(" REDEAL_STORE={store}"));
        match &self.file {
            Some(Ok(file)) => {
                // cargo runs a test in the package's root, whatever the shell's working directory is.
                let absolute_path = quote_path(&std::path::absolute(file).unwrap_or(file.clone()));
                let file = quote_path(file);
                writeln!(f, "To rerun it once, on your working tree or with this binary:")?;
                writeln!(
                    f,
                    "  REDEAL_FILE={absolute_path}{store_variable} REDEAL_NO_SHRINK=1 cargo test --test sim sweep"
                )?;
                writeln!(f, "  redeal sim {file}{store_flag} --no-shrink --html timeline.html")?;
                writeln!(f, "To keep it as a regression test:\n  cp {file} corpus/schedules/")?;
            }
            Some(Err(error)) => {
                writeln!(f, "The schedule could not be saved ({error}). Its content is:\n{}", self.schedule.to_text())?;
            }
            None => writeln!(f, "The schedule is:\n{}", self.schedule.to_text())?,
        }
        let (Some(seed), hash) = (self.source.seed(), &self.original_hash) else { return Ok(()) };
        let variables: String = iter_overrides(self.overrides)
            .map(|(name, value)| format!(" REDEAL_{}={value}", name.to_uppercase()))
            .collect();
        writeln!(f, "To start again from the seed, if it still generates the schedule with this hash:")?;
        writeln!(
            f,
            "  REDEAL_SEED={seed} REDEAL_SCHEDULE_HASH={hash}{variables}{store_variable} cargo test --test sim sweep"
        )?;
        writeln!(
            f,
            "  redeal sim --seed {seed} --schedule-hash {hash}{}{store_flag}",
            format_override_flags(self.overrides)
        )
    }
}

/// Returns the location of the panic, or else of the assertion that failed.
fn get_failure_site(run: &RunResult) -> Option<String> {
    let panic_location = run.panic.as_ref().map(|panic| panic.location.clone());
    panic_location.or_else(|| Some(run.violation.as_ref()?.assertion.to_string()))
}

impl Display for FailureReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (settings, size) = (&self.schedule.settings, self.schedule.size());
        writeln!(f, "{} violates {}.", self.source, self.invariant)?;
        if size < self.original_size {
            writeln!(f, "Shrunk from {} steps to {size}, on {settings}:\n", self.original_size)?;
        } else {
            writeln!(f, "Its {size} steps, on {settings}:\n")?;
        }
        writeln!(f, "{}", build_brief_timeline(&self.run, settings))?;
        if let Some(violation) = &self.run.violation {
            writeln!(f, "{violation}\n")?;
        }
        if let Some(panic) = &self.run.panic {
            writeln!(f, "Backtrace:\n{}", panic.format_backtrace())?;
        }
        self.write_commands(f)
    }
}
