//! The trait through which a game renders its felt and describes its events.

use super::text::DisplayText;
use crate::games::{Action, Card, Event, Points, PublicView, Seat};

/// A game's public view implements this trait.
pub(in crate::games) trait Presentation {
    /// Renders the HTML of the table's cards and stakes.
    fn render_felt(&self, table: &FeltContext<'_>) -> askama::Result<String>;

    /// Describes `event`. Returns `None` for an event of another game, and for one with a default description: the
    /// table's lifecycle events and `Staked`.
    fn describe_event(&self, event: &Event, context: &EventContext<'_>) -> Option<EventLine>;
}

/// The public state of the table around a game.
pub struct FeltContext<'a> {
    /// Whether the table is a Room that has not started.
    pub is_waiting: bool,
    pub turn: Option<Seat>,
    pub seats: Vec<FeltSeat>,
    /// The latest moves, oldest first.
    pub log: &'a [LoggedMove],
}

#[derive(Clone, Copy)]
pub struct FeltSeat {
    pub seat: Seat,
    /// `Agent`, `Bot`, `Free` or `Left`.
    pub holder_label: &'static str,
    pub is_free: bool,
    pub has_left: bool,
    pub stack: Option<Points>,
}

/// The fields of a log entry that a page displays.
pub struct LoggedMove {
    /// `None` for a move that is not an action, such as a timeout.
    pub action: Option<Action>,
    pub events: Vec<Event>,
}

/// The part of the log that precedes an event.
pub(in crate::games) struct EventContext<'a> {
    /// The action that caused the event.
    pub action: Option<&'a Action>,
    /// The loaded events, oldest first. The last is the event itself.
    pub events: &'a [&'a Event],
}

/// One line of a page's event log.
pub struct EventLine {
    pub text: String,
    pub cards: Vec<Card>,
    /// The CSS class of the line's `li` element.
    pub css_class: &'static str,
}

impl EventLine {
    pub(in crate::games) fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), cards: Vec::new(), css_class: "move" }
    }

    /// Describes a stake of `amount` against the house. `suffix` names what it is staked on.
    pub(in crate::games) fn from_stake(amount: Points, suffix: &str) -> Self {
        Self::new(format!("The agent stakes {}{suffix}", amount.to_display_text()))
    }

    pub(in crate::games) fn with_cards(self, cards: &[Card]) -> Self {
        Self { cards: cards.to_vec(), ..self }
    }
}

impl PublicView {
    /// Renders the HTML of the table's cards and stakes.
    pub fn render_felt(&self, table: &FeltContext<'_>) -> String {
        self.as_presentation().render_felt(table).expect("formatting a template value is infallible")
    }
}
