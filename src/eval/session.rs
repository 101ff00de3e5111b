//! The agent's side of an episode, on the arena or on the user's tools: its input, its calls and its output.

use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::agent_output::AgentOutput;
use super::client_config::ClientConfig;
use super::recorder::CallRecorder;
use super::redact::Redactor;
use super::transcript::FORMAT;
use super::{AgentTask, ErrorDetail, RecordedCall, Scenario, Seed, Termination, TokenUsage, Transcript};
use crate::auth::Secret;
use crate::client::HttpConnection;
use crate::entropy::{SystemEntropy, generate_bytes};
use crate::harness::proxy::{Interceptor, serve_http};
use crate::harness::report::mask_secrets;

const OUTPUT_TAIL_LINE_COUNT: usize = 10;

/// The complete input of an agent for one episode.
#[derive(Debug, Clone)]
pub struct AgentInput {
    /// Each server's name and URL. There is at least one.
    pub endpoints: Vec<(String, Url)>,
    pub token: Secret,
    /// The path of an `mcp.json`, which is rewritten with a new token if `token` expires.
    pub config_path: PathBuf,
    pub prompt: String,
    pub task: AgentTask,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct EpisodeOptions {
    pub max_calls: u32,
    pub error_detail: ErrorDetail,
    pub keeps_output: bool,
    pub is_built_in_loop: bool,
}

/// A port, the seed of a token, and the directory of an `mcp.json`.
/// Consecutive episodes on one listener appear to a client as one server.
pub(super) struct EpisodeListener {
    listener: TcpListener,
    pub identity_seed: [u8; 32],
    pub config_directory: Arc<TempDir>,
}

pub struct EpisodeSession {
    pub input: AgentInput,
    pub(super) output: AgentOutput,
    pub(super) recorder: Arc<CallRecorder>,
    scenario: Scenario,
    seed: Seed,
    is_built_in_loop: bool,
    started_at: Instant,
}

/// An episode that has not been graded yet.
pub(super) struct EndedEpisode {
    pub transcript: Transcript,
    /// The end of the agent's output, without secrets.
    pub last_lines: Vec<String>,
    pub tokens: Option<TokenUsage>,
}

impl AgentInput {
    /// The URL of the first server.
    pub fn url(&self) -> &Url {
        &self.endpoints[0].1
    }

    /// Connects to the arena with the token that `config_path` has now.
    pub fn connect_with_current_token(&self) -> Result<HttpConnection> {
        let ClientConfig { url, token } = ClientConfig::open(&self.config_path, None)?;
        HttpConnection::new(url, &token)
    }
}

impl EpisodeListener {
    pub fn new() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").context("cannot listen on a loopback port")?;
        listener.set_nonblocking(true)?;
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let config_directory = builder.prefix("redeal-").tempdir()?.into();
        Ok(Self { listener, identity_seed: generate_bytes(&SystemEntropy), config_directory })
    }

    pub fn get_origin(&self) -> Result<Url> {
        Ok(format!("http://{}", self.listener.local_addr()?).parse()?)
    }

    pub fn get_config_path(&self) -> PathBuf {
        self.config_directory.path().join("mcp.json")
    }

    /// Serves clients until the returned handle is dropped.
    pub fn spawn_proxy(&self, interceptor: Arc<impl Interceptor>) -> Result<AbortOnDropHandle<!>> {
        let listener = tokio::net::TcpListener::from_std(self.listener.try_clone()?)?;
        Ok(AbortOnDropHandle::new(tokio::spawn(serve_http(listener, interceptor))))
    }
}

impl EpisodeSession {
    pub(super) fn new(
        input: AgentInput,
        scenario: Scenario,
        seed: Seed,
        redactor: Redactor,
        options: EpisodeOptions,
    ) -> Self {
        let output = AgentOutput::default();
        let kept_output = options.keeps_output.then(|| output.tail.clone());
        let recorder = CallRecorder::new(options.max_calls, redactor, kept_output).into();
        let (is_built_in_loop, started_at) = (options.is_built_in_loop, Instant::now());
        Self { input, output, recorder, scenario, seed, is_built_in_loop, started_at }
    }

    /// The transcript has no tables and no effects yet. The agent's output has none of `tokens`.
    pub(super) fn end_episode(&self, termination: Termination, tokens: &[Secret]) -> Result<EndedEpisode> {
        let is_over_limit = self.recorder.call_limit_exceeded.is_cancelled();
        let termination = if is_over_limit { Termination::CallLimitExceeded } else { termination };
        let mask_line = |line: &str| mask_secrets(line, tokens.iter().map(Secret::expose_secret));
        let last_lines = self.output.tail.get_last_lines(OUTPUT_TAIL_LINE_COUNT);
        let mut output = self.recorder.take_output();
        for excerpt in &mut output {
            excerpt.text = Vec::from_iter(excerpt.text.lines().map(mask_line)).join("\n");
        }
        Ok(EndedEpisode {
            transcript: Transcript { output, ..self.build_transcript(self.recorder.finish_recording()?, termination) },
            last_lines: last_lines.iter().map(|line| mask_line(line)).collect(),
            tokens: *self.output.tokens.lock(),
        })
    }

    pub(super) fn build_transcript(&self, calls: Vec<RecordedCall>, termination: Termination) -> Transcript {
        Transcript {
            format: FORMAT,
            scenario: self.scenario,
            seed: self.seed,
            task: self.input.task.clone(),
            prompt: self.input.prompt.clone(),
            agent_id: None,
            calls,
            tables: Vec::new(),
            effects: Vec::new(),
            is_verified: None,
            termination,
            duration_ms: self.started_at.elapsed().as_millis().try_into().ok(),
            is_built_in_loop: self.is_built_in_loop,
            output: Vec::new(),
        }
    }
}

/// Indents each of `lines`, after a line break.
pub(super) fn quote_output(lines: &[String]) -> String {
    lines.iter().map(|line| format!("\n  | {line}")).collect()
}
