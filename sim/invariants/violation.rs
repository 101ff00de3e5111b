//! A violation of an invariant, and the evidence that a report shows for it.

use std::panic::Location;

use super::Invariant;
use crate::harness::report::MarkedText;
use crate::ids::TableId;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{invariant}: {message}")]
pub struct Violation {
    pub invariant: Invariant,
    pub message: Box<str>,
    /// The assertion that failed. Shrinking keeps it, since another one may have another cause.
    pub assertion: &'static Location<'static>,
    /// The ids of the deliveries that demonstrate the violation. The incorrect one is last.
    pub deliveries: Vec<usize>,
    /// The table and version of each log entry that demonstrates the violation.
    pub entries: Vec<(TableId, u64)>,
    /// Two texts that must be equal, or one that must not contain its marked bytes.
    pub marked_texts: Vec<MarkedText>,
}

/// A delivery's id, a log entry's table and version, a marked text, or a collection of one of those.
pub(super) trait Evidence {
    fn add_to_violation(self, violation: &mut Violation);
}

impl Violation {
    #[track_caller]
    pub fn new(invariant: Invariant, message: String) -> Self {
        Self {
            invariant,
            message: message.into(),
            assertion: Location::caller(),
            deliveries: Vec::new(),
            entries: Vec::new(),
            marked_texts: Vec::new(),
        }
    }

    pub(super) fn with_evidence(mut self, evidence: impl Evidence) -> Self {
        evidence.add_to_violation(&mut self);
        self
    }
}

impl Evidence for usize {
    fn add_to_violation(self, violation: &mut Violation) {
        violation.deliveries.push(self);
    }
}

impl Evidence for (TableId, u64) {
    fn add_to_violation(self, violation: &mut Violation) {
        violation.entries.push(self);
    }
}

impl Evidence for Vec<(TableId, u64)> {
    fn add_to_violation(self, violation: &mut Violation) {
        violation.entries.extend(self);
    }
}

impl Evidence for MarkedText {
    fn add_to_violation(self, violation: &mut Violation) {
        violation.marked_texts.push(self);
    }
}

impl<T: Evidence> Evidence for Option<T> {
    fn add_to_violation(self, violation: &mut Violation) {
        self.into_iter().for_each(|evidence| evidence.add_to_violation(violation));
    }
}

impl Evidence for [MarkedText; 2] {
    fn add_to_violation(self, violation: &mut Violation) {
        violation.marked_texts.extend(self);
    }
}
