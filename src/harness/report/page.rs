//! The timeline page: one offline HTML file. It has no script, so its filters are radio buttons and CSS.

use std::collections::BTreeSet;

use askama::Template;

use super::{
    CaseFinding, CaseStatus, ReportCase, ReproductionStep, RowKind, RowShape, SummaryTable, Timeline, TimelineRow,
};
use crate::terminal::escape_controls;

#[derive(Debug, Clone, Default, Template)]
#[template(path = "page.html")]
pub struct ReportPage {
    /// The document's title. It is in the file's first kilobyte, so it can serve as the file's signature.
    pub title: String,
    pub status: CaseStatus,
    /// The result, in a few words.
    pub heading: String,
    pub introduction: String,
    /// The command that repeats all the cases.
    pub command: Option<String>,
    /// What a [row's resource](TimelineRow::resource) is called, such as "table".
    pub resource_noun: &'static str,
    pub sections: Vec<PageSection>,
}

#[derive(Debug, Clone, Default)]
pub struct PageSection {
    /// The heading, which is also the URL fragment that links to the section.
    pub title: Option<String>,
    pub description: String,
    pub table: Option<SummaryTable>,
    /// The first case is initially expanded, unless it passed.
    pub cases: Vec<ReportCase>,
    pub footnote: String,
}

/// The geometry of a timeline.
struct TimelineLayout<'a> {
    /// The names of the lanes that are drawn.
    lanes: Vec<&'a str>,
    resources: Vec<&'a str>,
    rows: Vec<PositionedRow<'a>>,
}

struct PositionedRow<'a> {
    row: &'a TimelineRow,
    classes: String,
    /// The first and last grid line. The label has one column, and each lane has two, with its line between them.
    grid_lines: (usize, usize),
    /// The row's citation number, if no earlier row has it.
    anchor: Option<usize>,
}

impl ReportPage {
    pub fn to_html(&self) -> String {
        escape_controls(&self.render().expect("formatting the template's values cannot fail"))
    }

    /// The style sheet needs one rule for each resource index.
    fn get_max_resource_count(&self) -> usize {
        let cases = self.sections.iter().flat_map(|section| &section.cases);
        cases.map(|case| case.timeline.list_resources().len()).max().unwrap_or(0)
    }
}

impl Timeline {
    /// Lists the distinct resources, in order of first use.
    fn list_resources(&self) -> Vec<&str> {
        let mut listed = BTreeSet::new();
        self.rows.iter().filter_map(|row| row.resource.as_deref()).filter(|resource| listed.insert(*resource)).collect()
    }

    fn list_cited_rows(&self, finding: &CaseFinding) -> Vec<(usize, &TimelineRow)> {
        let cited_rows = self.rows.iter().filter_map(|row| Some((row.citation?, row)));
        cited_rows.filter(|(citation, _)| finding.citations.contains(citation)).collect()
    }

    fn compute_layout(&self) -> TimelineLayout<'_> {
        let used_lanes: BTreeSet<_> = self.rows.iter().filter_map(|row| row.shape.endpoints()).flatten().collect();
        let get_center_line = |lane: usize| 3 + 2 * used_lanes.range(..lane).count();
        let (resources, mut anchors) = (self.list_resources(), BTreeSet::new());
        let rows = self.rows.iter().map(|row| {
            let (direction, grid_lines) = match row.shape.endpoints().map(|lanes| lanes.map(get_center_line)) {
                None => ("banner", (2, 2 + 2 * used_lanes.len().max(1))),
                Some([from, to]) if from == to => ("note", (from - 1, from + 1)),
                Some([from, to]) if from < to => ("right", (from, to)),
                Some([from, to]) => ("left", (to, from)),
            };
            let resource_index = resources.iter().position(|&resource| Some(resource) == row.resource.as_deref());
            let resource_class = resource_index.map(|index| format!("resource-{index}"));
            let classes = [
                Some(direction),
                matches!(row.shape, RowShape::LostMessage { .. }).then_some("lost"),
                row.kind.css_class(),
                row.citation.map(|_| "cited"),
                // A note or a banner without a resource, such as a server's restart, can affect every resource.
                resource_class.as_deref().or(matches!(direction, "note" | "banner").then_some("global")),
            ];
            let classes = Vec::from_iter(classes.into_iter().flatten()).join(" ");
            PositionedRow { row, classes, grid_lines, anchor: row.citation.filter(|&number| anchors.insert(number)) }
        });
        let rows = rows.collect();
        TimelineLayout { lanes: used_lanes.iter().map(|&lane| &*self.lanes[lane]).collect(), resources, rows }
    }
}

impl RowKind {
    fn css_class(self) -> Option<&'static str> {
        match self {
            Self::Normal => None,
            Self::Commit => Some("commit"),
            Self::Fault => Some("fault"),
            Self::Elision => Some("elision"),
        }
    }
}

impl CaseStatus {
    fn css_class(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Warning => "warning",
            Self::Fail => "fail",
        }
    }
}
