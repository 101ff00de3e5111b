//! The difference between two snapshots of a server's state, in words and numbers, whatever its format.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::tokens::{LabelledToken, Tokenizer, parse_number};
use crate::check::words::{ID_NOUNS, split_name};
use crate::digest::Digest;

/// What each read returned or each file contains, by its name.
pub(super) type StateSnapshot = BTreeMap<String, SourceContent>;

#[derive(Clone, PartialEq)]
pub(super) enum SourceContent {
    Text(Arc<str>),
    /// A binary response, or a binary or very large file.
    Opaque(Digest),
}

#[derive(Clone, Default)]
pub(super) struct StateChange {
    pub is_changed: bool,
    /// The names of the reads or files that changed.
    pub sources: BTreeSet<String>,
    pub has_opaque_part: bool,
    /// The change in the number of occurrences of each word.
    pub words: BTreeMap<String, i64>,
    /// The change in the sum of the numbers after each word.
    pub quantities: BTreeMap<String, f64>,
    /// The part of `words` that is the numbers after each word.
    numbers: BTreeMap<String, BTreeMap<String, i64>>,
}

impl StateChange {
    /// Compares each source of `before` and `after` for which `is_included` holds.
    pub fn from_snapshots(
        before: &StateSnapshot,
        after: &StateSnapshot,
        tokenizer: &Tokenizer,
        is_included: impl Fn(&str) -> bool,
    ) -> Self {
        let mut change = Self::default();
        for name in list_changed_names(before, after).filter(|name| is_included(name)) {
            if change.add_source(before.get(name), after.get(name), tokenizer) {
                change.sources.insert(name.clone());
            }
        }
        change.words.retain(|_, count| *count != 0);
        change.quantities.retain(|_, sum| sum.abs() > 1e-9);
        change
    }

    pub fn has_difference(
        before: Option<&SourceContent>,
        after: Option<&SourceContent>,
        tokenizer: &Tokenizer,
    ) -> bool {
        before != after && Self::default().add_source(before, after, tokenizer)
    }

    pub fn add_opaque_part(&mut self) {
        (self.is_changed, self.has_opaque_part) = (true, true);
    }

    /// Returns the change in the total number of words.
    pub fn count_added_words(&self) -> i64 {
        self.words.values().sum()
    }

    /// Lists the labels of the numbers that this change replaces with their successors.
    pub fn list_incremented_labels(&self) -> Vec<&String> {
        let is_replaced = |label: &String| self.numbers[label].values().sum::<i64>() == 0;
        // Several reads can show one number.
        let count_increments = |label: &String| self.numbers[label].values().map(|count| count.max(&0)).sum::<i64>();
        let labels =
            self.quantities.iter().filter(|&(label, &sum)| is_replaced(label) && sum == count_increments(label) as f64);
        labels.map(|(label, _)| label).collect()
    }

    /// Returns this change without `labels` and the numbers after them.
    pub fn remove_quantities(&self, labels: &[&String]) -> Self {
        let mut change = self.clone();
        for &label in labels {
            change.quantities.remove(label);
            change.words.remove(&label.to_lowercase());
            for (number, count) in change.numbers.remove(label).unwrap_or_default() {
                *change.words.entry(number).or_default() -= count;
            }
        }
        change.words.retain(|_, count| *count != 0);
        change.is_changed = change.has_opaque_part || !change.words.is_empty();
        change
    }

    /// Returns whether the source has changed.
    fn add_source(
        &mut self,
        before: Option<&SourceContent>,
        after: Option<&SourceContent>,
        tokenizer: &Tokenizer,
    ) -> bool {
        let texts = [before, after].map(|content| match content {
            None => Some(""),
            Some(SourceContent::Text(text)) => Some(&**text),
            Some(SourceContent::Opaque(_)) => None,
        });
        let [Some(before), Some(after)] = texts else {
            self.add_opaque_part();
            return true;
        };
        let [removed, added] = trim_common_lines(before, after).map(|text| tokenizer.list_tokens(text));
        let is_changed = removed != added;
        for (tokens, sign) in [(removed, -1), (added, 1)] {
            for LabelledToken { label, text } in tokens {
                if let Some(number) = parse_number(&text).filter(|_| !ID_NOUNS.matches_any(&split_name(&label))) {
                    *self.numbers.entry(label.clone()).or_default().entry(text.clone()).or_default() += i64::from(sign);
                    *self.quantities.entry(label).or_default() += number * f64::from(sign);
                }
                *self.words.entry(text).or_default() += i64::from(sign);
            }
        }
        self.is_changed |= is_changed;
        is_changed
    }
}

pub(super) fn list_changed_names<'a>(
    before: &'a StateSnapshot,
    after: &'a StateSnapshot,
) -> impl Iterator<Item = &'a String> {
    let names = before.keys().chain(after.keys().filter(|name| !before.contains_key(*name)));
    names.filter(|name| before.get(*name) != after.get(*name))
}

/// Removes the lines that both texts start or end with, so that the cost of a change does not grow with its file.
fn trim_common_lines<'a>(left: &'a str, right: &'a str) -> [&'a str; 2] {
    fn count_common_bytes<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> usize {
        pairs.take_while(|(left, right)| left == right).map(|(line, _)| line.len()).sum()
    }
    let prefix_bytes = count_common_bytes(left.split_inclusive('\n').zip(right.split_inclusive('\n')));
    let (left, right) = (&left[prefix_bytes..], &right[prefix_bytes..]);
    let suffix_bytes = count_common_bytes(left.split_inclusive('\n').rev().zip(right.split_inclusive('\n').rev()));
    [left, right].map(|text| &text[..text.len() - suffix_bytes])
}
