//! The arguments of one call, and what it changed.

use std::collections::BTreeSet;

use serde_json::Value;

use super::change::StateChange;
use super::tokens::Tokenizer;
use crate::check::discovery::is_idempotency_key;
use crate::check::template::{STATE_DIRECTORY, visit_leaves};
use crate::check::words::{ID_NOUNS, NAME_NOUNS, PATH_NOUNS, WordList, split_parameter_name};

/// Such an argument changes when a call is retried after a conflict.
const PRECONDITION_NOUNS: WordList = WordList("version revision etag");
/// A model may reword such an argument, even if it is one word.
const FREE_TEXT_NOUNS: WordList =
    WordList("content contents text body description note notes message summary comment reason");

pub struct ObservedEffect {
    /// The name and value of each argument that is not free text, such as an id, a path, an amount or a status.
    pub identifiers: BTreeSet<(String, String)>,
    pub(super) tool_words: Vec<String>,
    pub(super) idempotency_key: Option<String>,
    pub(super) argument_words: BTreeSet<String>,
    pub(super) argument_bytes: usize,
    pub(super) reads: StateChange,
    pub(super) files: StateChange,
}

/// Where a call makes the same change each time. A file can have a random value, such as a salt, that no read shows.
#[derive(Clone, Copy, Default)]
pub struct Determinism {
    pub(super) in_reads: bool,
    pub(super) in_files: bool,
}

impl FromIterator<Self> for Determinism {
    fn from_iter<I: IntoIterator<Item = Self>>(comparisons: I) -> Self {
        comparisons.into_iter().fold(Self { in_reads: true, in_files: true }, |left, right| Self {
            in_reads: left.in_reads && right.in_reads,
            in_files: left.in_files && right.in_files,
        })
    }
}

impl ObservedEffect {
    pub(super) fn new(
        tokenizer: Tokenizer,
        arguments: &Value,
        state_directory: &str,
        reads: StateChange,
        files: StateChange,
    ) -> Self {
        let (mut identifiers, mut argument_words, mut argument_bytes) = (BTreeSet::new(), BTreeSet::new(), 0);
        let mut idempotency_key = None;
        visit_leaves("", arguments, &mut |name, value| {
            let (text, words) = (crate::json::to_plain_text(value), split_parameter_name(name, &[]));
            if is_idempotency_key(name, &[]) {
                idempotency_key = Some(text.to_string());
                return;
            }
            if PRECONDITION_NOUNS.matches_any(&words) {
                return;
            }
            argument_bytes += text.len();
            argument_words
                .extend(tokenizer.list_tokens(&text.replace(state_directory, "")).into_iter().map(|token| token.text));
            let noun = &words[words.len().saturating_sub(1)..];
            let is_term = !text.contains(char::is_whitespace) && !FREE_TEXT_NOUNS.matches_any(noun);
            if is_term || [ID_NOUNS, NAME_NOUNS, PATH_NOUNS].iter().any(|nouns| nouns.matches_any(noun)) {
                identifiers.insert((name.into(), text.replace(state_directory, STATE_DIRECTORY)));
            }
        });
        Self {
            identifiers,
            tool_words: tokenizer.tool_words,
            idempotency_key,
            argument_words,
            argument_bytes,
            reads,
            files,
        }
    }

    pub fn has_changed_state(&self) -> bool {
        self.reads.is_changed || self.files.is_changed
    }

    pub fn has_changed_files(&self) -> bool {
        self.files.is_changed
    }

    /// `other` is the same call in another episode.
    pub fn compare_repetition(&self, other: &Self) -> Determinism {
        Determinism { in_reads: self.reads.words == other.reads.words, in_files: self.files.words == other.files.words }
    }

    /// Whether this call has most of the words of the arguments of `earlier`, as a rephrased retry has.
    pub fn resembles_call(&self, earlier: &Self) -> bool {
        2 * earlier.argument_words.intersection(&self.argument_words).count() > earlier.argument_words.len()
    }
}
