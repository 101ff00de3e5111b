//! One running server process, with its clients.

use std::io;
#[cfg(unix)]
use std::os::fd::OwnedFd as PipeHandle;
#[cfg(windows)]
use std::os::windows::io::OwnedHandle as PipeHandle;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use futures::future::{Either, select};
use http::HeaderMap;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::{sleep, timeout};
use url::Url;

use super::client::McpClient;
use super::transport::{ClientTransport, ServerChannel};
use crate::harness::process::linux::is_port_owner;
use crate::harness::process::{ChildStreams, OutputTail, ProcessTree};
use crate::harness::proxy::{HttpUpstream, StdioUpstream};

const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// How long a stdio server has to exit after its input is closed, before it gets SIGTERM.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
const QUOTED_LOG_LINES: usize = 15;

/// The process tree is killed on drop.
pub struct ServerInstance {
    pub tree: ProcessTree,
    pub clients: Vec<McpClient>,
    /// The command that started it, without the sandbox.
    pub(super) command_line: Vec<String>,
    pub(super) endpoint: Arc<ServerChannel>,
    invalid_frame: Arc<Mutex<Option<String>>>,
    log: OutputTail,
}

impl ServerInstance {
    /// Starts `command`, which serves `url` or else stdio.
    pub(super) fn spawn(
        redeal_executable: &Path,
        command: &Command,
        command_line: Vec<String>,
        url: Option<Url>,
    ) -> Result<Self> {
        let log = OutputTail::default();
        let (log_pipe, _) = log.create_pipe()?;
        let (endpoint, stdin, stdout) = match url {
            Some(origin) => (ServerChannel::from_url(origin)?, None, log_pipe.try_clone()?),
            None => {
                let ((stdin, input), (output, stdout)) = (io::pipe()?, io::pipe()?);
                let input = ChildStdin::from_std(PipeHandle::from(input).into())?;
                let output = ChildStdout::from_std(PipeHandle::from(output).into())?;
                (ServerChannel::Stdio(StdioUpstream::new(input, output)), Some(stdin), stdout)
            }
        };
        let streams = ChildStreams { stdin, stdout: stdout.into(), stderr: log_pipe.into() };
        let tree = ProcessTree::spawn(redeal_executable, command, streams)?;
        Ok(Self {
            tree,
            command_line,
            clients: Vec::new(),
            endpoint: endpoint.into(),
            invalid_frame: Arc::default(),
            log,
        })
    }

    /// Connects one client for each of `client_headers`. `is_sandboxed` implies that the tree holds the server's socket.
    pub(super) async fn connect_clients(&mut self, client_headers: &[HeaderMap], is_sandboxed: bool) -> Result<()> {
        if let ServerChannel::Http(HttpUpstream { origin, .. }) = &*self.endpoint {
            let addresses = origin.socket_addrs(|| None)?;
            while TcpStream::connect(&*addresses).await.is_err() {
                ensure!(self.tree.exit_status().is_none(), "it never listened on its port");
                sleep(POLL_INTERVAL).await;
            }
            let port = origin.port_or_known_default().unwrap_or_default();
            ensure!(!is_sandboxed || is_port_owner(&self.tree, port) != Some(false), "another process has port {port}");
        }
        for headers in client_headers.iter().cloned() {
            let transport = self.create_transport(headers);
            let client =
                match select(Box::pin(McpClient::connect(transport)), Box::pin(self.tree.wait_for_exit())).await {
                    Either::Left((client, _)) => client,
                    Either::Right(_) => Err(anyhow!("it exited before it responded")),
                };
            self.clients.push(client?);
        }
        Ok(())
    }

    pub(super) fn create_transport(&self, headers: HeaderMap) -> ClientTransport {
        ClientTransport { endpoint: self.endpoint.clone(), headers, invalid_frame: self.invalid_frame.clone() }
    }

    /// Stops the server as a well-behaved client would.
    pub async fn stop_gracefully(&self) {
        if let ServerChannel::Stdio(upstream) = &*self.endpoint {
            let close_and_wait = async {
                upstream.close_input().await;
                self.tree.wait_for_exit().await
            };
            _ = timeout(EXIT_TIMEOUT, close_and_wait).await;
        }
        self.tree.terminate_processes().await;
    }

    /// The start of the first line of standard output that was not a JSON-RPC message.
    pub fn get_invalid_output(&self) -> Option<String> {
        self.invalid_frame.lock().clone()
    }

    /// Describes the exit status, if the server has exited, and its last output, each on lines that follow a message.
    pub async fn describe_state(&self) -> String {
        // The exit status and the log arrive shortly after the end of standard output.
        let exit_status = timeout(10 * POLL_INTERVAL, self.tree.wait_for_exit()).await;
        sleep(2 * POLL_INTERVAL).await;
        let mut lines =
            Vec::from_iter(exit_status.into_iter().flatten().map(|status| format!("It ended with {status}.")));
        lines.extend(self.get_invalid_output().map(|line| format!("It wrote this, which is not JSON-RPC: {line}")));
        let log_lines = self.log.get_last_lines(QUOTED_LOG_LINES);
        lines.extend((!log_lines.is_empty()).then(|| "Its standard error ends with:".into()));
        lines.extend(log_lines.iter().map(|line| format!("  {line}")));
        lines.iter().map(|line| format!("\n{line}")).collect()
    }
}

impl Drop for ServerInstance {
    fn drop(&mut self) {
        self.tree.kill_processes();
    }
}
