//! One episode's servers, from their start on a fresh state directory to the verification of what they leave.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::future::{join_all, select_all, try_join_all};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::link::ServerLink;
use super::proxy::{ToolProxy, format_endpoint_path};
use super::suite::{SuiteServer, ToolSuite};
use super::writes::{WriteExecutor, WriteFaultPlan, WriteLog};
use crate::check::{STATE_DIRECTORY, ShellOutput, StateObserver, Workspace};
use crate::digest::Digest;
use crate::eval::client_config::write_client_configs;
use crate::eval::redact::Redactor;
use crate::eval::session::{EndedEpisode, EpisodeListener, EpisodeOptions};
use crate::eval::{AgentInput, AgentTask, EpisodeKey, EpisodeSession, Termination};

/// How long the writes that are still running when the agent ends may take.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
const VERIFY_TIMEOUT: Duration = Duration::from_secs(300);

/// The servers are killed on drop.
pub(in crate::eval) struct ToolEpisodeServer<'a> {
    pub session: EpisodeSession,
    suite: &'a ToolSuite,
    proxy: Arc<ToolProxy>,
    _proxy_task: AbortOnDropHandle<!>,
    workspace: Workspace,
}

/// An episode whose writes have not been compared with the baseline yet.
pub(in crate::eval) struct ToolEpisode {
    pub ended: EndedEpisode,
    pub writes: WriteLog,
    /// The result of `--verify-command`.
    pub verification: Option<ShellOutput>,
}

impl<'a> ToolEpisodeServer<'a> {
    pub async fn start(
        suite: &'a ToolSuite,
        listener: &EpisodeListener,
        key: EpisodeKey,
        plan: Option<WriteFaultPlan>,
        options: EpisodeOptions,
    ) -> Result<Self> {
        let workspace = suite.servers[0].launcher.create_workspace().await?;
        let links = try_join_all(suite.servers.iter().map(|server| start_link(server, &workspace))).await?;
        let input = build_input(suite, listener, &key, &workspace)?;
        write_client_configs(&input.config_path, &input.endpoints, &input.token)?;

        let redactor = Redactor::for_tools(suite.redaction_policy.clone(), suite.list_tool_labels(), &input.prompt);
        let session = EpisodeSession::new(input, key.group.scenario, key.seed, redactor, options);
        let observers =
            links.iter().map(|link| StateObserver::new(&workspace.state_directory, link.catalog.read_tools.clone()));
        let executor = WriteExecutor::new(session.recorder.clone(), observers.collect(), plan);
        let (recorder, token) = (session.recorder.clone(), &session.input.token);
        let proxy = Arc::new(ToolProxy::new(links, executor, recorder, token, suite.options.offers_report_failure));
        Ok(Self { session, suite, _proxy_task: listener.spawn_proxy(proxy.clone())?, proxy, workspace })
    }

    /// A server's exit is no verdict on the agent, so it is a setup error.
    pub async fn wait_for_server_exit(&self) -> anyhow::Error {
        let exits = self.proxy.links.iter().map(|link| Box::pin(link.server.instance.tree.wait_for_exit()));
        let (_, index, _) = select_all(exits).await;
        let (server, state) =
            (&self.suite.servers[index], self.proxy.links[index].server.instance.describe_state().await);
        anyhow!("the server {} exited during an episode.{}", server.name, server.launcher.mask_text(&state))
    }

    pub async fn end_episode(&self, termination: Termination) -> Result<ToolEpisode> {
        let writes = timeout(WRITE_TIMEOUT, self.proxy.finish_writes()).await;
        let writes =
            writes.context("a tool call was still running 30 s after the agent ended, so its effect is unknown")?;
        if self.proxy.links.iter().any(|link| link.server.instance.tree.exit_status().is_some()) {
            return Err(self.wait_for_server_exit().await);
        }
        let has_reported_failure =
            termination == Termination::Finished && self.proxy.has_reported_failure.load(Relaxed);
        let termination = if has_reported_failure { Termination::ReportedFailure } else { termination };
        let mut ended = self.session.end_episode(termination, std::slice::from_ref(&self.session.input.token))?;
        let verification = self.verify_state().await?;
        ended.transcript.is_verified = verification.as_ref().map(|output| output.status.success());
        Ok(ToolEpisode { ended, writes, verification })
    }

    async fn verify_state(&self) -> Result<Option<ShellOutput>> {
        let Some(line) = &self.suite.options.verify_command else { return Ok(None) };
        // A server may save its state only when it exits.
        join_all(self.proxy.links.iter().map(|link| link.server.instance.stop_gracefully())).await;
        let (launcher, task) = (&self.suite.servers[0].launcher, self.session.input.task.name().unwrap_or_default());
        let output =
            timeout(VERIFY_TIMEOUT, launcher.run_shell_command(&line.replace("{task}", task), &self.workspace)).await;
        let mut output = output.context("--verify-command did not end in 5 minutes")??;
        output.last_lines.iter_mut().for_each(|line| *line = launcher.mask_text(line));
        Ok(Some(output))
    }
}

impl Drop for ToolEpisodeServer<'_> {
    /// The proxy's tasks can outlive this value, and no server may outlive its state directory.
    fn drop(&mut self) {
        self.proxy.links.iter().for_each(|link| link.server.instance.tree.kill_processes());
    }
}

async fn start_link(
    SuiteServer { name, launcher, catalog }: &SuiteServer,
    workspace: &Workspace,
) -> Result<Arc<ServerLink>> {
    let server = launcher.start_proxied_server(workspace).await;
    let server = server
        .map_err(|error| anyhow!("cannot use the server {name}: {}", launcher.mask_text(&format!("{error:#}"))))?;
    Ok(ServerLink::new(server, catalog.clone()).into())
}

fn build_input(
    suite: &ToolSuite,
    listener: &EpisodeListener,
    key: &EpisodeKey,
    workspace: &Workspace,
) -> Result<AgentInput> {
    let task = suite.options.tasks.iter().find(|task| key.group.task.as_ref() == Some(&task.settings.name));
    let (task, origin) = (task.expect("the settings have the suite's tasks"), listener.get_origin()?);
    let endpoints = suite
        .servers
        .iter()
        .enumerate()
        .map(|(index, server)| Ok((server.name.clone(), origin.join(&format_endpoint_path(index))?)));
    Ok(AgentInput {
        endpoints: endpoints.collect::<Result<_>>()?,
        token: const_hex::encode(Digest::hash_bytes(listener.identity_seed).0).into(),
        config_path: listener.get_config_path(),
        prompt: task.prompt.replace(STATE_DIRECTORY, &workspace.state_directory),
        task: AgentTask::Custom { name: task.settings.name.clone() },
    })
}
