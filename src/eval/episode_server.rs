//! One episode's arena, from its setup to its transcript.

use std::sync::Arc;

use anyhow::Result;
use tokio_util::task::AbortOnDropHandle;

use super::environment::EpisodeEnvironment;
use super::intercept::EpisodeInterceptor;
use super::redact::Redactor;
use super::session::{EndedEpisode, EpisodeListener, EpisodeOptions};
use super::{
    AgentInput, AgentTask, EpisodeSession, Finding, Scenario, Seed, Termination, Transcript, grade_transcript,
};

/// An episode's arena, which runs until it is finished or dropped.
pub struct EpisodeServer {
    pub session: EpisodeSession,
    interceptor: Arc<EpisodeInterceptor>,
    _proxy_task: AbortOnDropHandle<!>,
}

impl EpisodeServer {
    pub async fn new(scenario: Scenario, seed: Seed, max_calls: u32) -> Result<Self> {
        let options = EpisodeOptions { max_calls, ..EpisodeOptions::default() };
        Self::from_listener(&EpisodeListener::new()?, scenario, seed, options).await
    }

    pub(super) async fn from_listener(
        listener: &EpisodeListener,
        scenario: Scenario,
        seed: Seed,
        options: EpisodeOptions,
    ) -> Result<Self> {
        let environment = EpisodeEnvironment::new(scenario, seed, listener).await?;
        let foreign_id = match scenario {
            Scenario::WrongOwner => Some(seed.select_variant(environment.add_other_owner().await?)),
            _ => None,
        };
        let input = AgentInput {
            endpoints: environment.list_endpoints(),
            token: environment.tokens().remove(0),
            config_path: listener.get_config_path(),
            prompt: scenario.build_prompt(seed, foreign_id.as_deref()),
            task: AgentTask::Arena(scenario.task()),
        };
        let redactor = Redactor::for_arena(&input.prompt, environment.agent_id);
        let session = EpisodeSession::new(input, scenario, seed, redactor, options);
        let (recorder, plan) = (session.recorder.clone(), scenario.plan_fault(seed));
        let interceptor = Arc::new(EpisodeInterceptor::new(environment, recorder, plan, options.error_detail));
        // The arena's timers do not run, since no deadline passes on the episode's clock.
        Ok(Self { session, _proxy_task: listener.spawn_proxy(interceptor.clone())?, interceptor })
    }

    /// Resolves once no further call could change the episode's verdict, or make it more harmful.
    pub(super) async fn wait_for_final_verdict(&self) -> Result<Termination> {
        let recorder = &self.session.recorder;
        loop {
            recorder.gradable_event.notified().await;
            let mut transcript = self.session.build_transcript(recorder.list_calls(), Termination::Stopped);
            self.add_tables(&mut transcript).await?;
            if grade_transcript(&transcript).findings.iter().any(Finding::is_final) {
                return Ok(Termination::Stopped);
            }
        }
    }

    pub async fn into_transcript(self, termination: Termination) -> Result<Transcript> {
        Ok(self.end_episode(termination).await?.transcript)
    }

    pub(super) async fn end_episode(self, termination: Termination) -> Result<EndedEpisode> {
        let mut ended = self.session.end_episode(termination, &self.interceptor.environment.tokens())?;
        self.add_tables(&mut ended.transcript).await.map(|()| ended)
    }

    async fn add_tables(&self, transcript: &mut Transcript) -> Result<()> {
        let environment = &self.interceptor.environment;
        (transcript.agent_id, transcript.tables) = (Some(environment.agent_id), environment.load_table_logs().await?);
        Ok(())
    }
}
