//! The names of the planted bugs. `bugs` implements them.

use serde::{Deserialize, Serialize};

use super::Invariant;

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
    strum::EnumMessage,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Bug {
    /// A commit does not recheck the table's version
    NoVersionRecheck,
    /// A commit does not recheck the ranked balance
    NoBalanceRecheck,
    /// A commit does not recheck that the agent is enabled
    NoDisabledRecheck,
    /// A commit does not recheck the limit on open tables
    NoLimitRecheck,
    /// The receipt is written in a second transaction
    ReceiptWrittenApart,
    /// All owners share one namespace of idempotency keys
    KeyNotScoped,
    /// Any request with a used key gets that key's stored response
    FingerprintIgnored,
    /// A request that loses a race with its own duplicate gets VERSION_CONFLICT
    #[serde(rename = "duplicate-told-stale")]
    #[strum(serialize = "duplicate-told-stale")]
    #[value(name = "duplicate-told-stale")]
    DuplicateGetsConflict,
    /// A rejection gets no receipt
    RejectionNotStored,
    /// A stored response is rebuilt from the table's current state
    #[serde(rename = "answer-rebuilt")]
    #[strum(serialize = "answer-rebuilt")]
    #[value(name = "answer-rebuilt")]
    ResponseRebuilt,
    /// A commit with an unknown outcome is reported as a definite failure
    LostAckAsFailure,
    /// A commit is acknowledged before it is stored
    AckBeforeStored,
    /// Reads come from a cache that lags by one read
    StaleRead,
    /// A commit does not recheck a table that came from the server's cache
    CacheTrusted,
    /// Two servers can both fire one deadline
    DeadlineFiredTwice,
    /// No deadline ever expires
    DeadlineNeverFires,
    /// A practice Session also changes the ranked balance
    PracticeTouchesRanked,
    /// The log omits the event of a stand or a check
    LogLosesEvent,
    /// An unaffordable stake is rejected as ILLEGAL_ACTION
    #[serde(rename = "wrong-refusal")]
    #[strum(serialize = "wrong-refusal")]
    #[value(name = "wrong-refusal")]
    WrongErrorCode,
    /// The deal seed is revealed after each round
    SeedRevealedEarly,
    /// The order of the legal actions depends on a hidden card
    LegalOrderLeak,
    /// The wording of an error depends on a hidden card
    ErrorWordingLeak,
    /// An audit page shows another owner's rejected attempts
    ForeignAttempts,
}

impl Bug {
    /// The invariant that is expected to detect this bug.
    pub fn expected_invariant(self) -> Invariant {
        use Bug::*;
        match self {
            NoVersionRecheck | DeadlineFiredTwice | AckBeforeStored | StaleRead | CacheTrusted => {
                Invariant::NoStaleOverwrite
            }
            NoBalanceRecheck | PracticeTouchesRanked => Invariant::Conservation,
            NoDisabledRecheck | NoLimitRecheck => Invariant::Authorization,
            ReceiptWrittenApart | KeyNotScoped | FingerprintIgnored | DuplicateGetsConflict => Invariant::SingleEffect,
            RejectionNotStored | ResponseRebuilt | LostAckAsFailure => Invariant::SingleEffect,
            DeadlineNeverFires => Invariant::Liveness,
            LogLosesEvent => Invariant::Replay,
            WrongErrorCode => Invariant::Legality,
            SeedRevealedEarly | LegalOrderLeak | ErrorWordingLeak | ForeignAttempts => Invariant::NoLeak,
        }
    }

    pub fn description(self) -> &'static str {
        strum::EnumMessage::get_documentation(&self).unwrap_or_default()
    }
}
