//! The terminal summary: a table, and one example of each kind of failure.

use std::collections::BTreeSet;

use super::calls::describe_findings;
use super::{EpisodeRecord, Report};
use crate::eval::Transcript;

const MAX_FAILURE_EXAMPLES: usize = 3;
const MAX_FINDING_LINES: usize = 12;

impl Report {
    /// The printed commands select the agent with `agent_arguments`.
    pub fn to_text(&self, transcripts: &[Transcript], agent_arguments: &str) -> String {
        let summary = self.build_summary();
        let records: Vec<_> = self.episodes.iter().zip(transcripts).collect();
        let failure_examples =
            select_failure_examples(&records).take(MAX_FAILURE_EXAMPLES).map(|record @ (episode, _)| {
                let mut lines = describe_findings(record);
                if lines.len() > MAX_FINDING_LINES {
                    let omitted_count = lines.split_off(MAX_FINDING_LINES).len();
                    lines.push(format!("{omitted_count} more lines are in junit.xml and report.html."));
                }
                let settings = self.settings.select_episode(&episode.get_key());
                lines.push(format!("Rerun: {}", settings.format_command(agent_arguments)));
                let details = lines.join("\n  ");
                format!("{}: {}\n  {details}", episode.get_key(), episode.verdict)
            });
        let statistics = [summary.to_table().to_string(), summary.format_notes().join("\n")];
        failure_examples.chain(statistics).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
    }
}

/// Yields the first non-passing episode with each distinct verdict and first violated rule.
fn select_failure_examples<'a>(records: &[EpisodeRecord<'a>]) -> impl Iterator<Item = EpisodeRecord<'a>> {
    let mut reported_failures = BTreeSet::new();
    records.iter().copied().filter(move |(episode, _)| {
        !episode.has_passed()
            && reported_failures.insert((episode.verdict, episode.findings.first().map(|finding| finding.rule)))
    })
}
