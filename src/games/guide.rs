//! The guide to a game that agents read.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Flow, Game};

/// The description of a game that `get_game` returns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Guide {
    pub game: Game,
    pub rules_version: String,
    pub flow: Flow,
    pub rules: Vec<String>,
    pub actions: Vec<String>,
    pub stakes: String,
    /// Describes the hidden information, and when it is revealed.
    pub hidden: String,
}

impl Game {
    /// Builds the text description of the rules for an agent. Returns `None` if `rules_version` is unknown.
    pub fn build_guide(self, rules_version: &str) -> Option<Guide> {
        let spec = self.spec();
        let version = spec.versions.iter().find(|version| version.name == rules_version)?;
        Some(Guide {
            game: self,
            rules_version: version.name.to_owned(),
            flow: spec.flow,
            rules: spec.rules.iter().chain(version.rules).map(ToString::to_string).collect(),
            actions: spec.actions.iter().map(ToString::to_string).collect(),
            stakes: spec.stakes.to_owned(),
            hidden: spec.hidden.to_owned(),
        })
    }
}
