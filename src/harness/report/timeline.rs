//! A run as a sequence diagram, and its text rendering.

use std::fmt::{self, Display, Formatter};

#[derive(Debug, Clone, Default)]
pub struct Timeline {
    /// The participants' names, from left to right. A lane that no row refers to is not drawn.
    pub lanes: Vec<String>,
    pub rows: Vec<TimelineRow>,
}

#[derive(Debug, Clone)]
pub struct TimelineRow {
    /// The label in the left margin, such as a time or a call's number.
    pub label: String,
    pub shape: RowShape,
    pub kind: RowKind,
    pub text: String,
    /// The raw request or response, which the page shows when the row is selected.
    pub detail: String,
    /// The resource that the row concerns. The page can be filtered by it.
    pub resource: Option<String>,
    /// The number by which a [finding](super::CaseFinding) cites this row. Several rows can share one. A cited row is
    /// highlighted, and never collapsed or omitted.
    pub citation: Option<usize>,
}

/// How a row is drawn. The numbers are indexes into [`Timeline::lanes`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowShape {
    Message {
        from: usize,
        to: usize,
    },
    /// A message that was sent and never received.
    LostMessage {
        from: usize,
        to: usize,
    },
    Note(usize),
    /// An event that affects every lane.
    Banner,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowKind {
    Normal,
    Commit,
    Fault,
    /// A placeholder for collapsed or omitted rows.
    Elision,
}

impl TimelineRow {
    pub fn new(label: impl ToString, shape: RowShape, kind: RowKind, text: impl ToString) -> Self {
        let (label, text) = (label.to_string(), text.to_string());
        Self { label, shape, kind, text, detail: String::new(), resource: None, citation: None }
    }
}

impl RowShape {
    /// The first and last lane, or `None` for a banner.
    pub(super) fn endpoints(self) -> Option<[usize; 2]> {
        match self {
            Self::Message { from, to } | Self::LostMessage { from, to } => Some([from, to]),
            Self::Note(lane) => Some([lane, lane]),
            Self::Banner => None,
        }
    }
}

impl Timeline {
    /// Names the lanes of `row`, as in `client -> server`, or `client -x server` for a lost message.
    pub(super) fn format_route(&self, row: &TimelineRow) -> String {
        match row.shape {
            RowShape::Message { from, to } => format!("{} -> {}", self.lanes[from], self.lanes[to]),
            RowShape::LostMessage { from, to } => format!("{} -x {}", self.lanes[from], self.lanes[to]),
            RowShape::Note(lane) => self.lanes[lane].clone(),
            RowShape::Banner => String::new(),
        }
    }
}

/// Writes one line per row. `>>` marks a cited row, and `!` a fault.
impl Display for Timeline {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let routes: Vec<_> = self.rows.iter().map(|row| self.format_route(row)).collect();
        let route_width = routes.iter().map(String::len).max().unwrap_or(0);
        let label_width = self.rows.iter().map(|row| row.label.len()).max().unwrap_or(0);
        for (TimelineRow { label, kind, text, citation, .. }, route) in self.rows.iter().zip(routes) {
            let marker = match (citation, kind) {
                (Some(_), _) => ">>",
                (None, RowKind::Fault) => " !",
                (None, _) => "  ",
            };
            writeln!(f, "{marker} {label:>label_width$}  {route:<route_width$}  {text}")?;
        }
        Ok(())
    }
}
