//! Markdown, for a pull request or a CI job's summary. All text from an agent is inside code blocks.

use std::collections::BTreeSet;

use super::case::build_case;
use super::{EpisodeRecord, Report};
use crate::eval::Transcript;
use crate::harness::report::markdown::{format_code_block, format_table};

/// A timeline has only the rows that its findings cite, or this many if that is more.
const MAX_TIMELINE_ROWS: usize = 6;

pub(super) fn render_markdown(report: &Report, records: &[EpisodeRecord<'_>]) -> String {
    let summary = report.build_summary();
    let mut blocks = vec![
        "# Redeal evaluation".into(),
        format_code_block(&report.format_rerun_command()),
        format_table(&summary.to_table()),
    ];
    blocks.extend(summary.format_notes());

    let mut reported_failures = BTreeSet::new();
    for &(episode, transcript) in records.iter().filter(|(episode, _)| !episode.has_passed()) {
        let key = episode.get_key();
        if reported_failures.insert((key.group.clone(), episode.list_causes())) {
            blocks.push(format!("## {key}: {}", episode.verdict));
            let game = episode.describe_game().map_or_default(|game| format!("{game}; "));
            blocks.push(format!("{game}{} calls, all in `{}`.", episode.tools.len(), episode.transcript));
            // A job's summary is more public than its artifacts, so it has none of the agent's output.
            let transcript = Transcript { output: Vec::new(), ..transcript.clone() };
            blocks.push(format_code_block(&build_case((episode, &transcript), MAX_TIMELINE_ROWS).to_text()));
        }
    }
    if !reported_failures.is_empty() {
        blocks.push("Episodes that failed in the same way as one above are in `report.json`.".into());
    }
    blocks.join("\n\n")
}
