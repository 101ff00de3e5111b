//! Shortens a timeline. Cited rows always remain, and a placeholder row accounts for each removed one.

use super::{RowKind, RowShape, Timeline, TimelineRow};

/// The length of the longest block of rows that is recognized as repeating.
const MAX_PERIOD: usize = 48;
/// A placeholder for fewer repeated rows would be harder to read than the rows.
const MIN_COLLAPSED_ROWS: usize = 6;

impl Timeline {
    /// Replaces the consecutive repetitions of a block of rows with one placeholder. Shorter blocks are collapsed
    /// first, so a retry loop inside another retry loop is also recognized.
    pub fn collapse_repeats(mut self) -> Self {
        for period in 1..=MAX_PERIOD.min(self.rows.len() / 3) {
            let (mut collapsed, mut remaining) = (Vec::new(), self.rows.into_iter());
            while !remaining.as_slice().is_empty() {
                let repeat_count = count_repeats(remaining.as_slice(), period);
                if repeat_count < 2 || repeat_count * period < MIN_COLLAPSED_ROWS {
                    collapsed.extend(remaining.next());
                    continue;
                }
                collapsed.extend(remaining.by_ref().take(period));
                let subject =
                    if period == 1 { "row above repeats".into() } else { format!("{period} rows above repeat") };
                let text = format!("the {subject} {repeat_count} more times");
                collapsed
                    .push(build_placeholder(&Vec::from_iter(remaining.by_ref().take(repeat_count * period)), text));
            }
            self.rows = collapsed;
        }
        self
    }

    /// Keeps the cited rows, and fills up to `max_row_count` with the rows nearest to a cited row, a fault or the end.
    pub fn limit_rows(mut self, max_row_count: usize) -> Self {
        let row_count = self.rows.len();
        let is_focus = |&index: &usize| self.rows[index].citation.is_some() || self.rows[index].kind == RowKind::Fault;
        let focus_indexes: Vec<_> = (0..row_count).filter(is_focus).chain([row_count]).collect();
        let mut ranked_indexes: Vec<_> = (0..row_count).collect();
        ranked_indexes.sort_by_cached_key(|&index| {
            (self.rows[index].citation.is_none(), focus_indexes.iter().map(|focus| focus.abs_diff(index)).min())
        });
        let mut is_kept: Vec<_> = self.rows.iter().map(|row| row.citation.is_some()).collect();
        ranked_indexes.into_iter().take(max_row_count).for_each(|index| is_kept[index] = true);

        let mut remaining = std::mem::take(&mut self.rows).into_iter();
        for run in is_kept.chunk_by(|left, right| left == right) {
            let rows: Vec<_> = remaining.by_ref().take(run.len()).collect();
            if run[0] || rows.len() == 1 {
                self.rows.extend(rows);
            } else {
                self.rows.push(build_placeholder(&rows, format!("{} rows are omitted", rows.len())));
            }
        }
        self
    }
}

/// Counts the uncited copies of the first `period` rows that immediately follow them.
fn count_repeats(rows: &[TimelineRow], period: usize) -> usize {
    let is_repeat = |(first, later): &(&TimelineRow, &TimelineRow)| {
        later.citation.is_none() && (first.shape, first.kind, &first.text) == (later.shape, later.kind, &later.text)
    };
    rows.iter().zip(rows.iter().skip(period)).take_while(is_repeat).count() / period
}

/// The placeholder has the label of the last of `removed_rows`, and their resource if they have only one.
fn build_placeholder(removed_rows: &[TimelineRow], text: String) -> TimelineRow {
    let mut resources = removed_rows.iter().filter_map(|row| row.resource.as_ref());
    let resource = resources.next().filter(|&first| resources.all(|other| other == first)).cloned();
    let label = removed_rows.last().map_or("", |row| &row.label);
    TimelineRow { resource, ..TimelineRow::new(label, RowShape::Banner, RowKind::Elision, text) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Builds one row per character of `texts`. An upper-case one is the cited form of its lower-case one.
    fn build_timeline(texts: &str) -> Timeline {
        let rows = texts.char_indices().map(|(index, text)| TimelineRow {
            citation: text.is_uppercase().then_some(index),
            ..TimelineRow::new(index, RowShape::Banner, RowKind::Normal, text.to_ascii_lowercase())
        });
        Timeline { lanes: Vec::new(), rows: rows.collect() }
    }

    fn join_texts(timeline: Timeline) -> String {
        Vec::from_iter(timeline.rows.into_iter().map(|row| row.text)).join("|")
    }

    #[test]
    fn nested_repeats_are_collapsed() {
        let timeline = build_timeline(&format!("x{}y", "abcbcbcbcd".repeat(5))).collapse_repeats();
        let expected = "x|a|b|c|the 2 rows above repeat 3 more times|d|the 5 rows above repeat 4 more times|y";
        assert_eq!(join_texts(timeline), expected);
    }

    #[test]
    fn cited_rows_and_short_repeats_are_not_collapsed() {
        let timeline = build_timeline("aaaaaaaAaa").collapse_repeats();
        assert_eq!(join_texts(timeline), "a|the row above repeats 6 more times|a|a|a");
    }

    #[test]
    fn limit_keeps_cited_rows_and_their_neighbors() {
        let expected = "2 rows are omitted|c|d|e|3 rows are omitted|i";
        assert_eq!(join_texts(build_timeline("abcDefghi").limit_rows(4)), expected);
        assert_eq!(join_texts(build_timeline("ABcd").limit_rows(1)), "a|b|2 rows are omitted");
        assert_eq!(join_texts(build_timeline("abc").limit_rows(3)), "a|b|c");
    }
}
