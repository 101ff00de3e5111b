//! Redaction of one string: it is kept only if it is known to be public.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::RedactionPolicy;
use super::vocabulary::Vocabulary;
use crate::digest::Digest;

/// This length is enough for a typical version, count or amount, and too short for a credential.
const MAX_NUMBER_BYTES: usize = 5;

/// Numbers distinct values from 1, in order of first use. It stores digests, not the values.
#[derive(Default)]
pub struct Interner(BTreeMap<Digest, usize>);

impl Interner {
    pub fn intern_digest(&mut self, digest: Digest) -> usize {
        let next_index = self.0.len() + 1;
        *self.0.entry(digest).or_insert(next_index)
    }
}

pub struct TextRedactor {
    pub(super) policy: Arc<RedactionPolicy>,
    vocabulary: Vocabulary,
    /// The ids that the server issued to the client or that the task names.
    known_ids: BTreeSet<String>,
    keys: Interner,
    unrecognized_values: Interner,
}

impl TextRedactor {
    pub fn new(policy: Arc<RedactionPolicy>, task_text: &str) -> Self {
        Self {
            vocabulary: Vocabulary::new(policy.clone(), task_text),
            policy,
            known_ids: BTreeSet::new(),
            keys: Interner::default(),
            unrecognized_values: Interner::default(),
        }
    }

    pub fn add_known_id(&mut self, id: impl ToString) {
        self.known_ids.insert(id.to_string());
    }

    /// Returns `k1` for the first distinct idempotency key, `k2` for the second, and so on.
    pub(super) fn alias_key(&mut self, key: &str) -> String {
        format!("k{}", self.keys.intern_digest(Digest::hash_bytes(key)))
    }

    pub fn redact_string(&mut self, text: &str) -> String {
        if text.is_empty() || is_short_number(text) || self.vocabulary.contains_word(text) {
            return text.into();
        }
        match self.match_known_id(text) {
            Some((prefix, "", suffix)) => [prefix, suffix].concat(),
            Some((prefix, middle, suffix)) => format!("{prefix}{}{suffix}", self.describe_string(text, middle)),
            None => match self.keys.0.get(&Digest::hash_bytes(text)) {
                Some(index) => format!("k{index}"),
                None => self.describe_string(text, text),
            },
        }
    }

    pub fn redact_field_name(&mut self, name: &str) -> String {
        if self.vocabulary.contains_field_name(name) { name.into() } else { self.describe_string(name, name) }
    }

    pub(super) fn describe_number(&mut self, digits: &str) -> String {
        format!(
            "<number #{}, length {}>",
            self.unrecognized_values.intern_digest(Digest::hash_bytes(digits)),
            digits.len()
        )
    }

    /// Returns the placeholder for `hidden_part` of `text`. Equal texts get equal indexes, so that a checker
    /// can distinguish an exact duplicate from a different request.
    fn describe_string(&mut self, text: &str, hidden_part: &str) -> String {
        let index = self.unrecognized_values.intern_digest(Digest::hash_bytes(text));
        format!("<string #{index}, length {}>", hidden_part.chars().count())
    }

    /// Splits `text`, if it starts like an id, into the prefix that it shares with the most similar
    /// known id, the part that differs, and the shared suffix. A checker needs the shared parts to
    /// distinguish a mistyped id from a guessed one.
    fn match_known_id<'a>(&self, text: &'a str) -> Option<(&'a str, &'a str, &'a str)> {
        let id_prefix = self.policy.id_prefixes.iter().find(|&prefix| text.starts_with(prefix))?;
        let matches = self.known_ids.iter().filter(|id| id.starts_with(id_prefix)).map(|id| {
            let prefix_length = count_equal_bytes(id.bytes(), text.bytes());
            let (id_rest, text_rest) = (&id[prefix_length..], &text[prefix_length..]);
            (prefix_length, count_equal_bytes(id_rest.bytes().rev(), text_rest.bytes().rev()))
        });
        let (prefix_length, suffix_length) =
            matches.max_by_key(|(prefix, suffix)| prefix + suffix).unwrap_or((id_prefix.len(), 0));
        let suffix_start = text.len() - suffix_length;
        Some((&text[..prefix_length], &text[prefix_length..suffix_start], &text[suffix_start..]))
    }
}

pub(super) fn is_short_number(text: &str) -> bool {
    text.len() <= MAX_NUMBER_BYTES && text.parse::<serde_json::Number>().is_ok()
}

fn count_equal_bytes(left: impl Iterator<Item = u8>, right: impl Iterator<Item = u8>) -> usize {
    left.zip(right).take_while(|(left, right)| left == right).count()
}
