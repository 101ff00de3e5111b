//! A server in a child process, into which process faults are injected.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};
use tempfile::TempDir;

use super::command::ChildStreams;
use super::tree::ProcessTree;
use crate::harness::fault::ProcessFault;

const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// About a minute.
const MAX_POLL_COUNT: usize = 60_000;

/// A server whose output goes to temporary files. It is killed on drop.
pub struct ChildServer {
    /// The command that the next restart runs.
    pub command: Command,
    redeal_executable: PathBuf,
    output_directory: TempDir,
    tree: ProcessTree,
    /// The length of the log at the last start.
    log_offset: usize,
    injected_faults: Vec<ProcessFault>,
}

impl ChildServer {
    /// See [`ProcessTree::spawn`] for the parameters.
    pub fn spawn(redeal_executable: &Path, command: Command) -> Result<Self> {
        let (redeal_executable, output_directory) = (redeal_executable.to_owned(), TempDir::new()?);
        let tree = ProcessTree::spawn(&redeal_executable, &command, open_output_files(output_directory.path())?)?;
        Ok(Self { command, redeal_executable, output_directory, tree, log_offset: 0, injected_faults: Vec::new() })
    }

    pub fn tree(&self) -> &ProcessTree {
        &self.tree
    }

    pub fn inject_fault(&mut self, fault: ProcessFault) -> Result<()> {
        self.tree.kill_processes();
        if fault == ProcessFault::Restart {
            self.log_offset = self.read_log()?.len();
            let streams = open_output_files(self.output_directory.path())?;
            self.tree = ProcessTree::spawn(&self.redeal_executable, &self.command, streams)?;
        }
        self.injected_faults.push(fault);
        Ok(())
    }

    pub fn injected_faults(&self) -> &[ProcessFault] {
        &self.injected_faults
    }

    /// Blocks until `parse_line` accepts a complete line that was logged since the last start. If the server exits
    /// first, the error quotes its log.
    pub fn wait_for_log_line<T>(&self, parse_line: impl Fn(&str) -> Option<T>) -> Result<T> {
        for _ in 0..MAX_POLL_COUNT {
            let (exit_status, log) = (self.tree.exit_status(), self.read_log()?);
            let log = &log[log.floor_char_boundary(self.log_offset)..];
            let mut complete_lines = log.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
            match (complete_lines.find_map(&parse_line), exit_status) {
                (Some(value), _) => return Ok(value),
                (None, Some(status)) => bail!("the server ended with {status} before it was ready:\n{log}"),
                (None, None) => std::thread::sleep(POLL_INTERVAL),
            }
        }
        bail!("timed out waiting for the server to be ready:\n{}", self.read_log()?)
    }

    /// Reads the standard output since the last start.
    pub fn read_stdout(&self) -> Result<String> {
        self.read_output_file("stdout")
    }

    /// Reads the standard error of all starts.
    pub fn read_log(&self) -> Result<String> {
        self.read_output_file("stderr")
    }

    fn read_output_file(&self, name: &str) -> Result<String> {
        Ok(String::from_utf8_lossy_owned(fs::read(self.output_directory.path().join(name))?))
    }
}

impl Drop for ChildServer {
    fn drop(&mut self) {
        self.tree.kill_processes();
    }
}

fn open_output_files(directory: &Path) -> Result<ChildStreams> {
    Ok(ChildStreams {
        stdin: None,
        stdout: File::create(directory.join("stdout"))?.into(),
        stderr: File::options().create(true).append(true).open(directory.join("stderr"))?.into(),
    })
}
