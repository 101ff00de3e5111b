//! A child process and its descendants.

use std::path::Path;
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result};
use tokio::sync::watch;

use super::command::ChildStreams;
use super::platform::{TreeControl, spawn_tree};

/// A root process and its descendants. The descendants are terminated when the root exits, and all are terminated
/// when this value is dropped or this process is killed.
///
/// The methods need no particular async runtime.
pub struct ProcessTree {
    pid: u32,
    control: TreeControl,
    /// The root's exit status. The sender is dropped when every process of the tree has exited.
    exit_status: watch::Receiver<Option<ExitStatus>>,
}

impl ProcessTree {
    /// Spawns the program of `command`, with its arguments, working directory and changed variables.
    ///
    /// On Unix, `redeal_executable` runs as the tree's supervisor, and the tree has no controlling terminal.
    pub fn spawn(redeal_executable: &Path, command: &Command, streams: ChildStreams) -> Result<Self> {
        let (status_sender, exit_status) = watch::channel(None);
        let (pid, control) = spawn_tree(redeal_executable, command, streams, status_sender)?;
        Ok(Self { pid, control, exit_status })
    }

    /// The id of the root process.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// The exit status of the root process, or `None` while it runs.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        *self.exit_status.borrow()
    }

    /// Waits for the root process, not for its descendants.
    pub async fn wait_for_exit(&self) -> Result<ExitStatus> {
        _ = self.exit_status.clone().wait_for(Option::is_some).await;
        self.exit_status().context("the supervisor process was terminated")
    }

    /// Sends SIGTERM, and SIGKILL after a grace period. Returns when every process has exited.
    pub async fn terminate_processes(&self) {
        self.control.request_termination();
        self.wait_until_empty().await;
    }

    /// Sends SIGKILL, and blocks until every process has exited.
    pub fn kill_processes(&self) {
        self.control.request_kill();
        // Without `unconstrained`, a calling tokio task that has spent its budget would block here forever.
        futures::executor::block_on(tokio::task::coop::unconstrained(self.wait_until_empty()));
    }

    async fn wait_until_empty(&self) {
        _ = self.exit_status.clone().wait_for(|_| false).await;
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.control.request_termination();
    }
}
