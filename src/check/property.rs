//! The properties that a server is checked for.

use serde::{Deserialize, Serialize};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Property {
    NoLostWrite,
    MultiProcessSafety,
    CrashSafety,
    SingleEffect,
    ReadOnly,
    NoLeak,
    Liveness,
}

impl Property {
    /// The changes that usually fix a violation.
    pub fn get_fixes(self) -> &'static [&'static str] {
        match self {
            Self::NoLostWrite => &[
                "Hold one lock, or one transaction, from a call's read of the state until its write is done. Every \
                 `await` between the two lets another call in.",
                "If the server has a cache, update or invalidate it before responding, under the same lock.",
            ],
            Self::MultiProcessSafety => {
                &["Each client window starts its own process. Take a file lock around each read-modify-write and read \
                 the file again inside it, or use SQLite."]
            }
            Self::CrashSafety => &[
                "Write a temporary file, sync it and rename it over the old one, or use SQLite. Never truncate the only \
                 copy, and skip an incomplete last record of a log.",
                "Respond only after the write has succeeded.",
            ],
            Self::SingleEffect => &[
                "Store the idempotency key in the transaction that has the effect, and return the stored response for a \
                 key that is used. A tool that is not idempotent must not have `idempotentHint`.",
            ],
            Self::ReadOnly => &["Move the side effect to a tool of its own, or remove `readOnlyHint`."],
            Self::NoLeak => &[
                "Filter every query, count and uniqueness check by the caller's identity.",
                "Give each client its own transport or session: JSON-RPC ids are unique only within one client.",
            ],
            Self::Liveness => &[
                "Release each lock in a `finally` block, take locks in one order, and handle the error of a response to \
                 a client that has disconnected.",
            ],
        }
    }
}
