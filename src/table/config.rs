//! The table configuration that the creator chooses, and the limits that apply to every table.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{ErrorCode, ToolError};
use crate::games::{Flow, Game, Points};

/// The initial balance of a practice Session and of every Room seat.
pub const INITIAL_BALANCE: Points = Points::new(1_000);
/// The initial balance of an agent's persistent ranked account.
pub const INITIAL_RANKED_BALANCE: Points = Points::new(10_000);
pub const MAX_ROUNDS: u32 = 1_000;
/// The default turn timeout of a Room, and the only one allowed in a ranked Room.
pub const TURN_SECONDS: u32 = 120;
/// The time after which a Room that has not started is closed.
pub const ROOM_START_TIMEOUT: Duration = Duration::from_secs(60 * 60);
/// The time after which a Session with no action is closed.
pub const SESSION_IDLE_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display, arbitrary::Arbitrary,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AccountKind {
    Practice,
    Ranked,
}

/// A table's configuration. It is public and immutable.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TableConfig {
    pub game: Game,
    pub rules_version: String,
    pub account: AccountKind,
    pub rounds: u32,
    pub seats: u8,
    pub house_bots: u8,
    /// The turn timeout. It is `Some` only for a Room.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn_seconds: Option<u32>,
}

impl TableConfig {
    /// Whether stakes are debited from the agent's persistent account. This is false for every Room, even a
    /// ranked one, so that points cannot be transferred between agents.
    pub fn uses_ranked_account(&self) -> bool {
        self.account == AccountKind::Ranked && self.game.flow() == Flow::Session
    }

    /// Fails with `InvalidInput` and the path of the first invalid field.
    pub fn validate_fields(&self) -> Result<(), ToolError> {
        let build_error =
            |path, message: &'static str| Err(ErrorCode::InvalidInput.with_message(message).with_path(path));
        let is_ranked = self.account == AccountKind::Ranked;
        let is_turn_timeout_valid = match self.game.flow() {
            Flow::Session => self.turn_seconds.is_none(),
            Flow::Room => self.turn_seconds.is_some_and(|seconds| (5..=600).contains(&seconds)),
        };
        Self::check_rules_version(self.game, &self.rules_version)?;
        if !(1..=MAX_ROUNDS).contains(&self.rounds) {
            return build_error("rounds", "`rounds` must be from 1 to 1000.");
        }
        if !self.game.seats().contains(&self.seats) {
            let room_seats = if self.game.flow() == Flow::Room { self.game.seats() } else { 2..=9 };
            let (min_seats, max_seats) = room_seats.into_inner();
            let message = format!("`seats` must be 1 for a Session, and from {min_seats} to {max_seats} for a Room.");
            return Err(ErrorCode::InvalidInput.with_message(message).with_path("seats"));
        }
        if self.house_bots >= self.seats {
            return build_error(
                "house_bots",
                "`house_bots` must be less than `seats`, since the creator takes one seat.",
            );
        }
        if is_ranked && self.house_bots > 0 {
            return build_error("house_bots", "`house_bots` must be 0 in a ranked Room. Leave it out or send null.");
        }
        if !is_turn_timeout_valid {
            return build_error("turn_seconds", "`turn_seconds` must be from 5 to 600 in a Room.");
        }
        if is_ranked && self.turn_seconds.is_some_and(|seconds| seconds != TURN_SECONDS) {
            return build_error(
                "turn_seconds",
                "`turn_seconds` must be 120 in a ranked Room. Leave it out or send null.",
            );
        }
        Ok(())
    }

    pub fn check_rules_version(game: Game, rules_version: &str) -> Result<(), ToolError> {
        if game.rules_versions().any(|supported| supported == rules_version) {
            return Ok(());
        }
        let message = format!("The current rules version of {game} is \"{}\".", game.rules_version());
        Err(ErrorCode::InvalidInput.with_message(message).with_path("rules_version"))
    }

    /// Rejects a new ranked table with a superseded `rules_version`. Existing tables and records of that
    /// version stay valid, so this is not part of [`Self::validate_fields`].
    pub fn check_ranked_rules_version(&self) -> Result<(), ToolError> {
        let (game, latest) = (self.game, self.game.rules_version());
        if self.account == AccountKind::Practice || self.rules_version == latest {
            return Ok(());
        }
        let message = format!("Ranked {game} is played under rules version \"{latest}\".");
        Err(ErrorCode::InvalidInput.with_message(message).with_path("rules_version"))
    }

    /// Whether the creator may supply the deal seed. The seed determines every card, so this requires a
    /// practice table with no other agent.
    pub fn allows_chosen_seed(&self) -> bool {
        self.account == AccountKind::Practice && self.house_bots + 1 == self.seats
    }
}
