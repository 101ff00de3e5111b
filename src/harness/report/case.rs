//! One run in a report: what went wrong, in which calls, what was committed, what to change and how to reproduce it.

use super::{CaseStatus, MarkedText, SummaryTable, Timeline};

#[derive(Debug, Clone, Default)]
pub struct ReportCase {
    /// The URL fragment that links to the case. It is unique in a page.
    pub id: String,
    /// The summary line of a case that the reader can expand. A case without one is always expanded.
    pub title: Option<String>,
    pub status: CaseStatus,
    /// The word for `status`, which is shown before `title`.
    pub verdict: String,
    /// The run's circumstances, each after its name.
    pub facts: Vec<(&'static str, String)>,
    pub findings: Vec<CaseFinding>,
    pub timeline: Timeline,
    /// What was stored at the end of the run.
    pub final_state: Vec<SummaryTable>,
    pub reproduction: Vec<ReproductionStep>,
}

/// In `message` and `fixes`, the page shows the text between a pair of backticks as code.
#[derive(Debug, Clone, Default)]
pub struct CaseFinding {
    /// The name of the violated rule.
    pub name: String,
    pub message: String,
    /// The [citation numbers](super::TimelineRow::citation) of the rows that demonstrate the finding.
    pub citations: Vec<usize>,
    pub marked_texts: Vec<MarkedText>,
    /// The changes that usually fix this kind of finding.
    pub fixes: Vec<&'static str>,
}

#[derive(Debug, Clone)]
pub enum ReproductionStep {
    Command {
        description: String,
        command: String,
    },
    /// A file that a later command reads.
    File {
        name: String,
        content: String,
    },
    /// A link to a file that is saved with the report, at `path` relative to it.
    Link {
        description: String,
        path: String,
    },
}

impl ReproductionStep {
    pub fn new_command(description: impl Into<String>, command: impl Into<String>) -> Self {
        Self::Command { description: description.into(), command: command.into() }
    }
}

impl ReportCase {
    /// Renders the findings, the timeline and the commands as plain text.
    pub fn to_text(&self) -> String {
        let findings = self.findings.iter().map(|CaseFinding { name, message, fixes, .. }| {
            format!(
                "{name}: {message}{}",
                String::from_iter(fixes.iter().map(|fix| format!("\nWhat to change: {fix}")))
            )
        });
        let commands = self.reproduction.iter().filter_map(|step| match step {
            ReproductionStep::Command { description, command } => Some(format!("{description}: {command}")),
            ReproductionStep::File { .. } | ReproductionStep::Link { .. } => None,
        });
        let paragraphs = findings.chain([self.timeline.to_string().trim_end().into()]).chain(commands);
        Vec::from_iter(paragraphs.filter(|paragraph| !paragraph.is_empty())).join("\n\n")
    }
}
