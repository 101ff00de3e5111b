//! Runs child processes, and reads their resource usage.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use redeal::harness::process::ChildServer;
use tokio::process::Command;
use url::Url;

pub fn build_redeal_command(arguments: &[&str], database: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_redeal"));
    command.args(arguments).env("REDEAL_DATABASE", database).kill_on_drop(true);
    command
}

pub fn build_self_command(role: &str) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["--role", role]);
    Ok(command)
}

/// Runs `command` and returns its standard output. A nonzero exit status is an error.
pub async fn capture_stdout(command: &mut Command) -> Result<String> {
    let program = command.as_std().get_program().display().to_string();
    let output = command.output().await.with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// A server process, which is killed on drop.
pub struct BenchServer {
    /// The server's MCP endpoint.
    pub url: Url,
    /// The time from the start of the program until it printed `url`, rounded up to a poll of about 1 ms.
    pub startup_time: Duration,
    child: ChildServer,
}

impl Drop for BenchServer {
    fn drop(&mut self) {
        let log = self.child.read_log().unwrap_or_default();
        log.lines().filter(|line| line.contains("WARN") || line.contains("ERROR")).for_each(|line| eprintln!("{line}"));
    }
}

impl BenchServer {
    /// Spawns `command`, and blocks until it prints its endpoint URL on standard error.
    pub fn spawn_process(command: Command) -> Result<Self> {
        let child = ChildServer::spawn(Path::new(env!("CARGO_BIN_EXE_redeal")), command.into_std())?;
        let started_at = Instant::now();
        let url = child
            .wait_for_log_line(|line| line.rsplit(' ').next().filter(|url| url.ends_with("/mcp"))?.parse().ok())?;
        Ok(Self { url, startup_time: started_at.elapsed(), child })
    }

    /// Returns the total user and system CPU time of the process's threads.
    pub fn read_cpu_time(&self) -> Result<Duration> {
        const CLOCK_TICK: Duration = Duration::from_millis(10);
        let stat = self.read_proc_file("stat")?;
        let fields: Vec<_> = stat.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
        Ok(CLOCK_TICK * (fields[11].parse::<u32>()? + fields[12].parse::<u32>()?))
    }

    /// Returns the process's peak resident set size, in bytes.
    pub fn read_peak_memory(&self) -> Result<u64> {
        let status = self.read_proc_file("status")?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        Ok(1024 * peak.context("the server process has exited")?.trim().parse::<u64>()?)
    }

    fn read_proc_file(&self, file: &str) -> Result<String> {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.child.tree().pid()))
            .context("the server process has exited")
    }
}
