//! Determinism: a seed produces the same trace in any run order, with any thread count, and on any store.

use std::num::NonZero;

use redeal::digest::Digest;
use redeal::sim::{Backend, Bug, Invariant, Overrides, Schedule, Simulator, Sweep, Transport, run_schedule};

#[test]
fn trace_hash_is_independent_of_earlier_runs() {
    for transport in [Transport::Direct, Transport::Http] {
        let overrides = Overrides { transport: Some(transport), bug: None };
        let compute_seed_hash =
            |seed| run_schedule(&overrides.apply_to_schedule(Schedule::from_seed(seed))).history.compute_hash();
        let forward_hashes: Vec<_> = (0..40).map(compute_seed_hash).collect();
        let reverse_hashes: Vec<_> = (0..40).rev().map(compute_seed_hash).collect();
        assert!(forward_hashes.iter().eq(reverse_hashes.iter().rev()), "over {transport}");
        assert_ne!(forward_hashes[0], forward_hashes[1]);
    }
}

#[test]
fn combined_result_is_independent_of_thread_count() {
    let run_sweep = |jobs| {
        Sweep { jobs: NonZero::new(jobs).unwrap(), ..Sweep::new(Simulator::default(), u64::MAX - 20, 60) }
            .run_seeds()
            .unwrap()
    };
    let (one_thread, five_threads) = (run_sweep(1), run_sweep(5));
    assert_eq!((one_thread.trace_hash, one_thread.coverage), (five_threads.trace_hash, five_threads.coverage));
}

#[test]
fn sqlite_trace_equals_memory_trace() {
    assert_eq!(compute_sweep_hash(Backend::new_sqlite().unwrap(), 10), compute_sweep_hash(Backend::Memory, 10));
}

/// Each thread reuses a database, so the thread count also changes which runs precede a seed's.
#[test]
fn sqlite_batches_are_independent_of_thread_count() {
    let simulator = Simulator::new(Backend::new_sqlite().unwrap());
    let run_sweep = |jobs| {
        Sweep { jobs: NonZero::new(jobs).unwrap(), ..Sweep::new(simulator.clone(), 10, 10) }.run_seeds().unwrap()
    };
    let (one_thread, five_threads) = (run_sweep(1), run_sweep(5));
    assert!(one_thread.failures.is_empty());
    assert_eq!((one_thread.trace_hash, one_thread.coverage), (five_threads.trace_hash, five_threads.coverage));
}

#[test]
fn leak_violation_is_identical_on_sqlite() {
    let overrides = Overrides { transport: None, bug: Some(Bug::LegalOrderLeak) };
    let mut schedules = (0..100).map(|seed| overrides.apply_to_schedule(Schedule::from_seed(seed)));
    let leaking_schedule =
        schedules.find(|schedule| run_schedule(schedule).violated_invariant() == Some(Invariant::NoLeak)).unwrap();
    assert_eq!(
        Simulator::new(Backend::new_sqlite().unwrap()).run_schedule(&leaking_schedule).unwrap().violation,
        run_schedule(&leaking_schedule).violation
    );
}

#[test]
#[ignore = "needs PostgreSQL: run it under .ci/postgres"]
fn two_hundred_seeds_have_the_same_trace_on_all_three_stores() {
    let memory_hash = compute_sweep_hash(Backend::Memory, 200);
    assert_eq!(compute_sweep_hash(Backend::new_sqlite().unwrap(), 200), memory_hash);
    assert_eq!(
        compute_sweep_hash(Backend::new_postgres(&crate::common::get_postgres_url()).unwrap(), 200),
        memory_hash
    );
}

fn compute_sweep_hash(backend: Backend, seeds: u64) -> Digest {
    let result = Sweep::new(Simulator::new(backend), 0, seeds).run_seeds().unwrap();
    assert_eq!((result.failures.len(), result.coverage.schedules), (0, seeds));
    result.trace_hash
}

#[test]
fn shards_together_run_exactly_the_seeds_of_their_range_with_the_same_traces() {
    let collect_hashes = |shard: &str| {
        let (sweep, mut hashes) = (Sweep::new(Simulator::default(), u64::MAX - 5, 20), Vec::new());
        let sweep = Sweep { shard: shard.parse().unwrap(), ..sweep };
        sweep.run_seeds_while(|| true, |seed, result| hashes.push((seed.wrapping_add(6), result.trace_hash))).unwrap();
        hashes
    };
    let whole_range = collect_hashes("1/1");
    assert!(whole_range.iter().map(|(offset, _)| *offset).eq(0..20));
    for shard_count in [3, 23] {
        let mut hashes =
            Vec::from_iter((1..=shard_count).flat_map(|number| collect_hashes(&format!("{number}/{shard_count}"))));
        hashes.sort_by_key(|(offset, _)| *offset);
        assert_eq!(hashes, whole_range);
    }
}
