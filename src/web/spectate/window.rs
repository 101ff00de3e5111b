//! The latest moves of a log, reduced to the fields that a table fragment displays.

use crate::games::Game;
use crate::games::display::LoggedMove;
use crate::table::{Entry, Move};

pub struct LogWindow {
    pub first_version: u64,
    /// The moves from `first_version` on, oldest first.
    pub moves: Vec<LoggedMove>,
}

impl LogWindow {
    /// Creates an empty window for the fragment at `last_version`.
    pub fn new(game: Game, last_version: u64) -> Self {
        Self { first_version: last_version.saturating_sub(game.page_entry_count()) + 1, moves: Vec::new() }
    }

    /// Ignores entries before `first_version`.
    pub fn append_entries(&mut self, entries: Vec<Entry>) {
        for Entry { action, events, .. } in entries.into_iter().filter(|entry| entry.version >= self.first_version) {
            let action = if let Move::Action(action) = action { Some(action) } else { None };
            self.moves.push(LoggedMove { action, events });
        }
    }
}
