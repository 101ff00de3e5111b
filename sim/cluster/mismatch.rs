//! Describes how a SQL store's result differs from the memory store's.

use std::fmt::{Debug, Display};

use crate::store::Result;

/// A result can contain a whole table, so a message has this many characters on each side of the first difference.
const CONTEXT_LENGTH: usize = 80;

/// Returns an error unless the results are equal, or both are errors.
pub(super) fn compare_results<T: PartialEq + Debug>(
    call: impl Display,
    expected: &Result<T>,
    actual: &Result<T>,
) -> std::result::Result<(), String> {
    if expected.as_ref().ok() == actual.as_ref().ok() {
        return Ok(());
    }
    let (expected, actual) = (format!("{expected:?}"), format!("{actual:?}"));
    let common_length = expected.chars().zip(actual.chars()).take_while(|(left, right)| left == right).count();
    let [expected, actual] = [expected, actual].map(|text| format_excerpt(&text, common_length));
    Err(format!("{call} returned {actual} on the SQL store, but {expected} on the memory store"))
}

fn format_excerpt(text: &str, center: usize) -> String {
    let (start, end) = (center.saturating_sub(CONTEXT_LENGTH), center + CONTEXT_LENGTH);
    let mark_omission = |is_omitted| if is_omitted { "..." } else { "" };
    let excerpt = String::from_iter(text.chars().take(end).skip(start));
    format!("{}{excerpt}{}", mark_omission(start > 0), mark_omission(text.chars().count() > end))
}
