//! The names of the invariants, and what a report tells its reader about each.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Invariant {
    SingleEffect,
    NoStaleOverwrite,
    NoLeak,
    Authorization,
    Conservation,
    Legality,
    Replay,
    Liveness,
    /// An invariant from [`Simulator::with_invariant`](super::Simulator::with_invariant).
    #[serde(untagged)]
    #[strum(to_string = "{0}")]
    Custom(&'static str),
}

impl Invariant {
    pub const BUILT_IN: [Self; 8] = [
        Self::SingleEffect,
        Self::NoStaleOverwrite,
        Self::NoLeak,
        Self::Authorization,
        Self::Conservation,
        Self::Legality,
        Self::Replay,
        Self::Liveness,
    ];

    pub fn statement(self) -> &'static str {
        match self {
            Self::SingleEffect => {
                "All definite responses for one idempotency key are the same bytes, and there is one effect exactly \
                 when they are a success."
            }
            Self::NoStaleOverwrite => {
                "A request is decided on a table's newest version, and no acknowledged commit is lost."
            }
            Self::NoLeak => "No response depends on information that is hidden from its recipient.",
            Self::Authorization => {
                "Every effect comes from the seat's owner, with a valid token, for an enabled agent, within the \
                 limits; or from the clock, after a deadline."
            }
            Self::Conservation => {
                "Balances and standings equal their postings and are never negative. Practice never changes a ranked \
                 account."
            }
            Self::Legality => {
                "A request is rejected exactly when the state that it was decided on requires it, with the first \
                 error in the documented order."
            }
            Self::Replay => "The deal seed and the moves reproduce every log, and every response matches its log.",
            Self::Liveness => "Nothing panics or hangs, deadlines fire, and a waiting read returns on an update.",
            Self::Custom(name) => name,
        }
    }

    /// The changes that usually fix a violation, each for one symptom.
    pub fn usual_fixes(self) -> &'static [&'static str] {
        match self {
            Self::SingleEffect => &[
                "If a receipt is missing, or an effect was never acknowledged: write the receipt in the same \
                 transaction as the effect, and write one for each rejection that depends on state.",
                "If one key got two responses: after a conflict, load again and look for the receipt before deciding, \
                 and return its stored bytes unchanged.",
                "If a response belongs to another request: look a receipt up by owner and key, and compare its \
                 fingerprint with the request's.",
                "If a commit failed or has not finished: respond only when the store has confirmed it, and otherwise \
                 with `UNAVAILABLE`.",
            ],
            Self::NoStaleOverwrite => &[
                "If two requests were accepted at one version: make the commit conditional on the version that was \
                 loaded, and on a conflict load and decide again.",
                "If a response has a version that was not stored: respond only when the store has confirmed it.",
                "If a request observed an old version: load from the database for each request, not from a cache.",
            ],
            Self::NoLeak => &[
                "If the marked bytes change with the hidden cards: compute them from the recipient's view, never from \
                 the full state. That includes the order of a list and the wording of an error.",
                "If they are a seed, an id, a key or another owner's data: filter by the recipient's owner, and reveal \
                 a seed only when its table has closed.",
            ],
            Self::Authorization => &[
                "If a condition changed between the load and the commit, such as an agent's status or an owner's count \
                 of open tables: check it again inside the commit's transaction.",
                "If a timeout fired early or twice: commit it only at the version whose deadline expired, and after a \
                 conflict load the table and check its deadline again.",
                "Otherwise: check the token, the seat's owner and the limits before deciding.",
            ],
            Self::Conservation => &[
                "If the highlighted commits were concurrent: make each conditional on the balance and the version that \
                 it loaded, and on a conflict load and decide again.",
                "Otherwise: change a balance or a standing only by the postings of the entries in the same commit, and \
                 change a ranked account only for a ranked table.",
            ],
            Self::Legality => &[
                "If the error code is wrong: check the conditions in the order of `docs/errors.md`, and return the \
                 code of the first that holds.",
                "If an action was wrongly accepted or rejected: make the game's list of legal actions and its \
                 validation use the same rule.",
            ],
            Self::Replay => &[
                "If a log entry differs: store every event and posting that the rules return, and derive them only \
                 from the previous state, the move and the deal seed.",
                "If a response differs: build it from the committed table, the log and the caller's own receipts.",
                "If a rule was changed on purpose: add a rules version, and keep the old one.",
            ],
            Self::Liveness => &[
                "If no timeout fired: store a deadline with every open table, and make the timer's query return each \
                 one that has expired.",
                "If a request never got a definite response: find the guard that rejects its commit each time, and \
                 make the load read the same rows as that guard, so that the next decision differs.",
                "If a waiting read was early or late: wake it on each commit, and compare the table again.",
                "If code panicked: fix the line that the message names.",
                "If the run timed out: look for a deadlock or an endless loop in the highlighted request, or in a later task.",
            ],
            Self::Custom(_) => &[],
        }
    }
}
