//! Runs one of the user's own shell commands, which is therefore not sandboxed.

use std::path::Path;
use std::process::{Command, ExitStatus};

use anyhow::Result;

use crate::harness::process::{ChildStreams, OutputTail, ProcessTree};

const QUOTED_LINE_COUNT: usize = 10;

pub struct ShellOutput {
    pub status: ExitStatus,
    pub last_lines: Vec<String>,
}

pub(super) async fn run_shell_command(redeal_executable: &Path, line: &str) -> Result<ShellOutput> {
    let (shell, option) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let output = OutputTail::default();
    let (pipe, end_of_output) = output.create_pipe()?;
    let streams = ChildStreams { stdin: None, stdout: pipe.try_clone()?.into(), stderr: pipe.into() };
    let tree = ProcessTree::spawn(redeal_executable, Command::new(shell).args([option, line]), streams)?;
    let status = tree.wait_for_exit().await?;
    end_of_output.await;
    Ok(ShellOutput { status, last_lines: output.get_last_lines(QUOTED_LINE_COUNT) })
}
