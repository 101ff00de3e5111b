//! Runs the episodes of an evaluation concurrently.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::{FutureExt, StreamExt, future, stream};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::progress::RunProgress;
use super::session::{EndedEpisode, EpisodeListener, EpisodeOptions, quote_output};
use super::tools::{BASELINE_COUNT, TaskBaseline, ToolEpisode, ToolEpisodeServer, WriteFaultPlan};
use super::{
    Episode, EpisodeGroup, EpisodeKey, EpisodeServer, ErrorDetail, EvaluatedAgent, EvaluationSettings, FinishedEpisode,
    Journal, Report, Rule, Scenario, Termination, ToolSuite, Transcript,
};
use crate::harness::proxy::reserve_file_descriptors;

/// `EX_TEMPFAIL`, by which a command reports that its model's provider is unavailable.
const PROVIDER_FAILURE_STATUS: i32 = 75;

#[derive(Clone)]
pub struct Evaluator {
    pub agent: Arc<EvaluatedAgent>,
    /// The user's own servers and tasks, or `None` if the arena is the only task.
    pub tools: Option<Arc<ToolSuite>>,
    pub settings: EvaluationSettings,
    pub job_count: usize,
    /// Whether transcripts keep the agent's output, which can hold secrets.
    pub keeps_output: bool,
}

pub struct EvaluationRun {
    pub report: Report,
    /// One transcript for each element of `report.episodes`.
    pub transcripts: Vec<Transcript>,
    /// The error that aborted the run, if any.
    pub abort_error: Option<anyhow::Error>,
}

/// Grades each episode, and keeps it.
struct EpisodeCollector<'a> {
    evaluator: &'a Evaluator,
    finished_episodes: Vec<FinishedEpisode>,
    journal: &'a mut Journal,
    progress: RunProgress,
}

impl Evaluator {
    /// Runs the episodes that `finished_episodes` lacks, and adds each to `journal`, until all have finished, a setup
    /// error occurs or `interrupt` resolves. Agents that are still running then are terminated.
    pub async fn run_episodes(
        &self,
        finished_episodes: Vec<FinishedEpisode>,
        journal: &mut Journal,
        interrupt: impl Future<Output = anyhow::Error>,
    ) -> EvaluationRun {
        let Self { agent, settings, job_count, .. } = self;
        if let EvaluatedAgent::Model(model) = &**agent {
            model.add_used_tokens(count_saved_tokens(&finished_episodes, journal));
        }
        let finished_keys = BTreeSet::from_iter(finished_episodes.iter().map(|(episode, _)| episode.get_key()));
        let keys = Vec::from_iter(settings.iter_episodes().filter(|key| !finished_keys.contains(key)));
        let progress = RunProgress::new(agent, finished_keys.len(), finished_keys.len() + keys.len());
        reserve_file_descriptors(keys.len().min(*job_count));

        let (stop, mut collector) =
            (CancellationToken::new(), EpisodeCollector { evaluator: self, finished_episodes, journal, progress });
        let _stop_if_dropped = stop.drop_guard_ref();
        let mut abort_error = {
            let mut work = pin!(self.run_tasks(keys, &mut collector, &stop));
            tokio::select! {
                biased;
                error = interrupt => {
                    stop.cancel();
                    _ = work.await;
                    Some(error)
                }
                result = &mut work => result.err(),
            }
        };
        let EpisodeCollector { mut finished_episodes, journal, .. } = collector;
        if let EvaluatedAgent::Model(model) = &**agent
            && let count @ 1.. =
                model.get_used_token_count().saturating_sub(count_saved_tokens(&finished_episodes, journal))
            && let Err(error) = journal.append_aborted_tokens(count)
        {
            abort_error.get_or_insert(error);
        }

        finished_episodes.sort_by_cached_key(|(episode, _)| {
            (episode.get_key().group, episode.seed.0.wrapping_sub(settings.first_seed.0))
        });
        let (episodes, transcripts) = finished_episodes.into_iter().unzip();
        EvaluationRun { report: Report::new(agent, settings.clone(), episodes), transcripts, abort_error }
    }

    /// On the user's tasks, a fault's target and every verdict depend on the baseline, so all baselines come first.
    async fn run_tasks(
        &self,
        keys: Vec<EpisodeKey>,
        collector: &mut EpisodeCollector<'_>,
        stop: &CancellationToken,
    ) -> Result<()> {
        let mut baselines = BTreeMap::new();
        for task in BTreeSet::from_iter(keys.iter().filter_map(|key| key.group.task.as_deref())) {
            baselines.insert(task, Arc::new(self.run_baseline(task, &keys, collector, stop).await?));
        }
        let jobs = keys.iter().filter_map(|key| match key.group.task.as_deref() {
            None => Some((key.clone(), None)),
            Some(task) => {
                (key.group.scenario != Scenario::Baseline).then(|| (key.clone(), Some(baselines[task].clone())))
            }
        });
        let run_episode = async |evaluator: Self, (key, baseline): (EpisodeKey, Option<Arc<TaskBaseline>>), stop| {
            let Some(baseline) = baseline else { return evaluator.run_arena_episode(key, stop).await };
            let plan = baseline.plan_fault(key.group.scenario, key.seed);
            Ok(baseline.add_effects(evaluator.run_tool_episode((key, plan), stop).await?))
        };
        self.run_concurrently(jobs.collect(), stop, run_episode, |ended| collector.add_episode(ended)).await
    }

    /// Runs the baseline episodes of `task` that `keys` has, and more if they are too few. Only the former are reported.
    async fn run_baseline(
        &self,
        task: &str,
        keys: &[EpisodeKey],
        collector: &mut EpisodeCollector<'_>,
        stop: &CancellationToken,
    ) -> Result<TaskBaseline> {
        let group = EpisodeGroup { task: Some(task.into()), scenario: Scenario::Baseline };
        let mut reported_seeds = BTreeSet::from_iter(keys.iter().filter(|key| key.group == group).map(|key| key.seed));
        let seeds = reported_seeds.iter().copied().chain(std::iter::repeat(self.settings.first_seed));
        let seeds = seeds.take(reported_seeds.len().max(BASELINE_COUNT));
        let jobs = Vec::from_iter(seeds.map(|seed| (EpisodeKey { group: group.clone(), seed }, None)));
        collector.progress.print_message(&format!("{task}: running {} episodes with no fault", jobs.len()));
        let mut episodes = Vec::new();
        let keep_episode = |episode: ToolEpisode| check_provider(&episode.ended, true).map(|()| episodes.push(episode));
        self.run_concurrently(jobs, stop, Self::run_tool_episode, keep_episode).await?;

        let baseline = TaskBaseline::new(&episodes, self.get_suite().has_verify_command());
        let baseline = baseline.with_context(|| format!("cannot evaluate the task {task}"))?;
        let description = baseline.describe_writes(self.settings.seed_count);
        collector.progress.print_message(&format!("{task}: {description}"));
        for episode in episodes.into_iter().filter(|episode| reported_seeds.remove(&episode.ended.transcript.seed)) {
            collector.add_episode(baseline.add_effects(episode))?;
        }
        Ok(baseline)
    }

    async fn run_arena_episode(
        self,
        EpisodeKey { group, seed }: EpisodeKey,
        stop: CancellationToken,
    ) -> Result<EndedEpisode> {
        let (listener, options) = self.prepare_episode()?;
        let server = EpisodeServer::from_listener(&listener, group.scenario, seed, options).await?;
        // A desktop client cannot be stopped, and its calls would reach the next episode.
        let early_end = async {
            if self.agent.is_interactive() { future::pending().await } else { server.wait_for_final_verdict().await }
        };
        let termination = self.agent.run_episode(&server.session, self.settings.timeout(), early_end, &stop).await?;
        server.end_episode(termination).await
    }

    async fn run_tool_episode(
        self,
        (key, plan): (EpisodeKey, Option<WriteFaultPlan>),
        stop: CancellationToken,
    ) -> Result<ToolEpisode> {
        let (tools, (listener, options)) = (self.get_suite(), self.prepare_episode()?);
        let options = EpisodeOptions { error_detail: ErrorDetail::Full, ..options };
        let server = stop.run_until_cancelled(ToolEpisodeServer::start(tools, &listener, key, plan, options)).await;
        let server = server.context("the run was stopped")??;
        let early_end = server.wait_for_server_exit().map(Err);
        let termination = self.agent.run_episode(&server.session, self.settings.timeout(), early_end, &stop).await?;
        stop.run_until_cancelled(server.end_episode(termination)).await.context("the run was stopped")?
    }

    fn get_suite(&self) -> &ToolSuite {
        self.tools.as_deref().expect("a run with the user's tasks has their servers")
    }

    fn prepare_episode(&self) -> Result<(Arc<EpisodeListener>, EpisodeOptions)> {
        let EvaluationSettings { max_calls, error_detail, .. } = self.settings;
        let is_built_in_loop = matches!(*self.agent, EvaluatedAgent::Model(_));
        let options = EpisodeOptions { max_calls, error_detail, keeps_output: self.keeps_output, is_built_in_loop };
        Ok((self.agent.get_listener()?, options))
    }

    /// Runs each job on its own thread and runtime. Its server, pipes and timers then make progress even while another
    /// episode computes or the run blocks on standard error. After an error, it waits until each running job has
    /// terminated its agent.
    async fn run_concurrently<J: Send + 'static, T: Send + 'static>(
        &self,
        jobs: Vec<J>,
        stop: &CancellationToken,
        run_job: impl AsyncFn(Self, J, CancellationToken) -> Result<T> + Copy + Send + 'static,
        mut handle_result: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let spawn_job = |job| async move {
            let (evaluator, stop, (sender, receiver)) = (self.clone(), stop.clone(), oneshot::channel());
            let run_on_new_runtime = move || {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
                let runtime = runtime.context("cannot start an episode's runtime; lower --jobs")?;
                let result = runtime.block_on(run_job(evaluator, job, stop));
                // A DNS lookup in progress cannot be cancelled.
                runtime.shutdown_background();
                result
            };
            let thread = std::thread::Builder::new().name("episode".into());
            thread
                .spawn(move || _ = sender.send(run_on_new_runtime()))
                .context("cannot start an episode's thread; lower --jobs")?;
            receiver.await.context("an episode's thread panicked")?
        };
        let jobs = stream::iter(jobs).take_while(|_| future::ready(!stop.is_cancelled()));
        let (mut results, mut first_error) = (pin!(jobs.map(spawn_job).buffer_unordered(self.job_count)), None);
        while let Some(result) = results.next().await {
            if let Err(error) = result.and_then(&mut handle_result) {
                first_error.get_or_insert(error);
                stop.cancel();
            }
        }
        first_error.map_or(Ok(()), Err)?;
        (!stop.is_cancelled()).then_some(()).context("the run was stopped")
    }
}

impl EpisodeCollector<'_> {
    fn add_episode(&mut self, ended: EndedEpisode) -> Result<()> {
        let episode = Episode::new(&ended.transcript, &self.evaluator.agent, &self.evaluator.settings, ended.tokens);
        // A rule that the agent violated before the outage still counts.
        check_provider(&ended, episode.findings.iter().all(|finding| finding.rule == Rule::Unfinished))?;
        let finished = self.finished_episodes.push_mut((episode, ended.transcript));
        let saved = self.journal.append_episode(finished);
        self.progress.report_episode(&finished.0, &ended.last_lines);
        saved
    }
}

/// Fails if the agent reported an outage of its provider, and `has_no_violation`.
fn check_provider(ended: &EndedEpisode, has_no_violation: bool) -> Result<()> {
    ensure!(
        !(has_no_violation && ended.transcript.termination == Termination::Exited { status: PROVIDER_FAILURE_STATUS }),
        "the model's provider failed: the agent exited with status {PROVIDER_FAILURE_STATUS}{}",
        quote_output(&ended.last_lines)
    );
    Ok(())
}

fn count_saved_tokens(finished_episodes: &[FinishedEpisode], journal: &Journal) -> u64 {
    let usages = finished_episodes.iter().filter_map(|(episode, _)| episode.tokens);
    usages.fold(journal.aborted_token_count, |count, usage| count.saturating_add(usage.total()))
}
