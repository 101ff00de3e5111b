//! An agent that is an external command. It runs unmodified, once per episode, and reads its input from
//! its arguments or environment variables.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::eval::client_config::get_stdio_config_path;
use crate::eval::{AgentInput, Termination};
use crate::harness::process::{ChildStreams, OutputTail, ProcessTree};

const MAX_OUTPUT_BYTES: usize = 256 * 1024 * 1024;
/// The timeout for reading output after the process tree has exited. Only a process outside the tree can keep a
/// pipe open.
const OUTPUT_DRAIN_TIMEOUT: Duration = Duration::from_millis(500);

/// A shell exits with 128 plus the number of the signal that terminated its command.
const SHELL_SIGNAL_STATUS: i32 = 129;
const MAX_SHELL_SIGNAL_STATUS: i32 = 159;

pub struct CommandAgent {
    pub program: String,
    pub arguments: Vec<String>,
    /// The supervisor of each episode's [`ProcessTree`].
    pub redeal_executable: PathBuf,
}

impl CommandAgent {
    /// Any argument can be a secret, so none is listed unless `is_unredacted`.
    pub(super) fn list_arguments(&self, is_unredacted: bool) -> Vec<String> {
        let is_shown = is_unredacted || self.arguments.is_empty();
        let arguments = if is_shown { self.arguments.clone() } else { vec!["ARGUMENTS".into()] };
        ["--".into(), self.program.clone()].into_iter().chain(arguments).collect()
    }

    /// Runs the command until it exits or `interruption` resolves, and then terminates its process tree.
    pub(super) async fn run_episode(
        &self,
        input: &AgentInput,
        output: &OutputTail,
        interruption: impl Future<Output = Result<Termination>>,
    ) -> Result<Termination> {
        // A whole command line in quotes, or a leading `NAME=value`, may contain a secret.
        let spawn_context = || match self.program.split_once([' ', '=']) {
            Some((start, _)) => {
                format!("cannot run the agent's command, which starts with {start:?}; no shell parses it")
            }
            None => format!("cannot run the agent's command {:?}", self.program),
        };
        let mut command = Command::new(&self.program);
        command
            .args(self.arguments.iter().map(|argument| substitute_placeholders(argument, input)))
            .envs(build_environment(input));
        let (pipe, pipe_closed) = output.create_pipe()?;
        let streams = ChildStreams { stdin: None, stdout: pipe.try_clone()?.into(), stderr: pipe.into() };
        let tree = ProcessTree::spawn(&self.redeal_executable, &command, streams).with_context(spawn_context)?;
        let termination = tokio::select! {
            biased;
            status = tree.wait_for_exit() => status.with_context(spawn_context).map(|status| match status.code() {
                Some(0) => Termination::Finished,
                Some(status @ SHELL_SIGNAL_STATUS..=MAX_SHELL_SIGNAL_STATUS) if cfg!(unix) => {
                    Termination::Crashed { reason: format!("exit status {status}, by which a shell reports a signal") }
                }
                Some(status) => Termination::Exited { status },
                None => Termination::Crashed { reason: status.to_string() },
            }),
            termination = interruption => termination,
            () = output.wait_until_exceeds(MAX_OUTPUT_BYTES) => Ok(Termination::OutputLimitExceeded),
        };
        tree.terminate_processes().await;
        _ = tokio::time::timeout(OUTPUT_DRAIN_TIMEOUT, pipe_closed).await;
        termination
    }
}

/// Replaces `{url}`, `{config}`, `{stdio_config}` and `{task}`. As in a shell script, `${url}` is left alone.
fn substitute_placeholders(argument: &str, input: &AgentInput) -> String {
    let config_path = input.config_path.to_string_lossy();
    let stdio_config_path = get_stdio_config_path(&input.config_path);
    let values = [
        ("{url}", input.url().as_str()),
        ("{config}", &config_path),
        ("{stdio_config}", &stdio_config_path.to_string_lossy()),
        ("{task}", &input.prompt),
    ];
    values.iter().fold(argument.into(), |text, (placeholder, value)| {
        let variable = format!("${placeholder}");
        Vec::from_iter(text.split(&variable).map(|part| part.replace(placeholder, value))).join(&variable)
    })
}

fn build_environment(input: &AgentInput) -> [(&'static str, OsString); 8] {
    let host = input.url().host_str().expect("an episode's URL has a host");
    [
        ("REDEAL_MCP_URL", input.url().as_str().into()),
        ("REDEAL_TOKEN", input.token.expose_secret().into()),
        ("REDEAL_MCP_CONFIG", input.config_path.clone().into()),
        ("REDEAL_MCP_STDIO_CONFIG", get_stdio_config_path(&input.config_path).into()),
        ("REDEAL_TASK", input.prompt.clone().into()),
        ("REDEAL_TASK_JSON", crate::json::to_string(&input.task).into()),
        // Clients differ in which of these two variables they read first, and fall back to the other.
        ("no_proxy", add_proxy_exemption(["no_proxy", "NO_PROXY"], host)),
        ("NO_PROXY", add_proxy_exemption(["NO_PROXY", "no_proxy"], host)),
    ]
}

/// Returns the value of the first nonempty variable in `variable_names`, with `host` appended.
fn add_proxy_exemption(variable_names: [&str; 2], host: &str) -> OsString {
    match variable_names.into_iter().filter_map(std::env::var_os).find(|hosts| !hosts.is_empty()) {
        None => host.into(),
        // Most clients take `*` as a wildcard only when it is the whole list.
        Some(hosts) if hosts == "*" => hosts,
        Some(hosts) => [hosts, host.into()].join(",".as_ref()),
    }
}
