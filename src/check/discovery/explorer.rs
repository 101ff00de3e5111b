//! Calls each tool until a call succeeds, on one server, passing the values of earlier calls to later ones.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::time::Instant;

use super::arguments::ArgumentSources;
use super::plan::{CallPlan, ToolStatus};
use super::pool::ValuePool;
use crate::check::reply::ToolReply;
use crate::check::server::{Launcher, ToolInfo, ToolKind};
use crate::check::session::{CallRoute, SentCall, ServerSession};
use crate::check::template::{Bindings, CallTemplate, STATE_DIRECTORY, generate_marker};

/// A tool that takes longer is not exercised.
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
const START_TIMEOUT: Duration = Duration::from_secs(20);
/// A tool can need an id that a later tool provides.
const PASS_COUNT: usize = 4;
const ATTEMPTS_PER_PASS: usize = 6;
const MAX_REASON_BYTES: usize = 200;

pub struct DiscoveryOptions<'a> {
    pub seed: u64,
    pub example_calls: &'a [CallTemplate],
    pub skipped_tools: &'a [String],
    pub key_names: &'a [String],
    /// No tool is first called after this time.
    pub deadline: Instant,
    /// The limit on the time for generated calls, once an example's write has been read back.
    pub time_after_examples: Duration,
}

pub(super) struct Explorer<'a> {
    pub options: DiscoveryOptions<'a>,
    pub tools: &'a [ToolInfo],
    pub plan: CallPlan,
    pub pool: ValuePool,
    /// The reads among the example calls, with their markers.
    pub example_reads: Vec<CallTemplate>,
    /// The tools that are not called again, since the user skips them or they got no response.
    excluded_tools: Vec<String>,
    launcher: &'a Launcher,
    session: ServerSession<'a>,
    pub setup_replies: BTreeMap<u32, ToolReply>,
    marker_count: u32,
}

/// A write that has succeeded once, with its markers.
pub(super) struct WriteCandidate<'a> {
    pub tool: &'a ToolInfo,
    pub call: CallTemplate,
    pub setup_length: usize,
}

pub async fn discover_calls(
    launcher: &Launcher,
    tools: &[ToolInfo],
    options: DiscoveryOptions<'_>,
) -> Result<CallPlan> {
    let mut explorer = Explorer {
        session: start_session(launcher, tools).await?,
        excluded_tools: options.skipped_tools.to_vec(),
        options,
        tools,
        launcher,
        plan: CallPlan::default(),
        pool: ValuePool::default(),
        example_reads: Vec::new(),
        setup_replies: BTreeMap::new(),
        marker_count: 0,
    };
    for tool in tools {
        let reason = if explorer.is_excluded(tool) { "--skip-tool names it" } else { "the time limit came first" };
        let status = ToolStatus { exercised: false, reason: Some(reason.into()), safe_to_retry: None };
        explorer.plan.tools.insert(tool.name.clone(), status);
    }
    // Generated calls could change what the examples set up, so the examples are observed first.
    let example_writes = explorer.run_example_calls().await?;
    explorer.add_writers(&example_writes).await?;
    if explorer.plan.has_observed_effect {
        explorer.options.deadline =
            explorer.options.deadline.min(Instant::now() + explorer.options.time_after_examples);
    }
    let mut generated_writes = explorer.exercise_tools(|kind| kind != ToolKind::Destructive).await?;
    generated_writes.extend(explorer.exercise_on_new_targets(&generated_writes, |kind| kind < ToolKind::Read).await?);
    explorer.add_writers(&generated_writes).await?;
    if launcher.allows_shared_state() {
        explorer.check_state_is_isolated().await?;
    }
    explorer.exercise_tools(|kind| kind == ToolKind::Destructive).await?;
    explorer.retry_destructive_tools(&generated_writes).await?;
    for observer in explorer.plan.writers.iter().flat_map(|found| &found.writer.observers) {
        // A tool of unknown kind was tried as a write too.
        explorer.plan.tools.get_mut(&observer.call.tool).into_iter().for_each(|status| status.reason = None);
    }
    explorer.plan.writers.sort_by_key(|found| found.writer.observers.is_empty());
    Ok(explorer.plan)
}

async fn start_session<'a>(launcher: &'a Launcher, tools: &'a [ToolInfo]) -> Result<ServerSession<'a>> {
    let mut session = ServerSession::new(launcher, tools, CALL_TIMEOUT).await?;
    session.start_process(0, START_TIMEOUT).await??;
    Ok(session)
}

impl<'a> Explorer<'a> {
    async fn run_example_calls(&mut self) -> Result<Vec<WriteCandidate<'a>>> {
        let (marker, mut writes) = (self.take_marker(), Vec::new());
        for (call, number) in self.options.example_calls.iter().zip(1..) {
            let tool = self.tools.iter().find(|tool| tool.name == call.tool);
            let tool = tool.with_context(|| format!("example call {number}: the server has no tool {}", call.tool))?;
            ensure!(!self.is_excluded(tool), "example call {number}: --skip-tool names {}", call.tool);
            let reply = match self.send_call(call, &marker, None).await? {
                Some(reply) if !reply.resembles_error() => reply,
                Some(reply) => bail!("example call {number}, of {}, failed: {}", call.tool, reply.to_text()),
                None => bail!("example call {number}, of {}, got no response", call.tool),
            };
            let has_marker = !call.list_tokens().is_empty();
            let is_read = !writes.is_empty() && (!has_marker || tool.classify() == ToolKind::Read);
            self.record_success(call, &marker, reply, if is_read { ToolKind::Read } else { ToolKind::Create });
            if is_read {
                self.example_reads.push(call.clone());
            } else if has_marker {
                writes.push(WriteCandidate { tool, call: call.clone(), setup_length: self.plan.calls.len() });
            }
        }
        Ok(writes)
    }

    async fn exercise_tools(&mut self, is_selected: fn(ToolKind) -> bool) -> Result<Vec<WriteCandidate<'a>>> {
        let mut tools = Vec::from_iter(self.tools.iter().filter(|tool| is_selected(tool.classify())));
        tools.sort_by_key(|tool| tool.classify());
        let (mut writes, mut failed_calls) = (Vec::new(), Vec::new());
        for pass in 0..PASS_COUNT {
            let initial_write_count = writes.len();
            for &tool in &tools {
                // For the tools that are left, a list is read again after new writes, and a second object is created.
                let is_repeated = match tool.classify() {
                    ToolKind::Read => writes.len() > initial_write_count,
                    kind => kind == ToolKind::Create && pass == 2,
                };
                let was_exercised = self.plan.tools[&tool.name].exercised;
                let is_pending = |tool: &&ToolInfo| !self.plan.tools[&tool.name].exercised && !self.is_excluded(tool);
                if was_exercised && !(is_repeated && tools.iter().any(is_pending)) {
                    continue;
                }
                let later_attempts = (1..ATTEMPTS_PER_PASS).map(|attempt| pass * ATTEMPTS_PER_PASS + attempt);
                let call =
                    self.find_valid_call(tool, [0].into_iter().chain(later_attempts), None, &mut failed_calls).await?;
                let call = call.filter(|_| tool.classify() != ToolKind::Read && !was_exercised);
                writes.extend(call.map(|call| WriteCandidate { tool, call, setup_length: self.plan.calls.len() }));
            }
        }
        Ok(writes)
    }

    /// `failed_calls` has each call that failed, with the number of successful calls before it.
    pub(super) async fn find_valid_call(
        &mut self,
        tool: &ToolInfo,
        attempts: impl Iterator<Item = usize>,
        write_pool: Option<&ValuePool>,
        failed_calls: &mut Vec<(CallTemplate, usize)>,
    ) -> Result<Option<CallTemplate>> {
        let mut last_error = String::new();
        for attempt in attempts {
            if self.is_excluded(tool) || self.is_past_deadline() {
                break;
            }
            let key_names = self.options.key_names;
            let sources = ArgumentSources { pool: &self.pool, write_pool, key_names, last_error: &last_error };
            let entry = (sources.generate_call(tool, self.options.seed, attempt), self.plan.calls.len());
            if failed_calls.contains(&entry) {
                continue;
            }
            let (call, marker) = (&entry.0, self.take_marker());
            match self.send_call(call, &marker, None).await? {
                Some(reply) if !reply.resembles_error() => {
                    match tool.classify() {
                        // A destructive call is in no set-up, so nothing may depend on it.
                        ToolKind::Destructive => self.add_destructive_writer(call, &reply),
                        kind => self.record_success(call, &marker, reply, kind),
                    }
                    return Ok(Some(entry.0));
                }
                Some(reply) => {
                    // An error can quote a credential or this call's own marker.
                    last_error = self.launcher.mask_text(reply.get_first_part()).replace(&marker, "[marker]");
                    if attempt <= 1 {
                        self.record_failure(&tool.name, &reply.to_text());
                    }
                }
                None => {}
            }
            failed_calls.push(entry);
        }
        Ok(None)
    }

    /// Returns `None` if an argument is unknown, or if there is no response. Then the tool is excluded, and the server
    /// is replaced.
    pub(super) async fn send_call(
        &mut self,
        call: &CallTemplate,
        marker: &str,
        write_reply: Option<&ToolReply>,
    ) -> Result<Option<ToolReply>> {
        let error = match self.try_call(call, marker, write_reply).await {
            None => return Ok(None),
            Some(Ok(reply)) => return Ok(Some(reply)),
            Some(Err(error)) => error,
        };
        self.record_failure(&call.tool, &error);
        self.excluded_tools.push(call.tool.clone());
        self.replace_session().await?;
        Ok(None)
    }

    async fn try_call(
        &self,
        call: &CallTemplate,
        marker: &str,
        write_reply: Option<&ToolReply>,
    ) -> Option<Result<ToolReply, String>> {
        if self.excluded_tools.contains(&call.tool) {
            return None;
        }
        let arguments = call.resolve_arguments(self.bind_values(marker, write_reply))?;
        let sent_call = SentCall { route: CallRoute::default(), tool: call.tool.clone(), arguments };
        let index = self.session.send_call(sent_call, None).await;
        let result = self.session.get_result(index).clone();
        self.session.take_history();
        Some(result.map_err(|error| error.to_string()))
    }

    pub(super) fn bind_values<'b>(&'b self, marker: &'b str, write_reply: Option<&'b ToolReply>) -> Bindings<'b> {
        let state_directory = &self.session.workspace.state_directory;
        Bindings { state_directory, marker, write_reply, setup_replies: &self.setup_replies }
    }

    /// Starts the server on a fresh state directory, and repeats the successful calls.
    pub(super) async fn replace_session(&mut self) -> Result<()> {
        self.session.kill_processes();
        self.session = start_session(self.launcher, self.tools).await?;
        for (id, (call, _)) in (0..).zip(&self.plan.calls) {
            if let Some(Ok(reply)) = self.try_call(call, "", None).await {
                self.setup_replies.insert(id, reply);
            }
        }
        Ok(())
    }

    pub(super) fn record_success(&mut self, call: &CallTemplate, marker: &str, reply: ToolReply, kind: ToolKind) {
        let (id, call) = (self.plan.calls.len() as u32, call.with_literal_marker(marker));
        self.pool.add_reply(&call.tool, Some(id), &reply, kind != ToolKind::Read);
        if kind < ToolKind::Read {
            self.pool.add_arguments(&call);
        }
        self.mark_exercised(&call.tool, kind == ToolKind::Read);
        self.setup_replies.insert(id, reply);
        self.plan.calls.push((call, kind));
    }

    pub(super) fn mark_exercised(&mut self, tool: &str, is_read: bool) {
        let status = self.get_status(tool);
        if !status.exercised {
            *status = ToolStatus { exercised: true, reason: None, safe_to_retry: is_read.then_some(true) };
        }
    }

    fn record_failure(&mut self, tool: &str, text: &str) {
        let reason = format!("no call succeeded: {}", self.quote_text(text));
        let status = self.get_status(tool);
        if !status.exercised {
            status.reason = Some(reason);
        }
    }

    /// Returns the start of the server's `text` as one line, without credentials.
    pub(super) fn quote_text(&self, text: &str) -> String {
        let text = self.launcher.mask_text(&text.replace(&self.session.workspace.state_directory, STATE_DIRECTORY));
        let line = Vec::from_iter(text.split_whitespace()).join(" ");
        line[..line.floor_char_boundary(MAX_REASON_BYTES)].into()
    }

    pub(super) fn get_status(&mut self, tool: &str) -> &mut ToolStatus {
        self.plan.tools.get_mut(tool).expect("every listed tool has a status")
    }

    pub(super) fn take_marker(&mut self) -> String {
        self.marker_count += 1;
        // Trials number their markers from 0.
        generate_marker(self.options.seed, (1 << 30) + self.marker_count)
    }

    pub(super) fn is_excluded(&self, tool: &ToolInfo) -> bool {
        self.excluded_tools.contains(&tool.name)
    }

    pub(super) fn is_past_deadline(&mut self) -> bool {
        self.plan.is_truncated |= Instant::now() > self.options.deadline;
        self.plan.is_truncated
    }
}
