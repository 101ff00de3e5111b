//! The timeline page of one run.

use std::path::{Path, PathBuf};

use super::stored_state::summarize_stored_state;
use super::timeline::build_page_timeline;
use crate::harness::report::{CaseFinding, CaseStatus, PageSection, ReportCase, ReportPage, ReproductionStep};
use crate::sim::{Overrides, RunResult, Schedule, Violation};

/// The name under which a reader saves the schedule that is on the page.
const SCHEDULE_FILE: &str = "schedule.json";

/// The origin of a page's schedule.
#[derive(Debug, Clone, Default)]
pub struct RunSource {
    /// The seed that generated the schedule, before any shrinking.
    pub seed: Option<u64>,
    pub overrides: Overrides,
    /// The file that contains the schedule, apart from `overrides`.
    pub file: Option<PathBuf>,
    /// The schedule's size before shrinking, if it was shrunk.
    pub original_size: Option<usize>,
    /// The argument of `--store`, with a placeholder for a URL, or `None` for the memory store.
    pub store: Option<&'static str>,
}

pub fn build_page(run: &RunResult, schedule: &Schedule, source: &RunSource) -> ReportPage {
    let (settings, size) = (&schedule.settings, schedule.size());
    let timeline = build_page_timeline(run, settings);
    let finding = run.violation.as_ref().map(|violation| CaseFinding {
        name: violation.invariant.to_string(),
        message: remove_excerpts(violation).into(),
        citations: timeline.rows.iter().filter_map(|row| row.citation).collect(),
        marked_texts: violation.marked_texts.clone(),
        fixes: violation.invariant.usual_fixes().into(),
    });
    let facts = [
        source.seed.map(|seed| ("Seed", seed.to_string())),
        source.file.as_ref().map(|file| ("File", file.display().to_string())),
        Some((
            "Steps and request faults",
            source
                .original_size
                .filter(|&original| original > size)
                .map_or(size.to_string(), |original| format!("{size}, shrunk from {original}")),
        )),
        Some(("Settings", settings.to_string())),
        Some(("Notation", "A1 is the first client of owner A. Select a dotted message to see its bytes.".into())),
    ];
    let invariant = run.violated_invariant();
    let status = if invariant.is_some() { CaseStatus::Fail } else { CaseStatus::Pass };
    let case = ReportCase {
        id: "run".into(),
        status,
        facts: facts.into_iter().flatten().collect(),
        findings: Vec::from_iter(finding),
        timeline,
        final_state: summarize_stored_state(run, settings),
        reproduction: source.list_reproduction_steps(schedule),
        ..ReportCase::default()
    };
    let violation_heading = invariant.map(|invariant| format!("{invariant} is violated"));
    ReportPage {
        title: format!("Redeal: {}", violation_heading.as_deref().unwrap_or("a simulated run")),
        status,
        heading: violation_heading.unwrap_or("Every invariant held".into()),
        introduction: invariant.map_or_default(|invariant| format!("The invariant: {}", invariant.statement())),
        command: None,
        resource_noun: "table",
        sections: vec![PageSection { cases: vec![case], ..PageSection::default() }],
    }
}

/// A message can end with excerpts of two texts, which the page shows side by side instead.
fn remove_excerpts(violation: &Violation) -> &str {
    let parts = violation.message.split_once(": `").filter(|_| !violation.marked_texts.is_empty());
    parts.map_or(&violation.message, |(summary, _)| summary)
}

/// Whether `prefix` is the start of a page from [`build_page`], of this release or an earlier one.
pub fn is_timeline_page(prefix: &str) -> bool {
    let title = prefix.split_once("<title>Redeal: ").and_then(|(_, rest)| rest.split_once("</title>"));
    title.is_some_and(|(title, _)| {
        title == "a simulated run" || title.ends_with(" is violated") || title.ends_with(" is broken")
    })
}

impl RunSource {
    fn list_reproduction_steps(&self, schedule: &Schedule) -> Vec<ReproductionStep> {
        let store_flag = self.store.map_or_default(|store| format!(" --store {store}"));
        let create_step = |description: &str, arguments: String| {
            ReproductionStep::new_command(description, format!("redeal sim {arguments}{store_flag}"))
        };
        let flags = format_override_flags(self.overrides);
        let seed_description = format!("From the seed, with Redeal {}", env!("CARGO_PKG_VERSION"));
        // A shrunk schedule is saved with its overrides.
        let file_flags = if self.original_size.is_some() { "" } else { &flags };
        let steps = [
            self.seed.map(|seed| create_step(&seed_description, format!("--seed {seed}{flags}"))),
            self.file.as_ref().map(|file| create_step("From the file", quote_path(file) + file_flags)),
            Some(ReproductionStep::File { name: SCHEDULE_FILE.into(), content: schedule.to_text() }),
            Some(create_step("Then run it, and print every event", format!("{SCHEDULE_FILE} --trace"))),
        ];
        steps.into_iter().flatten().collect()
    }
}

/// Yields the name and value of each overridden setting.
pub(super) fn iter_overrides(Overrides { transport, bug }: Overrides) -> impl Iterator<Item = (&'static str, String)> {
    let transport = transport.map(|transport| ("transport", transport.to_string()));
    transport.into_iter().chain(bug.map(|bug| ("bug", bug.to_string())))
}

/// Each flag starts with a space.
pub(super) fn format_override_flags(overrides: Overrides) -> String {
    iter_overrides(overrides).map(|(name, value)| format!(" --{name} {value}")).collect()
}

pub(super) fn quote_path(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into()
}
