//! Splits a response or a file into words and numbers, without those that change whenever a record is rewritten.

use super::write_times::WritePeriod;
use crate::check::words::{WordList, split_name};

/// A number after such a word describes a record or a response, and is not its data.
const METADATA_WORDS: WordList = WordList(
    "version revision etag created modified updated accessed mtime timestamp elapsed uptime latency took gmt utc jan \
     feb mar apr may jun jul aug sep oct nov dec",
);
/// These can follow a metadata word in a name. With any other, as in `updated_quantity`, the value is data.
const METADATA_SUFFIXES: WordList =
    WordList("at on date time ts iso epoch unix s sec secs seconds ms millis milliseconds us ns id no num number tag");

/// A word or a number, and the last word before it that has no digit.
#[derive(PartialEq)]
pub(super) struct LabelledToken {
    pub label: String,
    pub text: String,
}

/// Decides what is metadata in the effect of one call.
pub(super) struct Tokenizer {
    /// The called tool's name. Its words do not mark metadata, since the version is the data of `bump_version`.
    pub tool_words: Vec<String>,
    pub write_period: WritePeriod,
}

impl Tokenizer {
    pub fn list_tokens(&self, text: &str) -> Vec<LabelledToken> {
        let text = self.write_period.remove_times(text).replace("\\n", " ").replace("\\t", " ");
        let (mut tokens, mut label, mut is_metadata) = (Vec::new(), "", false);
        for (separator, word) in split_words(&text) {
            let has_digit = word.contains(|character: char| character.is_ascii_digit());
            is_metadata = match () {
                // The rest of a UUID, any part of which can lack digits.
                () if is_metadata && separator == "-" => true,
                () if !is_metadata && label.eq_ignore_ascii_case("etag") => true,
                // A release's version, such as 1.5.0, does not count writes.
                () if !has_digit || word.matches('.').count() > 1 => false,
                () if self.is_metadata_label(label) => true,
                () => parse_number(word).is_some_and(|number| self.write_period.contains_epoch(number)),
            };
            if !is_metadata {
                label = if has_digit { label } else { word };
                tokens.push(LabelledToken { label: label.into(), text: word.to_lowercase() });
            }
        }
        tokens
    }

    fn is_metadata_label(&self, label: &str) -> bool {
        let last_word = split_name(label).into_iter().rfind(|word| !METADATA_SUFFIXES.contains(word));
        last_word.is_some_and(|word| METADATA_WORDS.contains(&word) && !self.tool_words.contains(&word))
    }
}

pub(super) fn parse_number(word: &str) -> Option<f64> {
    word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.').then(|| word.parse().ok())?
}

/// Whether `word` is a time of day or a Unix time, which can depend on when a call was made.
pub(super) fn resembles_time(word: &str) -> bool {
    word.contains(':') || parse_number(word).is_some_and(|number| number > 1e9)
}

/// Returns each word after the separator that precedes it. A word has letters, digits and `_`, and `.` or `:` between two
/// digits.
fn split_words(text: &str) -> Vec<(&str, &str)> {
    let is_digit_at =
        |index: Option<usize>| index.and_then(|index| text.as_bytes().get(index)).is_some_and(u8::is_ascii_digit);
    let (mut words, mut previous_end, mut start) = (Vec::new(), 0, 0);
    for (index, character) in text.char_indices().chain([(text.len(), ' ')]) {
        let joins_digits =
            ".:".contains(character) && is_digit_at(index.checked_sub(1)) && is_digit_at(Some(index + 1));
        if !character.is_alphanumeric() && character != '_' && !joins_digits {
            if start < index {
                words.push((&text[previous_end..start], &text[start..index]));
                previous_end = index;
            }
            start = index + character.len_utf8();
        }
    }
    words
}
