//! Fixtures that run the `redeal` binary as a subprocess: databases, commands and servers.
//!
//! Include this module with `#[path = "../common/mod.rs"] mod common;`.

#![expect(clippy::disallowed_methods, reason = "these fixtures use real sockets and processes")]
#![allow(dead_code, reason = "each test binary uses a subset")]

pub mod tcp_proxy;

use std::net::SocketAddr;
use std::path::Path;
use std::process::{Command, ExitStatus, Output, Stdio};
use std::sync::Arc;
use std::time::Duration;

use redeal::harness::fault::ProcessFault;
use redeal::harness::process::{ChildServer, copy_context};
use redeal::store::TempDatabase;
use serde::Deserialize;
use tempfile::TempDir;

pub fn get_redeal_path() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_redeal"))
}

/// Builds a `redeal` command that inherits no `REDEAL_*` setting from the environment.
pub fn build_redeal_command() -> Command {
    let mut command = Command::new(get_redeal_path());
    command.env_remove("REDEAL_DATABASE").env_remove("REDEAL_PUBLIC_URL").env_remove("REDEAL_LOG").stdin(Stdio::null());
    command
}

/// Wraps `command` in a shell that first runs `line`, for example to set a resource limit.
pub fn wrap_in_shell(line: &str, command: &mut Command) {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!(r#"{line} && exec "$@""#), "sh"]).arg(command.get_program()).args(command.get_args());
    copy_context(command, &mut shell);
    *command = shell;
}

pub fn get_postgres_url() -> String {
    std::env::var("REDEAL_TEST_POSTGRES").expect("REDEAL_TEST_POSTGRES is not set; run this under .ci/postgres")
}

pub async fn create_postgres_database() -> TempDatabase {
    TempDatabase::create_postgres(&get_postgres_url()).await.unwrap()
}

/// Polls `probe` until it returns a value, with a timeout of one minute, which only a failing test reaches.
pub fn poll_until<T>(description: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    for _ in 0..6_000 {
        if let Some(value) = probe() {
            return value;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("timed out waiting for {description}");
}

#[derive(Clone)]
pub struct TestDatabase {
    /// The value of `--database`.
    pub address: String,
    /// A temporary directory, which is removed when the last clone is dropped.
    pub directory: Arc<TempDir>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct TestOwner {
    pub agent_id: String,
    pub token: String,
}

impl TestDatabase {
    /// A SQLite file that does not exist yet.
    pub fn new_temporary() -> Self {
        let directory = Arc::new(TempDir::new().unwrap());
        Self { address: directory.path().join("redeal.db").to_str().unwrap().into(), directory }
    }

    pub fn from_address(address: &str) -> Self {
        Self { address: address.into(), ..Self::new_temporary() }
    }

    /// Builds a `redeal` command that uses this database.
    pub fn build_command(&self, arguments: &[&str]) -> Command {
        let mut command = build_redeal_command();
        command.args(arguments).args(["--database", &self.address]);
        command
    }

    pub fn run_command(&self, arguments: &[&str]) -> Output {
        self.build_command(arguments).output().unwrap()
    }

    /// Runs a command with `--json`, asserts that it succeeds, and parses its output.
    pub fn run_json_command(&self, arguments: &[&str]) -> serde_json::Value {
        let output = self.build_command(arguments).arg("--json").output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {output:?}");
        serde_json::from_slice(&output.stdout).unwrap()
    }

    pub fn add_owner(&self, name: &str) -> TestOwner {
        serde_json::from_value(self.run_json_command(&["owner", "add", name])).unwrap()
    }
}

/// A `redeal serve` process on a free port, which is killed on drop.
pub struct ServerProcess {
    pub database: TestDatabase,
    pub address: SocketAddr,
    child: ChildServer,
}

impl ServerProcess {
    /// Starts a server with no rate limit.
    pub fn spawn(database: &TestDatabase) -> Self {
        Self::spawn_with_config(database, |command| _ = command.args(["--rate-limit", "0"]))
    }

    /// Starts a server with the default settings, plus the arguments and variables that `configure` adds.
    pub fn spawn_with_config(database: &TestDatabase, configure: impl Fn(&mut Command)) -> Self {
        let build_serve_command = |address: &str| {
            let mut command = database.build_command(&["serve", "--listen", address]);
            configure(&mut command);
            command
        };
        let mut child = ChildServer::spawn(get_redeal_path(), build_serve_command("127.0.0.1:0")).unwrap();
        let address = child.wait_for_log_line(|line| parse_address_field(line, "address")).unwrap();
        child.command = build_serve_command(&address.to_string());
        Self { database: database.clone(), address, child }
    }

    pub fn build_url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn pid(&self) -> u32 {
        self.child.tree().pid()
    }

    /// Reads the standard output since the last start.
    pub fn read_stdout(&self) -> String {
        self.child.read_stdout().unwrap()
    }

    /// Reads the standard error of all starts.
    pub fn read_log(&self) -> String {
        self.child.read_log().unwrap()
    }

    /// Parses the last logged value of `field`, which is `address` or `metrics`.
    pub fn find_logged_address(&self, field: &str) -> Option<SocketAddr> {
        parse_address_field(&self.read_log(), field)
    }

    /// Sends SIGKILL, and waits for the process to exit.
    pub fn kill(&mut self) {
        self.child.inject_fault(ProcessFault::Kill).unwrap();
    }

    #[cfg(unix)]
    pub fn send_signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_raw(self.pid() as i32).unwrap(), signal).unwrap();
    }

    pub fn wait_for_exit(&mut self) -> ExitStatus {
        poll_until("the server to exit", || self.child.tree().exit_status())
    }

    /// Kills the server if it is running, and starts it again on the same port.
    pub fn restart_process(&mut self) {
        // Another program's outgoing connection may briefly occupy the port.
        for _ in 0..50 {
            self.child.inject_fault(ProcessFault::Restart).unwrap();
            if self.child.wait_for_log_line(|line| parse_address_field(line, "address")).is_ok() {
                return;
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        panic!("the server failed to restart:\n{}", self.read_log());
    }

    pub fn injected_faults(&self) -> &[ProcessFault] {
        self.child.injected_faults()
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.read_log());
        }
    }
}

fn parse_address_field(log: &str, field: &str) -> Option<SocketAddr> {
    log.rsplit_once(&format!(" {field}="))?.1.split_whitespace().next()?.parse().ok()
}
