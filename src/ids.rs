//! Identifiers: a type prefix followed by 128 random bits in hex.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::entropy::{Entropy, generate_bytes};
use crate::games::Flow;
use crate::json::impl_text_traits;

/// The error for a string that is not an id of the expected type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("expected an id: {0} and 32 hex digits")]
pub struct ParseIdError(&'static str);

type IdBytes = [u8; 16];

fn write_id(f: &mut fmt::Formatter<'_>, prefix: &str, bytes: IdBytes) -> fmt::Result {
    f.write_str(prefix)?;
    f.write_str(const_hex::Buffer::<16>::new().format(&bytes))
}

/// Parses `text` as an id with `prefix`. Only the output of `write_id` is accepted, so each id has one
/// representation.
fn parse_id(text: &str, prefix: &str) -> Option<IdBytes> {
    let digits = text.strip_prefix(prefix)?;
    let bytes = const_hex::decode_to_array(digits).ok()?;
    (const_hex::Buffer::<16>::new().format(&bytes) == digits).then_some(bytes)
}

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(IdBytes);

        impl $name {
            pub fn random(entropy: &dyn Entropy) -> Self {
                Self(generate_bytes(entropy))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write_id(f, $prefix, self.0)
            }
        }

        impl FromStr for $name {
            type Err = ParseIdError;

            fn from_str(text: &str) -> Result<Self, ParseIdError> {
                parse_id(text, $prefix).map(Self).ok_or(ParseIdError($prefix))
            }
        }

        impl_text_traits!($name);
    };
}

id!(
    /// The id of an authenticated principal. It appears in no tool result or page.
    OwnerId,
    "own_"
);
id!(
    /// The id of an agent: a named player that belongs to an owner.
    AgentId,
    "agt_"
);
id!(
    /// The id of an account, which holds a balance of points.
    AccountId,
    "acc_"
);

/// The id of a Session or a Room. `Ord` matches the order of the formatted strings, so every store lists ids
/// in the same order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TableId {
    Room(IdBytes),
    Session(IdBytes),
}

impl TableId {
    pub fn random(flow: Flow, entropy: &dyn Entropy) -> Self {
        match flow {
            Flow::Session => Self::Session(generate_bytes(entropy)),
            Flow::Room => Self::Room(generate_bytes(entropy)),
        }
    }

    pub fn flow(self) -> Flow {
        match self {
            Self::Session(_) => Flow::Session,
            Self::Room(_) => Flow::Room,
        }
    }
}

impl fmt::Display for TableId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Session(bytes) => write_id(f, "ses_", bytes),
            Self::Room(bytes) => write_id(f, "room_", bytes),
        }
    }
}

impl FromStr for TableId {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let session = parse_id(text, "ses_").map(Self::Session);
        session.or_else(|| parse_id(text, "room_").map(Self::Room)).ok_or(ParseIdError("ses_ or room_"))
    }
}

impl_text_traits!(TableId);
