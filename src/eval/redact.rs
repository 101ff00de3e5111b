//! Redacts each call as it arrives. Only the text that the servers or the task published is kept.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use serde_json::Value;

use super::{CallTarget, RecordedResponse, Truncation};
use crate::arena::Tool;
use crate::digest::Digest;
use crate::harness::report::redact::{ArgumentRedactor, Interner, RedactionPolicy, SchemaWords, TextRedactor};
use crate::ids::{AgentId, TableId};

const MAX_PATH_SEGMENTS: usize = 4;
/// The methods that a client uses while it connects.
const KNOWN_METHODS: [&str; 11] = [
    "DELETE",
    "GET",
    "POST",
    "initialize",
    "notifications/cancelled",
    "notifications/initialized",
    "ping",
    "prompts/list",
    "resources/list",
    "server/discover",
    "tools/list",
];

static POLICY: LazyLock<Arc<RedactionPolicy>> = LazyLock::new(|| {
    let mut schema_words = SchemaWords::default();
    for tool in crate::mcp::list_tools() {
        schema_words.add_tool(&tool.name, &Value::Object((*tool.input_schema).clone()));
    }
    let id_prefixes = ["agt_", "room_", "ses_"].map(String::from).into();
    Arc::new(RedactionPolicy { schema_words, id_prefixes, key_argument: "idempotency_key".into() })
});

pub(super) struct Redactor {
    text: TextRedactor,
    truncated_arguments: Interner,
    /// The names of the user's own tools, or `None` on the arena.
    custom_tools: Option<BTreeSet<String>>,
}

impl Redactor {
    pub fn for_arena(task_text: &str, agent_id: AgentId) -> Self {
        let mut text = TextRedactor::new(POLICY.clone(), task_text);
        task_text.split([' ', '.']).filter(|word| is_id(word)).for_each(|id| text.add_known_id(id));
        text.add_known_id(agent_id);
        Self { text, truncated_arguments: Interner::default(), custom_tools: None }
    }

    pub fn for_tools(policy: Arc<RedactionPolicy>, tools: BTreeSet<String>, task_text: &str) -> Self {
        let text = TextRedactor::new(policy, task_text);
        Self { text, truncated_arguments: Interner::default(), custom_tools: Some(tools) }
    }

    pub fn redact_target(&mut self, target: CallTarget) -> CallTarget {
        let is_known_tool =
            |name: &str| self.custom_tools.as_ref().map_or(name.parse::<Tool>().is_ok(), |tools| tools.contains(name));
        match target {
            CallTarget::Tool(name) if !is_known_tool(&name) => CallTarget::Tool(self.text.redact_field_name(&name)),
            CallTarget::Method(name) if !KNOWN_METHODS.contains(&&*name) => {
                CallTarget::Method(self.text.redact_string(&name))
            }
            CallTarget::Page(path) => {
                let segments = path.splitn(MAX_PATH_SEGMENTS, ['/', '?']);
                CallTarget::Page(segments.map(|segment| self.text.redact_string(segment)).collect::<Vec<_>>().join("/"))
            }
            known => known,
        }
    }

    pub fn redact_arguments(&mut self, target: &CallTarget, arguments: &Value) -> (Value, Option<Truncation>) {
        let tool = if let CallTarget::Tool(name) = target { name.parse().ok() } else { None };
        let request = tool
            .filter(|_| self.custom_tools.is_none())
            .and_then(|tool| crate::mcp::decode_request(tool, arguments.as_object()?.clone()).ok());
        let mut redactor = ArgumentRedactor::new(&mut self.text, request.is_some());
        let redacted = redactor.redact_value(arguments, 0);
        let truncation = redactor.is_truncated.then(|| {
            let json = arguments.to_string();
            let digest = request.map_or_else(|| Digest::hash_bytes(&json), |request| request.compute_fingerprint());
            Truncation { index: self.truncated_arguments.intern_digest(digest), original_bytes: json.len() }
        });
        (redacted, truncation)
    }

    /// Redacts `response`, and adds its table ids to the known ids, which are not redacted.
    pub fn redact_response(&mut self, mut response: RecordedResponse) -> RecordedResponse {
        match &mut response {
            RecordedResponse::Table(table) => self.text.add_known_id(table.id),
            RecordedResponse::Agents { open_tables } => open_tables.iter().for_each(|id| self.text.add_known_id(id)),
            // The arena's messages never quote a string argument, but a path can end in an unknown field's name.
            RecordedResponse::Error { path: Some(path), .. } => *path = self.redact_error_path(path),
            // After "HTTP 400" or "JSON-RPC error -32602", a parser's message can quote the request.
            RecordedResponse::Rejected { reason } => reason.truncate(reason.find(':').unwrap_or(reason.len())),
            _ => {}
        }
        response
    }

    fn redact_error_path(&mut self, path: &str) -> String {
        let is_known = |segment: &&str| match segment.trim_suffix('.').split_once('[') {
            Some((name, index)) => {
                POLICY.schema_words.is_property_name(name) && index.trim_suffix(']').parse::<u8>().is_ok()
            }
            None => POLICY.schema_words.is_property_name(segment.trim_suffix('.')),
        };
        let known_segments = path.split_inclusive('.').take(MAX_PATH_SEGMENTS).take_while(is_known);
        match path.split_at(known_segments.map(str::len).sum()) {
            (known, "") => known.into(),
            (known, field_name) => format!("{known}{}", self.text.redact_field_name(field_name)),
        }
    }
}

/// Returns whether `text` is a table id or an agent id.
pub(super) fn is_id(text: &str) -> bool {
    text.parse::<TableId>().is_ok() || text.parse::<AgentId>().is_ok()
}
