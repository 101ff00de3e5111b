//! A running `redeal eval` whose agent is a shell script, for tests that act during the run.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use redeal::eval::{AgentInput, Scenario};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::cli::FinishedEval;
use crate::common::poll_until;
use crate::fixture::ScriptedAgent;

/// `await_file NAME` waits for a file in the working directory, or for that directory's removal.
const PRELUDE: &str = r#"await_file() { until [ -e "$1" ]; do [ -d "$PWD" ] || exit 9; sleep 0.02; done; }"#;

/// A running evaluator process, which is killed when this value is dropped.
pub struct RunningEval {
    child: Option<Child>,
    pub working_directory: TempDir,
}

impl RunningEval {
    pub fn start(output_directory: &Path, options: &str, script: &str) -> Self {
        Self::start_with(output_directory, options, script, |_| {})
    }

    pub fn start_with(
        output_directory: &Path,
        options: &str,
        script: &str,
        configure: impl FnOnce(&mut Command),
    ) -> Self {
        let working_directory = tempfile::tempdir().unwrap();
        let mut command = FinishedEval::build_command(
            output_directory,
            options,
            &["--", "sh", "-c", &format!("{PRELUDE}\n{script}")],
        );
        configure(command.current_dir(&working_directory).stdout(Stdio::piped()).stderr(Stdio::piped()));
        Self { child: Some(command.spawn().unwrap()), working_directory }
    }

    /// Returns the file's content, once the script has written a whole line to it.
    pub fn wait_for_file(&self, name: &str) -> String {
        let path = self.working_directory.path().join(name);
        poll_until(name, || fs::read_to_string(&path).ok().filter(|text| text.ends_with('\n'))).trim_end().into()
    }

    pub fn create_file(&self, name: &str) {
        fs::write(self.working_directory.path().join(name), "\n").unwrap();
    }

    pub fn send_signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.child.as_ref().unwrap()), signal).unwrap();
    }

    pub fn wait_for_exit(&mut self) -> Output {
        self.child.take().unwrap().wait_with_output().unwrap()
    }
}

impl Drop for RunningEval {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            _ = (child.kill(), child.wait());
        }
    }
}

/// Runs one episode through the command line, with `make_calls` making the agent's calls.
pub async fn run_scripted_episode(
    scenario: Scenario,
    options: &str,
    make_calls: impl AsyncFnOnce(&ScriptedAgent),
) -> FinishedEval {
    let output_directory = tempfile::tempdir().unwrap();
    let script = r#"echo "$REDEAL_MCP_URL $REDEAL_TOKEN" > input; await_file done"#;
    let options = format!("--scenario {scenario} --seeds 1 --from 0 {options}");
    let mut eval = RunningEval::start(output_directory.path(), &options, script);
    let line = eval.wait_for_file("input");
    let (url, token) = line.split_once(' ').unwrap();
    let (url, token) = (url.parse().unwrap(), token.to_owned().into());
    make_calls(&ScriptedAgent::new(AgentInput {
        endpoints: vec![("redeal".into(), url)],
        token,
        config_path: "".into(),
        prompt: String::new(),
        task: redeal::eval::AgentTask::Arena(scenario.task()),
    }))
    .await;
    eval.create_file("done");
    FinishedEval::from_output(output_directory, eval.wait_for_exit())
}
