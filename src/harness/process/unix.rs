//! A process tree on Unix: the parent's side of the [supervisor](super::supervisor).

use std::io::{BufRead, BufReader, IoSlice, PipeReader, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};

use anyhow::{Context, Result, anyhow};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use tokio::sync::watch;

use super::command::{ChildStreams, copy_context};
use super::supervisor::SupervisorReport;

pub(super) struct TreeControl(UnixStream);

impl TreeControl {
    pub fn request_termination(&self) {
        _ = self.0.shutdown(Shutdown::Write);
    }

    pub fn request_kill(&self) {
        _ = (&self.0).write(&[0]);
    }
}

/// Returns the root's id once it has started. `status_sender` is dropped when the tree is empty.
pub(super) fn spawn_tree(
    redeal_executable: &Path,
    command: &Command,
    ChildStreams { stdin, stdout, stderr }: ChildStreams,
    status_sender: watch::Sender<Option<ExitStatus>>,
) -> Result<(u32, TreeControl)> {
    let (socket, supervisor_socket) = UnixStream::pair()?;
    send_standard_input(&socket, stdin.as_ref())?;
    let mut supervisor: Child = build_supervisor_command(redeal_executable, command)
        .stdin(OwnedFd::from(supervisor_socket))
        .stdout(stdout)
        .stderr(stderr)
        .spawn()?;

    let lines = BufReader::new(socket.try_clone()?).lines();
    let mut reports = lines.map_while(|line| serde_json::from_str(&line.ok()?).ok());
    let first_report = reports.next();
    std::thread::Builder::new().name("process-monitor".into()).spawn(move || {
        if let Some(SupervisorReport::Exited { wait_status }) = reports.next() {
            status_sender.send_replace(Some(ExitStatus::from_raw(wait_status)));
        }
        _ = supervisor.wait();
    })?;
    match first_report.context("the supervisor process was terminated")? {
        SupervisorReport::Started { pid } => Ok((pid, TreeControl(socket))),
        SupervisorReport::SpawnFailed { message } => Err(anyhow!(message)),
        SupervisorReport::Exited { .. } => unreachable!("a process starts before it exits"),
    }
}

fn build_supervisor_command(redeal_executable: &Path, command: &Command) -> Command {
    let mut supervisor = Command::new(redeal_executable);
    supervisor.arg0("redeal").args(["supervise", "--"]).arg(command.get_program()).args(command.get_args());
    copy_context(command, &mut supervisor);
    supervisor
}

fn send_standard_input(socket: &UnixStream, stdin: Option<&PipeReader>) -> Result<()> {
    let descriptors = Vec::from_iter(stdin.map(AsFd::as_fd));
    let mut buffer = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut ancillary = SendAncillaryBuffer::new(&mut buffer);
    if stdin.is_some() {
        ancillary.push(SendAncillaryMessage::ScmRights(&descriptors));
    }
    sendmsg(socket, &[IoSlice::new(&[0])], &mut ancillary, SendFlags::empty())?;
    Ok(())
}
