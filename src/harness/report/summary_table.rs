//! A table of text, for a page, Markdown or a terminal.

use std::fmt::{self, Display, Formatter};

use super::CaseStatus;

#[derive(Debug, Clone, Default)]
pub struct SummaryTable {
    pub headings: Vec<String>,
    /// Each row has one cell per heading.
    pub rows: Vec<Vec<SummaryCell>>,
}

/// Only a page shows `link` and `status`.
#[derive(Debug, Clone, Default)]
pub struct SummaryCell {
    pub text: String,
    /// The id of a section or a case.
    pub link: Option<String>,
    pub status: Option<CaseStatus>,
}

impl From<String> for SummaryCell {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl SummaryTable {
    pub fn new<const N: usize>(
        headings: [&str; N],
        rows: impl IntoIterator<Item = [impl Into<SummaryCell>; N]>,
    ) -> Self {
        let rows = rows.into_iter().map(|cells| cells.map(Into::into).into()).collect();
        Self { headings: headings.map(String::from).into(), rows }
    }

    /// Yields the headings, and then the texts of each row.
    pub(super) fn iter_lines(&self) -> impl Iterator<Item = Vec<&str>> {
        let rows = self.rows.iter().map(|cells| cells.iter().map(|cell| &*cell.text).collect());
        [self.headings.iter().map(String::as_str).collect()].into_iter().chain(rows)
    }
}

/// Aligns the columns with spaces, and writes no final line feed.
impl Display for SummaryTable {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let get_width = |column: usize| self.iter_lines().map(|line| line[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..self.headings.len()).map(get_width).collect();
        let lines = self.iter_lines().map(|line| {
            let cells: Vec<_> = line.iter().zip(&widths).map(|(text, &width)| format!("{text:width$}")).collect();
            cells.join("  ").trim_end().to_owned()
        });
        f.write_str(&Vec::from_iter(lines).join("\n"))
    }
}
