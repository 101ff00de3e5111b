//! The deletion loop.

use std::sync::Arc;
use std::time::Duration;

use redeal::harness::shrink::{Shrinkable, Shrinker};
use redeal::time::SystemClock;

#[derive(Debug, Clone, PartialEq)]
struct NumberList(Vec<u32>);

impl Shrinkable for NumberList {
    type Step = u32;

    fn steps_mut(&mut self) -> &mut Vec<u32> {
        &mut self.0
    }
}

fn create_list() -> NumberList {
    NumberList((0..100).collect())
}

fn has_17_and_60(NumberList(numbers): &NumberList) -> bool {
    numbers.contains(&17) && numbers.contains(&60)
}

#[test]
fn only_the_steps_that_cause_the_failure_remain() {
    let mut shrinker = Shrinker::new(create_list(), has_17_and_60, usize::MAX);
    shrinker.delete_ranges();
    assert_eq!(shrinker.best.0, [17, 60]);
}

#[test]
fn retries_shrink_a_failure_that_occurs_on_every_third_run() {
    let shrink_with_retries = |retry_count| {
        let mut run_count = 0;
        let is_failing = |list: &NumberList| {
            run_count += 1;
            run_count % 3 == 0 && has_17_and_60(list)
        };
        let mut shrinker = Shrinker::new(create_list(), is_failing, usize::MAX);
        shrinker.retry_count = retry_count;
        shrinker.delete_ranges();
        shrinker.best.0
    };
    assert_ne!(shrink_with_retries(0), [17, 60]);
    assert_eq!(shrink_with_retries(2), [17, 60]);
}

#[test]
fn steps_that_cancel_each_other_are_deleted_as_a_pair() {
    let is_failing =
        |NumberList(numbers): &NumberList| numbers.contains(&2) && numbers.contains(&1) == numbers.contains(&3);
    let mut shrinker = Shrinker::new(NumberList(vec![1, 2, 3]), is_failing, usize::MAX);
    shrinker.delete_ranges();
    assert_eq!(shrinker.best.0, [1, 2, 3]);
    assert!(shrinker.delete_pair());
    assert_eq!(shrinker.best.0, [2]);
}

#[test]
fn no_candidate_runs_past_the_run_limit_or_the_time_budget() {
    for (max_run_count, time_budget, expected_run_count) in [(5, Duration::from_hours(1), 5), (5, Duration::ZERO, 0)] {
        let mut run_count = 0;
        let is_failing = |_: &NumberList| {
            run_count += 1;
            false
        };
        let shrinker = Shrinker::new(create_list(), is_failing, max_run_count);
        shrinker.with_time_budget(Arc::new(SystemClock), time_budget).delete_ranges();
        assert_eq!(run_count, expected_run_count);
    }
}
