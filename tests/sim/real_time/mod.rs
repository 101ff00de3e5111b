//! Runs the simulator's clients and invariant checks in real time, against real `redeal serve` processes that are
//! killed with `kill -9`, on a database that crashes.
//!
//! Many schedules run concurrently, each with its own owners. `REDEAL_ACKS=N` sets how many mutations must be
//! acknowledged.

#![expect(clippy::disallowed_methods, reason = "these tests run in real time")]

mod cluster;

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::Arc;

use futures::{StreamExt, stream};
use redeal::arena::Dependencies;
use redeal::harness::fault::NetworkFault;
use redeal::sim::{
    CoverageCounters, FinalState, HistoryRecorder, Operation, OwnerFixtures, Schedule, ScheduleSettings, StepKind,
    Transport, WorkloadRunner, check_invariants,
};
use redeal::store::TempDatabase;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use strum::VariantNames;
use tokio::task::block_in_place;
use tokio_util::task::TaskTracker;

use self::cluster::{ProxyCluster, RealTimeProxy};
use crate::common::{ServerProcess, TestDatabase, create_postgres_database};

const CONCURRENCY: usize = 16;
const ACKS_PER_KILL: u64 = 400;
const ACKS_PER_CRASH: u64 = 2_000;

#[tokio::test(flavor = "multi_thread")]
async fn one_server_on_sqlite_applies_each_mutation_exactly_once() {
    let temp_database = TempDatabase::create_sqlite().await.unwrap();
    run_crash_test(&temp_database, 1, read_ack_count(1_500), None).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "crashes PostgreSQL: run it alone, under .ci/postgres"]
async fn two_servers_on_postgres_apply_each_mutation_exactly_once() {
    let (temp_database, crash_command) =
        (create_postgres_database().await, std::env::var("REDEAL_TEST_POSTGRES_RESTART").unwrap());
    run_crash_test(&temp_database, 2, read_ack_count(5_000), Some(&crash_command)).await.unwrap();
    temp_database.drop_database().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run it under .ci/postgres"]
async fn workload_fails_without_the_version_guard() {
    let temp_database = create_postgres_database().await;
    let mut database = PgConnection::connect(&temp_database.address).await.unwrap();
    let query = sqlx::query_scalar::<_, String>("SELECT pg_get_functiondef('apply_commit'::regproc)");
    let function = query.fetch_one(&mut database).await.unwrap();
    let unguarded = function.replace("AND version = NEW.base_version AND state = coalesce(NEW.base_state, state)", "");
    assert_ne!(unguarded, function);
    sqlx::raw_sql(AssertSqlSafe(unguarded)).execute(&mut database).await.unwrap();
    let constraint_error = run_crash_test(&temp_database, 2, 20_000, None).await.unwrap_err();
    assert!(constraint_error.contains("entries_pkey"), "{constraint_error}");

    sqlx::raw_sql("ALTER TABLE entries DROP CONSTRAINT entries_pkey").execute(&mut database).await.unwrap();
    let violation = run_crash_test(&temp_database, 2, 20_000, None).await.unwrap_err();
    assert!(violation.contains("no_stale_overwrite"), "{violation}");
    temp_database.drop_database().await.unwrap();
}

async fn run_crash_test(
    temp_database: &TempDatabase,
    server_count: usize,
    ack_count: u64,
    crash_command: Option<&str>,
) -> Result<(), String> {
    let database = TestDatabase::from_address(&temp_database.address);
    let mut servers: Vec<_> = (0..server_count).map(|_| ServerProcess::spawn(&database)).collect();
    let proxy = RealTimeProxy::start(servers.iter().map(|server| server.address)).await;
    let (setup, should_stop) = (Dependencies::new(temp_database.store.clone()), std::cell::Cell::new(false));
    let seeds = stream::iter((0..).take_while(|_| !should_stop.get()));
    let mut runs =
        seeds.map(|seed| tokio::spawn(run_seed(seed, setup.clone(), proxy.clone()))).buffer_unordered(CONCURRENCY);

    let (mut coverage, mut kill_count, mut crash_count, mut result) = (CoverageCounters::default(), 0, 0, Ok(()));
    while let Some(run) = runs.next().await {
        let check_result = run
            .unwrap()
            .map(|run| coverage += &run)
            .and_then(|()| servers.iter().try_for_each(check_no_constraint_error));
        result = result.and(check_result);
        should_stop.set(result.is_err() || coverage.accepted >= ack_count);
        if !should_stop.get() && coverage.accepted / ACKS_PER_KILL > kill_count {
            kill_count += 1;
            let server_index = kill_count as usize % servers.len();
            block_in_place(|| servers[server_index].restart_process());
        }
        if let Some(crash_command) =
            crash_command.filter(|_| !should_stop.get() && coverage.accepted / ACKS_PER_CRASH > crash_count)
        {
            crash_count += 1;
            assert!(block_in_place(|| Command::new("bash").args(["-c", crash_command]).status()).unwrap().success());
        }
    }
    result?;
    let injected_faults = BTreeSet::from_iter(proxy.injector.list_injected_faults().iter().map(<&str>::from));
    assert_eq!(injected_faults, NetworkFault::VARIANTS.iter().copied().collect());
    assert!(servers.iter().all(|server| !server.injected_faults().is_empty()), "a server was never killed");
    // Stop the servers, so that no deadline fires and `verify` can check every account.
    drop(servers);
    let verified = database.run_json_command(&["verify"]);
    assert_eq!(verified["accounts_in_play"], 0);
    let CoverageCounters { schedules, requests, accepted, .. } = coverage;
    println!(
        "{schedules} schedules, {requests} requests, {accepted} acknowledged mutations, {kill_count} kills, {crash_count} crashes: {verified}"
    );
    assert!(crash_count > 0 || crash_command.is_none(), "the workload ended before a database crash");
    Ok(())
}

async fn run_seed(seed: u64, setup: Dependencies, proxy: Arc<RealTimeProxy>) -> Result<CoverageCounters, String> {
    let schedule = generate_schedule(seed);
    let recorder = Arc::new(HistoryRecorder::new(setup.clock.clone()));
    let fixtures = Arc::new(OwnerFixtures::create_owners(setup, &schedule).await);
    let cluster = ProxyCluster { proxy, recorder: recorder.clone(), in_flight_deliveries: TaskTracker::new() };
    let runner = WorkloadRunner::new(Arc::new(cluster.clone()), recorder.clone(), fixtures.clone());
    cluster.in_flight_deliveries.close();

    runner.run_workload(&schedule.steps).await;
    cluster.in_flight_deliveries.wait().await;
    runner.resolve_indeterminate_mutations().await;
    runner.read_final_views().await;
    cluster.in_flight_deliveries.wait().await;

    let history = recorder.take_history();
    let final_state = FinalState::capture_snapshot(&fixtures, &history).await;
    check_invariants(&schedule.settings, &history, &final_state)
        .map_err(|violation| format!("the steps of seed {seed} violated {violation}"))?;
    Ok(CoverageCounters::from_run(&schedule, &history, &final_state))
}

/// Keeps only the network faults. Many runs share the servers and the database, so `run_crash_test` crashes those.
fn generate_schedule(seed: u64) -> Schedule {
    let mut steps = Schedule::from_seed(seed).steps;
    steps.retain_mut(|step| {
        for call in step.kind.calls_mut() {
            call.faults.retain(|fault| fault.as_network().is_some());
            // An edit can make a read wait for 30 seconds.
            call.defect = call.defect.filter(|_| !matches!(call.operation, Operation::Read { .. }));
        }
        !matches!(step.kind, StepKind::Fault(_))
    });
    Schedule { settings: ScheduleSettings { transport: Transport::Http, ..ScheduleSettings::default() }, steps }
}

/// The schema's constraints are a fallback for the guards, so a constraint error means that a guard failed.
fn check_no_constraint_error(server: &ServerProcess) -> Result<(), String> {
    server.read_log().lines().find(|line| line.contains("constraint")).map_or(Ok(()), |line| Err(line.into()))
}

fn read_ack_count(default: u64) -> u64 {
    std::env::var("REDEAL_ACKS").map_or(default, |ack_count| ack_count.parse().expect("REDEAL_ACKS is a number"))
}
