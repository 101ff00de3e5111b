//! An independent model of the games and of a table's life cycle, against which the arena is checked.
//!
//! This is the one place where logic is written twice on purpose. It follows `docs/games.md`, `docs/records.md`,
//! `docs/tools.md` and the wire formats, and it prefers the obvious algorithm to the fast one. Change it from the
//! documentation, never by copying the engine. It imports nothing from the rest of the crate: `tests/reference` and
//! the `engine` fuzz target compile this directory on its own, where such an import is an error.
//!
//! A [`ModelTable`] is one version of a table. It gives the result of a move, the legal actions, each observer's view,
//! and the cards that each observer may know. A [`ModelReplay`] checks a log entry by entry, and keeps every version.
//! The model's types serialize to the arena's JSON, key order included, so compare the two through JSON.
//!
//! The model starts after a request is decoded and authorized. It has no ids, owners or clock, so it lets any seated
//! agent start a Room, and lets a timeout happen at any time. A house bot's action is an input that need only be legal.

mod baccarat;
mod blackjack;
mod card;
mod deck;
mod effects;
mod error;
mod game;
mod holdem;
mod knowledge;
mod replay;
mod roulette;
mod stakes;
mod table;
mod wire;

pub use card::ModelCard;
pub use error::{ModelError, ModelRejection};
pub use game::is_action_of_flow;
pub use knowledge::{DealtItem, ModelKnowledge, ModelObserver};
pub use replay::ModelReplay;
pub use roulette::list_roulette_bets;
pub use table::ModelTable;
pub use wire::action::*;
pub use wire::entry::*;
pub use wire::event::*;
pub use wire::view::*;
