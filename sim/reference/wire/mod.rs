//! The arena's JSON shapes. Fields are declared in the order in which the arena writes them, which the hash chain
//! depends on.

pub mod action;
pub mod entry;
pub mod event;
pub mod view;
