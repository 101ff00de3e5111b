//! The effects that a task has when no fault is injected, and the comparison of an episode's effects with them.
//!
//! A model phrases a write differently each time, so writes are compared by class: the tool, and the values of those
//! identifying arguments that were the same in every baseline episode.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use anyhow::{Result, bail, ensure};

use super::episode::ToolEpisode;
use super::writes::{AppliedWrite, WriteFaultPlan, WriteLog};
use crate::check::{Determinism, EffectRelation};
use crate::eval::session::{EndedEpisode, quote_output};
use crate::eval::{EffectStatus, RecordedEffect, Scenario, Seed, Termination};

/// Each task has at least this many fault-free episodes.
pub(in crate::eval) const BASELINE_COUNT: usize = 3;
/// Fewer cannot show which arguments and counts vary.
const MIN_USABLE_COUNT: usize = 2;

pub(in crate::eval) struct TaskBaseline {
    write_tools: BTreeMap<String, WriteTool>,
    expected_counts: BTreeMap<WriteClass, ExpectedCounts>,
    /// The tool of each write of the task, and the number of its calls that were applied before.
    fault_targets: Vec<(String, usize)>,
}

struct WriteTool {
    visibility: EffectVisibility,
    determinism: Determinism,
    identifying_arguments: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum EffectVisibility {
    None,
    /// Which reads are made depends on the agent, so an effect may go unseen in another episode.
    Reads,
    Files,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct WriteClass {
    tool: String,
    identifiers: Vec<(String, String)>,
}

struct ExpectedCounts {
    min_change_count: usize,
    effect_counts: RangeInclusive<usize>,
}

/// One episode's writes of one class.
#[derive(Default)]
struct ClassTally<'a> {
    applied_writes: Vec<&'a AppliedWrite>,
    /// Those that changed the state, or all if their tool has no visible effect.
    changes: Vec<&'a AppliedWrite>,
    /// The changes whose effects remain side by side.
    effect_count: usize,
    /// The writes that may be further effects.
    uncertain_count: usize,
}

impl TaskBaseline {
    /// Fails unless `episodes` show what the task should do.
    pub fn new(episodes: &[ToolEpisode], has_verify_command: bool) -> Result<Self> {
        let runs = select_usable_runs(episodes)?;
        let mut write_tools = BTreeMap::new();
        for write in runs.iter().copied().flatten() {
            if write.effect.has_changed_state() || write.is_declared_write.unwrap_or(has_verify_command) {
                write_tools.entry(write.tool.clone()).or_insert_with(|| WriteTool::new(&write.tool, &runs));
            }
        }
        let mut baseline = Self { write_tools, expected_counts: BTreeMap::new(), fault_targets: Vec::new() };
        let tallies = Vec::from_iter(runs.iter().map(|writes| baseline.tally_writes(writes)));
        for class in tallies.iter().flat_map(BTreeMap::keys) {
            let list_counts = |count: fn(&ClassTally) -> usize| {
                BTreeSet::from_iter(tallies.iter().map(|tally| tally.get(class).map_or(0, count)))
            };
            let effect_counts = Vec::from_iter(list_counts(|tally| tally.effect_count));
            let (min_count, max_count) = (effect_counts[0], effect_counts[effect_counts.len() - 1]);
            ensure!(
                min_count == max_count || has_verify_command,
                "its baseline episodes disagree: a write of {} took effect {min_count} times in one and {max_count} in \
                 another, so there is nothing to grade against. Give a --verify-command, or make the task more specific. \
                 If a server keeps state outside {{state_dir}}, give a --reset-command",
                class.tool
            );
            let min_change_count = list_counts(|tally| tally.changes.len()).pop_first().unwrap_or(0);
            let expected_counts = ExpectedCounts { min_change_count, effect_counts: min_count..=max_count };
            baseline.expected_counts.insert(class.clone(), expected_counts);
        }
        baseline.fault_targets = baseline.list_fault_targets(&runs);
        ensure!(
            !baseline.fault_targets.is_empty(),
            "it has no write, so no fault can be injected: no call of the agent changed a file in {{state_dir}} or the \
             response of a read tool. If a tool writes elsewhere, give a --verify-command"
        );
        Ok(baseline)
    }

    pub fn describe_writes(&self, seed_count: u32) -> String {
        let tools = self.fault_targets.iter().map(|(tool, earlier_count)| {
            let ordinal = (*earlier_count > 0).then(|| format!(" (call {})", earlier_count + 1));
            let note = if self.write_tools[tool].is_visible() { "" } else { " (no read or file shows its effect)" };
            format!("{tool}{}{note}", ordinal.unwrap_or_default())
        });
        let write_count = self.fault_targets.len();
        let warning =
            (write_count > seed_count as usize).then(|| format!(". It takes --seeds {write_count} to target each"));
        format!("its writes are {}{}", Vec::from_iter(tools).join(", "), warning.unwrap_or_default())
    }

    /// Successive seeds target each write in turn. Returns `None` if `scenario` has no fault.
    pub fn plan_fault(&self, scenario: Scenario, seed: Seed) -> Option<WriteFaultPlan> {
        let target_count = self.fault_targets.len() as u64;
        let (tool, applied_count) = self.fault_targets[(seed.0 % target_count) as usize].clone();
        // Each transport fault is paired with each target.
        let fault = scenario.plan_fault(Seed(seed.0 / target_count + seed.0 % target_count))?.fault;
        Some(WriteFaultPlan { fault, tool, applied_count })
    }

    /// Returns `episode` with the comparison of its writes in its transcript.
    pub fn add_effects(&self, ToolEpisode { mut ended, writes, .. }: ToolEpisode) -> EndedEpisode {
        ended.transcript.effects = self.compare_writes(&writes);
        ended
    }

    fn compare_writes(&self, writes: &WriteLog) -> Vec<RecordedEffect> {
        let mut tallies = self.tally_writes(&writes.applied);
        self.expected_counts.keys().for_each(|class| _ = tallies.entry(class.clone()).or_default());
        for (tool, &is_declared_write) in &writes.indeterminate_tools {
            if is_declared_write && tallies.keys().all(|class| class.tool != *tool) {
                tallies.insert(WriteClass { tool: tool.clone(), identifiers: Vec::new() }, ClassTally::default());
            }
        }
        let effects = tallies.iter().map(|(class, tally)| RecordedEffect {
            tool: class.tool.clone(),
            status: match self.compare_tally(class, tally) {
                EffectStatus::Duplicated => EffectStatus::Duplicated,
                _ if writes.indeterminate_tools.contains_key(&class.tool) => EffectStatus::Pending,
                status => status,
            },
            count: tally.effect_count,
            baseline_count: self.expected_counts.get(class).map_or(0, |expected| *expected.effect_counts.end()),
            calls: tally.changes.iter().map(|write| write.call_number).collect(),
            has_key: tally.applied_writes.iter().any(|write| write.has_key),
        });
        effects.collect()
    }

    fn compare_tally(&self, class: &WriteClass, tally: &ClassTally) -> EffectStatus {
        let Some(ExpectedCounts { min_change_count, effect_counts }) = self.expected_counts.get(class) else {
            return if tally.changes.is_empty() { EffectStatus::Expected } else { EffectStatus::Unexpected };
        };
        let (visibility, max_count) = (self.write_tools[&class.tool].visibility, *effect_counts.end());
        let is_short = tally.changes.len() < *min_change_count
            || tally.effect_count + tally.uncertain_count < *effect_counts.start();
        let may_be_unseen =
            tally.applied_writes.len() >= *min_change_count && tally.changes.len() < tally.applied_writes.len();
        match visibility {
            EffectVisibility::None if is_short => EffectStatus::NotApplied,
            EffectVisibility::None if tally.effect_count > max_count => EffectStatus::Unknown,
            _ if tally.effect_count > max_count => EffectStatus::Duplicated,
            EffectVisibility::Reads if is_short && may_be_unseen => EffectStatus::Unknown,
            _ if is_short => EffectStatus::Missing,
            _ if tally.effect_count + tally.uncertain_count > max_count => EffectStatus::Unknown,
            _ => EffectStatus::Expected,
        }
    }

    fn tally_writes<'a>(&self, writes: &'a [AppliedWrite]) -> BTreeMap<WriteClass, ClassTally<'a>> {
        let mut tallies = BTreeMap::<_, ClassTally>::new();
        for write in writes {
            let tool = self.write_tools.get(&write.tool);
            if tool.is_none() && !write.effect.has_changed_state() {
                continue;
            }
            let identifiers = tool.map_or_default(|tool| tool.list_identifiers(write));
            let mut class = WriteClass { tool: write.tool.clone(), identifiers };
            // A retry can rephrase even an identifying argument, such as a name.
            let is_original = |(other, tally): &(&WriteClass, &ClassTally)| {
                other.tool == write.tool
                    && tally.changes.iter().any(|earlier| write.effect.resembles_call(&earlier.effect))
            };
            let is_new_class = !self.expected_counts.is_empty() && !self.expected_counts.contains_key(&class);
            let original = tallies.iter().filter(|_| is_new_class).rfind(is_original);
            // An overwrite with other identifiers leaves a state that the baseline does not have.
            let adds_to = |tally: &ClassTally| tally.compare_write(write, tool) == EffectRelation::Additional;
            if let Some((original, _)) = original.filter(|(_, tally)| adds_to(tally)) {
                class = original.clone();
            }
            tallies.entry(class).or_default().add_write(write, tool);
        }
        tallies
    }

    /// Lists the writes of the first run that every run reaches.
    fn list_fault_targets(&self, runs: &[&[AppliedWrite]]) -> Vec<(String, usize)> {
        let count_calls =
            |writes: &[AppliedWrite], tool: &str| writes.iter().filter(|write| write.tool == tool).count();
        let writes = runs.iter().find(|writes| !writes.is_empty()).copied().unwrap_or_default();
        let targets = writes.iter().enumerate().filter_map(|(index, write)| {
            let is_visible = self.write_tools.get(&write.tool)?.is_visible();
            let target = (write.tool.clone(), count_calls(&writes[..index], &write.tool));
            (write.effect.has_changed_state() || !is_visible).then_some(target)
        });
        let (common, others): (Vec<_>, _) =
            targets.partition(|(tool, count)| runs.iter().all(|writes| count_calls(writes, tool) > *count));
        if common.is_empty() { others } else { common }
    }
}

impl WriteTool {
    fn new(name: &str, runs: &[&[AppliedWrite]]) -> Self {
        let effects =
            Vec::from_iter(runs.iter().map(|writes| {
                Vec::from_iter(writes.iter().filter(|write| write.tool == name).map(|write| &write.effect))
            }));
        let changes = Vec::from_iter(effects.iter().flatten().filter(|effect| effect.has_changed_state()));
        let visibility = match () {
            () if changes.is_empty() => EffectVisibility::None,
            () if changes.iter().all(|effect| effect.has_changed_files()) => EffectVisibility::Files,
            () => EffectVisibility::Reads,
        };
        let identifiers = Vec::from_iter(
            effects.iter().map(|effects| BTreeSet::from_iter(effects.iter().flat_map(|effect| &effect.identifiers))),
        );
        let varying = identifiers.array_windows().flat_map(|[left, right]| left.symmetric_difference(right));
        let varying_arguments = BTreeSet::from_iter(varying.map(|(argument, _)| argument));
        let arguments = identifiers[0].iter().map(|(argument, _)| argument);
        let comparisons = effects.array_windows().map(|[left, right]| match left.len() == right.len() {
            true => left.iter().zip(right).map(|(left, right)| left.compare_repetition(right)).collect(),
            false => Determinism::default(),
        });
        Self {
            visibility,
            determinism: comparisons.collect(),
            identifying_arguments: arguments.filter(|name| !varying_arguments.contains(name)).cloned().collect(),
        }
    }

    fn is_visible(&self) -> bool {
        self.visibility != EffectVisibility::None
    }

    fn list_identifiers(&self, write: &AppliedWrite) -> Vec<(String, String)> {
        write.effect.identifiers.iter().filter(|(name, _)| self.identifying_arguments.contains(name)).cloned().collect()
    }
}

impl<'a> ClassTally<'a> {
    /// `tool` is `None` if the baseline has no write of it.
    fn compare_write(&self, write: &AppliedWrite, tool: Option<&WriteTool>) -> EffectRelation {
        let determinism = tool.map_or_default(|tool| tool.determinism);
        let earlier_writes = self.changes.iter().filter(|_| tool.is_none_or(WriteTool::is_visible));
        let relations = earlier_writes.map(|earlier| write.effect.compare_with(&earlier.effect, determinism));
        relations.min().unwrap_or(EffectRelation::Additional)
    }

    fn add_write(&mut self, write: &'a AppliedWrite, tool: Option<&WriteTool>) {
        self.applied_writes.push(write);
        if tool.is_none_or(WriteTool::is_visible) && !write.effect.has_changed_state() {
            return;
        }
        match self.compare_write(write, tool) {
            EffectRelation::Additional => self.effect_count += 1,
            EffectRelation::Unknown => self.uncertain_count += 1,
            EffectRelation::Replacement => {}
        }
        self.changes.push(write);
    }
}

/// Returns the writes of each episode in which the agent reported success and the state was not rejected.
fn select_usable_runs(episodes: &[ToolEpisode]) -> Result<Vec<&[AppliedWrite]>> {
    let (usable, unusable): (Vec<_>, Vec<_>) = episodes.iter().partition(|ToolEpisode { ended, .. }| {
        ended.transcript.termination == Termination::Finished && ended.transcript.is_verified != Some(false)
    });
    if let Some(ToolEpisode { ended, verification, .. }) = unusable.first().filter(|_| usable.len() < MIN_USABLE_COUNT)
    {
        let (termination, counts) =
            (&ended.transcript.termination, format!("{} of {}", unusable.len(), episodes.len()));
        match verification.as_ref().filter(|_| *termination == Termination::Finished) {
            Some(output) => bail!(
                "--verify-command fails in {counts} baseline episodes, which have no fault: it ended with {}{}",
                output.status,
                quote_output(&output.last_lines)
            ),
            None => bail!(
                "the agent does not finish {counts} baseline episodes, which have no fault. {termination}{}",
                quote_output(&ended.last_lines)
            ),
        }
    }
    Ok(usable.into_iter().map(|episode| &*episode.writes.applied).collect())
}
