//! The server processes on one state directory, and the history of the calls to them.

use std::cell::{Cell, Ref, RefCell};
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};

use super::reply::ToolReply;
use super::server::{CallError, Launcher, ServerInstance, ToolInfo, Workspace};
use crate::harness::history::{OperationHistory, OperationOutcome};

pub const MAX_PROCESSES: usize = 2;

/// Its events describe what was done to the processes.
pub type CallHistory = OperationHistory<SentCall, Result<ToolReply, CallError>, String>;

/// The indexes of a call's client and of its server process.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CallRoute {
    pub client: usize,
    pub process: usize,
}

#[derive(Debug, Clone)]
pub struct SentCall {
    pub route: CallRoute,
    pub tool: String,
    pub arguments: Value,
}

/// The client stops waiting after `delay`.
#[derive(Clone, Copy)]
pub struct Abandonment {
    pub delay: Duration,
    pub sends_cancellation: bool,
}

pub struct ServerSession<'a> {
    /// The processes are killed before `workspace` is removed.
    servers: [Option<ServerInstance>; MAX_PROCESSES],
    pub workspace: Workspace,
    launcher: &'a Launcher,
    tools: &'a [ToolInfo],
    response_timeout: Duration,
    history: RefCell<CallHistory>,
    started_at: Instant,
    last_response_at: Cell<Instant>,
}

impl<'a> ServerSession<'a> {
    pub async fn new(launcher: &'a Launcher, tools: &'a [ToolInfo], response_timeout: Duration) -> Result<Self> {
        Ok(Self {
            servers: Default::default(),
            workspace: launcher.create_workspace().await?,
            launcher,
            tools,
            response_timeout,
            history: RefCell::default(),
            started_at: Instant::now(),
            last_response_at: Cell::new(Instant::now()),
        })
    }

    /// Starts `process` unless it is running. The outer error is the host's, and the inner one is the server's.
    pub async fn start_process(&mut self, process: usize, start_timeout: Duration) -> Result<Result<()>> {
        if self.servers[process].is_none() {
            match self.launcher.start_server(&self.workspace, start_timeout).await? {
                Ok(server) => self.servers[process] = Some(server),
                Err(error) => return Ok(Err(error)),
            }
            self.record_event(format!("process {} has started", process + 1));
        }
        Ok(Ok(()))
    }

    /// Panics unless `process` has been started.
    pub fn get_server(&self, process: usize) -> &ServerInstance {
        self.servers[process].as_ref().expect("the process was started")
    }

    pub async fn stop_processes(&mut self) {
        for server in std::mem::take(&mut self.servers).into_iter().flatten() {
            server.stop_gracefully().await;
        }
        self.record_event("the server is stopped gracefully");
    }

    pub fn kill_processes(&mut self) {
        self.servers = Default::default();
        self.record_event("the server is killed");
    }

    /// Makes the next request of every client use one JSON-RPC id, as independent clients do.
    pub fn align_request_ids(&self) {
        let clients = || self.servers.iter().flatten().flat_map(|server| &server.clients);
        let next_id = clients().map(|client| client.next_request_id.load(Relaxed)).max().unwrap_or_default();
        clients().for_each(|client| client.next_request_id.store(next_id, Relaxed));
    }

    /// Sends `call`, and returns its index in the history once it is complete. A call times out only if no other call
    /// got a response meanwhile, since a server may handle one at a time.
    pub async fn send_call(&self, call: SentCall, abandonment: Option<Abandonment>) -> usize {
        let client = &self.get_server(call.route.process).clients[call.route.client];
        let unlisted_tool = ToolInfo::from_name(&call.tool);
        let tool = self.tools.iter().find(|tool| tool.name == call.tool).unwrap_or(&unlisted_tool);
        let (id, sent_at) = (client.take_request_id(), Instant::now());
        let index = self.history.borrow_mut().record_invocation(self.get_elapsed_ms(), call.clone());
        let wait_for_reply = async {
            let mut reply = pin!(client.call_tool(id, tool, &call.arguments));
            loop {
                let progress_at = self.last_response_at.get();
                match timeout_at(progress_at.max(sent_at) + self.response_timeout, &mut reply).await {
                    Ok(result) => break result,
                    Err(_) if self.last_response_at.get() > progress_at => {}
                    Err(_) => break Err(CallError::Timeout(self.response_timeout)),
                }
            }
        };
        let result = match abandonment {
            None => wait_for_reply.await,
            // One poll sends a stdio request. A timer would wait for its next tick, by when a fast server has responded.
            Some(Abandonment { delay: Duration::ZERO, .. }) => {
                wait_for_reply.now_or_never().unwrap_or(Err(CallError::Abandoned))
            }
            Some(Abandonment { delay, .. }) => {
                timeout(delay, wait_for_reply).await.unwrap_or(Err(CallError::Abandoned))
            }
        };
        let is_cancelled =
            matches!(result, Err(CallError::Abandoned)) && abandonment.is_some_and(|plan| plan.sends_cancellation);
        if result.is_ok() {
            self.last_response_at.set(Instant::now());
        }
        // A rejected call may have had an effect too.
        let is_success = result.as_ref().is_ok_and(|reply| !reply.is_error);
        let outcome =
            if is_success { OperationOutcome::Ok(result) } else { OperationOutcome::Indeterminate(Some(result)) };
        self.history.borrow_mut().record_completion(self.get_elapsed_ms(), index, outcome);
        if is_cancelled {
            _ = timeout(self.response_timeout, client.cancel_request(id)).await;
            self.record_event("the client cancels that call");
        }
        index
    }

    /// Returns the result of the complete call at `index`.
    pub fn get_result(&self, index: usize) -> Ref<'_, Result<ToolReply, CallError>> {
        Ref::map(self.history.borrow(), |history| history.operations[index].response().expect("the call is complete"))
    }

    pub fn record_event(&self, description: impl Into<String>) {
        self.history.borrow_mut().record_event(self.get_elapsed_ms(), description.into());
    }

    pub fn take_history(&self) -> CallHistory {
        self.history.take()
    }

    fn get_elapsed_ms(&self) -> u64 {
        self.started_at.elapsed().as_millis() as u64
    }
}
