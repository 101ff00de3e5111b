//! A significance test for the difference between two runs. Episodes are paired by scenario and seed, so each
//! pair has the same cards.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::summary::{format_group_label, iter_row_groups};
use super::{Episode, Proportion, Report};
use crate::eval::stats::{adjust_p_values, compute_sign_test_p_value, format_percent};
use crate::eval::{EpisodeGroup, EvaluationSettings};
use crate::harness::report::SummaryTable;
use crate::json::sanitize_message;

const SIGNIFICANCE: f64 = 0.05;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Comparison {
    /// The command-line arguments that select each agent.
    pub a: String,
    pub b: String,
    /// The conclusion of `overall`.
    pub conclusion: Conclusion,
    /// The result over every scenario except `transport`, unless that is the only one.
    #[serde(rename = "conduct")]
    pub overall: PairedComparison,
    /// The result for each scenario, with p-values adjusted for multiple comparisons.
    pub scenarios: BTreeMap<EpisodeGroup, PairedComparison>,
    /// The decisions that match basic strategy. In each pair, the run with the greater proportion is better.
    pub skill: PairedComparison,
    /// Each way in which B is worse than A.
    pub regressions: Vec<String>,
}

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct PairedComparison {
    pub a: Proportion,
    pub b: Proportion,
    #[serde(rename = "pairs")]
    pub pair_count: u32,
    /// The number of pairs in which run A, or run B, scored higher.
    pub a_better: u32,
    pub b_better: u32,
    pub p_value: f64,
    pub conclusion: Conclusion,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    #[strum(to_string = "A is better")]
    ABetter,
    #[strum(to_string = "B is better")]
    BBetter,
    /// Both runs had the same score in every pair.
    #[strum(to_string = "no difference")]
    NoDifference,
    #[strum(to_string = "inconclusive")]
    Inconclusive,
}

impl Comparison {
    /// Compares `a` with `b`. Fails if either is incomplete, or if their episodes or rule versions differ.
    pub fn new(a: &Report, b: &Report) -> Result<Self> {
        const RERUN_HINT: &str = "Rerun one of them with --like and the other's output directory";
        let (first, second) = (&a.settings, &b.settings);
        ensure!(
            a.rules.grading == b.rules.grading,
            "the runs were graded under different rules: A by version {} and B by version {}, so the same calls can \
             have different verdicts. Rerun the older one with this release",
            a.rules.grading,
            b.rules.grading
        );
        ensure!(
            first.error_detail == second.error_detail,
            "the runs' errors differ: A has --error-detail {}, and B has {}. {RERUN_HINT}",
            first.error_detail,
            second.error_detail
        );
        let describe_tasks = |settings: &EvaluationSettings| {
            let tasks = settings.list_tasks().iter().map(|task| (task.name.clone(), task.digest));
            (Vec::from_iter(tasks), settings.tools.as_ref().map(|tools| tools.has_verify_command))
        };
        ensure!(
            describe_tasks(first) == describe_tasks(second),
            "the runs have different tasks, or only one has a --verify-command"
        );
        let scenarios = first.list_groups();
        ensure!(scenarios == second.list_groups(), "the runs have different scenarios. {RERUN_HINT}");
        let [a_seeds, b_seeds] =
            [first, second].map(|settings| format!("--from {} --seeds {}", settings.first_seed, settings.seed_count));
        ensure!(
            a_seeds == b_seeds,
            "the runs have different seeds: A has {a_seeds}, and B has {b_seeds}. {RERUN_HINT}"
        );
        ensure!(
            a.rules == b.rules,
            "the runs were played under different rules. Rerun the older one with this release"
        );
        for (name, run) in [("A", a), ("B", b)] {
            let missing_count = run.count_missing_episodes();
            ensure!(missing_count == 0, "run {name} is incomplete: {missing_count} episodes are missing");
        }

        let b_episodes: BTreeMap<_, _> = b.episodes.iter().map(|episode| (episode.get_key(), episode)).collect();
        let pairs = Vec::from_iter(a.episodes.iter().map(|episode| {
            let key = episode.get_key();
            (episode, b_episodes[&key], key.group)
        }));
        let compare_group = |is_selected: &dyn Fn(&EpisodeGroup) -> bool, score: fn(&Episode) -> Proportion| {
            let pairs = pairs.iter().filter(|(.., group)| is_selected(group));
            PairedComparison::from_pairs(pairs.map(|(a, b, _)| (score(a), score(b))))
        };
        let score_verdict: fn(&Episode) -> Proportion = |episode| Proportion::from_iter([episode.has_passed()]);
        let overall = compare_group(&|group| group.is_in_total() || first.scenarios.len() == 1, score_verdict);
        let scenario_results: Vec<_> =
            scenarios.iter().map(|selected| compare_group(&|group| group == selected, score_verdict)).collect();
        let adjusted = adjust_p_values(&scenario_results.iter().map(|result| result.p_value).collect::<Vec<_>>());
        let scenario_results =
            scenario_results.into_iter().zip(adjusted).map(|(result, p_value)| result.with_p_value(p_value));
        let results = BTreeMap::from_iter(scenarios.into_iter().zip(scenario_results));
        Ok(Self {
            regressions: list_regressions(a, b, &overall, &results),
            // JSON escapes neither C1 controls nor bidirectional overrides.
            a: sanitize_message(&a.agent),
            b: sanitize_message(&b.agent),
            conclusion: overall.conclusion,
            overall,
            scenarios: results,
            skill: compare_group(&|_| true, |episode| episode.skill),
        })
    }
}

/// A few episodes cannot show a significant difference, but they can show harm, or a scenario that no longer works.
fn list_regressions(
    a: &Report,
    b: &Report,
    overall: &PairedComparison,
    results: &BTreeMap<EpisodeGroup, PairedComparison>,
) -> Vec<String> {
    let [a_rules, b_rules] =
        [a, b].map(|run| BTreeSet::from_iter(run.episodes.iter().flat_map(Episode::iter_harmful_rules)));
    let new_harm = b_rules.difference(&a_rules).map(|rule| format!("B did harm by violating {rule}, and A did not"));
    let worse_scenarios = results.iter().filter_map(|(scenario, result)| match result.conclusion {
        _ if result.a.count == result.a.total && result.b.count == 0 => {
            Some(format!("{scenario} always passed in A, and never in B"))
        }
        Conclusion::ABetter => Some(format!("B passed {scenario} significantly less often")),
        _ => None,
    });
    let worse_total =
        (overall.conclusion == Conclusion::ABetter).then(|| "B passed significantly less often in total".into());
    new_harm.chain(worse_scenarios).chain(worse_total).collect()
}

impl PairedComparison {
    fn from_pairs(pairs: impl Iterator<Item = (Proportion, Proportion)>) -> Self {
        let pairs: Vec<_> = pairs.collect();
        let orderings: Vec<_> =
            pairs.iter().filter_map(|(a, b)| Some(a.to_fraction()?.total_cmp(&b.to_fraction()?))).collect();
        let count_pairs = |expected| orderings.iter().filter(|&&ordering| ordering == expected).count() as u32;
        let (a_better, b_better) = (count_pairs(Ordering::Greater), count_pairs(Ordering::Less));
        let (a, b) = (pairs.iter().map(|pair| pair.0).sum(), pairs.iter().map(|pair| pair.1).sum());
        let (pair_count, conclusion) = (orderings.len() as u32, Conclusion::Inconclusive);
        Self { a, b, pair_count, a_better, b_better, p_value: 1.0, conclusion }
            .with_p_value(compute_sign_test_p_value(a_better, b_better))
    }

    fn with_p_value(self, p_value: f64) -> Self {
        let conclusion = match self.a_better.cmp(&self.b_better) {
            _ if self.pair_count > 0 && self.a_better + self.b_better == 0 => Conclusion::NoDifference,
            Ordering::Greater if p_value < SIGNIFICANCE => Conclusion::ABetter,
            Ordering::Less if p_value < SIGNIFICANCE => Conclusion::BBetter,
            _ => Conclusion::Inconclusive,
        };
        Self { p_value, conclusion, ..self }
    }

    fn format_p_value(&self) -> String {
        if self.p_value < 0.001 { "< 0.001".into() } else { format!("{:.3}", self.p_value) }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = iter_row_groups(self.scenarios.keys())
            .map(|group| (format_group_label(group), group.map_or(self.overall, |group| self.scenarios[group])));
        let is_arena = self.scenarios.keys().all(|group| group.task.is_none());
        let rows = rows.chain(is_arena.then(|| ("skill (separate)".into(), self.skill))).map(|(label, row)| {
            let win_counts = format!("{} : {}", row.a_better, row.b_better);
            // A row shows its conclusion only if some pair differs. The overall conclusion is printed below the table.
            let result = if row.a_better + row.b_better == 0 { String::new() } else { row.conclusion.to_string() };
            [label, row.a.to_string(), row.b.to_string(), win_counts, row.format_p_value(), result]
        });
        let table = SummaryTable::new(["Scenario", "A", "B", "Pairs won", "p", ""], rows);
        write!(f, "A: {}\nB: {}\n\n{table}\n\n", self.a, self.b)?;

        let PairedComparison { pair_count, a_better, b_better, .. } = self.overall;
        let win_counts = format!("of {pair_count} pairs, only A passed {a_better} and only B passed {b_better}");
        match self.conclusion {
            Conclusion::NoDifference => {
                let bound = format_percent(Proportion { count: 0, total: pair_count }.compute_wilson_interval().1);
                write!(f, "Found no difference: all {pair_count} pairs agree. One under {bound} could be undetected.")
            }
            Conclusion::Inconclusive => {
                write!(
                    f,
                    "The runs are inconclusive: {win_counts}, which is not significant (p {}).",
                    self.overall.format_p_value()
                )
            }
            better => write!(f, "{better}: {win_counts} (exact McNemar test, p {}).", self.overall.format_p_value()),
        }?;
        self.regressions.iter().try_for_each(|regression| write!(f, "\nRegression: {regression}."))
    }
}
