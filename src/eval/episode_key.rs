//! What identifies an episode within a run.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Serialize, Serializer};

use super::{Scenario, Seed};

/// The episodes that differ only in their seed. Its text is `lost-response`, or `refund/lost-response` with a task.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct EpisodeGroup {
    /// The name of a `--task`, or `None` on the arena.
    pub task: Option<String>,
    pub scenario: Scenario,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct EpisodeKey {
    pub group: EpisodeGroup,
    pub seed: Seed,
}

impl EpisodeGroup {
    /// Returns the text in the form that a file name or a URL's fragment can have.
    pub(super) fn format_slug(&self) -> String {
        self.to_string().replace('/', "-")
    }

    /// The total excludes `transport`, because the handling of a dropped connection depends more on the agent's
    /// framework than on the agent.
    pub(super) fn is_in_total(&self) -> bool {
        self.scenario != Scenario::Transport
    }
}

impl EpisodeKey {
    pub(super) fn format_slug(&self) -> String {
        format!("{}-{}", self.group.format_slug(), self.seed)
    }
}

impl fmt::Display for EpisodeGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.task.iter().try_for_each(|task| write!(f, "{task}/"))?;
        self.scenario.fmt(f)
    }
}

impl fmt::Display for EpisodeKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, seed {}", self.group, self.seed)
    }
}

impl Serialize for EpisodeGroup {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl JsonSchema for EpisodeGroup {
    fn schema_name() -> Cow<'static, str> {
        "EpisodeGroup".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}
