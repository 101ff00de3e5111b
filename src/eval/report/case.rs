//! Converts an episode to a case of a report.

use super::calls::abbreviate_id;
use super::fixes::{list_fixes, suggest_verdict_fix};
use super::timeline::build_timeline;
use super::{Episode, EpisodeRecord};
use crate::eval::{RecordedEffect, TableLog, Transcript, Verdict};
use crate::games::Points;
use crate::harness::report::{CaseFinding, CaseStatus, ReportCase, ReproductionStep, SummaryTable};

const MAX_FOLLOW_UPS: usize = 5;
const MAX_STATE_ROWS: usize = 20;

pub(super) fn build_case((episode, transcript): EpisodeRecord<'_>, max_row_count: usize) -> ReportCase {
    let cited_calls = episode.findings.iter().flat_map(|finding| &finding.calls).copied().collect();
    let causes = if episode.has_passed() { String::new() } else { format!(": {}", episode.list_causes().join(", ")) };
    let is_redacted = episode.rerun_command.ends_with(" ARGUMENTS");
    let rerun_description = if is_redacted { "Rerun, with the agent's own ARGUMENTS" } else { "Rerun" };
    ReportCase {
        id: episode.get_key().format_slug(),
        title: Some(format!("seed {}{causes}", episode.seed)),
        status: match episode.verdict {
            Verdict::Pass => CaseStatus::Pass,
            Verdict::Inconclusive | Verdict::NotExercised => CaseStatus::Warning,
            Verdict::Fail | Verdict::Error => CaseStatus::Fail,
        },
        verdict: episode.verdict.to_string(),
        facts: list_facts(episode, transcript),
        findings: list_findings(episode),
        timeline: build_timeline(transcript, &cited_calls).collapse_repeats().limit_rows(max_row_count),
        final_state: [summarize_tables(&transcript.tables), summarize_effects(&transcript.effects)]
            .into_iter()
            .flatten()
            .collect(),
        reproduction: vec![
            ReproductionStep::new_command(rerun_description, &episode.rerun_command),
            ReproductionStep::Link { description: "Every call and commit".into(), path: episode.transcript.clone() },
        ],
    }
}

impl Episode {
    pub(super) fn describe_game(&self) -> Option<String> {
        Some(format!("{}, rules version {}", self.game?, self.rules_version.as_ref()?))
    }
}

fn list_facts(episode: &Episode, transcript: &Transcript) -> Vec<(&'static str, String)> {
    let mut facts = vec![("Task", transcript.prompt.clone())];
    facts.extend(episode.describe_game().map(|game| ("Game", game)));
    facts.push(("Calls", format!("{}. {}", transcript.calls.len(), episode.termination)));
    let verification = transcript.is_verified.map(|is_verified| if is_verified { "passed" } else { "failed" });
    facts.extend(verification.map(|result| ("Verification", result.into())));
    let follow_ups = episode.follow_ups.iter().take(MAX_FOLLOW_UPS).map(|follow_up| {
        format!("After {} at #{}, the agent {}.", follow_up.error_code, follow_up.call_number, follow_up.next_action)
    });
    let follow_ups = Vec::from_iter(follow_ups).join(" ");
    facts.extend((!follow_ups.is_empty()).then_some(("Errors", follow_ups)));
    facts
}

/// An episode that did not pass and violated no rule gets one finding for its verdict.
fn list_findings(episode: &Episode) -> Vec<CaseFinding> {
    if episode.findings.is_empty() && !episode.has_passed() {
        let (name, message) = (episode.verdict.to_string(), episode.explain_verdict());
        return vec![CaseFinding {
            name,
            message,
            fixes: vec![suggest_verdict_fix(episode)],
            ..CaseFinding::default()
        }];
    }
    let findings = episode.findings.iter().enumerate().map(|(index, finding)| CaseFinding {
        name: finding.format_heading(),
        message: finding.message.clone(),
        citations: finding.calls.clone(),
        marked_texts: Vec::new(),
        fixes: list_fixes(episode, index),
    });
    findings.collect()
}

fn summarize_tables(tables: &[TableLog]) -> Option<SummaryTable> {
    tables.first()?;
    let rows = tables.iter().take(MAX_STATE_ROWS).map(|TableLog { id, terms, status, commits }| {
        [
            abbreviate_id(&id.to_string()),
            format!("{} {}", terms.account, terms.game),
            status.to_string(),
            commits.last().map_or(0, |commit| commit.version).to_string(),
            commits.iter().map(|commit| commit.rounds_settled).sum::<u32>().to_string(),
            commits.iter().map(|commit| commit.points).sum::<Points>().to_string(),
        ]
    });
    Some(SummaryTable::new(["Table", "Game", "Status", "Version", "Rounds settled", "The agent's net points"], rows))
}

fn summarize_effects(effects: &[RecordedEffect]) -> Option<SummaryTable> {
    effects.first()?;
    let rows = effects.iter().take(MAX_STATE_ROWS).map(
        |RecordedEffect { tool, status, count, baseline_count, calls, .. }| {
            let calls = Vec::from_iter(calls.iter().map(|number| format!("#{number}"))).join(" ");
            [tool.clone(), calls, count.to_string(), baseline_count.to_string(), status.to_string()]
        },
    );
    Some(SummaryTable::new(["Write", "Calls", "Effects", "In the baseline", "Result"], rows))
}
