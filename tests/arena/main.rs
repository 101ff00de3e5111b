//! The tools' contract, tested in process with a manually advanced clock.

#[path = "../common/player.rs"]
mod player;

mod audit;
mod errors;
mod fixture;
mod input;
mod limits;
mod ranked;
mod records;
mod schemas;
mod time;
