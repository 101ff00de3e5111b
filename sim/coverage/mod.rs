//! Coverage counters: requests, injected faults, and the rare code paths that were reached.

mod rounds;

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::Serialize;
use strum::{VariantArray, VariantNames};

use self::rounds::ROUND_COVERAGE_POINTS;
use super::fault::{NodeFault, RequestFault};
use super::final_state::FinalState;
use super::history::{Delivery, History, HistoryEvent};
use super::operation_coverage::OperationCoverage;
use super::parsed_response::ParsedResponse;
use super::schedule::Schedule;
use crate::error::ErrorCode;
use crate::games::{Action, CloseReason, Event as GameEvent};
use crate::store::CommitGuard;
use crate::table::{Actor, Entry, Move};

type Counts = BTreeMap<&'static str, u64>;
type CoveragePoint<T> = (&'static str, fn(&T) -> bool);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct CoverageCounters {
    pub schedules: u64,
    /// Calls that reached a server, excluding those of alternate deals.
    pub requests: u64,
    /// Mutations that were applied.
    pub accepted: u64,
    pub faults: Counts,
    pub reached: Counts,
    /// Calls that had no target, and races in which the calls did not overlap.
    pub skipped_steps: u64,
    #[serde(flatten)]
    pub operations: OperationCoverage,
}

/// Coverage points that are detected in one log entry.
const LOG_COVERAGE_POINTS: [CoveragePoint<Entry>; 15] = [
    ("deadline", |entry| entry.actor == Actor::Clock),
    ("deadline_unseats", |entry| {
        entry.actor == Actor::Clock && contains_event(entry, |event| matches!(event, GameEvent::Left { .. }))
    }),
    ("deadline_stands", |entry| {
        entry.actor == Actor::Clock && contains_event(entry, |event| matches!(event, GameEvent::Stood { .. }))
    }),
    ("house_bot_move", |entry| matches!(entry.actor, Actor::HouseBot { .. })),
    ("showdown", |entry| contains_event(entry, |event| matches!(event, GameEvent::Shown { .. }))),
    ("side_pot", |entry| contains_event(entry, |event| matches!(event, GameEvent::PotWon { pot: 1, .. }))),
    ("split_hand", |entry| contains_event(entry, |event| matches!(event, GameEvent::Split { .. }))),
    ("max_stake", |entry| {
        contains_event(entry, |event| matches!(event, GameEvent::Staked { amount } if amount.get() == 500))
    }),
    ("max_bet_count", |entry| matches!(&entry.action, Move::Action(Action::Spin { bets }) if bets.len() == 200)),
    ("closed_rounds_played", |entry| has_close_reason(entry, CloseReason::RoundsPlayed)),
    ("closed_on_request", |entry| has_close_reason(entry, CloseReason::Requested)),
    ("closed_idle", |entry| has_close_reason(entry, CloseReason::Idle)),
    ("closed_never_started", |entry| has_close_reason(entry, CloseReason::NeverStarted)),
    ("closed_no_agent_left", |entry| has_close_reason(entry, CloseReason::NoAgentLeft)),
    ("closed_one_seat_left", |entry| has_close_reason(entry, CloseReason::OneSeatLeft)),
];

/// Coverage points that are detected in one history event.
const HISTORY_COVERAGE_POINTS: [CoveragePoint<HistoryEvent>; 9] = [
    ("cache_hit", |event| matches!(event, HistoryEvent::Committed { written: true, is_from_cache: true, .. })),
    ("commit_conflict", |event| matches!(event, HistoryEvent::Committed { written: false, receipt: true, .. })),
    ("deadline_fault", |event| matches!(event, HistoryEvent::DeadlineFault { .. })),
    ("deadline_race", |event| matches!(event, HistoryEvent::Committed { written: false, receipt: false, .. })),
    ("indeterminate_after_workload", |event| matches!(event, HistoryEvent::FaultsHealed { indeterminate_count: 1.. })),
    ("stale_cached_agent", |event| is_stale_cache_conflict(event, CommitGuard::AgentEnabled)),
    ("stale_cached_balance", |event| is_stale_cache_conflict(event, CommitGuard::Balance)),
    ("stale_cached_table", |event| is_stale_cache_conflict(event, CommitGuard::Version)),
    ("token_revoked", |event| matches!(event, HistoryEvent::Revoked { .. })),
];

fn is_stale_cache_conflict(event: &HistoryEvent, guard: CommitGuard) -> bool {
    matches!(*event, HistoryEvent::Committed { is_from_cache: true, failing_guard, .. } if failing_guard == Some(guard))
}

const OTHER_COVERAGE_POINTS: [&str; 15] = [
    "access_token_accepted",
    "access_token_expired",
    "alternate_deal",
    "batched_commit",
    "batched_load",
    "call_timeout",
    "clock_skew",
    "duplicate_race",
    "empty_ranked_account",
    "http_spectator",
    "load_shed",
    "stored_response",
    "stored_response_after_restart",
    "wait_ended_by_update",
    "waiting_read_limit",
];

impl CoverageCounters {
    /// Returns counters that contain every name, with a count of zero.
    pub fn with_all_names() -> Self {
        let codes = ErrorCode::VARIANTS.iter().map(<&str>::from);
        let point_names = LOG_COVERAGE_POINTS
            .iter()
            .map(|point| point.0)
            .chain(HISTORY_COVERAGE_POINTS.iter().map(|point| point.0))
            .chain(ROUND_COVERAGE_POINTS.iter().map(|point| point.0))
            .chain(OTHER_COVERAGE_POINTS);
        let faults =
            RequestFault::iter_names().chain(NodeFault::VARIANTS.iter().copied()).map(|name| (name, 0)).collect();
        Self {
            faults,
            reached: point_names.chain(codes).map(|name| (name, 0)).collect(),
            operations: OperationCoverage::with_all_names(),
            ..Self::default()
        }
    }

    /// Describes what a sweep should have exercised and did not.
    pub fn list_missed(&self) -> Vec<String> {
        let list_zeros = |counts: &Counts, describe: fn(&str) -> String| {
            Vec::from_iter(counts.iter().filter(|(_, count)| **count == 0).map(|(name, _)| describe(name)))
        };
        let shortfalls = [
            (self.requests < 100 * self.schedules, "the schedules average fewer than 100 requests"),
            (self.accepted * 4 < self.requests, "fewer than 25% of requests are accepted mutations"),
        ];
        [
            self.operations.list_missed(),
            list_zeros(&self.faults, |name| format!("the fault {name} was never injected")),
            list_zeros(&self.reached, |name| format!("{name} was never reached")),
            shortfalls.into_iter().filter(|(is_short, _)| *is_short).map(|(_, text)| text.into()).collect(),
        ]
        .concat()
    }

    pub fn from_run(schedule: &Schedule, history: &History, final_state: &FinalState) -> Self {
        let mut coverage = Self {
            schedules: 1,
            requests: history.deliveries.len() as u64,
            skipped_steps: history.iter_skipped_steps().count() as u64,
            operations: OperationCoverage::from_history(history),
            ..Self::default()
        };
        coverage.add_reached("clock_skew", (schedule.settings.max_skew_ms() > 0).into());
        for entry in final_state.tables.values().flat_map(|stored| &stored.log) {
            coverage.accepted += u64::from(matches!(entry.actor, Actor::Agent { .. }));
            LOG_COVERAGE_POINTS
                .iter()
                .filter(|(_, is_reached)| is_reached(entry))
                .for_each(|(name, _)| coverage.add_reached(name, 1));
        }
        for stored in final_state.tables.values() {
            rounds::list_reached_points(&stored.log).into_iter().for_each(|name| coverage.add_reached(name, 1));
        }
        let agents = final_state.owners.iter().flat_map(|owner| &owner.agents);
        coverage
            .add_reached("empty_ranked_account", agents.filter(|agent| agent.ranked_balance.get() == 0).count() as u64);
        let (mut restarts, mut are_faults_healed) = (Vec::new(), false);
        for (time, event) in &history.events {
            HISTORY_COVERAGE_POINTS
                .iter()
                .filter(|(_, is_reached)| is_reached(event))
                .for_each(|(name, _)| coverage.add_reached(name, 1));
            match event {
                HistoryEvent::RequestFault { fault, .. } => *coverage.faults.entry(fault.name()).or_default() += 1,
                HistoryEvent::NodeFault(fault) if !are_faults_healed => {
                    *coverage.faults.entry(fault.into()).or_default() += 1
                }
                HistoryEvent::Restarted { server } => restarts.push((*time, *server)),
                HistoryEvent::FaultsHealed { .. } => are_faults_healed = true,
                _ => {}
            }
        }
        for (delivery, response) in history.iter_responses() {
            let invocation = &delivery.invocation;
            if let Some(code) = response.parsed.error() {
                let is_waiting_read_limit =
                    code == ErrorCode::RateLimited && schedule.settings.calls_per_second.is_none();
                coverage.add_reached(code.into(), 1);
                let is_expired = code == ErrorCode::Unauthenticated && invocation.has_access_token();
                coverage.add_reached("access_token_expired", is_expired.into());
                coverage.add_reached("call_timeout", delivery.has_timed_out().into());
                coverage.add_reached("load_shed", delivery.is_shed().into());
                coverage.add_reached("waiting_read_limit", is_waiting_read_limit.into());
                continue;
            }
            let is_http_spectator = matches!(response.parsed, ParsedResponse::Spectated(None));
            let is_woken_early = (10..invocation.wait_duration().as_millis() as u64)
                .contains(&(response.time.ms - delivery.arrived_at.ms));
            coverage.add_reached("access_token_accepted", invocation.has_access_token().into());
            coverage.add_reached("http_spectator", is_http_spectator.into());
            coverage.add_reached("wait_ended_by_update", is_woken_early.into());
            if response.tool_response.is_stored {
                let other_deliveries = || {
                    history
                        .deliveries
                        .iter()
                        .filter(|other| other.invocation.id == invocation.id && other.id != delivery.id)
                };
                let is_concurrent = |other: &Delivery| other.arrived_at.ms.abs_diff(delivery.arrived_at.ms) <= 1;
                let precedes_restart = |other: &Delivery| {
                    restarts.iter().any(|&(time, server)| {
                        server == delivery.server && other.arrived_at < time && time < delivery.arrived_at
                    })
                };
                coverage.add_reached("stored_response", 1);
                coverage.add_reached("duplicate_race", other_deliveries().any(is_concurrent).into());
                coverage.add_reached("stored_response_after_restart", other_deliveries().any(precedes_restart).into());
            }
        }
        coverage
    }

    pub(super) fn add_reached(&mut self, point: &'static str, count: u64) {
        if count > 0 {
            *self.reached.entry(point).or_default() += count;
        }
    }
}

impl AddAssign<&Self> for CoverageCounters {
    fn add_assign(&mut self, other: &Self) {
        self.schedules += other.schedules;
        self.requests += other.requests;
        self.accepted += other.accepted;
        self.skipped_steps += other.skipped_steps;
        self.operations += &other.operations;
        other.faults.iter().for_each(|(name, count)| *self.faults.entry(name).or_default() += count);
        other.reached.iter().for_each(|(name, count)| self.add_reached(name, *count));
    }
}

fn contains_event(entry: &Entry, predicate: fn(&GameEvent) -> bool) -> bool {
    entry.events.iter().any(predicate)
}

fn has_close_reason(entry: &Entry, reason: CloseReason) -> bool {
    entry.events.last() == Some(&GameEvent::Closed { reason })
}
