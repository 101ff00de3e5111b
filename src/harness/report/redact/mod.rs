//! Redaction, which excludes secrets from reports. A client can put a credential, an idempotency key or private data
//! in any field, and no list of secrets is complete. So text is saved only if the tools' schemas or the task
//! published it, and any other value is saved as its type and length.
//!
//! Redaction takes time linear in the size of its input.

mod arguments;
mod text;
mod vocabulary;

use serde_json::Value;

pub use arguments::ArgumentRedactor;
pub use text::{Interner, TextRedactor};
pub use vocabulary::SchemaWords;

/// What is public about a server's tools.
pub struct RedactionPolicy {
    pub schema_words: SchemaWords,
    /// The prefixes of the ids that the server issues, such as `ses_`.
    pub id_prefixes: Vec<String>,
    /// The name of the argument that holds an idempotency key.
    pub key_argument: String,
}

/// Parses `text` as a JSON object. Models often send an object encoded as a string.
pub fn parse_embedded_object(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().filter(Value::is_object)
}
