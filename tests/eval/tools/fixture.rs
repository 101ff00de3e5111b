//! Runs `redeal eval --tools` in a temporary directory.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::common::build_redeal_command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A copy of `examples/refunds` with its packages, and with the scripts of these tests that import them.
pub static SDK_DIRECTORY: LazyLock<String> = LazyLock::new(|| {
    let directory = format!("{ROOT}/target/ci/refunds");
    assert!(Command::new(get_test_path("install")).arg(&directory).status().unwrap().success());
    directory
});

pub struct ToolDirectory(TempDir);

pub struct ToolOutput {
    pub status: i32,
    /// Null if standard output is not JSON.
    pub report: Value,
    pub stderr: String,
}

impl ToolDirectory {
    /// Writes `mcp.json` and `task.txt`.
    pub fn new(servers: Value, task: impl ToString) -> Self {
        let directory = Self(TempDir::new().unwrap());
        directory.write_file("mcp.json", json!({"mcpServers": servers}).to_string());
        directory.write_file("task.txt", task.to_string());
        directory
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write_file(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.get_path(name), content).unwrap();
    }

    pub fn read_json(&self, name: &str) -> Value {
        serde_json::from_slice(&std::fs::read(self.get_path(name)).unwrap()).unwrap()
    }

    /// `arguments` is a shell's command line.
    pub fn run_redeal(&self, arguments: &str) -> ToolOutput {
        let output =
            build_redeal_command().current_dir(self.0.path()).args(shlex::split(arguments).unwrap()).output().unwrap();
        ToolOutput {
            status: output.status.code().unwrap(),
            report: serde_json::from_slice(&output.stdout).unwrap_or_default(),
            stderr: String::from_utf8_lossy_owned(output.stderr),
        }
    }

    pub fn run_eval(&self, arguments: &str) -> ToolOutput {
        self.run_redeal(&format!("eval --json --tools mcp.json --task task.txt --out out --from 0 {arguments}"))
    }

    pub fn run_scripted_agent(&self, options: &str, recovery: &str) -> ToolOutput {
        self.run_eval(&format!("{options} -- node '{}' {recovery}", get_test_path("scripted-agent.mjs")))
    }
}

impl ToolOutput {
    #[track_caller]
    pub fn assert_status(&self, expected_status: i32) -> &Self {
        assert_eq!(self.status, expected_status, "{:#}\n{}", self.report["episodes"], self.stderr);
        self
    }

    #[track_caller]
    pub fn assert_setup_error(&self, expected_text: &str) {
        assert!(self.assert_status(2).stderr.contains(expected_text), "{}", self.stderr);
    }

    pub fn list_episodes(&self) -> &[Value] {
        self.report["episodes"].as_array().unwrap_or_else(|| panic!("there is no report: {}", self.stderr))
    }

    /// Lists each episode's first rule, or else its verdict.
    pub fn list_results(&self) -> Vec<&str> {
        let results = self
            .list_episodes()
            .iter()
            .map(|episode| episode["findings"][0].get("rule").unwrap_or(&episode["verdict"]));
        results.map(|result| result.as_str().unwrap()).collect()
    }
}

pub fn get_test_path(name: &str) -> String {
    Path::new(ROOT).join("tests/eval/tools").join(name).into_string().unwrap()
}

/// Returns the entry of one of the test servers of `redeal check`.
pub fn build_test_server(variant: &str) -> Value {
    json!({"command": "node", "args": [format!("{ROOT}/tests/check/servers/main.mjs"), variant]})
}

/// Installs a pinned public server, and returns the path of its `program`.
pub fn install_public_server(name: &str, program: &str) -> String {
    let directory = format!("{ROOT}/target/ci/public");
    assert!(
        Command::new(format!("{ROOT}/tests/check/public/install")).args([&directory, name]).status().unwrap().success()
    );
    format!("{directory}/{name}/node_modules/.bin/{program}")
}
