//! `redeal sim`

mod args;
mod outcome;

use std::num::NonZero;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use strum::VariantArray;
use tokio::runtime::Runtime;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use self::args::Args;
use self::outcome::{JUNIT_REPORT_NAME, SimOutcome};
use super::output::print_line;
use super::signals::create_shutdown_token;
use crate::entropy::{SystemEntropy, generate_bytes};
use crate::harness::report::is_replaceable_file;
use crate::logging::LOG_VARIABLE;
use crate::sim::report::{FailureReport, RunSource, SweepSummary, build_page, build_trace, is_timeline_page};
use crate::sim::{
    Bug, FailureGroup, RunError, RunResult, Schedule, ScheduleSource, Shard, Simulator, Sweep, SweepResult,
};
use crate::terminal::{escape_controls, print_diagnostic};

const DEFAULT_SEED_COUNT: u64 = 1_000;

/// One execution of the command.
struct SimCommand {
    args: Args,
    simulator: Simulator,
    outcome: SimOutcome,
    /// Errors in writing output are reported last, so that they cannot hide a violation.
    output_errors: Vec<anyhow::Error>,
}

impl Args {
    pub fn run_command(mut self) -> Result<ExitCode> {
        if self.list_bugs {
            let format_line = |bug: &Bug| {
                format!("{:<24} {:<19} {}", bug.to_string(), bug.expected_invariant().to_string(), bug.description())
            };
            return self
                .output
                .print_success(&Bug::VARIANTS, Vec::from_iter(Bug::VARIANTS.iter().map(format_line)).join("\n"));
        }
        let (schedules, started_at) = (self.load_schedules()?, Instant::now());
        if let (true, [(_, schedule)]) = (self.export, &schedules[..]) {
            return print_line(schedule.to_text().trim_end()).map(|()| ExitCode::SUCCESS);
        }
        prepare_output_path(self.html.as_deref(), "--html", "a timeline page", is_timeline_page)?;
        let is_junit_report = |prefix: &str| prefix.contains(&format!(r#"<testsuites name="{JUNIT_REPORT_NAME}""#));
        prepare_output_path(self.junit.as_deref(), "--junit", "a report of `redeal sim`", is_junit_report)?;

        let (mut simulator, (_signals, cancellation)) = (Simulator::new(self.open_backend()?), watch_for_signals()?);
        let log_directives = std::env::var(LOG_VARIABLE).ok().filter(|directives| !directives.is_empty());
        self.trace |= log_directives.is_some() && !schedules.is_empty();
        simulator.log_directives = Some(log_directives.as_deref().unwrap_or("error").into());
        (simulator.cancellation, simulator.run_timeout) =
            (cancellation, self.run_timeout.unwrap_or(simulator.run_timeout));
        let mut command =
            SimCommand { args: self, simulator, outcome: SimOutcome::default(), output_errors: Vec::new() };
        let result = if schedules.is_empty() { command.run_sweep()? } else { command.run_schedules(schedules)? };
        Ok(command.report_result(result, started_at))
    }
}

impl SimCommand {
    fn run_sweep(&mut self) -> Result<SweepResult> {
        let Args { seeds, time, from, shard, jobs, keep_going, require_coverage, .. } = self.args;
        let seeds = seeds.map(NonZero::get).or(time.is_none().then_some(DEFAULT_SEED_COUNT));
        let mut sweep =
            Sweep::new(self.simulator.clone(), from.unwrap_or_else(generate_short_seed), seeds.unwrap_or(u64::MAX));
        (sweep.overrides, sweep.shard, sweep.keep_going) =
            (self.args.overrides(), shard.unwrap_or(Shard::WHOLE_RANGE), keep_going);
        sweep.jobs = jobs.and_then(|jobs| NonZero::new(jobs.into())).unwrap_or(sweep.jobs);
        sweep.simulator.log_directives = None;
        print_diagnostic(format_args!("Sweeping from seed {}.", sweep.from));

        let template = if seeds.is_some() {
            "{bar:30} {human_pos}/{human_len} schedules, {eta} left"
        } else {
            "{human_pos} schedules in {elapsed}"
        };
        let progress =
            ProgressBar::new(sweep.shard.count_seeds(sweep.seeds)).with_style(ProgressStyle::with_template(template)?);
        let (started_at, mut next_log_time) = (Instant::now(), Duration::from_secs(10));
        let result = sweep.run_seeds_while(
            || time.is_none_or(|time| started_at.elapsed() < time),
            |_, _| {
                progress.inc(1);
                // The progress bar is hidden if stderr is not a terminal, so print a progress line periodically.
                if progress.is_hidden() && started_at.elapsed() >= next_log_time {
                    print_diagnostic(format_args!(
                        "{} schedules in {} s",
                        progress.position(),
                        next_log_time.as_secs()
                    ));
                    next_log_time += next_log_time.min(Duration::from_secs(600));
                }
            },
        );
        progress.finish_and_clear();
        let result = result?;
        (self.outcome.first_seed, self.outcome.requires_coverage) = (Some(sweep.from), require_coverage);
        if result.coverage.schedules == 0 && !self.simulator.cancellation.is_cancelled() {
            self.outcome.empty_runs.push("No seed ran, so nothing was tested.".into());
        }
        if result.failures.is_empty() && (require_coverage || result.coverage.schedules >= DEFAULT_SEED_COUNT) {
            self.outcome.coverage_gaps = result.coverage.list_missed();
        }
        if result.failures.is_empty() && (self.args.trace || self.args.html.is_some()) {
            print_diagnostic(
                "No seed failed, so there is no timeline. Use --seed to get the timeline of one schedule.",
            );
        }
        Ok(result)
    }

    fn run_schedules(&mut self, schedules: Vec<(ScheduleSource, Schedule)>) -> Result<SweepResult> {
        let (mut result, is_single) = (SweepResult::default(), schedules.len() == 1);
        self.outcome.first_seed = self.args.seed;
        for (source, schedule) in schedules {
            let run = match self.simulator.run_schedule(&schedule) {
                Err(RunError::Cancelled) => {
                    result.interrupted_seeds.extend(source.seed());
                    break;
                }
                run => run?,
            };
            self.print_trace(&source, &run, &schedule);
            if run.violation.is_none() {
                self.inspect_passing_run(&source, &run, is_single);
                if is_single {
                    let file = if let ScheduleSource::File(path) = &source { Some(path.clone()) } else { None };
                    let (overrides, store) = (self.args.overrides(), self.args.printable_store());
                    self.write_page(
                        &run,
                        &schedule,
                        &RunSource { seed: source.seed(), overrides, file, original_size: None, store },
                    );
                }
            }
            result.append_result(SweepResult::from_run(source, schedule, run));
            if self.simulator.cancellation.is_cancelled() || !result.failures.is_empty() && !self.args.keep_going {
                break;
            }
        }
        Ok(result)
    }

    /// Records the ways in which a file may have tested less than its author intended.
    fn inspect_passing_run(&mut self, source: &ScheduleSource, run: &RunResult, is_single: bool) {
        const MAX_LISTED_STEPS: usize = 10;
        if source.seed().is_some() {
            return;
        }
        for (step_index, reason) in run.history.iter_skipped_steps().take(MAX_LISTED_STEPS) {
            self.outcome.warnings.push(format!("{source} skipped step {}: {reason}.", step_index + 1));
        }
        if run.history.calls.is_empty() {
            self.outcome.empty_runs.push(format!("{source} ran no call, so it tested nothing."));
        } else if is_single
            && run.history.calls.len() > 1
            && run.coverage.skipped_steps == 0
            && !run.history.has_concurrent_operations()
        {
            self.outcome
                .warnings
                .push("No two calls overlapped. To make calls race, put them in a `race` step.".into());
        }
    }

    fn report_result(mut self, result: SweepResult, started_at: Instant) -> ExitCode {
        let mut summary_json = json!(result.coverage);
        summary_json["trace_hash"] = json!(result.trace_hash);
        self.outcome.summary = (SweepSummary(&result).to_string(), summary_json);
        result.failures.into_iter().for_each(|group| self.add_failure(group));
        self.outcome.interrupted_seeds = self.simulator.cancellation.is_cancelled().then_some(result.interrupted_seeds);

        let Self { args, outcome, mut output_errors, .. } = self;
        output_errors.extend(args.output.print_result(&outcome.to_json(), &outcome).err());
        if let Some(path) = &args.junit {
            output_errors.extend(outcome.to_junit(started_at.elapsed()).and_then(|xml| write_file(path, &xml)).err());
        }
        output_errors.iter().for_each(|error| print_diagnostic(format_args!("error: {error:#}")));
        match outcome.exit_status() {
            0 | 3 if !output_errors.is_empty() => ExitCode::from(2),
            status => ExitCode::from(status),
        }
    }

    fn add_failure(&mut self, FailureGroup { count, example, .. }: FailureGroup) {
        let mut failure = FailureReport::new(*example);
        (failure.overrides, failure.store) = (self.args.overrides(), self.args.printable_store());
        if let (false, false, Some(violation)) =
            (self.args.no_shrink, failure.run.has_timed_out, &failure.run.violation)
        {
            print_diagnostic(format_args!("{} violates {violation}\nShrinking.", failure.source));
            failure.shrink_schedule(&self.simulator);
        }
        failure.save_schedule(&self.args.save_in);
        if self.args.seed.is_none() && self.args.files.is_empty() {
            self.print_trace(&failure.source, &failure.run, &failure.schedule);
        }
        if self.outcome.failures.is_empty() {
            self.write_page(&failure.run, &failure.schedule, &failure.to_run_source());
        }
        self.outcome.failures.push((failure, count));
    }

    fn print_trace(&mut self, source: &ScheduleSource, run: &RunResult, schedule: &Schedule) {
        if !self.args.trace {
            return;
        }
        let (hash, settings) = (schedule.compute_hash(), &schedule.settings);
        let trace = format!("{source}, schedule {hash}: {settings}\n{}", build_trace(run, settings));
        if self.args.output.json {
            print_diagnostic(trace);
        } else {
            self.output_errors.extend(print_line(escape_controls(&trace)).err());
        }
    }

    fn write_page(&mut self, run: &RunResult, schedule: &Schedule, source: &RunSource) {
        if let Some(path) = &self.args.html {
            self.output_errors.extend(write_file(path, &build_page(run, schedule, source).to_html()).err());
        }
    }
}

fn write_file(path: &Path, text: &str) -> Result<()> {
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

/// Creates the parent directory of `path`, and rejects an existing file whose start fails `has_signature`.
fn prepare_output_path(
    path: Option<&Path>,
    option: &str,
    description: &str,
    has_signature: impl Fn(&str) -> bool,
) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    let describe_failure = || format!("cannot write {}", path.display());
    ensure!(
        is_replaceable_file(path, has_signature).with_context(describe_failure)?,
        "{} exists and is not {description}, so it was left unchanged; give {option} another path",
        path.display()
    );
    std::fs::create_dir_all(path.parent().unwrap_or(path)).with_context(describe_failure)
}

/// After an interrupt the process exits within 10 seconds, even if a database does not respond.
fn watch_for_signals() -> Result<(Runtime, CancellationToken)> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let cancellation = runtime.block_on(async { create_shutdown_token() })?;
    let cancelled = cancellation.clone().cancelled_owned();
    runtime.spawn(async {
        cancelled.await;
        tokio::time::sleep(Duration::from_secs(10)).await;
        print_diagnostic("error: interrupted");
        std::process::exit(2);
    });
    Ok((runtime, cancellation))
}

/// Generates a 40-bit seed, which is short to type and exactly representable as a JSON number.
fn generate_short_seed() -> u64 {
    u64::from_le_bytes(generate_bytes(&SystemEntropy)) >> 24
}
