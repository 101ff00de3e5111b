//! A server's tools, and what their names and annotations say about them.

use serde::Deserialize;
use serde_json::Value;

use crate::check::words::{CREATE_VERBS, DESTRUCTIVE_VERBS, READ_VERBS, UPDATE_VERBS, WordList, split_name};

/// A name such as `get_next_task` or `find_or_create` can belong to a write.
const CONSUMING_WORDS: WordList = WordList("next and or execute run");

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ToolInfo {
    pub name: String,
    pub description: Option<String>,
    pub input_schema: Value,
    annotations: Value,
}

/// Tools are first called in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ToolKind {
    Create,
    /// The name has no known verb, so the tool is tried both as a write and as a read.
    Unknown,
    Update,
    Read,
    Destructive,
}

impl ToolInfo {
    pub fn from_name(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn claims_read_only(&self) -> bool {
        self.annotations["readOnlyHint"] == true
    }

    pub fn claims_to_write(&self) -> bool {
        self.annotations["readOnlyHint"] == false
    }

    /// Whether this tool can be called at any time without effect, going by its annotation, or by its name if none of
    /// `server_tools` has `readOnlyHint`.
    pub fn is_safe_read(&self, server_tools: &[Self]) -> bool {
        let has_read_name =
            || self.classify() == ToolKind::Read && !CONSUMING_WORDS.matches_any(&split_name(&self.name));
        self.claims_read_only()
            || !self.claims_to_write() && has_read_name() && !server_tools.iter().any(Self::claims_read_only)
    }

    pub fn claims_idempotency(&self) -> bool {
        self.annotations["idempotentHint"] == true
    }

    pub fn iter_parameters(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.input_schema["properties"].as_object().into_iter().flatten()
    }

    /// The first verb decides, so `delete_list` is not a read.
    pub fn classify(&self) -> ToolKind {
        let verb_kinds = [
            (DESTRUCTIVE_VERBS, ToolKind::Destructive),
            (CREATE_VERBS, ToolKind::Create),
            (UPDATE_VERBS, ToolKind::Update),
            (READ_VERBS, ToolKind::Read),
        ];
        let find_kind =
            |word: &String| verb_kinds.iter().find(|(verbs, _)| verbs.contains(word)).map(|&(_, kind)| kind);
        let words = split_name(&self.name);
        // In `memory_store_get`, the earlier words name the server.
        let kind = words.first().and_then(find_kind).or_else(|| words.iter().rev().find_map(find_kind));
        if self.claims_read_only() { ToolKind::Read } else { kind.unwrap_or(ToolKind::Unknown) }
    }
}
