//! The rules of the games, with no I/O, clock or randomness of their own.
//!
//! Applying an [`Action`] to a [`State`] returns a [`Proposal`] or an [`ActionError`]. Cards are drawn from
//! the [`Shoe`] argument, and are exposed only through an [`Observation`] or an [`Event`].
//!
//! ```
//! use redeal::games::{Action, Game, Points, ScriptedShoe, Seat, State};
//!
//! let (seat, balance) = (Seat(0), Points::new(100));
//! let mut shoe = ScriptedShoe::from_cards("As 9d Kh 7c");
//! let state = State::new(Game::Blackjack).begin_round(&[balance], &mut shoe).state;
//!
//! let bet = Action::Bet { amount: Points::new(10) };
//! let natural = state.apply_action(seat, &bet, balance, &mut shoe)?;
//! assert_eq!(natural.outcome.unwrap()[0].net, Points::new(15));
//! # Ok::<(), redeal::games::ActionError>(())
//! ```

pub mod display;

mod action;
mod card;
mod event;
mod guide;
mod observation;
mod points;
mod proposal;
mod registry;
mod rules;
mod seat;
mod secrecy;
mod seed;
mod shoe;
mod spec;
mod stake;
mod state;
mod strategy;

// One module for each game. docs/adding-a-game.md describes its contents.
mod baccarat;
mod blackjack;
mod holdem;
mod roulette;

// Append new games: the order is published to clients, and decodes the fuzzers' corpus.
registry::register_games! {
    Blackjack => blackjack::BlackjackView,
    Roulette => roulette::RouletteView,
    Baccarat => baccarat::BaccaratView,
    Holdem => holdem::HoldemView,
}

pub use action::{Action, ActionError, LegalAction, Range, RangeField};
pub use baccarat::{BaccaratHand, BaccaratView, Coup, Side};
pub use blackjack::{BLACKJACK_UNIT, BlackjackView, DealerView, HandResult, HandView, choose_basic_strategy_action};
pub use card::{Card, ParseCardError};
pub use event::{CloseReason, Event};
pub use guide::Guide;
pub use holdem::{Blinds, Category, HoldemSeatView, HoldemView, SeatStatus, Street, Strength, deal_holdem};
pub use observation::{Observation, PrivateView};
pub use points::Points;
pub use proposal::{Posting, PostingReason, Proposal, SeatResult};
pub use roulette::{Color, RouletteBet, RouletteView, SpinView};
pub use seat::Seat;
pub use secrecy::{PositionSet, RedrawnShoe, RoundKnowledge, RoundLog};
pub use seed::{DealSeed, SeededShoe};
pub use shoe::{ScriptedShoe, Shoe};
pub use spec::Flow;
pub use strategy::choose_house_action;
