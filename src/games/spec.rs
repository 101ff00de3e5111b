//! The static specification of a game, from which the tool schemas, the pages, the simulator and the tests are derived.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::secrecy::{RoundKnowledge, RoundLog};
use super::{Action, Game, Points, Seat};

/// A session seats one agent against the house; a room seats several against each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Flow {
    Session,
    Room,
}

impl Flow {
    /// The games of this flow, in registry order.
    pub fn iter_games(self) -> impl Iterator<Item = Game> + Clone {
        Game::ALL.iter().copied().filter(move |game| game.flow() == self)
    }

    /// The action that ends an agent's play at a table. The table applies it, not the game.
    pub fn exit_action(self) -> Action {
        match self {
            Self::Session => Action::Close,
            Self::Room => Action::Leave,
        }
    }

    /// Whether the tools of this flow accept an action whose `type` tag is `tag`.
    pub fn has_action_type(self, tag: &str) -> bool {
        let mut actions = self.iter_games().flat_map(|game| game.list_sample_actions(Points::ZERO));
        self.exit_action().name() == tag || actions.any(|action| action.name() == tag)
    }
}

/// The static specification of one game. No field has a default, so the compiler names a missing one.
pub(super) struct GameSpec {
    /// The name that the pages display, capitalized as in the middle of a sentence.
    pub display_name: &'static str,
    pub flow: Flow,
    /// `1..=1` in a Session, and within `2..=9` in a Room.
    pub seats: RangeInclusive<u8>,
    /// The rules versions, oldest first. The deals and payouts of a published version never change.
    pub versions: &'static [RulesVersion],

    /// Returns one action of each type that the game accepts, with the given amount, which may be invalid.
    pub sample_actions: fn(Points) -> Vec<Action>,
    /// A timeout applies the first of these that is legal. One must be legal, and free, whenever a stake is open.
    pub timeout_actions: &'static [Action],
    /// The `type` tags of the events that the game emits.
    pub event_types: &'static [&'static str],
    /// Computes what the given seats and the public may know about a round. It is `None` if the game draws only in
    /// the action that settles a round.
    pub secrecy: Option<fn(&RoundLog<'_>, &[Seat]) -> RoundKnowledge>,
    /// The number of latest log entries that a page loads. It must cover what the felt and the event log display.
    pub page_entry_count: u64,

    // The remaining fields are the text of the guide.
    /// The rules common to all versions.
    pub rules: &'static [&'static str],
    pub actions: &'static [&'static str],
    pub stakes: &'static str,
    pub hidden: &'static str,
}

/// One published version of a game's rules.
pub(super) struct RulesVersion {
    pub name: &'static str,
    /// The rules specific to this version.
    pub rules: &'static [&'static str],
}

impl RulesVersion {
    pub const FIRST: Self = Self { name: "1", rules: &[] };
}

impl Game {
    /// The highest number of rules versions that any game has.
    pub const MAX_RULES_VERSION_COUNT: usize = {
        let (mut max_count, mut remaining_games) = (0, Self::ALL);
        while let [game, later_games @ ..] = remaining_games {
            if game.spec().versions.len() > max_count {
                max_count = game.spec().versions.len();
            }
            remaining_games = later_games;
        }
        max_count
    };

    /// The name that the pages display, capitalized as in the middle of a sentence.
    pub fn display_name(self) -> &'static str {
        self.spec().display_name
    }

    /// The kind of table at which this game is played.
    pub fn flow(self) -> Flow {
        self.spec().flow
    }

    /// The range of valid seat counts for this game.
    pub fn seats(self) -> RangeInclusive<u8> {
        self.spec().seats.clone()
    }

    /// The latest version, which `describe_arena` publishes and new ranked tables use.
    pub fn rules_version(self) -> &'static str {
        self.rules_versions().next_back().expect("a game has a rules version")
    }

    /// All supported rules versions, oldest first.
    pub fn rules_versions(self) -> impl DoubleEndedIterator<Item = &'static str> {
        self.spec().versions.iter().map(|version| version.name)
    }

    /// Returns one action of each type that this game accepts, with `amount` if it has one. They need not be legal.
    pub fn list_sample_actions(self, amount: Points) -> Vec<Action> {
        (self.spec().sample_actions)(amount)
    }

    /// The actions of which a timeout applies the first legal one.
    pub fn timeout_actions(self) -> &'static [Action] {
        self.spec().timeout_actions
    }

    /// The `type` tags of the events that this game emits, excluding the table's lifecycle events.
    pub fn event_types(self) -> &'static [&'static str] {
        self.spec().event_types
    }

    /// The number of latest log entries that a page of this game loads.
    pub fn page_entry_count(self) -> u64 {
        self.spec().page_entry_count
    }

    /// Whether a card can be dealt and hidden from some viewer.
    pub fn has_hidden_cards(self) -> bool {
        self.spec().secrecy.is_some()
    }

    /// Computes the combined knowledge of the public and the `observers` about `round`.
    pub fn compute_knowledge(self, round: &RoundLog<'_>, observers: &[Seat]) -> RoundKnowledge {
        match self.spec().secrecy {
            Some(compute_knowledge) => compute_knowledge(round, observers),
            None if round.results.is_some() => RoundKnowledge::ALL_VISIBLE,
            None => RoundKnowledge::default(),
        }
    }
}
