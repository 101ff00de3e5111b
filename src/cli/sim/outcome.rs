//! The outcome of `redeal sim`, as text, as JSON and as JUnit XML.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use crate::harness::report::{JunitCase, JunitFailure, JunitFailureKind, render_junit};
use crate::sim::report::FailureReport;
use crate::sim::{Invariant, ScheduleSource};

pub(super) const JUNIT_REPORT_NAME: &str = "redeal sim";

#[derive(Default)]
pub(super) struct SimOutcome {
    /// The summary's text and its JSON.
    pub summary: (String, Value),
    /// The first seed, or `None` for files.
    pub first_seed: Option<u64>,
    /// One example for each violated invariant, with the number of schedules that violated it.
    pub failures: Vec<(FailureReport, u64)>,
    /// What a sweep did not exercise. It is empty if the sweep is too short for that to mean anything.
    pub coverage_gaps: Vec<String>,
    pub requires_coverage: bool,
    /// Warnings about hand-written files.
    pub warnings: Vec<String>,
    /// Describes each file in which no call ran, or a sweep with no seed.
    pub empty_runs: Vec<String>,
    /// If the command was interrupted, the seeds that were running.
    pub interrupted_seeds: Option<Vec<u64>>,
}

impl SimOutcome {
    pub fn exit_status(&self) -> u8 {
        match self {
            _ if !self.failures.is_empty() => 1,
            _ if self.interrupted_seeds.is_some() => 2,
            _ if self.requires_coverage && !self.coverage_gaps.is_empty() => 1,
            _ if !self.empty_runs.is_empty() => 3,
            _ => 0,
        }
    }

    /// A seed is a string, since a JSON number cannot hold 64 bits exactly.
    pub fn to_json(&self) -> Value {
        let failures = self.failures.iter().map(|(failure, count)| {
            json!({
                "seed": failure.source.seed().map(|seed| seed.to_string()),
                "source_file": if let ScheduleSource::File(path) = &failure.source { Some(path.to_string_lossy()) } else { None },
                "schedule_hash": failure.original_hash,
                "invariant": failure.invariant,
                "count": count,
                "message": failure.run.violation.as_ref().map(|violation| &violation.message),
                "steps": failure.schedule.size(),
                "file": failure.saved_path().map(|file| file.to_string_lossy()),
            })
        });
        let mut json = self.summary.1.clone();
        json["version"] = json!(env!("CARGO_PKG_VERSION"));
        json["from"] = json!(self.first_seed.map(|seed| seed.to_string()));
        json["failures"] = failures.collect();
        json["not_exercised"] = json!(self.coverage_gaps);
        json["warnings"] = json!(self.warnings);
        json["interrupted_seeds"] = self.interrupted_seeds.iter().flatten().map(u64::to_string).collect();
        json
    }

    /// Has one case for each invariant, and one that fails if the run is incomplete.
    pub fn to_junit(&self, duration: Duration) -> Result<String> {
        let create_case = |name: String, duration, failure| JunitCase {
            name,
            duration,
            properties: Vec::from_iter(self.first_seed.map(|seed| ("from", seed.to_string()))),
            failure,
        };
        let invariant_cases = Invariant::BUILT_IN.map(|invariant| {
            let failure = self.failures.iter().find(|(failure, _)| failure.invariant == invariant);
            let failure = failure.map(|(failure, count)| JunitFailure {
                kind: JunitFailureKind::Failure,
                type_name: invariant.to_string(),
                message: format!("{} violates {invariant}. Failing schedules: {count}", failure.source),
                description: Some(failure.to_string()),
            });
            create_case(invariant.to_string(), Duration::ZERO, failure)
        });
        let incompleteness = (self.failures.is_empty() && self.exit_status() != 0).then(|| JunitFailure {
            kind: JunitFailureKind::Error,
            type_name: "incomplete-run".into(),
            message: self.list_notes().join(" "),
            description: None,
        });
        let cases = invariant_cases.into_iter().chain([create_case("complete_run".into(), duration, incompleteness)]);
        Ok(render_junit(JUNIT_REPORT_NAME, [("sim".into(), cases.collect())])?)
    }

    fn list_notes(&self) -> Vec<String> {
        let gaps = self.coverage_gaps.iter().map(|gap| format!("Not exercised: {gap}."));
        let interruption = self.interrupted_seeds.as_ref().map(|seeds| match &seeds[..] {
            [] => "Interrupted.".into(),
            _ => format!(
                "Interrupted. These seeds were running: {}.",
                Vec::from_iter(seeds.iter().map(u64::to_string)).join(", ")
            ),
        });
        gaps.chain(self.warnings.iter().cloned()).chain(self.empty_runs.iter().cloned()).chain(interruption).collect()
    }
}

impl Display for SimOutcome {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary.0)?;
        self.list_notes().iter().try_for_each(|note| write!(f, "\n{note}"))?;
        self.failures.iter().try_for_each(|(failure, _)| write!(f, "\n\n{}", failure.to_string().trim_end()))
    }
}
