//! Renders a game for spectators. The only inputs are the public view and the public log, so the output cannot
//! contain a hidden card.

mod event_log;
mod presentation;
mod text;

pub use event_log::format_events;
pub(super) use presentation::{EventContext, Presentation};
pub use presentation::{EventLine, FeltContext, FeltSeat, LoggedMove};
pub use text::{CardFace, DisplayText, SignedDisplay, ToCardFace, capitalize_first_letter, format_variant_name};
