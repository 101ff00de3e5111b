//! One aggregate for both flows: a Session is a table with one seat, a Room has more.
//!
//! [`TableState`] is everything that the deal seed and the moves determine, and so everything that a
//! [`Record`] can rebuild. [`Table`] adds the player in each seat and the next deadline. This module does no
//! I/O and reads no clock.

mod aggregate;
mod config;
mod house;
mod log;
mod record;
mod state_machine;
mod transition;
mod view;

pub use aggregate::{Player, Table, TransitionContext, TransitionResult};
pub use config::{
    AccountKind, INITIAL_BALANCE, INITIAL_RANKED_BALANCE, MAX_ROUNDS, ROOM_START_TIMEOUT, SESSION_IDLE_TIMEOUT,
    TURN_SECONDS, TableConfig,
};
pub use house::{FairHouse, House};
pub use log::{Actor, Entry, Move};
pub use record::{Record, Replay, VerifyError};
pub use state_machine::{Holder, Status, TableState};
pub use view::{AccountView, RoundOutcome, SeatView, SpectatorView, TableView};
