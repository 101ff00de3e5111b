//! Generates a tool's arguments from its input schema.

use serde_json::{Map, Value, json};

use super::pool::ValuePool;
use crate::check::server::{ToolInfo, ToolKind};
use crate::check::template::{CallTemplate, MARKER};
use crate::check::words::{WordList, split_name};
use crate::harness::prng::Prng;

/// Beyond this depth, an array is empty unless its schema forbids that.
const SHALLOW_DEPTH: usize = 6;
/// These limits end a recursive schema.
const MAX_DEPTH: usize = 16;
const MAX_VALUE_COUNT: usize = 300;
const MAX_ARRAY_LENGTH: u64 = 20;
/// A write gets an optional parameter with such a name, since it may have no other text.
pub(super) const CONTENT_NOUNS: WordList =
    WordList("content text body description title note notes value message summary comment name");
const KEY_QUALIFIERS: WordList = WordList("idempotency idempotent idempotence dedupe dedup deduplication");

/// What all generated calls are made from.
pub(super) struct ArgumentSources<'a> {
    pub pool: &'a ValuePool,
    /// The values of the write that a read is to observe, or a destructive call to undo. They take precedence.
    pub write_pool: Option<&'a ValuePool>,
    /// The names that `--idempotency-argument` gives.
    pub key_names: &'a [String],
    /// The error that the tool last returned. It often says which values are valid.
    pub last_error: &'a str,
}

pub(super) struct ArgumentGenerator<'a> {
    pub(super) sources: &'a ArgumentSources<'a>,
    pub(super) tool_words: Vec<String>,
    pub(super) kind: ToolKind,
    pub(super) prng: Prng,
    root_schema: &'a Value,
    pub(super) tool_description: &'a str,
    pub(super) chosen_values: Vec<Value>,
    /// Whether the current parameter is only there to carry a marker.
    pub(super) is_optional_content: bool,
    attempt: usize,
    value_count: usize,
    token_count: u8,
}

impl ArgumentSources<'_> {
    /// Attempt 0 makes the likeliest choices, and each later one varies some of them.
    pub fn generate_call(&self, tool: &ToolInfo, seed: u64, attempt: usize) -> CallTemplate {
        let mut generator = ArgumentGenerator {
            sources: self,
            tool_words: split_name(&tool.name),
            kind: tool.classify(),
            prng: Prng::new(seed.wrapping_mul(1_000).wrapping_add(attempt as u64)),
            root_schema: &tool.input_schema,
            tool_description: tool.description.as_deref().unwrap_or_default(),
            attempt,
            chosen_values: Vec::new(),
            is_optional_content: false,
            value_count: 0,
            token_count: 0,
        };
        let arguments = Some(generator.generate_value("", &tool.input_schema, 0)).filter(Value::is_object);
        CallTemplate { tool: tool.name.clone(), arguments: arguments.unwrap_or_else(|| json!({})) }
    }
}

pub fn is_idempotency_key(name: &str, key_names: &[String]) -> bool {
    let words = split_name(name);
    key_names.iter().any(|key_name| key_name == name)
        || KEY_QUALIFIERS.matches_any(&words)
        || matches!(&*words.join(" "), "client token" | "client request token")
}

impl<'a> ArgumentGenerator<'a> {
    fn generate_value(&mut self, name: &str, schema: &'a Value, depth: usize) -> Value {
        self.value_count += 1;
        if depth > MAX_DEPTH || self.value_count > MAX_VALUE_COUNT {
            return Value::Null;
        }
        if let Some(target) = schema["$ref"].as_str().and_then(|path| self.root_schema.pointer(path.trim_prefix("#"))) {
            return self.generate_value(name, target, depth + 1);
        }
        if let Some(value) = schema.get("const") {
            return value.clone();
        }
        if let Some(values) = schema["enum"].as_array() {
            return self.choose_option(values.iter().filter(|value| !value.is_null()).cloned().collect());
        }
        let branches = ["anyOf", "oneOf", "allOf"].iter().filter_map(|keyword| schema[keyword].as_array()).flatten();
        let branches = Vec::from_iter(branches.filter(|branch| branch["type"] != "null"));
        if !branches.is_empty() && schema.get("properties").is_none() {
            let index = self.choose_index(branches.len());
            return self.generate_value(name, branches[index], depth + 1);
        }
        let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
        match types.iter().filter_map(Value::as_str).find(|name| *name != "null") {
            Some("object") => self.generate_object(schema, depth),
            None if schema.get("properties").is_some() || depth == 0 => self.generate_object(schema, depth),
            Some("array") => {
                let min_length = schema["minItems"].as_u64().unwrap_or(0).max((depth < SHALLOW_DEPTH).into());
                let indexes = 0..min_length.min(MAX_ARRAY_LENGTH) as usize;
                let get_item_schema = |index: usize| schema["prefixItems"].get(index).unwrap_or(&schema["items"]);
                indexes.map(|index| self.generate_value(name, get_item_schema(index), depth + 1)).collect()
            }
            Some("boolean") => {
                self.choose_option(vec![json!(schema["default"] == true), json!(schema["default"] != true)])
            }
            Some("integer" | "number") => self.generate_number(name, schema),
            _ => self.generate_string(name, schema),
        }
    }

    fn generate_object(&mut self, schema: &'a Value, depth: usize) -> Value {
        let Some(properties) = schema["properties"].as_object().filter(|properties| !properties.is_empty()) else {
            let is_open = depth > 0 && schema["additionalProperties"] != false;
            let value = is_open.then(|| self.generate_value("text", &schema["additionalProperties"], depth + 1));
            return Map::from_iter(value.map(|value| ("text".into(), value))).into();
        };
        let mut object = Map::new();
        for (name, property) in properties {
            let is_required = schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            let is_content = self.kind < ToolKind::Read
                && self.attempt != 2
                && matches!(&split_name(name)[..], [noun] | [_, noun] if CONTENT_NOUNS.contains(noun));
            // A schema can omit that one of several optional parameters is needed.
            let is_sampled = self.attempt > 2 && !self.reuses_all_values() && self.prng.next_bool(25);
            if is_required
                || is_idempotency_key(name, self.sources.key_names)
                || depth < SHALLOW_DEPTH && (is_content || is_sampled)
            {
                self.is_optional_content = is_content && !is_required && !self.reuses_all_values();
                object.insert(name.clone(), self.generate_value(name, property, depth + 1));
            }
        }
        object.into()
    }

    /// Whether this attempt gives every id, name and path an existing value, and varies nothing else.
    pub(super) fn reuses_all_values(&self) -> bool {
        self.attempt % 6 == 1 && self.sources.write_pool.is_none()
    }

    /// Returns `{marker}` with a letter that no earlier string of this call has.
    pub(super) fn take_token(&mut self) -> String {
        let letter = char::from(b'a' + self.token_count);
        self.token_count = (self.token_count + 1) % 26;
        format!("{MARKER}{letter}")
    }

    /// `options` is sorted with the likeliest first.
    pub(super) fn choose_option(&mut self, options: Vec<Value>) -> Value {
        let index = self.choose_index(options.len());
        self.chosen_values.push_mut(options.into_iter().nth(index).unwrap_or_default()).clone()
    }

    fn choose_index(&mut self, length: usize) -> usize {
        match self.attempt {
            0 => 0,
            _ if self.reuses_all_values() => 0,
            // A read of one write usually has one parameter that matters.
            attempt if self.sources.write_pool.is_some() => attempt % length.max(1),
            _ if self.prng.next_bool(40) => 0,
            _ => self.prng.next_below(length),
        }
    }
}
