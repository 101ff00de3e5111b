//! Interleavings that are written by hand, with the public builder.

use std::sync::Arc;

use redeal::error::ErrorCode;
use redeal::games::Game;
use redeal::harness::fault::NetworkFault;
use redeal::sim::{
    AdminOperation, Bug, CallResult, ClientCall, ClientId, DeadlineFault, HistoryEvent, Invariant, NodeFault,
    Operation, RequestDefect, Schedule, ScheduleBuilder, ScheduleSettings, Selector, Simulator, StepKind, StoreFault,
    StoreInterceptor, Transport, check_invariants, run_schedule,
};
use redeal::store::{self, Commit, CommitGuard, CommitOutcome, Store};
use strum::VariantArray;

const A1: ClientId = ClientId::A1;
const A2: ClientId = ClientId::A2;

#[test]
fn first_racer_wins_on_any_task_order_even_if_its_request_is_delayed() {
    for (entropy, transport) in (0..20).zip([Transport::Direct, Transport::Http].into_iter().cycle()) {
        let mut builder = ScheduleBuilder::default();
        (builder.settings.entropy, builder.settings.transport) = (entropy, transport);
        let table = builder.open_table_with(A1, Game::Roulette, |params| params.ranked = true);
        let [winner, loser] = builder.add_race([
            ClientCall::new_play(A1, table).with_fault(NetworkFault::RequestDelayed { ms: 10 }),
            ClientCall::new_play(A2, table),
        ]);
        let run = builder.assert_passes(&Simulator::default());
        assert_eq!(run.get_call_result(winner), CallResult::Table { version: 2, is_stored: false });
        assert_eq!(run.get_call_result(loser), CallResult::Rejected(ErrorCode::VersionConflict));
        // The database's guard rejected the loser, which had loaded the same version.
        let is_conflict = |event: &HistoryEvent| {
            matches!(event, HistoryEvent::Committed { written: false, failing_guard: Some(CommitGuard::Version), .. })
        };
        assert!(run.history.events.iter().any(|(_, event)| is_conflict(event)));
    }
}

#[test]
fn race_exposes_a_missing_version_guard() {
    let mut builder = ScheduleBuilder::default();
    builder.settings.bug = Some(Bug::NoVersionRecheck);
    let table = builder.open_table(A1, Game::Roulette);
    builder.add_race([ClientCall::new_play(A1, table), ClientCall::new_play(A2, table)]);
    assert_eq!(run_schedule(&builder.build()).violated_invariant(), Some(Invariant::NoStaleOverwrite));
}

#[test]
fn each_kind_of_call_result_is_reported() {
    let mut builder = ScheduleBuilder::default();
    let skipped = builder.add_call(ClientCall::new_play(A1, Selector::Own(0)));
    let table = builder.open_table(A1, Game::Roulette);
    let retried = builder.add_call(ClientCall::new_play(A1, table).with_fault(StoreFault::AckLost));
    let listing = builder.add_call(ClientCall::new(A1, Operation::Agents { agent: None }));
    let killed = builder.add_call(ClientCall::new_play(A1, table).with_fault(StoreFault::KilledBeforeCommit));
    builder.add_step(StepKind::Fault(NodeFault::Partition { server: 0, ms: 255 }));
    let partitioned = builder.add_call(ClientCall::new_play(A1, table));
    let run = run_schedule(&builder.build());
    assert_eq!(run.violation, None);
    assert_eq!(
        [skipped, retried, listing, killed, partitioned].map(|call| run.get_call_result(call)),
        [
            CallResult::Skipped,
            CallResult::Table { version: 2, is_stored: true },
            CallResult::Success,
            CallResult::Table { version: 3, is_stored: false },
            CallResult::Indeterminate,
        ]
    );
}

#[test]
#[should_panic = "step 1 is skipped: its owner has no table"]
fn step_with_no_target_fails_the_test() {
    let mut builder = ScheduleBuilder::default();
    builder.add_call(ClientCall::new_play(A1, Selector::Own(0)));
    builder.assert_passes(&Simulator::default());
}

#[test]
#[should_panic = "they did not race"]
fn race_that_does_not_occur_fails_the_test() {
    let mut builder = ScheduleBuilder::default();
    let table = builder.open_table(A1, Game::Roulette);
    builder.add_race([
        ClientCall::new_play(A1, table),
        ClientCall::new_play(A2, table).with_fault(NetworkFault::RequestLost),
    ]);
    builder.assert_passes(&Simulator::default());
}

#[test]
fn commit_that_hangs_times_out_and_is_applied_once() {
    for transport in [Transport::Direct, Transport::Http] {
        for (fault, is_stored) in [(StoreFault::CommitHangs, false), (StoreFault::AckHangs, true)] {
            let mut builder = ScheduleBuilder::default();
            builder.settings.transport = transport;
            let table = builder.open_table(A1, Game::Roulette);
            let call = builder.add_call(ClientCall::new_play(A1, table).with_fault(fault));
            let run = builder.assert_passes(&Simulator::default());
            assert_eq!(run.get_call_result(call), CallResult::Table { version: 2, is_stored });
            assert_eq!(run.coverage.reached["call_timeout"], 1);
        }
    }
}

/// Two commits hang, and then a third call arrives.
fn build_overload_schedule(concurrent_calls: u8) -> Schedule {
    let mut builder = ScheduleBuilder::default();
    builder.settings.concurrent_calls = Some(concurrent_calls);
    let table = builder.open_table(A1, Game::Roulette);
    for _ in 0..2 {
        builder.add_call(ClientCall::new_play(A1, table).with_fault(StoreFault::CommitHangs));
    }
    builder.add_step(StepKind::Fault(NodeFault::Partition { server: 0, ms: 40 }));
    for _ in 0..2 {
        builder.add_call(ClientCall::new(A1, Operation::Agents { agent: None }));
    }
    builder.build()
}

#[test]
fn calls_are_shed_exactly_above_the_limit() {
    for (limit, other_limit, expected_message) in [(2, 3, "rejected for overload"), (3, 2, "served above the limit")] {
        let mut schedule = build_overload_schedule(limit);
        let run = run_schedule(&schedule);
        assert_eq!((&run.violation, run.coverage.reached.contains_key("load_shed")), (&None, limit == 2));
        // Under the other limit, this history is that of a server whose limit is off by one.
        schedule.settings.concurrent_calls = Some(other_limit);
        let violation = check_invariants(&schedule.settings, &run.history, &run.final_state).unwrap_err();
        assert!(violation.to_string().contains(expected_message), "{violation}");
    }
}

#[test]
fn deadline_fires_once_after_each_fault_in_its_commit() {
    for &fault in DeadlineFault::VARIANTS {
        let mut builder = ScheduleBuilder::default();
        builder.open_table(A1, Game::Roulette);
        builder.add_step(StepKind::Fault(NodeFault::DeadlineCommit { server: 0, ms: 100, fault }));
        builder.add_step(StepKind::Fault(NodeFault::ClockJump { seconds: 86_401 }));
        let reached = builder.assert_passes(&Simulator::default()).coverage.reached;
        assert!(reached.contains_key("deadline_fault") && reached["deadline"] == 1, "{fault:?}: {reached:?}");
    }
}

/// Hides each failed commit from the server, which then does not back off.
struct ErrorAsConflict;

impl StoreInterceptor for ErrorAsConflict {
    async fn apply_commit(&self, store: &Arc<dyn Store>, commit: Commit) -> store::Result<CommitOutcome> {
        Ok(store.apply_commit(commit).await.unwrap_or(CommitOutcome::Conflict))
    }
}

#[test]
fn deadline_retries_without_backoff_violate_liveness() {
    let mut builder = ScheduleBuilder::default();
    builder.open_table(A1, Game::Roulette);
    let fault = DeadlineFault::CommitFails;
    builder.add_step(StepKind::Fault(NodeFault::DeadlineCommit { server: 0, ms: 4_000, fault }));
    builder.add_step(StepKind::Fault(NodeFault::ClockJump { seconds: 86_401 }));
    let schedule = builder.build();
    assert_eq!(run_schedule(&schedule).violation, None);

    let simulator = Simulator::default().with_store(|store| ErrorAsConflict.wrap_store(store));
    let violation = simulator.run_schedule(&schedule).unwrap().violation.unwrap();
    assert!(violation.to_string().contains("its backoff takes at least"), "{violation}");
}

#[test]
fn cached_access_token_expires_after_one_hour() {
    for transport in [Transport::Direct, Transport::Http] {
        let mut builder = ScheduleBuilder::default();
        builder.settings.transport = transport;
        builder.add_step(StepKind::Admin { owner: 0, operation: AdminOperation::ApproveClient });
        let calls = [3_599, 1].map(|seconds| {
            builder.add_step(StepKind::Fault(NodeFault::ClockJump { seconds }));
            builder.add_call(
                ClientCall::new(A1, Operation::Agents { agent: None }).with_defect(RequestDefect::AccessToken),
            )
        });
        let run = builder.assert_passes(&Simulator::default());
        assert_eq!(
            calls.map(|call| run.get_call_result(call)),
            [CallResult::Success, CallResult::Rejected(ErrorCode::Unauthenticated)]
        );
    }
}

#[test]
fn token_that_expires_early_or_late_is_detected() {
    for (skew_ms, other_skew_ms, expected_message) in
        [(1_500, 0, "with a valid token"), (0, 1_500, "expired access token")]
    {
        let mut builder = ScheduleBuilder::default();
        (builder.settings.servers, builder.settings.skew_ms) = (2, skew_ms);
        builder.add_step(StepKind::Admin { owner: 0, operation: AdminOperation::ApproveClient });
        builder.add_step(StepKind::Fault(NodeFault::ClockJump { seconds: 3_599 }));
        let call = ClientCall::new(A1, Operation::Agents { agent: None }).with_defect(RequestDefect::AccessToken);
        builder.add_call(ClientCall { server: 1, ..call });
        // Under the other skew, this history is that of a server whose tokens' lifetime is off by 1.5 s.
        let settings = ScheduleSettings { skew_ms: other_skew_ms, ..builder.settings.clone() };
        let run = builder.assert_passes(&Simulator::default());
        let violation = check_invariants(&settings, &run.history, &run.final_state).unwrap_err();
        assert!(violation.to_string().contains(expected_message), "{violation}");
    }
}

#[test]
fn call_that_times_out_early_or_late_is_detected() {
    let mut builder = ScheduleBuilder::default();
    let table = builder.open_table(A1, Game::Roulette);
    builder.add_call(ClientCall::new_play(A1, table).with_fault(StoreFault::CommitHangs));
    let mut schedule = builder.build();
    schedule.steps[1].after_ms = Some(200);
    for (arrival_ms, expected_message) in [(300, "no fault explains it"), (100, "after its timeout")] {
        let mut run = run_schedule(&schedule);
        assert_eq!(run.violation, None);
        run.history.deliveries[1].arrived_at.ms = arrival_ms;
        let violation = check_invariants(&schedule.settings, &run.history, &run.final_state).unwrap_err();
        assert!(violation.to_string().contains(expected_message), "{violation}");
    }
}
