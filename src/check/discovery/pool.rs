//! The values of earlier calls and responses, which later calls can use as ids and names.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::check::reply::{ToolReply, get_last_key};
use crate::check::template::{CallTemplate, FieldReference, visit_leaves};
use crate::check::words::{ID_NOUNS, NAME_NOUNS, PATH_NOUNS, count_shared_words, split_name, split_parameter_name};
use crate::json::to_plain_text;

const MAX_FIELDS_PER_LABEL: usize = 4;
const MAX_FIELDS_PER_REPLY: usize = 200;
const MAX_MATCHES: usize = 4;

#[derive(Default)]
pub(super) struct ValuePool(Vec<PoolEntry>);

struct PoolEntry {
    /// A literal, a template or a reference.
    value: Value,
    /// What `value` was in discovery. Entries with equal texts name the same object.
    text: String,
    /// The words of the argument's or the field's name.
    name: Vec<String>,
    /// The words of the tool's name and of the field's path.
    context: Vec<String>,
    is_number: bool,
    /// Whether it could be an id that a write's response gives in prose.
    resembles_id: bool,
}

impl ValuePool {
    pub fn add_arguments(&mut self, call: &CallTemplate) {
        visit_leaves("", &call.arguments, &mut |key, value| {
            let is_number = value.is_number() && ID_NOUNS.matches_any(&split_name(key));
            if value.is_string() || value.is_object() || is_number {
                let context = split_name(&call.tool);
                let (name, text) = (split_parameter_name(key, &context), self.get_text(value));
                let value = value.clone();
                self.0.push(PoolEntry { value, text, name, context, is_number, resembles_id: false });
            }
        });
    }

    /// `call` is the id by which a reference names `reply`.
    pub fn add_reply(&mut self, tool: &str, call: Option<u32>, reply: &ToolReply, is_write: bool) {
        let mut label_counts = BTreeMap::new();
        let entries = reply.fields().iter().filter_map(|field| {
            let count = label_counts.entry(&field.label).or_insert(0);
            let index = std::mem::replace(count, *count + 1);
            let is_usable = index < MAX_FIELDS_PER_LABEL && (field.value.is_string() || field.value.is_number());
            is_usable.then(|| PoolEntry {
                value: FieldReference { call, label: field.label.clone(), index, as_text: false }.to_value(),
                text: to_plain_text(&field.value),
                name: split_name(get_last_key(&field.label)),
                context: split_name(&format!("{tool} {}", field.label)),
                is_number: field.value.is_number(),
                resembles_id: is_write
                    && field.value.to_string().contains(|character: char| character.is_ascii_digit()),
            })
        });
        // Of equally good entries the last is preferred, which must be a response's first.
        self.0.extend(Vec::from_iter(entries.take(MAX_FIELDS_PER_REPLY)).into_iter().rev());
    }

    /// Lists the best values for the parameter `name` of a tool with `tool_words`, newest first.
    pub fn list_matches(&self, name: &[String], tool_words: &[String], is_number: bool) -> Vec<Value> {
        let entries = self.0.iter().rev().filter(|entry| !is_number || entry.is_number);
        let mut scored =
            Vec::from_iter(entries.filter_map(|entry| Some((entry.compute_score(name, tool_words)?, entry))));
        scored.sort_by_key(|&(score, entry)| (Reverse(score), entry.is_number != is_number));
        let to_value = |entry: &PoolEntry| match FieldReference::from_value(&entry.value) {
            Some(reference) => FieldReference { as_text: !is_number, ..reference }.to_value(),
            None if entry.is_number && !is_number => entry.text.as_str().into(),
            None => entry.value.clone(),
        };
        let mut texts = BTreeSet::new();
        let distinct_entries = scored.into_iter().map(|(_, entry)| entry).filter(|entry| texts.insert(&entry.text));
        distinct_entries.take(MAX_MATCHES).map(to_value).collect()
    }

    /// Returns the text of the field that `value` refers to, or else of `value` itself.
    pub fn get_text(&self, value: &Value) -> String {
        let reference = FieldReference::from_value(value);
        let referenced_value = reference.map(|reference| FieldReference { as_text: false, ..reference }.to_value());
        let entry = referenced_value.and_then(|value| self.0.iter().find(|entry| entry.value == value));
        entry.map_or_else(|| to_plain_text(value), |entry| entry.text.clone())
    }

    /// Lists the string arguments, whatever their names.
    pub fn list_texts(&self) -> impl Iterator<Item = Value> {
        self.0.iter().map(|entry| entry.value.clone()).filter(Value::is_string).take(MAX_MATCHES)
    }
}

impl PoolEntry {
    fn compute_score(&self, name: &[String], tool_words: &[String]) -> Option<usize> {
        let (noun, own_noun) = (&name[name.len().saturating_sub(1)..], &self.name[self.name.len().saturating_sub(1)..]);
        let is_same_class = [ID_NOUNS, NAME_NOUNS, PATH_NOUNS]
            .iter()
            .any(|nouns| nouns.matches_any(noun) && nouns.matches_any(own_noun));
        // A parameter such as `project` takes the name or the id of what `create_project` made.
        let names_context = count_shared_words(noun, &self.context) > 0
            && (ID_NOUNS.matches_any(own_noun) || NAME_NOUNS.matches_any(own_noun));
        let noun_score = match () {
            () if count_shared_words(noun, own_noun) > 0 => 8,
            () if is_same_class || names_context => 3,
            () if self.resembles_id && ID_NOUNS.matches_any(noun) => 2,
            () => return None,
        };
        let qualifiers = &name[..name.len().saturating_sub(1)];
        let context_score =
            4 * count_shared_words(qualifiers, &self.context) + count_shared_words(tool_words, &self.context);
        let context_score = if self.is_doubtful_id(&[name, tool_words].concat()) { 0 } else { context_score.min(8) };
        Some(noun_score + 2 * usize::from(name == self.name) + context_score)
    }

    /// Whether this has an id's name, but may not be the id of an object that `object_words` name.
    fn is_doubtful_id(&self, object_words: &[String]) -> bool {
        let [qualifiers @ .., noun] = &self.name[..] else { return false };
        // The `failure_id` that `record_task_failure` returns is no `task_id`.
        let is_other_object = !qualifiers.is_empty() && count_shared_words(qualifiers, object_words) == 0;
        // A server can accept an id that it never issued, and the word after `ID` can be a table's next heading.
        let is_issued = FieldReference::from_value(&self.value).is_some()
            && self.text.contains(|character: char| character.is_ascii_digit());
        ID_NOUNS.contains(noun) && (is_other_object || !is_issued)
    }
}
