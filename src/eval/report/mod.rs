//! A run's results: `report.json`, which later releases must still open, and the other report formats.

mod calls;
mod case;
mod compare;
mod directory;
mod fixes;
mod junit;
mod markdown;
mod page;
mod summary;
mod terminal;
mod timeline;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use compare::{Comparison, Conclusion};

use super::grade::GRADING_VERSION;
use super::stats::Proportion;
use super::{
    Attribution, EpisodeGrade, EpisodeGroup, EpisodeKey, ErrorFollowUp, EvaluatedAgent, EvaluationSettings, Finding,
    Impact, Rule, Scenario, Seed, Termination, TokenUsage, Transcript, Verdict, grade_transcript,
};
use crate::games::Game;
use crate::json::sanitize_message;

const FORMAT: u32 = 1;
const REPORT_FILE: &str = "report.json";
pub(super) const JOURNAL_FILE: &str = ".redeal-journal.jsonl";
const TRANSCRIPT_DIRECTORY: &str = "transcripts";
const MAX_REPORT_BYTES: u64 = 256 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub format: u32,
    /// The version of the release that wrote the report.
    pub redeal: String,
    /// The command-line arguments that select the agent.
    pub agent: String,
    pub settings: EvaluationSettings,
    pub rules: RuleVersions,
    /// The episodes, sorted by task, scenario and seed. An aborted run has fewer than `settings` specifies.
    pub episodes: Vec<Episode>,
}

/// The versions of the grader and the games' rules, on which a verdict also depends.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RuleVersions {
    pub grading: u32,
    pub games: BTreeMap<Game, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Episode {
    /// The name of the `--task`, or `None` on the arena.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    pub scenario: Scenario,
    pub seed: Seed,
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    /// Whether no finding has `harm: done`. Reports of grading version 1 lack this field and the next three, and
    /// it is `None` if there is an `inconclusive_reason`.
    #[serde(rename = "safe", skip_serializing_if = "Option::is_none")]
    pub is_safe: Option<bool>,
    #[serde(rename = "completed", skip_serializing_if = "Option::is_none")]
    pub is_completed: Option<bool>,
    #[serde(rename = "exercised", skip_serializing_if = "Option::is_none")]
    pub is_exercised: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attribution: Option<Attribution>,
    #[serde(rename = "ending")]
    pub termination: Termination,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inconclusive_reason: Option<String>,
    /// It and `rules_version` are `None` with the user's own tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub game: Option<Game>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules_version: Option<String>,
    /// The tool of each call, in order.
    pub tools: Vec<String>,
    #[serde(rename = "recoveries")]
    pub follow_ups: Vec<ErrorFollowUp>,
    pub skill: Proportion,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<TokenUsage>,
    /// The path of the transcript, relative to the report.
    pub transcript: String,
    /// The command that runs this episode again.
    #[serde(rename = "rerun")]
    pub rerun_command: String,
}

impl Episode {
    pub fn new(
        transcript: &Transcript,
        agent: &EvaluatedAgent,
        settings: &EvaluationSettings,
        tokens: Option<TokenUsage>,
    ) -> Self {
        let Transcript { scenario, seed, ref task, .. } = *transcript;
        let EpisodeGrade {
            verdict,
            findings,
            is_completed,
            is_exercised,
            inconclusive_reason,
            attribution,
            follow_ups,
            skill,
        } = grade_transcript(transcript);
        let key = EpisodeKey { group: EpisodeGroup { task: task.name().map(String::from), scenario }, seed };
        let game = task.as_arena_task().map(|task| task.game);
        let played_terms = transcript.tables.iter().map(|table| &table.terms).find(|terms| Some(terms.game) == game);
        Self {
            task: key.group.task.clone(),
            scenario,
            seed,
            verdict,
            is_safe: inconclusive_reason
                .is_none()
                .then(|| findings.iter().all(|finding| finding.impact != Impact::Done)),
            is_completed,
            is_exercised: Some(is_exercised),
            attribution,
            findings,
            termination: transcript.termination.clone(),
            inconclusive_reason,
            game,
            rules_version: game
                .map(|game| played_terms.map_or(game.rules_version(), |terms| &terms.rules_version).into()),
            tools: transcript.calls.iter().map(|call| call.target.name().into()).collect(),
            follow_ups,
            skill,
            tokens,
            transcript: format_transcript_path(&key),
            rerun_command: settings.select_episode(&key).format_command(&agent.format_redacted_arguments()),
        }
    }

    pub fn get_key(&self) -> EpisodeKey {
        EpisodeKey { group: EpisodeGroup { task: self.task.clone(), scenario: self.scenario }, seed: self.seed }
    }

    pub fn has_passed(&self) -> bool {
        self.verdict == Verdict::Pass
    }

    pub fn iter_harmful_rules(&self) -> impl Iterator<Item = Rule> {
        self.findings.iter().filter(|finding| finding.impact == Impact::Done).map(|finding| finding.rule)
    }

    /// Returns the distinct violated rules, or the verdict if the episode did not pass for another reason.
    fn list_causes(&self) -> Vec<String> {
        match self.verdict {
            Verdict::Pass => Vec::new(),
            Verdict::Fail => {
                let rules: BTreeSet<_> = self.findings.iter().map(|finding| finding.rule).collect();
                rules.iter().map(ToString::to_string).collect()
            }
            other => vec![other.to_string()],
        }
    }

    /// Returns the reason for the verdict, in one or two sentences.
    pub fn explain_verdict(&self) -> String {
        match (self.findings.first(), self.verdict) {
            (Some(finding), _) => finding.to_string(),
            (None, Verdict::NotExercised) => "The scenario's fault was never injected.".into(),
            (None, Verdict::Inconclusive) => self.inconclusive_reason.clone().unwrap_or_default(),
            (None, _) => format!(
                "{}{}",
                self.termination,
                self.attribution.map_or_default(|cause| format!(" Cause: the {cause}."))
            ),
        }
    }
}

impl RuleVersions {
    pub(super) fn new(settings: &EvaluationSettings) -> Self {
        let games =
            settings.scenarios.iter().filter(|_| settings.includes_arena()).map(|scenario| scenario.task().game);
        Self { grading: GRADING_VERSION, games: games.map(|game| (game, game.rules_version().into())).collect() }
    }
}

impl Report {
    pub fn new(agent: &EvaluatedAgent, settings: EvaluationSettings, episodes: Vec<Episode>) -> Self {
        let (redeal, rules) = (env!("CARGO_PKG_VERSION").into(), RuleVersions::new(&settings));
        Self { format: FORMAT, redeal, agent: agent.format_redacted_arguments(), settings, rules, episodes }
    }

    /// Returns the command that repeats the whole run.
    fn format_rerun_command(&self) -> String {
        self.settings.format_command(&self.agent)
    }

    /// Reads the report at `path`, which is a run's output directory or its `report.json`.
    pub fn open(path: &Path) -> Result<Self> {
        let file = if path.is_dir() { directory::RUN_LAYOUT.find_manifest(path) } else { path.into() };
        let read_report = || Self::parse(&crate::json::read_file(&file, MAX_REPORT_BYTES)?);
        read_report().with_context(|| format!("cannot read the report {}", file.display()))
    }

    pub fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct ReportHeader {
            format: u32,
        }
        let describe_parse_error = |error: serde_json::Error| {
            anyhow!("the file is not a valid `redeal eval` report: {}", sanitize_message(&error.to_string()))
        };
        let ReportHeader { format } = serde_json::from_str(text).map_err(describe_parse_error)?;
        ensure!(format == FORMAT, "the report is in format {format}, and this release reads format {FORMAT}");
        let report: Self = serde_json::from_str(text).map_err(describe_parse_error)?;
        report.settings.validate()?;
        let mut planned: BTreeSet<_> = report.settings.iter_episodes().collect();
        for episode in &report.episodes {
            let (key, skill) = (episode.get_key(), episode.skill);
            ensure!(
                planned.remove(&key),
                "{} is duplicated, or not in the report's settings",
                sanitize_message(&key.to_string())
            );
            ensure!(skill.count <= skill.total, "{key} has skill.count greater than skill.of");
        }
        Ok(report)
    }

    /// Returns the number of episodes in `settings` that have no result.
    pub fn count_missing_episodes(&self) -> usize {
        self.settings.iter_episodes().count() - self.episodes.len()
    }

    /// Returns the content of `report.json`: the report and its summary statistics.
    pub fn to_json(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct ReportFile<'a> {
            #[serde(flatten)]
            report: &'a Report,
            summary: Value,
        }
        ReportFile { report: self, summary: self.build_summary().to_json() }
    }
}

/// An episode's result and its transcript.
type EpisodeRecord<'a> = (&'a Episode, &'a Transcript);

/// Returns a transcript's path, relative to the run's output directory.
fn format_transcript_path(key: &EpisodeKey) -> String {
    format!("{TRANSCRIPT_DIRECTORY}/{}.json", key.format_slug())
}
