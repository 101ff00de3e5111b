//! Each planted bug is detected by its expected invariant, in enough seeds, and shrinks to a few steps.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use redeal::sim::report::FailureReport;
use redeal::sim::{
    Backend, Bug, Invariant, Overrides, Schedule, Simulator, Sweep, SweepResult, run_schedule, shrink_schedule,
};
use strum::VariantArray;

const SEED_COUNT: u64 = 500;

#[test]
fn each_bug_is_detected_and_its_seed_reproduces_it() {
    for &bug in Bug::VARIANTS {
        let seed = *find_detecting_seeds(bug, 1).first().unwrap_or_else(|| panic!("{bug} was never detected"));
        let schedule = create_sweep(bug).generate_schedule(seed);
        assert_eq!(run_schedule(&schedule).violated_invariant(), Some(bug.expected_invariant()), "{bug}");
        assert_eq!(run_schedule(&Schedule::from_seed(seed)).violation, None, "seed {seed} fails without {bug}");
    }
}

#[test]
fn interrupted_shrink_keeps_alternate_deals_enabled() {
    let (bug, mut allowed_runs) = (Bug::NoVersionRecheck, 0..2);
    let schedule = create_sweep(bug).generate_schedule(find_detecting_seeds(bug, 1)[0]);
    let shrunk = shrink_schedule(&schedule, bug.expected_invariant(), |schedule| {
        allowed_runs.next().and_then(|_| run_schedule(schedule).violated_invariant())
    });
    assert_eq!(shrunk.settings.alternate_deals, 1);
}

#[test]
fn leaks_through_an_error_message_are_detected_only_by_an_alternate_deal() {
    for bug in [Bug::LegalOrderLeak, Bug::ErrorWordingLeak] {
        let mut schedule = create_sweep(bug).generate_schedule(find_detecting_seeds(bug, 1)[0]);
        schedule.settings.alternate_deals = 0;
        assert_eq!(run_schedule(&schedule).violation, None, "{bug}");
    }
}

#[test]
fn every_invariant_has_a_bug_that_violates_it() {
    let violated_invariants: BTreeSet<_> = Bug::VARIANTS.iter().map(|bug| bug.expected_invariant()).collect();
    assert_eq!(violated_invariants, Invariant::BUILT_IN.into());
}

/// Prints the table in docs/simulator.md.
#[test]
#[ignore = "slow"]
fn each_bug_is_detected_in_two_percent_of_seeds_and_shrinks_to_twelve_steps() {
    let (mut sizes, mut failing_bugs) = (Vec::new(), Vec::new());
    for &bug in Bug::VARIANTS {
        let seeds = find_detecting_seeds(bug, usize::MAX);
        let get_shrunk_size = |&seed: &u64| {
            let sweep = Sweep { from: seed, seeds: 1, ..create_sweep(bug) };
            let mut report = FailureReport::new(*sweep.run_seeds().unwrap().failures.remove(0).example);
            report.shrink_schedule(&Simulator::default());
            report.schedule.size()
        };
        let (percent, bug_sizes) =
            (100.0 * seeds.len() as f64 / SEED_COUNT as f64, Vec::from_iter(seeds.iter().take(3).map(get_shrunk_size)));
        let steps = Vec::from_iter(bug_sizes.iter().map(usize::to_string)).join(", ");
        println!("| `{bug}` | {} | `{}` | {percent:.0}% | {steps} |", bug.description(), bug.expected_invariant());
        failing_bugs.extend((percent < 2.0 || bug_sizes.iter().any(|&size| size > 12)).then_some(bug));
        sizes.extend(bug_sizes);
    }
    sizes.sort_unstable();
    println!("The median is {} steps.", sizes[sizes.len() / 2]);
    assert_eq!(failing_bugs, []);
    assert!(sizes[sizes.len() / 2] <= 6);
}

/// A trace is the same on every store, and a bug that exhausts the commit retries is slow on SQLite.
fn create_sweep(bug: Bug) -> Sweep {
    Sweep {
        keep_going: true,
        overrides: Overrides { bug: Some(bug), ..Overrides::default() },
        ..Sweep::new(Simulator::new(Backend::Memory), 0, SEED_COUNT)
    }
}

/// Returns the first `max_count` seeds in which the expected invariant detects `bug`.
fn find_detecting_seeds(bug: Bug, max_count: usize) -> Vec<u64> {
    let seeds = Mutex::new(Vec::new());
    let record_result = |seed, result: &SweepResult| {
        seeds
            .lock()
            .extend(result.failures.iter().any(|group| group.invariant == bug.expected_invariant()).then_some(seed));
    };
    create_sweep(bug).run_seeds_while(|| seeds.lock().len() < max_count, record_result).unwrap();
    seeds.into_inner().into_iter().take(max_count).collect()
}
