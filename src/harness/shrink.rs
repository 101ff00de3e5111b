//! Shrinks a failing test case by deleting its steps.

use std::sync::Arc;
use std::time::Duration;

use crate::time::{Clock, Timestamp};

/// `delete_pair` takes quadratic time, so it considers only this many leading steps.
const MAX_PAIRED_STEPS: usize = 30;

/// A test case that is a sequence of steps.
pub trait Shrinkable: Clone + PartialEq {
    type Step;

    fn steps_mut(&mut self) -> &mut Vec<Self::Step>;

    /// Prepares the case for retry number `retry_number`, from 1. A deterministic system must change a seed here.
    fn prepare_retry(&mut self, _retry_number: u32) {}
}

pub struct Shrinker<Case, F> {
    /// The smallest failing case so far.
    pub best: Case,
    /// How often the deletion of a range is retried if the case passes without it.
    pub retry_count: u32,
    is_failing: F,
    remaining_run_count: usize,
    deadline: Option<(Arc<dyn Clock>, Timestamp)>,
}

impl<Case: Shrinkable, F: FnMut(&Case) -> bool> Shrinker<Case, F> {
    /// `failing_case` must fail. `is_failing` runs a candidate, and is called at most `max_run_count` times.
    pub fn new(failing_case: Case, is_failing: F, max_run_count: usize) -> Self {
        Self { best: failing_case, retry_count: 0, is_failing, remaining_run_count: max_run_count, deadline: None }
    }

    /// Starts no run once `time_budget` has elapsed on `clock`.
    pub fn with_time_budget(self, clock: Arc<dyn Clock>, time_budget: Duration) -> Self {
        let deadline = clock.now() + time_budget;
        Self { deadline: Some((clock, deadline)), ..self }
    }

    /// Applies `edit` to `best` if the edited case still fails, and returns whether it did.
    pub fn try_edit(&mut self, edit: impl FnOnce(&mut Case)) -> bool {
        let is_past_deadline = self.deadline.as_ref().is_some_and(|(clock, deadline)| clock.now() >= *deadline);
        if self.remaining_run_count == 0 || is_past_deadline {
            return false;
        }
        let mut candidate = self.best.clone();
        edit(&mut candidate);
        if candidate == self.best {
            return false;
        }
        self.remaining_run_count -= 1;
        let is_failing = (self.is_failing)(&candidate);
        if is_failing {
            self.best = candidate;
        }
        is_failing
    }

    /// Deletes ranges of steps of decreasing length. It starts at the end, where most steps are irrelevant to the
    /// failure.
    pub fn delete_ranges(&mut self) {
        let mut length = self.best.steps_mut().len().next_power_of_two();
        while length > 0 {
            for start in (0..self.best.steps_mut().len()).step_by(length).rev() {
                _ = (0..=self.retry_count).any(|retry_number| {
                    self.try_edit(|case| {
                        let steps = case.steps_mut();
                        steps.drain(start..steps.len().min(start + length));
                        if retry_number > 0 {
                            case.prepare_retry(retry_number);
                        }
                    })
                });
            }
            length /= 2;
        }
    }

    /// Deletes two steps that can only be deleted together, and returns whether it found any.
    pub fn delete_pair(&mut self) -> bool {
        let step_count = self.best.steps_mut().len().min(MAX_PAIRED_STEPS);
        let mut pairs = (0..step_count).rev().flat_map(|second| (0..second).map(move |first| (first, second)));
        pairs.any(|(first, second)| {
            self.try_edit(|case| _ = (case.steps_mut().remove(second), case.steps_mut().remove(first)))
        })
    }
}
