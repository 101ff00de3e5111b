//! A text with one marked range: the bytes in which two responses differ, or the secret in one response.

use std::ops::Range;

/// The length of the context on each side of the marked range, in an excerpt.
const CONTEXT_BYTES: usize = 120;
/// A longer marked range is truncated in an excerpt.
const MAX_MARKED_BYTES: usize = 300;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MarkedText {
    pub(super) label: String,
    pub(super) text: String,
    pub(super) range: Range<usize>,
}

impl MarkedText {
    /// Marks the first occurrence of `substring` in `text`, if there is one.
    pub fn from_match(label: &str, text: &str, substring: &str) -> Option<Self> {
        let start = text.find(substring)?;
        Some(Self { label: label.into(), text: text.into(), range: start..start + substring.len() })
    }

    /// Marks the bytes between the common prefix and the common suffix of two texts, each given after its label.
    pub fn from_difference(labeled_texts: [(&str, &str); 2]) -> [Self; 2] {
        let [(_, left), (_, right)] = labeled_texts;
        let start = count_equal_bytes(left.chars(), right.chars());
        let suffix_length = count_equal_bytes(left[start..].chars().rev(), right[start..].chars().rev());
        labeled_texts.map(|(label, text)| Self {
            label: label.into(),
            text: text.into(),
            range: start..text.len() - suffix_length,
        })
    }

    /// Returns the text before, in and after the marked range.
    pub(super) fn split_text(&self) -> [&str; 3] {
        [&self.text[..self.range.start], &self.text[self.range.clone()], &self.text[self.range.end..]]
    }

    /// Returns the parts of [`Self::split_text`], shortened to the surroundings of the marked range.
    pub(super) fn split_excerpt(&self) -> [String; 3] {
        let truncate_end = |text: &str, max_bytes| {
            if text.len() <= max_bytes {
                text.into()
            } else {
                format!("{}…", &text[..text.floor_char_boundary(max_bytes)])
            }
        };
        let [before, marked, after] = self.split_text();
        let start = before.floor_char_boundary(before.len().saturating_sub(CONTEXT_BYTES));
        let before = format!("{}{}", if start > 0 { "…" } else { "" }, &before[start..]);
        [before, truncate_end(marked, MAX_MARKED_BYTES), truncate_end(after, CONTEXT_BYTES)]
    }
}

fn count_equal_bytes(left: impl Iterator<Item = char>, right: impl Iterator<Item = char>) -> usize {
    left.zip(right).take_while(|(left, right)| left == right).map(|(character, _)| character.len_utf8()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn difference_marks_whole_characters_and_never_overlaps_the_prefix() {
        for (left, right, expected) in [("aéb", "aèb", ["é", "è"]), ("aa", "aaa", ["", "a"]), ("a", "a", ["", ""])]
        {
            let texts = MarkedText::from_difference([("", left), ("", right)]);
            assert_eq!(texts.each_ref().map(|text| text.split_text()[1]), expected);
        }
    }
}
