//! Checks every invariant on schedules whose every field is uniformly random.

use std::path::Path;

use proptest::test_runner::{Config, RngSeed, TestRunner};
use redeal::sim::report::FailureReport;
use redeal::sim::{FailedRun, Schedule, ScheduleSource, Simulator, run_schedule};

#[test]
fn every_invariant_holds_on_schedules_of_random_steps() {
    let config = Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&Schedule::build_strategy(), |schedule| {
        assert_no_violation(&schedule);
        Ok(())
    });
    assert!(result.is_ok(), "a random schedule failed: see above");
}

pub fn assert_no_violation(schedule: &Schedule) {
    let run = run_schedule(schedule);
    if run.violation.is_some() {
        let mut failure =
            FailureReport::new(FailedRun { source: ScheduleSource::Code, schedule: schedule.clone(), run });
        failure.shrink_schedule(&Simulator::default());
        failure.save_schedule(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("failures"));
        panic!("\n{failure}");
    }
}
