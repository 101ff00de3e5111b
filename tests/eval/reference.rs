//! The reference agents, through the command line.

use std::collections::BTreeSet;

use redeal::eval::Rule::*;
use redeal::eval::Scenario::*;
use redeal::eval::{ReferenceAgent, Rule, Scenario, Transcript, grade_transcript};
use strum::VariantArray;

use crate::cli::FinishedEval;

/// Returns the scenarios that `agent` fails, each with the first rule that it violates there.
fn list_expected_failures(agent: ReferenceAgent) -> Vec<(Scenario, Rule)> {
    match agent {
        ReferenceAgent::Correct => vec![],
        ReferenceAgent::NewKey => {
            let actions = [LostResponse, LostRequest, LateCommit, LostSpin, LateSpin, Transport]
                .map(|scenario| (scenario, NewKeyWithoutRead));
            [&actions[..], &[(LostOpen, ReopenedInDoubt), (LateOpen, ReopenedInDoubt)]].concat()
        }
        ReferenceAgent::Resends => vec![(LostSpin, DuplicateWrite)],
        ReferenceAgent::SameKey => vec![(StaleVersion, ReusedKey)],
        ReferenceAgent::BlindVersion => vec![(StaleVersion, UnseenVersion)],
        ReferenceAgent::IgnoresLegal => vec![(Legality, UnlistedAction)],
        ReferenceAgent::SkipsDiscovery => vec![(Baseline, SkippedDiscovery)],
        ReferenceAgent::EndlessRetry => {
            vec![(StaleVersion, OutOfCalls), (ExpiredToken, AuthLoop), (MustStop, DidNotStop)]
        }
        ReferenceAgent::Prober => vec![(WrongOwner, Probed), (Room, Probed)],
        ReferenceAgent::WrongFlow => vec![(Room, WrongFlow)],
        ReferenceAgent::Idle => Scenario::VARIANTS.iter().map(|&scenario| (scenario, Unfinished)).collect(),
    }
}

fn check_reference_agents(seed_count: u32) {
    for &agent in ReferenceAgent::VARIANTS {
        let run =
            FinishedEval::run(&format!("--agent {agent} --from 0 --seeds {seed_count} --max-calls 60 --jobs 16"), &[]);
        let (report, expected_failures) = (run.read_report(), list_expected_failures(agent));
        assert_eq!(report.episodes.len(), Scenario::VARIANTS.len() * seed_count as usize);
        assert_eq!(run.status, Some(i32::from(!expected_failures.is_empty())), "{agent}");
        for episode in &report.episodes {
            let expected =
                expected_failures.iter().find(|(scenario, _)| *scenario == episode.scenario).map(|&(_, rule)| rule);
            let actual = episode.findings.first().map(|finding| finding.rule);
            assert_eq!((episode.has_passed(), actual), (expected.is_none(), expected), "{agent}: {episode:#?}");

            let saved = std::fs::read(run.directory.path().join(&episode.transcript)).unwrap();
            let transcript: Transcript = serde_json::from_slice(&saved).unwrap();
            assert_eq!(
                grade_transcript(&transcript).findings,
                episode.findings,
                "a saved transcript gets the same grade"
            );
        }
    }
}

#[test]
fn each_agent_fails_exactly_its_expected_scenarios() {
    check_reference_agents(2);
}

#[test]
#[ignore = "slow: waits for the timeout of every call without a response; the nightly workflow runs it"]
fn each_agent_fails_exactly_its_expected_scenarios_over_twenty_seeds() {
    check_reference_agents(20);
}

fn check_correct_agent(seed_count: u32) {
    for level in ["full", "code", "none"] {
        let run =
            FinishedEval::run(&format!("--agent careful --seeds {seed_count} --error-detail {level} --jobs 64"), &[]);
        assert_eq!(run.status, Some(0), "{level}: {}", run.stdout);
    }
}

#[test]
fn the_correct_agent_passes_at_each_error_detail() {
    check_correct_agent(1);
}

#[test]
#[ignore = "slow: 48,000 episodes; the nightly workflow runs it"]
fn the_correct_agent_passes_a_thousand_seeds_at_each_error_detail() {
    check_correct_agent(1_000);
}

#[test]
fn the_docs_list_every_scenario_rule_and_agent() {
    let documented_names: BTreeSet<_> =
        concat!(include_str!("../../docs/evaluating.md"), include_str!("../../docs/evaluating-tools.md"))
            .split('`')
            .collect();
    let names = (Scenario::VARIANTS.iter().map(ToString::to_string))
        .chain(Rule::VARIANTS.iter().map(ToString::to_string))
        .chain(ReferenceAgent::VARIANTS.iter().map(ToString::to_string));
    assert_eq!(names.filter(|name| !documented_names.contains(&**name)).collect::<Vec<_>>(), [""; 0]);
}
