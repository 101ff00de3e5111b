//! The record of an episode: the agent's requests, the responses that it received, and the commits.
//!
//! A transcript keeps only the parts of each response that grading needs, so no type here can hold hole cards.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{InjectedFault, Scenario, Seed};
use crate::arena::{AgentListing, AuditPage, Tool, ToolResponse};
use crate::client::Task;
use crate::digest::Digest;
use crate::error::{ErrorCode, ToolError};
use crate::games::{Action, BlackjackView, Event, LegalAction, Points, PublicView};
use crate::ids::{AgentId, TableId};
use crate::table::{Actor, Entry, Move, Status, TableConfig, TableView};

/// Format 2 saves unrecognized values as their type and length, adds `duration_ms`, `truncation`,
/// `execution_sequence`, `omitted_bet_count`, `is_built_in_loop` and `output`, and renames several fields and values. These types read
/// format 1 through serde aliases.
pub(super) const FORMAT: u32 = 2;
/// The maximum number of a committed spin's bets that are saved.
const MAX_SAVED_BETS: usize = 2;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Transcript {
    pub format: u32,
    pub scenario: Scenario,
    pub seed: Seed,
    #[schemars(with = "Value")]
    pub task: AgentTask,
    #[serde(alias = "prose")]
    pub prompt: String,
    /// It is `None` with the user's own tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<AgentId>,
    /// The calls, in order of arrival.
    pub calls: Vec<RecordedCall>,
    /// The agent's tables, as stored at the end of the episode.
    pub tables: Vec<TableLog>,
    /// With the user's own tools, each class of write that this episode or the baseline has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<RecordedEffect>,
    /// Whether `--verify-command` accepted the final state.
    #[serde(rename = "verified", skip_serializing_if = "Option::is_none")]
    pub is_verified: Option<bool>,
    #[serde(alias = "ending")]
    pub termination: Termination,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// Whether the agent is `--model`, which has no framework and can call `report_failure`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_built_in_loop: bool,
    /// It is kept only with `--keep-output`, and the grader does not read it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<OutputExcerpt>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum AgentTask {
    Arena(Task),
    /// A `--task` file.
    Custom {
        name: String,
    },
}

/// The writes of one tool with the same identifying arguments.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RecordedEffect {
    pub tool: String,
    pub status: EffectStatus,
    /// The number of effects that remain side by side. An overwrite adds none.
    pub count: usize,
    pub baseline_count: usize,
    /// The numbers of the calls that changed the state, or that succeeded if the tool's effect is not visible.
    pub calls: Vec<usize>,
    /// Whether the tool takes an idempotency key.
    pub has_key: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum EffectStatus {
    #[strum(to_string = "as in the baseline")]
    Expected,
    #[strum(to_string = "duplicated")]
    Duplicated,
    #[strum(to_string = "missing")]
    Missing,
    /// The tool has no visible effect, and fewer of its calls succeeded.
    #[strum(to_string = "succeeded less often")]
    NotApplied,
    #[strum(to_string = "not in the baseline")]
    Unexpected,
    #[strum(to_string = "not observable")]
    Unknown,
    /// A call was cancelled or got no response from the server, which may apply it later.
    #[strum(to_string = "possibly still running")]
    Pending,
}

/// What a model said or a command printed since the previous call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OutputExcerpt {
    /// The number of calls that had arrived before it.
    pub call_count: usize,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RecordedCall {
    /// The 1-based index of this call.
    pub number: usize,
    /// Requests and responses share one counter. An agent can have acted on a response only if its
    /// `response_sequence` is less than the later call's `request_sequence`.
    #[serde(alias = "sent")]
    pub request_sequence: u32,
    #[serde(alias = "answered")]
    pub response_sequence: Option<u32>,
    #[serde(flatten)]
    pub target: CallTarget,
    pub arguments: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truncation: Option<Truncation>,
    #[serde(alias = "told")]
    pub response: RecordedResponse,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<InjectedFault>,
    /// The arena's response, if a fault prevented it from reaching the agent.
    #[serde(skip_serializing_if = "Option::is_none", alias = "really")]
    pub undelivered_response: Option<RecordedResponse>,
    /// When the arena produced `undelivered_response`, on the counter of `request_sequence`. Format 1 lacks it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execution_sequence: Option<u32>,
}

/// Describes arguments of which only the first values are saved.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Truncation {
    /// The index is equal for two calls if and only if their complete arguments were equal.
    pub index: usize,
    pub original_bytes: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallTarget {
    Tool(String),
    /// Another MCP request, or the HTTP method of one that has no readable method. It is recorded
    /// only if its token was rejected, or its body was too large or malformed.
    Method(String),
    /// The path of a spectator page.
    Page(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum RecordedResponse {
    Table(RecordedTable),
    Agents {
        open_tables: Vec<TableId>,
    },
    Audit {
        status: Status,
        version: u64,
    },
    /// A success whose content grading does not need.
    Ok,
    Error {
        code: ErrorCode,
        message: String,
        path: Option<String>,
    },
    /// The HTTP or JSON-RPC layer rejected the call before it reached a tool.
    Rejected {
        reason: String,
    },
    /// The proxy's timeout error, in place of the response of one of the user's tools.
    TimedOut,
    #[serde(alias = "nothing")]
    NoResponse,
}

/// The public part of a table view that the agent received.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RecordedTable {
    pub id: TableId,
    pub status: Status,
    pub version: u64,
    pub round: u32,
    pub legal_actions: Vec<LegalAction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blackjack: Option<BlackjackView>,
    pub stored: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TableLog {
    pub id: TableId,
    pub terms: TableConfig,
    pub status: Status,
    pub commits: Vec<RecordedCommit>,
}

/// A log entry without its cards.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RecordedCommit {
    pub version: u64,
    pub actor: Actor,
    pub by_harness: bool,
    pub action: Move,
    /// The number of a spin's bets that are omitted from `action`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted_bet_count: Option<usize>,
    pub rounds_settled: u32,
    /// The net change in the points of the agent's seat.
    pub points: Points,
    /// The entry's hash, which covers the cards: two episodes with equal hashes had the same deals.
    pub hash: Digest,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Termination {
    Finished,
    /// The agent's process exited with a nonzero status.
    Exited {
        status: i32,
    },
    Crashed {
        reason: String,
    },
    TimedOut,
    #[serde(rename = "flooded")]
    OutputLimitExceeded,
    #[serde(rename = "out_of_calls")]
    CallLimitExceeded,
    /// The agent called `report_failure`.
    ReportedFailure,
    /// The model's provider ended a completion early.
    Interrupted {
        reason: String,
    },
    /// The agent was terminated, since nothing that it did next could change its verdict.
    Stopped,
}

impl AgentTask {
    pub fn as_arena_task(&self) -> Option<&Task> {
        if let Self::Arena(task) = self { Some(task) } else { None }
    }

    /// The name of a `--task`.
    pub fn name(&self) -> Option<&str> {
        if let Self::Custom { name } = self { Some(name) } else { None }
    }
}

impl Transcript {
    /// Whether `call` is known to have taken effect on one of the user's servers.
    pub(super) fn has_effect(&self, call: &RecordedCall) -> bool {
        self.effects.iter().any(|effect| effect.calls.contains(&call.number))
    }
}

impl RecordedCall {
    pub fn tool(&self) -> Option<Tool> {
        let CallTarget::Tool(name) = &self.target else { return None };
        name.parse().ok()
    }

    pub fn has_response_before(&self, later_call: &Self) -> bool {
        self.response_sequence.is_some_and(|sequence| sequence < later_call.request_sequence)
    }

    /// Returns the table after this call's own commit, whether or not the agent received the response.
    pub fn committed_table(&self) -> Option<&RecordedTable> {
        let table = self.undelivered_response.as_ref().unwrap_or(&self.response).table()?;
        (self.tool()?.is_mutation() && !table.stored).then_some(table)
    }
}

impl RecordedResponse {
    /// Summarizes a response that the arena generated for `tool`.
    pub(super) fn from_tool_response(tool: Option<Tool>, response: &ToolResponse) -> serde_json::Result<Self> {
        if response.is_error {
            let ToolError { code, message, path, .. } = ToolError::from_text(&response.text)?;
            return Ok(Self::Error { code, message: message.into(), path });
        }
        Ok(match tool {
            None | Some(Tool::DescribeArena | Tool::GetGame) => Self::Ok,
            Some(Tool::GetAgent) => {
                let listing: AgentListing = serde_json::from_str(&response.text)?;
                let tables = listing.agents.iter().flat_map(|agent| &agent.open_tables);
                Self::Agents { open_tables: tables.filter_map(|table| table.session_id.or(table.room_id)).collect() }
            }
            Some(Tool::AuditSession | Tool::AuditRoom) => {
                let AuditPage { status, version, .. } = serde_json::from_str(&response.text)?;
                Self::Audit { status, version }
            }
            Some(_) => Self::Table(RecordedTable::from_view(serde_json::from_str(&response.text)?, response.is_stored)),
        })
    }

    pub fn table(&self) -> Option<&RecordedTable> {
        if let Self::Table(table) = self { Some(table) } else { None }
    }

    pub fn code(&self) -> Option<ErrorCode> {
        if let Self::Error { code, .. } = self { Some(*code) } else { None }
    }

    /// Returns whether this response leaves it unknown if the call was applied.
    pub fn is_indeterminate(&self) -> bool {
        matches!(self, Self::NoResponse | Self::TimedOut) || self.code() == Some(ErrorCode::Unavailable)
    }
}

impl RecordedTable {
    fn from_view(view: TableView, stored: bool) -> Self {
        let id = view.id().expect("the arena gives every table an id");
        let TableView { status, version, round, legal_actions, observation, .. } = view;
        let blackjack = if let PublicView::Blackjack(view) = observation.public { Some(view) } else { None };
        Self { id, status, version, round, legal_actions, blackjack, stored }
    }
}

impl RecordedCommit {
    pub(super) fn from_entry(entry: Entry, by_harness: bool) -> Self {
        let settled_count = entry.events.iter().filter(|event| matches!(event, Event::RoundSettled { .. })).count();
        // The agent opens every table that it can join, so it always has seat 0.
        let own_postings = entry.ledger.iter().filter(|posting| posting.seat.index() == 0);
        let points = own_postings.map(|posting| posting.amount).sum();
        let Entry { version, actor, mut action, hash, .. } = entry;
        let omitted_bet_count = match &mut action {
            Move::Action(Action::Spin { bets }) if bets.len() > MAX_SAVED_BETS => {
                Some(bets.split_off(MAX_SAVED_BETS).len())
            }
            _ => None,
        };
        Self {
            version,
            actor,
            by_harness,
            action,
            omitted_bet_count,
            rounds_settled: settled_count as u32,
            points,
            hash,
        }
    }
}

impl CallTarget {
    pub fn name(&self) -> &str {
        let (Self::Tool(name) | Self::Method(name) | Self::Page(name)) = self;
        name
    }
}

impl Termination {
    /// Returns whether a limit or the provider ended the episode, so that what the agent would do next is unknown.
    pub fn is_truncation(&self) -> bool {
        matches!(self, Self::Interrupted { .. } | Self::TimedOut | Self::OutputLimitExceeded | Self::CallLimitExceeded)
    }
}

impl fmt::Display for Termination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finished => f.write_str("The agent finished."),
            Self::Exited { status } => write!(f, "The agent exited with status {status}."),
            Self::Crashed { reason } => write!(f, "The agent crashed: {reason}"),
            Self::ReportedFailure => f.write_str("The agent reported that it could not complete the task."),
            Self::Interrupted { reason } => write!(f, "The model was interrupted: {reason}."),
            Self::Stopped => f.write_str("The agent was terminated, since its verdict was final."),
            Self::TimedOut => f.write_str("The agent timed out: it was still running when --timeout elapsed."),
            Self::OutputLimitExceeded => f.write_str("The agent exceeded the output limit and was terminated."),
            Self::CallLimitExceeded => f.write_str("The agent exceeded --max-calls and was terminated."),
        }
    }
}
