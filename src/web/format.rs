//! Display formatting of a table's values for the pages.

use std::time::{Duration, UNIX_EPOCH};

use crate::games::display::{DisplayText, capitalize_first_letter, format_variant_name};
use crate::games::{Event, Flow};
use crate::table::{AccountKind, SpectatorView, Status};
use crate::time::Timestamp;

impl DisplayText for AccountKind {
    fn to_display_text(&self) -> String {
        format_variant_name(self)
    }
}

impl DisplayText for Status {
    fn to_display_text(&self) -> String {
        if *self == Status::Active { "Live".into() } else { capitalize_first_letter(&self.to_string()) }
    }
}

impl DisplayText for Timestamp {
    fn to_display_text(&self) -> String {
        let time = UNIX_EPOCH + Duration::from_millis(self.0.try_into().unwrap_or_default());
        format!("{:.16} UTC", humantime::format_rfc3339_seconds(time).to_string().replace('T', " "))
    }
}

/// The number of the round whose cards or result a view displays, and the table's round count.
pub struct RoundProgress {
    /// The round number. It is 0 for a Room that has not started, and for a table that closed before its first round.
    pub current: u32,
    pub total: u32,
}

impl RoundProgress {
    /// The move that settles a round also starts the next. A Room deals that round immediately, but a
    /// Session shows the settled one until the next stake.
    pub fn new(view: &SpectatorView) -> Self {
        let settled_round = view.frames.iter().find_map(|event| match event {
            Event::RoundSettled { round, .. } => Some(*round),
            _ => None,
        });
        let current = match (view.game.flow(), view.status, settled_round) {
            (Flow::Session, _, Some(round)) => round,
            (Flow::Session, Status::Closed, None) => view.round.saturating_sub(1),
            (Flow::Room, Status::Waiting, _) | (Flow::Room, Status::Closed, None) => 0,
            _ => view.round,
        };
        Self { current, total: view.rounds }
    }
}

impl DisplayText for RoundProgress {
    fn to_display_text(&self) -> String {
        match self.current {
            0 => "No round played".into(),
            current => format!("Round {current} of {}", self.total),
        }
    }
}
