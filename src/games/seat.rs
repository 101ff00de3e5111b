//! Seat numbers.

use std::fmt;

use arbitrary::Arbitrary;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A seat's number, clockwise from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema, Arbitrary)]
#[serde(transparent)]
pub struct Seat(pub u8);

impl Seat {
    /// The only seat of a Session.
    pub const SOLE: Self = Self(0);

    /// The seat's index in a list of all seats.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Seat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
