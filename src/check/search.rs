//! Runs the trials of one property until one violates it.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use serde::Serialize;
use tokio::time::Instant;

use super::discovery::{CallPlan, DiscoveredWriter};
use super::finding::CheckFinding;
use super::oracle::{Judge, Rigor, TrialVerdict};
use super::property::Property;
use super::server::ToolInfo;
use super::trial::{TrialError, TrialRunner};
use super::workloads::{TrialBuilder, TrialTemplate, list_templates};

/// Every read is in each `read_only` trial, so a further write matters only if another tool shows it.
const MAX_READ_ONLY_SUBJECTS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PropertyStatus {
    Held,
    Violated,
    /// The server has nothing that the property is about.
    NotApplicable,
    /// No trial was conclusive, or a violation was still unconfirmed at the time limit.
    NotChecked,
}

#[derive(Serialize)]
pub struct PropertyResult {
    pub status: PropertyStatus,
    pub reason: Option<String>,
    /// The number of conclusive trials, without their references.
    pub trial_count: usize,
    /// The tools of which the time limit skipped a trial.
    pub skipped_tools: BTreeSet<String>,
    #[serde(skip)]
    pub finding: Option<CheckFinding>,
}

pub struct PropertySearch<'a> {
    pub runner: &'a TrialRunner<'a>,
    pub plan: &'a CallPlan,
    pub tools: &'a [ToolInfo],
    pub seed: u64,
    /// After this time, only a property's first trial starts.
    pub deadline: Instant,
    /// How often the timing-dependent trials are repeated, with new markers and delays.
    pub pass_count: u64,
    /// For each writer, once it is known: the writer with only those observers that a graceful restart preserves.
    pub durable_writers: Vec<Mutex<Option<DiscoveredWriter>>>,
    pub warnings: Mutex<BTreeSet<String>>,
    pub on_progress: &'a (dyn Fn(&str) + Sync),
}

impl PropertyResult {
    pub fn new(status: PropertyStatus, reason: &str) -> Self {
        Self { status, reason: Some(reason.into()), trial_count: 0, skipped_tools: BTreeSet::new(), finding: None }
    }
}

impl PropertySearch<'_> {
    pub fn check_property(&self, property: Property) -> Result<PropertyResult, TrialError> {
        let mut result = PropertyResult::new(PropertyStatus::NotApplicable, self.explain_no_trial(property));
        let (mut judge, cases) = (Judge::new(self.runner), self.list_cases(property));
        for pass in 0..self.pass_count {
            let initial_trial_count = result.trial_count;
            for &(subject, template) in &cases {
                if Instant::now() > self.deadline && result.status != PropertyStatus::NotApplicable {
                    result.skipped_tools.extend(self.get_tool_name(subject).filter(|_| pass == 0));
                    continue;
                }
                match self.run_case(&mut judge, property, (subject, template), pass, &mut result) {
                    Ok(false) => {}
                    Ok(true) => return Ok(result),
                    Err(TrialError::TimeLimit) if result.status == PropertyStatus::Held => {
                        result.skipped_tools.extend(self.get_tool_name(subject).filter(|_| pass == 0));
                    }
                    Err(TrialError::TimeLimit) => {
                        result.set_status(PropertyStatus::NotChecked, "the time limit came first: raise --for");
                    }
                    Err(error) => return Err(error),
                }
            }
            if result.trial_count == initial_trial_count {
                break;
            }
        }
        if !self.plan.has_observed_effect
            && property != Property::ReadOnly
            && result.status == PropertyStatus::NotApplicable
        {
            result.status = PropertyStatus::NotChecked;
        }
        Ok(result)
    }

    /// Returns whether `result` is final.
    fn run_case(
        &self,
        judge: &mut Judge,
        property: Property,
        (subject_index, template): (Option<usize>, TrialTemplate),
        pass: u64,
        result: &mut PropertyResult,
    ) -> Result<bool, TrialError> {
        let subject = match subject_index {
            Some(index) if matches!(property, Property::CrashSafety | Property::MultiProcessSafety) => {
                let durable_writer = self.get_durable_writer(judge, index)?;
                if durable_writer.writer.observers.is_empty() {
                    return Ok(false);
                }
                Some(durable_writer)
            }
            _ => subject_index.map(|index| self.plan.writers[index].clone()),
        };
        let builder =
            TrialBuilder::new(self.plan, self.tools, subject.as_ref(), property, self.seed.wrapping_add(pass));
        let Some(trial) = builder.build(template).filter(|trial| pass == 0 || trial.is_timing_dependent()) else {
            return Ok(false);
        };
        let verdict = judge.judge_trial(&trial, Rigor::Detection)?;
        self.warnings.lock().extend(judge.warnings.drain(..));
        match verdict {
            TrialVerdict::Held => {
                result.trial_count += 1;
                (result.status, result.reason) = (PropertyStatus::Held, None);
            }
            TrialVerdict::Inconclusive(reason) => {
                let summary = reason.lines().next().unwrap_or_default();
                let tool = self.get_tool_name(subject_index).unwrap_or_default();
                self.add_warning(format!("a {property} trial of `{tool}` was inconclusive: {summary}"));
                if result.status != PropertyStatus::Held {
                    (self.on_progress)(&format!("{property}: {reason}"));
                    result.set_status(PropertyStatus::NotChecked, summary);
                }
            }
            TrialVerdict::SingleProcess => {
                result.set_status(PropertyStatus::NotApplicable, "a second process does not start, which is safe");
                return Ok(true);
            }
            TrialVerdict::Violated(violation) => {
                result.trial_count += 1;
                let message = violation.evidence.message;
                match CheckFinding::confirm_violation(judge, trial) {
                    Ok(Some(finding)) => {
                        (self.on_progress)(&format!("Found {property}: {}", finding.violation.evidence.message));
                        (result.status, result.reason) = (PropertyStatus::Violated, None);
                        result.finding = Some(finding.minimize_trial(judge));
                    }
                    Ok(None) => {
                        self.add_warning(format!("{property} was seen once, and not confirmed: {message}"));
                        (result.status, result.reason) = (PropertyStatus::Held, None);
                        return Ok(false);
                    }
                    Err(TrialError::TimeLimit) => {
                        let reason =
                            format!("the time limit came before this was confirmed, so raise --for: {message}");
                        result.set_status(PropertyStatus::NotChecked, &reason);
                    }
                    Err(error) => return Err(error),
                }
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Lists each subject's index with each template. The first subject gets every template before the others get any.
    fn list_cases(&self, property: Property) -> Vec<(Option<usize>, TrialTemplate)> {
        let is_subject = |found: &DiscoveredWriter| match property {
            Property::ReadOnly | Property::NoLeak | Property::Liveness => !found.is_destructive,
            Property::SingleEffect => found.claims_idempotency && !found.writer.observers.is_empty(),
            _ => !found.writer.observers.is_empty(),
        };
        let indexes = (0..self.plan.writers.len()).filter(|&index| is_subject(&self.plan.writers[index]));
        let mut subjects = Vec::from_iter(indexes.map(Some));
        if property == Property::ReadOnly {
            let mut read_tools = BTreeSet::new();
            subjects.retain(|subject| {
                let observers = subject.iter().flat_map(|&index| &self.plan.writers[index].writer.observers);
                let new_tool_count = observers.filter(|observer| read_tools.insert(&observer.call.tool)).count();
                new_tool_count > 0 || *subject == Some(0)
            });
            subjects.resize(subjects.len().clamp(1, MAX_READ_ONLY_SUBJECTS), None);
        }
        let (first, others) = subjects.split_at(subjects.len().min(1));
        let templates = list_templates(property);
        let pair_with_templates = |subjects: &[Option<usize>]| {
            Vec::from_iter(
                templates.iter().flat_map(|&template| subjects.iter().map(move |&subject| (subject, template))),
            )
        };
        [pair_with_templates(first), pair_with_templates(others)].concat()
    }

    fn explain_no_trial(&self, property: Property) -> &'static str {
        let has_observer = self.plan.writers.iter().any(|found| !found.writer.observers.is_empty());
        match property {
            Property::ReadOnly => "no tool with `readOnlyHint` was exercised",
            _ if !has_observer => "no repeatable write was observed to take effect",
            Property::SingleEffect => "no observed write has `idempotentHint` or an idempotency key",
            _ => "no observed write survives a graceful restart",
        }
    }

    fn get_durable_writer(&self, judge: &Judge, index: usize) -> Result<DiscoveredWriter, TrialError> {
        let mut cached = self.durable_writers[index].lock();
        if let Some(found) = &*cached {
            return Ok(found.clone());
        }
        let mut found = self.plan.writers[index].clone();
        let builder = TrialBuilder::new(self.plan, self.tools, Some(&found), Property::CrashSafety, self.seed);
        let trial = builder.build(|builder| builder.add_graceful_restart()).expect("this template always applies");
        let outcome = judge.run_trial(&trial, Rigor::Detection)?;
        let durable_keys = outcome.measurements.iter().filter(|(_, measurement)| measurement.visible_count > 0);
        found.writer.observers = durable_keys.map(|(key, _)| found.writer.observers[key.observer].clone()).collect();
        if found.writer.observers.is_empty() {
            let cause = outcome.failure.map_or_default(|failure| format!(", since {}", failure.message));
            self.add_warning(format!("a graceful restart loses what `{}` wrote{cause}", found.writer.call.tool));
        }
        Ok(cached.insert(found).clone())
    }

    fn get_tool_name(&self, subject: Option<usize>) -> Option<String> {
        subject.map(|index| self.plan.writers[index].writer.call.tool.clone())
    }

    fn add_warning(&self, warning: String) {
        self.warnings.lock().insert(warning);
    }
}

impl PropertyResult {
    fn set_status(&mut self, status: PropertyStatus, reason: &str) {
        (self.status, self.reason) = (status, Some(reason.into()));
    }
}
