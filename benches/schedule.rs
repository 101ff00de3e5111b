//! Benchmarks simulated schedules over each transport, with every invariant checked, and the shrinking of a failure.

#[cfg(madsim)]
fn bench_schedules(criterion: &mut criterion::Criterion) {
    use criterion::Throughput;
    use redeal::sim::{Bug, Overrides, Schedule, StoreKind, Transport, run_schedule, shrink_schedule};

    let generate_schedule = |overrides: Overrides, seed| {
        let mut schedule = overrides.apply_to_schedule(Schedule::from_seed(seed));
        schedule.settings.store = StoreKind::Memory;
        schedule
    };
    let mut group = criterion.benchmark_group("schedule");
    group.sample_size(10);
    for transport in [Transport::Direct, Transport::Http] {
        let overrides = Overrides { transport: Some(transport), bug: None };
        let schedules: Vec<_> = (0..20).map(|seed| generate_schedule(overrides, seed)).collect();
        let count_requests = || schedules.iter().map(|schedule| run_schedule(schedule).coverage.requests).sum::<u64>();
        group.throughput(Throughput::Elements(count_requests()));
        group.bench_function(transport.to_string(), |bencher| bencher.iter(count_requests));
    }

    let overrides = Overrides { transport: None, bug: Some(Bug::NoVersionRecheck) };
    let mut schedules = (0..).map(|seed| generate_schedule(overrides, seed));
    let (failing, violation) = schedules
        .find_map(|schedule| run_schedule(&schedule).violation.map(|violation| (schedule, violation)))
        .unwrap();
    group.throughput(Throughput::Elements(1));
    group.bench_function("shrink", |bencher| {
        bencher.iter(|| {
            shrink_schedule(&failing, violation.invariant, |schedule| run_schedule(schedule).violated_invariant())
        });
    });
    group.finish();
}

#[cfg(not(madsim))]
fn bench_schedules(_: &mut criterion::Criterion) {
    if cfg!(madsim_supported) {
        panic!("this benchmark requires RUSTFLAGS=\"--cfg madsim\"");
    }
    eprintln!("The schedule benchmark is skipped, because this target has no simulator.");
}

criterion::criterion_group!(benches, bench_schedules);
criterion::criterion_main!(benches);
