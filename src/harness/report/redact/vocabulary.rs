//! The words that cannot be secrets, because the tools' schemas or the task published them.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::RedactionPolicy;

/// Shorter words are redacted, because a short secret, such as the playing card `As`, can equal a word by chance.
const MIN_WORD_BYTES: usize = 3;
const MAX_WORD_BYTES: usize = 32;

#[derive(Default)]
pub struct SchemaWords {
    property_names: BTreeSet<String>,
    /// Normalized tool names, property names, enum values and words of descriptions.
    words: BTreeSet<String>,
}

impl SchemaWords {
    pub fn add_tool(&mut self, name: &str, input_schema: &Value) {
        self.words.extend(split_words(name));
        self.collect_words(input_schema);
    }

    /// Returns whether any tool's input schema has a property with exactly this name.
    pub fn is_property_name(&self, name: &str) -> bool {
        self.property_names.contains(name)
    }

    fn collect_words(&mut self, schema: &Value) {
        match schema {
            Value::String(text) => self.words.extend(split_words(text)),
            Value::Array(items) => items.iter().for_each(|item| self.collect_words(item)),
            Value::Object(keywords) => {
                for name in schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys()) {
                    self.words.extend(split_words(name));
                    self.property_names.insert(name.clone());
                }
                keywords.values().for_each(|value| self.collect_words(value));
            }
            _ => {}
        }
    }
}

pub(super) struct Vocabulary {
    policy: Arc<RedactionPolicy>,
    task_words: BTreeSet<String>,
}

impl Vocabulary {
    pub fn new(policy: Arc<RedactionPolicy>, task_text: &str) -> Self {
        // A task often names an id with a hyphen, such as `A-1001`.
        let task_words = split_words(task_text).chain(split_words(&task_text.replace('-', "_"))).collect();
        Self { policy, task_words }
    }

    /// Returns whether `text` is one published word, ignoring case and separators, as `sessionId` is.
    pub fn contains_word(&self, text: &str) -> bool {
        text.len() <= MAX_WORD_BYTES && {
            let word = normalize_word(text);
            word.len() >= MIN_WORD_BYTES
                && (self.policy.schema_words.words.contains(&word) || self.task_words.contains(&word))
        }
    }

    /// Returns whether `name` is a published word or a compound of them, such as `table_id`.
    pub fn contains_field_name(&self, name: &str) -> bool {
        let is_compound = || name.split('_').all(|part| part == "id" || self.contains_word(part));
        self.policy.schema_words.is_property_name(name)
            || self.contains_word(name)
            || (name.len() <= MAX_WORD_BYTES && is_compound())
    }
}

/// Yields each identifier in `text` and its parts: for `session_id`, also `session` and `id`.
fn split_words(text: &str) -> impl Iterator<Item = String> {
    let identifiers = text.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    identifiers.flat_map(|identifier| identifier.split('_').chain([identifier])).map(normalize_word)
}

fn normalize_word(text: &str) -> String {
    text.replace(['_', '-'], "").to_ascii_lowercase()
}
