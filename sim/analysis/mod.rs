//! The input of the invariant checks: the history, the final state, and indexes derived from them.
//!
//! This module calls neither the arena nor the table code. Where clients cannot know a value exactly, such as the
//! version at which a read was served, it computes the bounds that they can know.

mod disabled_intervals;
mod key_outcomes;
mod ledger;
mod model_trace;
mod seat_intervals;
mod standings;
mod version_bounds;

use std::collections::BTreeMap;

pub(super) use key_outcomes::KeyOutcome;
pub(super) use ledger::{INITIAL_BALANCE, sum_postings, uses_ranked_account};
pub(super) use model_trace::ModelTrace;
pub(super) use seat_intervals::SeatInterval;
pub(super) use standings::compute_standings;

use self::disabled_intervals::DisabledIntervals;
use self::version_bounds::VersionBounds;
use super::final_state::FinalState;
use super::history::{EventTime, History};
use super::schedule::ScheduleSettings;
use crate::ids::TableId;
use crate::table::{Actor, Entry, Move, TableConfig};
use crate::time::Timestamp;

pub(super) struct CheckerContext<'a> {
    pub settings: &'a ScheduleSettings,
    pub history: &'a History,
    pub final_state: &'a FinalState,
    pub is_simulated: bool,
    pub version_bounds: VersionBounds,
    pub disabled_intervals: DisabledIntervals<'a>,
    /// By owner and idempotency key, for each key that got a definite response.
    pub key_outcomes: BTreeMap<(usize, &'a str), KeyOutcome<'a>>,
    pub seat_intervals: Vec<SeatInterval<'a>>,
}

impl<'a> CheckerContext<'a> {
    pub fn new(settings: &'a ScheduleSettings, history: &'a History, final_state: &'a FinalState) -> Self {
        let key_outcomes = key_outcomes::collect_key_outcomes(history, final_state);
        let (version_bounds, disabled_intervals) =
            (VersionBounds::new(history, final_state), DisabledIntervals::new(history));
        Self {
            seat_intervals: seat_intervals::collect_seat_intervals(key_outcomes.values(), final_state),
            settings,
            history,
            final_state,
            is_simulated: history.is_simulated(),
            version_bounds,
            disabled_intervals,
            key_outcomes,
        }
    }

    /// Returns the log of `table`, which is empty if the table is not stored.
    pub fn get_log(&self, table: TableId) -> &'a [Entry] {
        self.final_state.get_log(table)
    }

    /// Returns the entries that `table` certainly had at `time`.
    pub fn get_log_at(&self, table: TableId, time: EventTime) -> &'a [Entry] {
        let log = self.get_log(table);
        &log[..log.len().min(self.version_bounds.get_lower_bound(table, time) as usize)]
    }

    /// Yields one instant for each state that the tables had between `from` and `to`, in a simulated run.
    pub fn iter_instants(&self, from: EventTime, to: EventTime) -> impl Iterator<Item = EventTime> {
        let commit_times = self.history.commits().map(|(time, ..)| time);
        std::iter::once(from)
            .chain(commit_times.skip_while(move |&time| time < from).take_while(move |&time| time < to))
    }

    /// Finds the seat of the owner that opened `table`.
    pub fn find_creator(&self, table: TableId) -> Option<&SeatInterval<'a>> {
        self.seat_intervals
            .iter()
            .find(|seat_interval| seat_interval.table == table && seat_interval.start_version == 1)
    }

    /// Finds the interval in which `owner` held a seat at `version` of `table`.
    pub fn find_seat_interval(&self, table: TableId, owner: usize, version: u64) -> Option<&SeatInterval<'a>> {
        self.seat_intervals.iter().find(|seat_interval| {
            seat_interval.table == table && seat_interval.owner == owner && seat_interval.is_held_at(version)
        })
    }
}

/// Returns the entries of the commit that ended at `version`: one move, and the house bots' moves after it.
pub(super) fn find_commit_ending_at(log: &[Entry], version: u64) -> Option<&[Entry]> {
    let log = log.get(..version as usize)?;
    Some(&log[log.iter().rposition(|entry| !matches!(entry.actor, Actor::HouseBot { .. }))?..])
}

pub(super) fn get_utc_day(time: Timestamp) -> i64 {
    time.0 / (24 * 60 * 60 * 1_000)
}

/// Returns the table configuration in the first entry of `log`.
pub(super) fn get_table_config(log: &[Entry]) -> Option<&TableConfig> {
    if let Move::Open { terms: config, .. } = &log.first()?.action { Some(config) } else { None }
}
