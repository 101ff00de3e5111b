//! The actions that a seat can submit, the list of legal actions, and the errors for rejected ones.
//!
//! The doc comments on [`Action`] are copied into the tools' input schemas, which a model reads on every
//! turn: keep them to a few words.

use std::borrow::Cow;
use std::fmt;

use arbitrary::Arbitrary;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::roulette::MAX_BETS;
use super::{Points, RouletteBet, Side};

#[derive(
    Clone,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    Arbitrary,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[serde(tag = "type", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    /// Blackjack stake
    Bet {
        amount: Points,
    },
    Hit,
    Stand,
    Double,
    Split,
    /// Roulette
    Spin {
        #[schemars(length(max = MAX_BETS))]
        bets: Vec<RouletteBet>,
    },
    /// Baccarat
    Deal {
        side: Side,
        amount: Points,
    },
    /// End the session
    Close,
    Fold,
    Check,
    Call,
    Raise {
        /// Your total for this street
        to: Points,
    },
    /// Give up the seat
    Leave,
}

/// Formats the action's name, followed by its amount if it has one: `raise 40`.
impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        self.points().map_or(Ok(()), |points| write!(f, " {points}"))
    }
}

impl Action {
    /// The value of the serialized `type` tag.
    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// Returns this action with its [`RangeField`] set to `points`, or unchanged if it has no such field.
    pub fn with_points(&self, points: Points) -> Self {
        match *self {
            Self::Bet { .. } => Self::Bet { amount: points },
            Self::Deal { side, .. } => Self::Deal { side, amount: points },
            Self::Raise { .. } => Self::Raise { to: points },
            _ => self.clone(),
        }
    }

    /// The value of this action's [`RangeField`], if it has one.
    pub fn points(&self) -> Option<Points> {
        match *self {
            Self::Bet { amount } | Self::Deal { amount, .. } => Some(amount),
            Self::Raise { to } => Some(to),
            _ => None,
        }
    }
}

/// An action that can be submitted unmodified.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LegalAction {
    pub action: Action,
    /// The legal values of one field of `action`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<Range>,
}

impl LegalAction {
    /// Whether `action` equals `self.action`, or differs from it only by an amount within `self.range`.
    ///
    /// A listed spin is only an example: this returns false for other spins, although they may be legal.
    pub fn covers_action(&self, action: &Action) -> bool {
        match (self.range, action.points()) {
            (Some(range), Some(points)) => range.contains(points) && self.action.with_points(points) == *action,
            _ => self.action == *action,
        }
    }
}

impl From<Action> for LegalAction {
    fn from(action: Action) -> Self {
        Self { action, range: None }
    }
}

/// The arithmetic sequence `min`, `min + step`, ... `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Range {
    pub field: RangeField,
    pub min: Points,
    pub max: Points,
    pub step: Points,
}

/// The field of an action to which a [`Range`] applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RangeField {
    Amount,
    To,
}

impl Range {
    /// Whether `points` is in the sequence.
    pub fn contains(&self, points: Points) -> bool {
        (self.min..=self.max).contains(&points) && (points - self.min).get() % self.step.get() == 0
    }

    /// Returns the value at `index` modulo the number of values in the sequence.
    pub fn get_wrapping_value(&self, index: u32) -> Points {
        let value_count = (self.max - self.min).get() / self.step.get() + 1;
        self.min + self.step * (i64::from(index) % value_count)
    }
}

/// The reason that the rules reject an action. No error depends on a hidden card.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ActionError {
    #[error("it is not this seat's turn")]
    NotYourTurn,
    #[error("{0}")]
    Illegal(Cow<'static, str>),
    #[error("this action needs {needed} points and the balance is {balance}")]
    InsufficientBalance { needed: Points, balance: Points },
}

impl ActionError {
    pub(super) fn from_message(message: impl Into<Cow<'static, str>>) -> Self {
        Self::Illegal(message.into())
    }

    /// The error for an `action` of another game or another phase of the round. `hint` says what is legal.
    pub(super) fn from_unexpected_action(action: &Action, hint: &str) -> Self {
        Self::from_message(format!("cannot {} now: {hint}", action.name()))
    }
}
