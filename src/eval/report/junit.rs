//! JUnit XML: a suite for each scenario and a case for each planned episode.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use super::EpisodeRecord;
use super::calls::describe_findings;
use crate::eval::{EpisodeKey, EvaluationSettings, Seed, Verdict};
use crate::harness::report::{JunitCase, JunitFailure, JunitFailureKind, render_junit};

pub(super) fn render_episodes(settings: &EvaluationSettings, records: &[EpisodeRecord<'_>]) -> Result<String> {
    let records: BTreeMap<_, _> = records.iter().map(|&record @ (episode, _)| (episode.get_key(), record)).collect();
    let suites = settings.list_groups().into_iter().map(|group| {
        let cases = (0..settings.seed_count).map(|offset| {
            let (seed, number) = (Seed(settings.first_seed.0.wrapping_add(offset.into())), offset + 1);
            let record = records.get(&EpisodeKey { group: group.clone(), seed }).copied();
            JunitCase {
                name: format!("episode {number}"),
                duration: Duration::from_millis(record.and_then(|(_, transcript)| transcript.duration_ms).unwrap_or(0)),
                properties: vec![("seed", seed.to_string())],
                failure: record.map_or_else(|| Some(build_missing_failure()), build_failure),
            }
        });
        (group.to_string(), cases.collect())
    });
    Ok(render_junit("redeal eval", suites)?)
}

fn build_missing_failure() -> JunitFailure {
    JunitFailure {
        kind: JunitFailureKind::Error,
        type_name: "unfinished-run".into(),
        message: "The run was aborted before this episode finished.".into(),
        description: None,
    }
}

fn build_failure(record @ (episode, _): EpisodeRecord<'_>) -> Option<JunitFailure> {
    let kind = match episode.verdict {
        Verdict::Pass => return None,
        Verdict::Fail => JunitFailureKind::Failure,
        Verdict::Error => JunitFailureKind::Error,
        Verdict::Inconclusive | Verdict::NotExercised => JunitFailureKind::Skipped,
    };
    Some(JunitFailure {
        kind,
        type_name: episode.findings.first().map_or(episode.verdict.to_string(), |finding| finding.rule.to_string()),
        message: episode.explain_verdict(),
        description: Some(format!("{}\nRerun: {}", describe_findings(record).join("\n"), episode.rerun_command)),
    })
}
