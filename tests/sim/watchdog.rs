//! A panic or a hang anywhere in a run is reported with its seed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;
use redeal::sim::report::FailureReport;
use redeal::sim::{
    Invariant, Overrides, Schedule, ScheduleSource, Simulator, StoreInterceptor, Sweep, Transport, run_schedule,
};
use redeal::store::{Commit, CommitOutcome, Result, Store};

/// A store that calls its function before each commit.
struct BeforeCommit(fn());

impl StoreInterceptor for BeforeCommit {
    async fn apply_commit(&self, store: &Arc<dyn Store>, commit: Commit) -> Result<CommitOutcome> {
        self.0();
        store.apply_commit(commit).await
    }
}

fn create_simulator(before_commit: fn()) -> Simulator {
    Simulator::default().with_store(move |store| BeforeCommit(before_commit).wrap_store(store))
}

fn lock_mutex_twice() {
    let mutex = std::sync::Mutex::new(());
    let _guards = (mutex.lock(), mutex.lock());
}

fn report_first_failure(sweep: &Sweep) -> FailureReport {
    let mut failure = FailureReport::new(*sweep.run_seeds().unwrap().failures.remove(0).example);
    failure.shrink_schedule(&sweep.simulator);
    failure
}

#[test]
fn server_panic_has_its_location_and_one_backtrace() {
    for transport in [Transport::Direct, Transport::Http] {
        let overrides = Overrides { transport: Some(transport), bug: None };
        let failure =
            report_first_failure(&Sweep { overrides, ..Sweep::new(create_simulator(|| panic!("planted")), 3, 5) });
        let report = failure.to_string();
        assert!(report.contains("Seed 3 violates liveness") && failure.schedule.size() == 1, "{report}");
        assert!(report.contains(&format!("liveness: panicked at {}:", file!())), "{report}");
        assert_eq!(report.matches("at ./src/arena/mod.rs:").count(), 1, "{report}");
        assert!(
            report.contains("at ./src/arena/commit.rs:") && report.matches("a server panicked").count() == 1,
            "{report}"
        );
    }
}

#[test]
fn checker_panic_on_one_seed_is_reported_with_that_seed() {
    let hash_of_seed_6 = run_schedule(&Schedule::from_seed(6)).history.compute_hash();
    let simulator = Simulator::default().with_invariant("planted", move |history, _| {
        assert_ne!(history.compute_hash(), hash_of_seed_6);
        Ok(())
    });
    let result = Sweep { keep_going: true, ..Sweep::new(simulator, 0, 10) }.run_seeds().unwrap();
    let [group] = &result.failures[..] else { panic!("expected one failure") };
    assert_eq!(
        (group.invariant, group.count, &group.example.source),
        (Invariant::Liveness, 1, &ScheduleSource::Seed(6))
    );
    assert!(group.example.run.panic.as_ref().unwrap().location.starts_with(file!()));
    assert_eq!((result.coverage.schedules, group.example.run.history.compute_hash()), (10, hash_of_seed_6));
}

#[test]
fn deadlock_is_reported_with_its_seed_and_its_last_request() {
    let mut simulator = create_simulator(lock_mutex_twice);
    simulator.run_timeout = Duration::from_secs(2);
    let failure = report_first_failure(&Sweep::new(simulator, 4, u64::MAX));
    let report = failure.to_string();
    assert!(report.contains("Seed 4 violates liveness") && report.contains("did not finish in 2s"), "{report}");
    assert!(report.contains("open_session(") || report.contains("create_room("), "{report}");
    assert!(report.contains("\n>> ") && !report.contains("redeal sim --seed"), "{report}");
    assert_eq!(failure.schedule, Schedule::from_seed(4));
}

#[test]
fn cancellation_names_a_hung_seed_and_keeps_a_later_failure() {
    let hashes = [1, 3].map(|seed| run_schedule(&Schedule::from_seed(seed)).history.compute_hash());
    let (simulator, hang, has_hung) =
        (Simulator::default(), Arc::new(Mutex::new(())), Arc::new(AtomicBool::new(false)));
    let (cancellation, _hang_guard) = (simulator.cancellation.clone(), hang.lock());
    let simulator = simulator.with_invariant("planted", {
        let hang = hang.clone();
        move |history, _| match hashes.iter().position(|hash| *hash == history.compute_hash()) {
            Some(0) => {
                has_hung.store(true, SeqCst);
                drop(hang.lock());
                Ok(())
            }
            Some(_) => {
                crate::common::poll_until("seed 1 to hang", || has_hung.load(SeqCst).then_some(()));
                cancellation.cancel();
                Err("planted".into())
            }
            None => Ok(()),
        }
    });
    let result = Sweep { jobs: 2.try_into().unwrap(), ..Sweep::new(simulator, 0, 100) }.run_seeds().unwrap();
    assert_eq!(
        (&result.interrupted_seeds[..], &result.failures[0].example.source),
        (&[1][..], &ScheduleSource::Seed(3))
    );
}

#[test]
fn interrupt_prints_the_summary_and_exits_with_status_2() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    let mut command = crate::common::build_redeal_command();
    let mut child =
        command.args(["sim", "--for", "10m"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    rustix::process::kill_process(rustix::process::Pid::from_child(&child), rustix::process::Signal::INT).unwrap();
    let output = child.wait_with_output().unwrap();
    let summary = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.code() == Some(2) && summary.starts_with("Ran ") && summary.contains("\nInterrupted."),
        "{summary}"
    );
}
