//! The settings of an evaluation.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::{EpisodeGroup, EpisodeKey, ErrorDetail, Scenario, Seed};
use crate::digest::Digest;

const MAX_SEEDS: u32 = 1_000;
const MAX_CALLS: u32 = 2_000;
const MAX_TASKS: usize = 100;
const MAX_TASK_NAME_BYTES: usize = 100;

/// The parameters that reproduce a run. Runs with the same scenarios and seeds can be compared.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EvaluationSettings {
    pub scenarios: Vec<Scenario>,
    #[serde(rename = "from")]
    pub first_seed: Seed,
    #[serde(rename = "seeds")]
    pub seed_count: u32,
    pub timeout_ms: u64,
    pub max_calls: u32,
    #[serde(default, skip_serializing_if = "ErrorDetail::is_full")]
    pub error_detail: ErrorDetail,
    /// It is `None` if the arena is the only task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<ToolSettings>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolSettings {
    /// The options that start the servers, with a placeholder for each value that could be a secret.
    pub options: String,
    /// Sorted by name.
    pub tasks: Vec<TaskSettings>,
    #[serde(rename = "verified")]
    pub has_verify_command: bool,
    #[serde(rename = "with_arena", default, skip_serializing_if = "std::ops::Not::not")]
    pub includes_arena: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TaskSettings {
    pub name: String,
    pub path: String,
    /// The hash of the task's text.
    pub digest: Digest,
}

/// A task's name is part of file names, and of `--verify-command`.
pub(super) fn is_task_name_character(character: char) -> bool {
    character.is_alphanumeric() || "-_".contains(character)
}

/// Joins `arguments` into a command line for a POSIX shell.
pub fn quote_arguments<'a>(arguments: impl IntoIterator<Item = &'a str>) -> String {
    shlex::Quoter::new().allow_nul(true).join(arguments).expect("NUL is the only character that cannot be quoted")
}

impl EvaluationSettings {
    /// The default limits, and errors with full detail.
    pub fn new(scenarios: Vec<Scenario>, first_seed: Seed, seed_count: u32) -> Self {
        Self {
            scenarios,
            first_seed,
            seed_count,
            timeout_ms: 300_000,
            max_calls: 300,
            error_detail: ErrorDetail::Full,
            tools: None,
        }
    }

    pub fn validate(&self) -> Result<()> {
        ensure!(!self.scenarios.is_empty(), "scenarios must not be empty");
        ensure!(
            self.scenarios.is_sorted_by(|a, b| a < b),
            "scenarios must be unique and in the order that --help lists"
        );
        ensure!((1..=MAX_SEEDS).contains(&self.seed_count), "seeds must be from 1 to {MAX_SEEDS}");
        ensure!((1..=MAX_CALLS).contains(&self.max_calls), "max-calls must be from 1 to {MAX_CALLS}");
        ensure!((1..=86_400_000).contains(&self.timeout_ms), "timeout must be from 1ms to 1day");
        let scenario = self.scenarios.iter().find(|scenario| !self.list_available_scenarios().contains(scenario));
        if let Some(scenario) = scenario {
            bail!("the scenario {scenario} needs the arena, so with --tools it needs --with-arena");
        }
        ensure!(
            self.tools.is_none() || self.scenarios.iter().any(|scenario| Scenario::FOR_TOOLS.contains(scenario)),
            "every --scenario needs the arena, so no --task would run"
        );
        ensure!(
            self.includes_arena() || self.error_detail.is_full(),
            "--error-detail is for the arena, so with --tools it needs --with-arena"
        );
        let tasks = self.list_tasks();
        ensure!(self.tools.is_none() || (1..=MAX_TASKS).contains(&tasks.len()), "--tools needs 1 to {MAX_TASKS} tasks");
        ensure!(tasks.is_sorted_by(|a, b| a.name < b.name), "each --task must have a file name of its own");
        for TaskSettings { name, .. } in tasks {
            ensure!(
                name.len() <= MAX_TASK_NAME_BYTES && name.chars().all(is_task_name_character),
                "a task's name must have at most {MAX_TASK_NAME_BYTES} bytes, of letters, digits, - and _"
            );
        }
        Ok(())
    }

    pub fn list_available_scenarios(&self) -> &'static [Scenario] {
        if self.includes_arena() { Scenario::VARIANTS } else { &Scenario::FOR_TOOLS }
    }

    pub fn includes_arena(&self) -> bool {
        self.tools.as_ref().is_none_or(|tools| tools.includes_arena)
    }

    pub(super) fn list_tasks(&self) -> &[TaskSettings] {
        self.tools.as_ref().map_or_default(|tools| &tools.tasks[..])
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms)
    }

    /// Returns the command that repeats a run. `agent_arguments` select its agent.
    pub(super) fn format_command(&self, agent_arguments: &str) -> String {
        format!("redeal eval {} --out rerun {agent_arguments}", self.format_options())
    }

    pub(super) fn format_options(&self) -> String {
        let Self { scenarios, first_seed, seed_count, max_calls, error_detail, .. } = self;
        let names = Vec::from_iter(scenarios.iter().map(Scenario::to_string)).join(",");
        let scenario_option =
            if scenarios == self.list_available_scenarios() { String::new() } else { format!("--scenario {names} ") };
        let timeout = humantime::format_duration(self.timeout()).to_string().replace(' ', "");
        let limit_options = format!("--timeout {timeout} --max-calls {max_calls}");
        let seed_options = format!("--from {first_seed} --seeds {seed_count}");
        let detail_option =
            if error_detail.is_full() { String::new() } else { format!(" --error-detail {error_detail}") };
        let tool_options = self.tools.as_ref().map_or_default(|tools| {
            let task_options = tools.tasks.iter().flat_map(|task| ["--task", &task.path]);
            format!(
                "{} {} ",
                tools.options,
                quote_arguments(task_options.chain(tools.includes_arena.then_some("--with-arena")))
            )
        });
        format!("{tool_options}{scenario_option}{seed_options} {limit_options}{detail_option}")
    }

    /// Returns these settings, restricted to the episode with `key`.
    pub(super) fn select_episode(&self, EpisodeKey { group, seed }: &EpisodeKey) -> Self {
        let settings = Self { scenarios: vec![group.scenario], first_seed: *seed, seed_count: 1, ..self.clone() };
        let (Some(name), Some(mut tools)) = (&group.task, self.tools.clone()) else {
            return Self { tools: None, ..settings };
        };
        tools.tasks.retain(|task| task.name == *name);
        Self {
            tools: Some(ToolSettings { includes_arena: false, ..tools }),
            error_detail: ErrorDetail::Full,
            ..settings
        }
    }

    /// Lists the groups in sorted order.
    pub(super) fn list_groups(&self) -> Vec<EpisodeGroup> {
        let names = self
            .includes_arena()
            .then_some(None)
            .into_iter()
            .chain(self.list_tasks().iter().map(|task| Some(&task.name)));
        let groups = names.flat_map(|task| {
            self.scenarios.iter().map(move |&scenario| EpisodeGroup { task: task.cloned(), scenario })
        });
        groups.filter(|group| group.task.is_none() || Scenario::FOR_TOOLS.contains(&group.scenario)).collect()
    }

    /// Yields the episodes ordered by seed, so that an aborted run still covers every scenario.
    pub fn iter_episodes(&self) -> impl Iterator<Item = EpisodeKey> {
        let seeds = (0..self.seed_count).map(|offset| Seed(self.first_seed.0.wrapping_add(offset.into())));
        seeds.flat_map(|seed| self.list_groups().into_iter().map(move |group| EpisodeKey { group, seed }))
    }
}
