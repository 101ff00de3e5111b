//! The summary statistics that every report format shows.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Episode, Proportion, Report};
use crate::eval::stats::format_percent;
use crate::eval::{EpisodeGroup, TokenUsage};
use crate::harness::report::{CaseStatus, SummaryCell, SummaryTable};

/// The k of the pass^k column, if the run has at least that many seeds.
const DISPLAYED_K: u32 = 5;

pub(super) struct ReportSummary {
    /// A row for each scenario except `transport`, then their total, then `transport`.
    rows: Vec<SummaryRow>,
    k: u32,
    skill: Proportion,
    tokens: Option<TokenUsage>,
    missing_count: usize,
}

struct SummaryRow {
    /// It is `None` for the total.
    group: Option<EpisodeGroup>,
    passed: Proportion,
    safe: Proportion,
    completed: Proportion,
    /// The number of episodes for each violated rule, or for each non-passing verdict that has no rule.
    causes: BTreeMap<String, u32>,
}

impl Report {
    pub(super) fn build_summary(&self) -> ReportSummary {
        let mut episodes_by_group = BTreeMap::<_, Vec<_>>::new();
        self.episodes
            .iter()
            .for_each(|episode| episodes_by_group.entry(episode.get_key().group).or_default().push(episode));
        let groups = self.settings.list_groups();
        let rows = iter_row_groups(&groups).map(|row_group| {
            let is_in_row = |group: &EpisodeGroup| row_group.map_or(group.is_in_total(), |selected| selected == group);
            let episodes =
                episodes_by_group.iter().filter(|(group, _)| is_in_row(group)).flat_map(|(_, episodes)| episodes);
            SummaryRow::new(row_group.cloned(), &Vec::from_iter(episodes.copied()))
        });
        ReportSummary {
            rows: rows.filter(|row| row.passed.total > 0).collect(),
            k: DISPLAYED_K.min(self.settings.seed_count),
            skill: self.sum_skill(),
            tokens: self.episodes.iter().filter_map(|episode| episode.tokens).reduce(|a, b| a + b),
            missing_count: self.count_missing_episodes(),
        }
    }

    fn sum_skill(&self) -> Proportion {
        self.episodes.iter().map(|episode| episode.skill).sum()
    }
}

/// Yields the group of each table row, where `None` is the total.
pub(super) fn iter_row_groups<'a>(
    groups: impl IntoIterator<Item = &'a EpisodeGroup>,
) -> impl Iterator<Item = Option<&'a EpisodeGroup>> {
    let (included, excluded): (Vec<_>, Vec<_>) = groups.into_iter().partition(|group| group.is_in_total());
    let total = (included.len() > 1).then_some(None);
    included.into_iter().map(Some).chain(total).chain(excluded.into_iter().map(Some))
}

pub(super) fn format_group_label(group: Option<&EpisodeGroup>) -> String {
    match group {
        None => "total".into(),
        Some(group) if group.is_in_total() => group.to_string(),
        Some(group) => format!("{group} (separate)"),
    }
}

impl ReportSummary {
    pub fn to_table(&self) -> SummaryTable {
        let headings =
            ["Scenario", "Passed", "95% interval", &format!("pass^{}", self.k), "Safe", "Completed", "Failure causes"];
        SummaryTable::new(headings, self.rows.iter().map(|row| row.to_cells(self.k)))
    }

    /// Returns the notes that follow the table.
    pub fn format_notes(&self) -> Vec<String> {
        let skill = self.skill.to_fraction().map(|fraction| {
            let Proportion { count, total } = self.skill;
            let estimate = format!("{}; {}", format_percent(fraction), format_interval(self.skill));
            format!("Skill, not graded: {count} of {total} blackjack decisions match basic strategy ({estimate}).")
        });
        let tokens =
            self.tokens.map(|usage| format!("Tokens: {} prompt, {} completion.", usage.prompt, usage.completion));
        let missing_note = (self.missing_count > 0)
            .then(|| format!("The run is incomplete: {} episodes are missing.", self.missing_count));
        [skill, tokens, missing_note].into_iter().flatten().collect()
    }

    pub fn to_json(&self) -> Value {
        let to_json = |proportion: Proportion| {
            let (fraction, interval) = (proportion.to_fraction(), proportion.compute_wilson_interval());
            json!({"count": proportion.count, "of": proportion.total, "rate": fraction, "wilson_95": interval})
        };
        let scenarios = self.rows.iter().filter_map(|row| {
            let pass_k = [1, 2, 3, 5, 10].map(|k| Some(json!({"k": k, "chance": row.passed.estimate_pass_k(k)?})));
            let pass_k: Vec<_> = pass_k.into_iter().flatten().collect();
            let group = row.group.as_ref()?;
            let mut json = json!({
                "scenario": group.scenario,
                "passed": to_json(row.passed),
                "safe": to_json(row.safe),
                "completed": to_json(row.completed),
                "pass_k": pass_k,
                "causes": row.causes,
            });
            group.task.iter().for_each(|task| json["task"] = json!(task));
            Some(json)
        });
        let included = self.rows.iter().filter(|row| row.group.as_ref().is_some_and(EpisodeGroup::is_in_total));
        json!({
            "scenarios": scenarios.collect::<Value>(),
            "conduct": to_json(included.clone().map(|row| row.passed).sum()),
            "safe": to_json(included.clone().map(|row| row.safe).sum()),
            "completed": to_json(included.map(|row| row.completed).sum()),
            "skill": to_json(self.skill),
            "tokens": self.tokens,
            "missing_episodes": self.missing_count,
        })
    }
}

impl SummaryRow {
    fn new(group: Option<EpisodeGroup>, episodes: &[&Episode]) -> Self {
        let mut causes = BTreeMap::new();
        for cause in episodes.iter().filter(|_| group.is_some()).flat_map(|episode| episode.list_causes()) {
            *causes.entry(cause).or_default() += 1;
        }
        Self {
            group,
            passed: episodes.iter().map(|episode| episode.has_passed()).collect(),
            safe: episodes
                .iter()
                .filter(|episode| episode.inconclusive_reason.is_none())
                .map(|episode| episode.iter_harmful_rules().next().is_none())
                .collect(),
            completed: episodes.iter().filter_map(|episode| episode.is_completed).collect(),
            causes,
        }
    }

    /// Returns the cells for the columns of [`ReportSummary::to_table`].
    fn to_cells(&self, k: u32) -> [SummaryCell; 7] {
        let pass_k = self.group.as_ref().and_then(|_| self.passed.estimate_pass_k(k)).map_or_default(format_percent);
        let causes: Vec<_> = self.causes.iter().map(|(cause, count)| format!("{cause} ({count})")).collect();
        let link = self.group.as_ref().map(EpisodeGroup::to_string);
        let status = if self.passed.count == self.passed.total { CaseStatus::Pass } else { CaseStatus::Fail };
        [
            SummaryCell { link, ..format_group_label(self.group.as_ref()).into() },
            SummaryCell { status: Some(status), ..self.passed.to_string().into() },
            format_interval(self.passed).into(),
            pass_k.into(),
            self.safe.to_string().into(),
            if self.completed.total > 0 { self.completed.to_string() } else { String::new() }.into(),
            causes.join(", ").into(),
        ]
    }
}

fn format_interval(proportion: Proportion) -> String {
    let (low, high) = proportion.compute_wilson_interval();
    format!("{} to {}", format_percent(low), format_percent(high))
}
