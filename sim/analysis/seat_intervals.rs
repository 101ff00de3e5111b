//! Seat occupancy intervals, derived from the accepted requests and the public log.

use super::KeyOutcome;
use crate::games::{Event, Seat};
use crate::ids::TableId;
use crate::sim::final_state::FinalState;
use crate::table::Actor;

pub(in crate::sim) struct SeatInterval<'a> {
    pub table: TableId,
    pub seat: Seat,
    pub owner: usize,
    /// The owner's index, and the agent's index among that owner's agents.
    pub agent: (usize, usize),
    /// The outcome of the request that took the seat.
    pub outcome: KeyOutcome<'a>,
    pub start_version: u64,
    /// The version at which the agent left the seat.
    pub leave_version: Option<u64>,
    /// The version at which the seat stopped counting toward the owner's open tables.
    pub end_version: Option<u64>,
}

pub(super) fn collect_seat_intervals<'a, 'v>(
    key_outcomes: impl Iterator<Item = &'v KeyOutcome<'a>>,
    final_state: &FinalState,
) -> Vec<SeatInterval<'a>>
where
    'a: 'v,
{
    let build_interval = |outcome: &KeyOutcome<'a>| {
        let agent = final_state.find_agent(outcome.fields().agent?.parse().ok()?)?;
        let (table, [entry, ..]) = outcome.effect? else { return None };
        let Actor::Agent { seat } = entry.actor else { return None };
        let find_first_version = |predicate: &dyn Fn(&Event) -> bool| {
            let mut later_entries =
                final_state.get_log(table).iter().skip_while(|later_entry| later_entry.version < entry.version);
            later_entries
                .find(|later_entry| later_entry.events.iter().any(predicate))
                .map(|later_entry| later_entry.version)
        };
        let leave_version = find_first_version(&|event| *event == Event::Left { seat });
        let end_version = leave_version.or_else(|| find_first_version(&|event| matches!(event, Event::Closed { .. })));
        Some(SeatInterval {
            table,
            seat,
            owner: outcome.owner(),
            agent,
            outcome: *outcome,
            start_version: entry.version,
            leave_version,
            end_version,
        })
    };
    key_outcomes.filter_map(build_interval).collect()
}

impl SeatInterval<'_> {
    pub fn is_held_at(&self, version: u64) -> bool {
        self.start_version <= version && self.leave_version.is_none_or(|leave_version| version < leave_version)
    }

    pub fn is_open_at(&self, version: u64) -> bool {
        self.start_version <= version && self.end_version.is_none_or(|end_version| version < end_version)
    }
}
