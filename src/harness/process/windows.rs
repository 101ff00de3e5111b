//! A process tree on Windows: a job object, which its processes cannot leave.

use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::mpsc;

use anyhow::Result;
use process_wrap::tokio::{CommandWrap, JobObject, KillOnDrop};
use tokio::process::Command;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::command::{ChildStreams, copy_context};

pub(super) struct TreeControl(CancellationToken);

impl TreeControl {
    /// Windows has no SIGTERM, so this kills the processes.
    pub fn request_termination(&self) {
        self.request_kill();
    }

    pub fn request_kill(&self) {
        self.0.cancel();
    }
}

/// Returns the root's id once it has started. `status_sender` is dropped when the tree is empty.
pub(super) fn spawn_tree(
    _redeal_executable: &Path,
    template: &std::process::Command,
    ChildStreams { stdin, stdout, stderr }: ChildStreams,
    status_sender: watch::Sender<Option<ExitStatus>>,
) -> Result<(u32, TreeControl)> {
    let mut command = Command::new(template.get_program());
    command.args(template.get_args()).stdin(stdin.map_or_else(Stdio::null, Stdio::from)).stdout(stdout).stderr(stderr);
    copy_context(template, command.as_std_mut());

    let (kill_request, (pid_sender, pid_receiver)) = (CancellationToken::new(), mpsc::channel());
    let control = TreeControl(kill_request.clone());
    let monitor_tree = async move {
        let spawn_result = CommandWrap::from(command).wrap(KillOnDrop).wrap(JobObject).spawn();
        let Ok(mut child) = spawn_result.map_err(|error| pid_sender.send(Err(error))) else { return };
        _ = pid_sender.send(Ok(child.id().expect("the child has not been awaited")));
        kill_request.run_until_cancelled(child.inner_mut().wait()).await;
        _ = child.start_kill();
        status_sender.send_replace(child.wait().await.ok());
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    std::thread::Builder::new().name("process-monitor".into()).spawn(move || runtime.block_on(monitor_tree))?;
    Ok((pid_receiver.recv()??, control))
}
