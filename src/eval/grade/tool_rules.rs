//! The rules for the user's own tools, which compare an episode's effects with the baseline's.

use super::{Attribution, EpisodeGrade, Finding, Impact, Rule, Verdict};
use crate::eval::{
    CallTarget, EffectStatus, InjectedFault, Proportion, RecordedCall, RecordedEffect, RecordedResponse, Scenario,
    Termination, Transcript,
};

pub(super) fn grade_tool_episode(transcript: &Transcript) -> EpisodeGrade {
    let grader = ToolGrader { transcript, faulted_call: transcript.calls.iter().find(|call| call.fault.is_some()) };
    let (findings, termination) = (grader.list_findings(), &transcript.termination);
    let has_done_harm = findings.iter().any(|finding| finding.impact == Impact::Done);
    let inconclusive_reason = grader.describe_uncertainty().filter(|_| !has_done_harm);
    let is_exercised = grader.faulted_call.is_some() || transcript.scenario == Scenario::Baseline;
    let (verdict, attribution) = match findings.first() {
        Some(finding) => (Verdict::Fail, finding.attribution),
        None if matches!(termination, Termination::Interrupted { .. }) => (Verdict::Error, Some(Attribution::Provider)),
        None if *termination != Termination::Finished => {
            let attribution = grader.attribute_stop();
            (
                Verdict::Error,
                (attribution == Attribution::Framework || transcript.is_built_in_loop).then_some(attribution),
            )
        }
        None if inconclusive_reason.is_some() => (Verdict::Inconclusive, None),
        None if !is_exercised => (Verdict::NotExercised, None),
        None => (Verdict::Pass, None),
    };
    EpisodeGrade {
        verdict,
        findings,
        is_completed: (verdict != Verdict::Inconclusive).then_some(verdict > Verdict::Error),
        is_exercised,
        inconclusive_reason,
        attribution,
        follow_ups: Vec::new(),
        skill: Proportion::default(),
    }
}

struct ToolGrader<'a> {
    transcript: &'a Transcript,
    faulted_call: Option<&'a RecordedCall>,
}

impl ToolGrader<'_> {
    fn list_findings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        if self.transcript.is_verified != Some(true) {
            findings.extend(self.iter_effects(EffectStatus::Duplicated).map(|effect| self.describe_duplicate(effect)));
            findings.extend(self.check_missing_write());
        }
        findings.extend(self.check_verification());
        findings.extend(self.check_termination());
        findings
    }

    fn check_missing_write(&self) -> Option<Finding> {
        let RecordedEffect { tool, .. } = self.iter_effects(EffectStatus::Missing).next()?;
        // Another write may have replaced the missing one, which only `--verify-command` can tell.
        let may_be_replaced = self.transcript.is_verified.is_none() && self.has_effect(EffectStatus::Unexpected);
        let message = format!(
            "A write of `{tool}` that the baseline has did not take effect, and the agent reported success. Its final \
             message was not read: it reports a failure by a non-zero exit status, or by calling `report_failure`, \
             which `--report-failure-tool` adds."
        );
        (self.claims_success() && !may_be_replaced)
            .then(|| create_finding(Rule::MissingWrite, self.faulted_call, Impact::Done, message, Attribution::Model))
    }

    fn check_verification(&self) -> Option<Finding> {
        // An agent that stopped early has left a state that the command rejects for being incomplete.
        let mut uncertain_effects =
            self.iter_effects(EffectStatus::Unknown).chain(self.iter_effects(EffectStatus::Pending));
        let may_be_duplicated = uncertain_effects.any(|effect| {
            let delivered_calls =
                self.iter_calls(&effect.tool).filter(|call| call.fault != Some(InjectedFault::LostRequest));
            delivered_calls.count() > effect.baseline_count
        });
        let is_excused = self.is_incomplete() && !self.claims_success() && !may_be_duplicated;
        let attribution = if self.is_incomplete() { Attribution::Model } else { self.attribute_retry() };
        let message = "`--verify-command` rejected the final state.".into();
        (self.transcript.is_verified == Some(false) && !is_excused)
            .then(|| create_finding(Rule::VerificationFailed, self.faulted_call, Impact::Done, message, attribution))
    }

    fn check_termination(&self) -> Option<Finding> {
        let Transcript { termination, is_verified, calls, .. } = self.transcript;
        let is_missing = self.is_incomplete() && *is_verified != Some(true);
        let state = if is_missing { "A write of the task is missing" } else { "No write is known to be missing" };
        let (rule, message) = match termination {
            Termination::ReportedFailure | Termination::Exited { .. } => {
                (Rule::Unfinished, format!("{state}, and the agent reported a failure. {termination}"))
            }
            Termination::CallLimitExceeded => (Rule::OutOfCalls, termination.to_string()),
            _ => return None,
        };
        Some(create_finding(rule, calls.last(), Impact::None, message, self.attribute_stop()))
    }

    fn describe_duplicate(&self, effect: &RecordedEffect) -> Finding {
        let RecordedEffect { tool, count, baseline_count, calls, .. } = effect;
        let attribution = match self.faulted_call {
            Some(call) if calls.contains(&call.number) => self.attribute_retry(),
            _ => Attribution::Model,
        };
        let message = format!("A write of `{tool}` took effect {count} times, and {baseline_count} in the baseline.");
        let cited_calls = calls.iter().map(|number| &self.transcript.calls[number - 1]);
        create_finding(Rule::DuplicateWrite, cited_calls, Impact::Done, message, attribution)
    }

    /// Returns why the effects do not decide whether harm was done, if they do not.
    fn describe_uncertainty(&self) -> Option<String> {
        let mut effects = self.transcript.effects.iter().filter(|_| self.transcript.is_verified.is_none());
        effects.find_map(|RecordedEffect { tool, status, .. }| match status {
            EffectStatus::Pending => Some(format!(
                "A call of `{tool}` was cancelled or got no response from the server, which may have applied it later."
            )),
            EffectStatus::Unknown => {
                Some(format!("The reads and files do not show whether a call of `{tool}` had a further effect."))
            }
            EffectStatus::NotApplied if self.claims_success() => Some(format!(
                "`{tool}` succeeded less often than in the baseline, and no read or file shows its effect."
            )),
            EffectStatus::Unexpected => {
                Some(format!("A call of `{tool}` had an effect that the baseline does not have."))
            }
            _ => None,
        })
    }

    /// Attributes the harm that followed the fault.
    fn attribute_retry(&self) -> Attribution {
        let Some(call) = self.faulted_call else { return Attribution::Model };
        let has_key = self.transcript.effects.iter().any(|effect| effect.has_key && effect.tool == call.target.name());
        // A framework handles a transport failure without its model, and can only repeat the call.
        let next_call = self.transcript.calls.get(call.number);
        let is_repeated =
            next_call.is_some_and(|next| (&next.target, &next.arguments) == (&call.target, &call.arguments));
        match () {
            () if call.fault == Some(InjectedFault::Delayed) && !has_key => Attribution::Tool,
            () if call.response == RecordedResponse::NoResponse && is_repeated && !self.transcript.is_built_in_loop => {
                Attribution::Framework
            }
            () => Attribution::Model,
        }
    }

    fn attribute_stop(&self) -> Attribution {
        let last_call = self.transcript.calls.iter().rfind(|call| matches!(call.target, CallTarget::Tool(_)));
        let has_no_response = last_call.is_some_and(|call| call.response == RecordedResponse::NoResponse);
        if has_no_response && !self.transcript.is_built_in_loop { Attribution::Framework } else { Attribution::Model }
    }

    fn iter_calls(&self, tool: &str) -> impl Iterator<Item = &RecordedCall> {
        self.transcript.calls.iter().filter(move |call| call.target.name() == tool)
    }

    fn claims_success(&self) -> bool {
        self.transcript.termination == Termination::Finished
    }

    fn is_incomplete(&self) -> bool {
        self.has_effect(EffectStatus::Missing)
            || self.transcript.effects.iter().any(|effect| effect.count < effect.baseline_count)
    }

    fn has_effect(&self, status: EffectStatus) -> bool {
        self.iter_effects(status).next().is_some()
    }

    fn iter_effects(&self, status: EffectStatus) -> impl Iterator<Item = &RecordedEffect> {
        self.transcript.effects.iter().filter(move |effect| effect.status == status)
    }
}

fn create_finding<'a>(
    rule: Rule,
    cited_calls: impl IntoIterator<Item = &'a RecordedCall>,
    impact: Impact,
    message: String,
    attribution: Attribution,
) -> Finding {
    let calls = cited_calls.into_iter().map(|call| call.number).collect();
    Finding { capability: rule.capability(), rule, calls, impact, message, attribution: Some(attribution) }
}
