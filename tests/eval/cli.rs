//! Runs `redeal eval` as a subprocess.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use redeal::eval::{Report, Transcript};
use tempfile::TempDir;

/// A finished `redeal eval`.
pub struct FinishedEval {
    pub directory: TempDir,
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl FinishedEval {
    /// Builds the command. `options` is split at whitespace, and `extra_arguments` are passed unchanged.
    pub fn build_command(output_directory: &Path, options: &str, extra_arguments: &[&str]) -> Command {
        let mut command = crate::common::build_redeal_command();
        command.env_remove("OPENAI_API_KEY").env_remove("OPENAI_BASE_URL");
        command.args(["eval", "--out"]).arg(output_directory).args(options.split_whitespace()).args(extra_arguments);
        command
    }

    pub fn run(options: &str, extra_arguments: &[&str]) -> Self {
        Self::run_with_environment(options, extra_arguments, &[])
    }

    pub fn run_with_environment(options: &str, extra_arguments: &[&str], environment: &[(&str, &str)]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let output = Self::build_command(directory.path(), options, extra_arguments)
            .envs(environment.iter().copied())
            .output()
            .unwrap();
        Self::from_output(directory, output)
    }

    pub fn from_output(directory: TempDir, output: Output) -> Self {
        let decode_utf8 = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            directory,
            status: output.status.code(),
            stdout: decode_utf8(output.stdout),
            stderr: decode_utf8(output.stderr),
        }
    }

    pub fn path(&self) -> &str {
        self.directory.path().to_str().unwrap()
    }

    pub fn read_report(&self) -> Report {
        Report::open(self.directory.path()).unwrap_or_else(|error| panic!("{error:#}\n{}", self.stderr))
    }

    pub fn read_file(&self, name: &str) -> String {
        std::fs::read_to_string(self.directory.path().join(name)).unwrap()
    }

    pub fn read_first_transcript(&self) -> Transcript {
        serde_json::from_str(&self.read_file(&self.read_report().episodes[0].transcript)).unwrap()
    }
}

/// Returns the path and content of every file under `directory`, recursively.
pub fn read_all_files(directory: &Path) -> Vec<(PathBuf, String)> {
    let paths = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.is_dir() {
        true => read_all_files(&path),
        false => vec![(path.clone(), std::fs::read_to_string(path).unwrap())],
    };
    paths.flat_map(read).collect()
}
