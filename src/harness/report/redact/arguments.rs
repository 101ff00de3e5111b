//! Redaction of one call's arguments: their structure is kept, up to a limit on its size.

use serde_json::{Map, Value};

use super::parse_embedded_object;
use super::text::{TextRedactor, is_short_number};

/// This limit exceeds the value count of a typical valid call.
const MAX_VALUE_COUNT: usize = 32;
const MAX_DEPTH: usize = 6;

pub struct ArgumentRedactor<'a> {
    text: &'a mut TextRedactor,
    /// Whether the arguments match their tool's schema. If so, the redacted arguments do too.
    is_valid: bool,
    value_count: usize,
    pub is_truncated: bool,
}

impl<'a> ArgumentRedactor<'a> {
    pub fn new(text: &'a mut TextRedactor, is_valid: bool) -> Self {
        Self { text, is_valid, value_count: 0, is_truncated: false }
    }

    pub fn redact_value(&mut self, value: &Value, depth: usize) -> Value {
        self.value_count += 1;
        match value {
            Value::Number(number) if !self.is_valid && !is_short_number(&number.to_string()) => {
                self.text.describe_number(&number.to_string()).into()
            }
            Value::String(text) => match parse_embedded_object(text).filter(|_| !self.is_valid && depth <= 1) {
                Some(object) => self.redact_value(&object, depth + 1).to_string().into(),
                None => self.text.redact_string(text).into(),
            },
            Value::Array(items) => {
                let items =
                    items.iter().map_while(|item| self.check_limits(depth).then(|| self.redact_value(item, depth + 1)));
                items.collect()
            }
            Value::Object(fields) => self.redact_object(fields, depth).into(),
            _ => value.clone(),
        }
    }

    /// A checker reads the schemas' properties, so an object that is kept has all of those.
    fn redact_object(&mut self, fields: &Map<String, Value>, depth: usize) -> Map<String, Value> {
        let mut redacted = Map::new();
        if fields.is_empty() || !(self.is_valid || self.check_limits(depth)) {
            return redacted;
        }
        let (properties, unknown_fields): (Vec<_>, Vec<_>) =
            fields.iter().partition(|(name, _)| self.text.policy.schema_words.is_property_name(name));
        for (name, value) in properties {
            let value = match value {
                Value::String(key) if *name == self.text.policy.key_argument && !key.is_empty() => {
                    self.text.alias_key(key).into()
                }
                _ => self.redact_value(value, depth + 1),
            };
            redacted.insert(name.clone(), value);
        }
        for (name, value) in unknown_fields {
            if self.check_limits(depth) {
                redacted.insert(self.text.redact_field_name(name), self.redact_value(value, depth + 1));
            }
        }
        redacted
    }

    /// Returns whether another value may be kept at `depth`, and records the truncation if not.
    fn check_limits(&mut self, depth: usize) -> bool {
        let is_within_limits = self.value_count < MAX_VALUE_COUNT && depth < MAX_DEPTH;
        self.is_truncated |= !is_within_limits;
        is_within_limits
    }
}
