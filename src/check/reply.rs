//! A tool's response, as text and as a flat list of labelled values.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde_json::Value;

use super::words::{DIAGNOSTIC_NOUNS, ERROR_WORDS, TRANSIENT_WORDS, iter_words, split_name};

/// The rest of a longer response is ignored.
const MAX_TEXT_BYTES: usize = 512 << 10;
const MAX_FIELDS: usize = 4_000;
/// An error that is reported as text says so within this many words.
const ERROR_PREFIX_WORDS: usize = 12;

#[derive(Debug, Clone)]
pub struct ToolReply {
    /// Whether the server flagged an error, with `isError`, JSON-RPC or HTTP.
    pub is_error: bool,
    /// Whether a block has an image, audio or another file in base64.
    pub has_binary_block: bool,
    /// The text blocks, and then the structured content.
    parts: Vec<String>,
    fields: OnceLock<Vec<ReplyField>>,
}

/// In JSON, `label` is the path of keys to a scalar. In other text, each word is labelled by the word before it.
#[derive(Debug, Clone)]
pub struct ReplyField {
    pub label: String,
    pub value: Value,
}

impl ToolReply {
    /// `response` is the JSON-RPC response to `tools/call`.
    pub fn from_response(response: &Value) -> Self {
        let Some(result) = response.get("result") else {
            return Self::new(true, [response["error"]["message"].as_str().unwrap_or("JSON-RPC error").into()]);
        };
        let blocks = result["content"].as_array().into_iter().flatten();
        let has_binary_block =
            blocks.clone().any(|block| block["data"].is_string() || block["resource"]["blob"].is_string());
        let texts = blocks.map(|block| match block["text"].as_str().or(block["resource"]["text"].as_str()) {
            Some(text) => text.to_owned(),
            None => block.to_string(),
        });
        let structured_content = result.get("structuredContent").filter(|value| !value.is_null());
        let is_incomplete = result["resultType"].as_str().is_some_and(|result_type| result_type != "complete");
        let parts = texts.chain(structured_content.map(Value::to_string));
        Self { has_binary_block, ..Self::new(result["isError"] == true || is_incomplete, parts) }
    }

    fn new(is_error: bool, parts: impl IntoIterator<Item = String>) -> Self {
        let mut remaining_bytes = MAX_TEXT_BYTES;
        let parts = parts.into_iter().map_while(|part| {
            let kept = (remaining_bytes > 0).then(|| part[..part.floor_char_boundary(remaining_bytes)].to_owned());
            remaining_bytes = remaining_bytes.saturating_sub(part.len() + 1);
            kept
        });
        Self { is_error, has_binary_block: false, parts: parts.collect(), fields: OnceLock::new() }
    }

    pub fn to_text(&self) -> String {
        self.parts.join("\n")
    }

    /// The first text block. Structured content usually repeats it.
    pub fn get_first_part(&self) -> &str {
        self.parts.first().map_or("", String::as_str)
    }

    /// Counts `token`, which is in lower case, in any case.
    pub fn count_occurrences(&self, token: &str) -> usize {
        self.parts.iter().map(|part| part.to_ascii_lowercase().matches(token).count()).sum()
    }

    pub fn fields(&self) -> &[ReplyField] {
        self.fields.get_or_init(|| {
            let mut fields = Vec::new();
            self.parts.iter().for_each(|part| push_text_fields(&mut fields, "", part));
            fields
        })
    }

    /// The values of each label that describes stored data.
    pub fn group_data_fields(&self) -> BTreeMap<&str, Vec<&Value>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        self.fields().iter().for_each(|field| groups.entry(&*field.label).or_default().push(&field.value));
        groups.retain(|label, _| !DIAGNOSTIC_NOUNS.matches_any(&split_name(get_last_key(label))));
        groups
    }

    /// Whether this is an error, with or without a flag.
    pub fn resembles_error(&self) -> bool {
        self.is_error || self.list_status_words().iter().any(|word| is_error_word(word))
    }

    pub fn is_transient_error(&self) -> bool {
        self.resembles_error() && TRANSIENT_WORDS.matches_any(&Vec::from_iter(iter_words(&self.to_text()).take(40)))
    }

    /// Lists the words that give the call's status: the first of a text, or those of a JSON object's status fields.
    fn list_status_words(&self) -> Vec<String> {
        let Some(text) = self.parts.first() else { return Vec::new() };
        let list_first_words = |text: &str| {
            let first_line = text.trim_start().lines().next().unwrap_or_default().to_lowercase();
            let first_line = first_line.replace("not found", "error").replace("not exist", "error");
            Vec::from_iter(iter_words(&first_line).take(ERROR_PREFIX_WORDS))
        };
        let Ok(json) = serde_json::from_str::<Value>(text) else { return list_first_words(text) };
        let has_error = match &json["error"] {
            Value::Null | Value::Bool(false) => json["success"] == false || json["ok"] == false,
            error => error != "",
        };
        let statuses = [&json, &json["status"], &json["message"]].into_iter().filter_map(Value::as_str);
        statuses.chain(has_error.then_some("error")).flat_map(list_first_words).collect()
    }
}

pub fn is_error_word(word: &str) -> bool {
    ERROR_WORDS.contains(word) || TRANSIENT_WORDS.contains(word)
}

pub fn get_last_key(label: &str) -> &str {
    label.rsplit('.').next().unwrap_or_default()
}

fn push_text_fields(fields: &mut Vec<ReplyField>, label: &str, text: &str) {
    if let Ok(json @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(text) {
        return push_json_fields(fields, label, &json);
    }
    for line in text.lines() {
        let mut previous_word = String::new();
        let tokens =
            line.split(|character: char| character.is_whitespace() || ",:;()[]{}\"'=#<>|*`".contains(character));
        for token in tokens.map(|token| token.trim_end_matches('.')).filter(|token| !token.is_empty()) {
            let value = token.parse::<i64>().map_or_else(|_| token.into(), Value::from);
            push_field(fields, format!("{label}.{previous_word}"), value);
            if !token.contains(|character: char| character.is_ascii_digit()) {
                previous_word = token.to_lowercase();
            }
        }
    }
}

fn push_json_fields(fields: &mut Vec<ReplyField>, label: &str, json: &Value) {
    match json {
        Value::Array(items) => items.iter().take(MAX_FIELDS).for_each(|item| push_json_fields(fields, label, item)),
        Value::Object(members) => {
            for (key, value) in members.iter().take(MAX_FIELDS) {
                // Such a key is data, as in a map from ids to records.
                let is_data = key.contains(|character: char| character.is_ascii_digit());
                if is_data {
                    push_field(fields, format!("{label}.id"), key.as_str().into());
                }
                push_json_fields(fields, &format!("{label}.{}", if is_data { "*" } else { key }), value);
            }
        }
        Value::String(text) if text.starts_with(['{', '[']) || text.contains(char::is_whitespace) => {
            push_text_fields(fields, label, text);
        }
        _ => push_field(fields, label.into(), json.clone()),
    }
}

fn push_field(fields: &mut Vec<ReplyField>, label: String, value: Value) {
    if fields.len() < MAX_FIELDS {
        fields.push(ReplyField { label, value });
    }
}
