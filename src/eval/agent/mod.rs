//! The four kinds of agent: a command, a model, a reference agent and an interactive client.

mod command;
mod interactive;
mod model;
mod reference;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::FutureExt;
use tokio_util::sync::CancellationToken;

pub use command::CommandAgent;
pub use interactive::InteractiveAgent;
pub(super) use model::read_prompt;
pub use model::{ModelAgent, ModelApi, ModelOptions};
pub use reference::ReferenceAgent;

use super::session::EpisodeListener;
use super::{EpisodeSession, Termination, quote_arguments};

pub enum EvaluatedAgent {
    Command(CommandAgent),
    Model(ModelAgent),
    Reference(ReferenceAgent),
    Interactive(InteractiveAgent),
}

impl EvaluatedAgent {
    pub fn is_interactive(&self) -> bool {
        matches!(self, Self::Interactive(_))
    }

    /// Returns the arguments of `redeal eval` that select this agent, as reports save them. A placeholder
    /// replaces each part that could contain a secret.
    pub fn format_redacted_arguments(&self) -> String {
        self.format_arguments(false)
    }

    /// Returns the arguments that select this agent without placeholders. Print them only to a terminal.
    pub fn format_unredacted_arguments(&self) -> String {
        self.format_arguments(true)
    }

    fn format_arguments(&self, is_unredacted: bool) -> String {
        let arguments = match self {
            Self::Command(command) => command.list_arguments(is_unredacted),
            Self::Model(model) => model.list_arguments(is_unredacted),
            Self::Reference(reference) => vec!["--agent".into(), reference.to_string()],
            Self::Interactive(_) => vec!["--attach".into()],
        };
        quote_arguments(arguments.iter().map(String::as_str))
    }

    pub(super) fn get_listener(&self) -> Result<Arc<EpisodeListener>> {
        match self {
            Self::Interactive(interactive) => Ok(interactive.listener.clone()),
            _ => EpisodeListener::new().map(Arc::new),
        }
    }

    /// Runs the agent until it ends, a limit is reached or `early_end` resolves. An `Err` is a setup error or a cancellation by `stop`, never a failure
    /// of the agent. When this returns, no process that the agent started is running.
    pub(super) async fn run_episode(
        &self,
        session: &EpisodeSession,
        timeout: Duration,
        early_end: impl Future<Output = Result<Termination>>,
        stop: &CancellationToken,
    ) -> Result<Termination> {
        let output = &session.output;
        let interruption = async {
            tokio::select! {
                () = stop.cancelled() => Err(anyhow!("the run was stopped")),
                () = session.recorder.call_limit_exceeded.cancelled() => Ok(Termination::CallLimitExceeded),
                result = early_end => result,
                // A model agent enforces its own deadline, to distinguish a slow agent from an unresponsive provider.
                () = tokio::time::sleep(timeout), if !matches!(self, Self::Model(_)) => Ok(Termination::TimedOut),
            }
        };
        let episode = match self {
            Self::Command(command) => return command.run_episode(&session.input, &output.tail, interruption).await,
            Self::Reference(reference) => reference.run_episode(&session.input).boxed_local(),
            Self::Interactive(interactive) => interactive.run_episode(session).boxed_local(),
            Self::Model(model) => model.run_episode(&session.input, timeout, output).boxed_local(),
        };
        tokio::select! {
            biased;
            termination = interruption => termination,
            termination = episode => termination,
        }
    }
}
