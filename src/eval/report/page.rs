//! `report.html`: the summary, an index of the failure causes, and a bounded selection of episodes.

use std::collections::{BTreeMap, BTreeSet};

use super::case::build_case;
use super::{Episode, EpisodeRecord, Report};
use crate::harness::report::{CaseStatus, PageSection, ReportPage, SummaryCell, SummaryTable};

/// A scenario shows this many episodes, or more if it has more kinds of failure.
const EPISODES_PER_SCENARIO: usize = 10;
const MAX_TIMELINE_ROWS: usize = 120;

pub(super) fn build_page(report: &Report, records: &[EpisodeRecord<'_>]) -> ReportPage {
    let mut scenario_sections: Vec<_> = records
        .chunk_by(|(a, _), (b, _)| (&a.task, a.scenario) == (&b.task, b.scenario))
        .map(build_scenario_section)
        .collect();
    scenario_sections.sort_by_key(|section| section.cases[0].status == CaseStatus::Pass);

    let summary = report.build_summary();
    let summary_section = PageSection {
        table: Some(summary.to_table()),
        footnote: format!(
            "pass^k is the probability that k consecutive episodes all pass. {}",
            summary.format_notes().join(" ")
        ),
        ..PageSection::default()
    };
    let failed_count = report.episodes.iter().filter(|episode| !episode.has_passed()).count();
    let cause_section = (failed_count > 0).then(|| build_cause_section(&report.episodes));
    let (episode_count, is_complete) = (report.episodes.len(), report.count_missing_episodes() == 0);
    let result = match failed_count {
        0 => format!("{episode_count} of {episode_count} episodes passed"),
        _ => format!("{failed_count} of {episode_count} episodes did not pass"),
    };
    let (seed_count, first_seed) = (report.settings.seed_count, report.settings.first_seed);
    ReportPage {
        title: "Redeal evaluation".into(),
        status: if failed_count == 0 && is_complete { CaseStatus::Pass } else { CaseStatus::Fail },
        heading: if is_complete { result } else { format!("Incomplete run. {result}") },
        introduction: format!(
            "An evaluation by Redeal {}. Seeds per scenario: {seed_count}, from {first_seed}. To repeat the run:",
            report.redeal
        ),
        command: Some(report.format_rerun_command()),
        resource_noun: "table",
        sections: [summary_section].into_iter().chain(cause_section).chain(scenario_sections).collect(),
    }
}

/// `records` are the episodes of one scenario. The first with each cause is always shown, so every link in
/// [`build_cause_section`] has a target. The number of causes is bounded, and so is the page's size.
fn build_scenario_section(records: &[EpisodeRecord<'_>]) -> PageSection {
    let mut shown_kinds = Vec::new();
    let mut has_new_kind = |episode: &Episode| {
        let termination = std::mem::discriminant(&episode.termination);
        let mut kinds = Vec::from_iter(episode.list_causes().into_iter().map(|cause| (cause, termination)));
        kinds.retain(|kind| !shown_kinds.contains(kind));
        shown_kinds.extend_from_slice(&kinds);
        !kinds.is_empty()
    };
    let (mut shown, mut others): (Vec<_>, Vec<_>) = records.iter().partition(|(episode, _)| has_new_kind(episode));
    others.sort_by_key(|(episode, _): &EpisodeRecord<'_>| episode.verdict);
    shown.extend(others.into_iter().take(EPISODES_PER_SCENARIO.saturating_sub(shown.len())));
    shown.sort_by_key(|(episode, _): &EpisodeRecord<'_>| episode.verdict);

    let (group, omitted_count) = (records[0].0.get_key().group, records.len() - shown.len());
    PageSection {
        title: Some(group.to_string()),
        description: group.scenario.description().into(),
        table: None,
        cases: shown.into_iter().map(|record| build_case(record, MAX_TIMELINE_ROWS)).collect(),
        footnote: match omitted_count {
            0 => String::new(),
            _ => {
                format!("{omitted_count} more, with no other kind of failure, are in report.json and the transcripts.")
            }
        },
    }
}

fn build_cause_section(episodes: &[Episode]) -> PageSection {
    let mut episodes_by_cause = BTreeMap::<_, Vec<_>>::new();
    for episode in episodes {
        episode.list_causes().into_iter().for_each(|cause| episodes_by_cause.entry(cause).or_default().push(episode));
    }
    let rows = episodes_by_cause.into_iter().map(|(cause, episodes)| {
        let scenarios: BTreeSet<_> = episodes.iter().map(|episode| episode.get_key().group).collect();
        [
            SummaryCell {
                text: cause,
                link: Some(episodes[0].get_key().format_slug()),
                status: Some(CaseStatus::Fail),
            },
            episodes.len().to_string().into(),
            Vec::from_iter(scenarios.iter().map(ToString::to_string)).join(", ").into(),
        ]
    });
    PageSection {
        title: Some("Causes".into()),
        description: "Each links to its first episode".into(),
        table: Some(SummaryTable::new(["Cause", "Episodes", "Scenarios"], rows)),
        ..PageSection::default()
    }
}
