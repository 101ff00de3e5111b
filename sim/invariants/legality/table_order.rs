//! Checks a list of tables that is sorted newest first, and limited in length.
//!
//! A table's timestamp is from its server's clock when the change was decided, so only its bounds are known.

use std::ops::RangeInclusive;

use crate::ids::TableId;
use crate::sim::analysis::{CheckerContext, find_commit_ending_at};
use crate::sim::history::{CLOCK_ROUNDING_MS, HistoryEvent};

/// A table that matches a list's filter.
pub(super) struct ListCandidate {
    pub table: TableId,
    creator: Option<usize>,
    /// The bounds of the timestamp by which the list is sorted.
    time_range: RangeInclusive<u64>,
    /// Whether the list may omit the table although it has room, since its filter may not match.
    pub is_optional: bool,
}

#[derive(Clone, Copy)]
pub(super) struct ListLimits {
    pub total: usize,
    pub per_creator: usize,
}

impl ListCandidate {
    /// The table's timestamp is that of the commit that ended at `version`.
    pub fn new(context: &CheckerContext<'_>, table: TableId, version: u64) -> Self {
        let commit = find_commit_ending_at(context.get_log(table), version).unwrap_or_default();
        let base_version = version - commit.len() as u64;
        let creator = context.find_creator(table);
        let find_load_ms = || {
            let loaded_table = Some((table, base_version));
            let is_load =
                |event: &HistoryEvent| matches!(event, HistoryEvent::Loaded { table, .. } if *table == loaded_table);
            context.history.events.iter().find(|(_, event)| is_load(event)).map(|(time, _)| time.clock_ms)
        };
        let earliest_ms = match creator {
            Some(creator) if base_version == 0 => creator.outcome.first_arrived_at.clock_ms,
            // A cached table is available from its own commit.
            _ if context.settings.table_cache => {
                context.version_bounds.find_commit_time(table, base_version).map_or(0, |time| time.clock_ms)
            }
            _ => find_load_ms().unwrap_or(0),
        };
        let committed_ms =
            context.version_bounds.find_commit_time(table, version).map_or(u64::MAX / 2, |time| time.clock_ms);
        let latest_ms = committed_ms + context.settings.max_skew_ms() + CLOCK_ROUNDING_MS;
        Self {
            table,
            creator: creator.map(|creator| creator.owner),
            time_range: earliest_ms..=latest_ms,
            is_optional: false,
        }
    }

    pub fn may_precede(&self, other: &Self) -> bool {
        self.time_range.end() >= other.time_range.start()
    }
}

/// Whether `listed` can be the newest of `candidates`, within `limits`.
pub(super) fn is_newest_first(listed: &[TableId], candidates: &[ListCandidate], limits: ListLimits) -> bool {
    let find_candidate = |&table: &TableId| candidates.iter().find(|candidate| candidate.table == table);
    let Some(items) = listed.iter().map(find_candidate).collect::<Option<Vec<_>>>() else { return false };
    let iter_same_creator = |candidate: &ListCandidate| {
        let creator = candidate.creator;
        items.iter().filter(move |item| item.creator == creator)
    };
    let is_sorted = items.iter().enumerate().all(|(index, item)| {
        items[index + 1..].iter().all(|later_item| later_item.table != item.table && item.may_precede(later_item))
    });
    let is_within_limits =
        items.len() <= limits.total && items.iter().all(|item| iter_same_creator(item).count() <= limits.per_creator);
    let may_be_omitted = |candidate: &ListCandidate| {
        let count_newer =
            |items: &mut dyn Iterator<Item = &&ListCandidate>| items.filter(|item| item.may_precede(candidate)).count();
        candidate.is_optional
            || count_newer(&mut items.iter()) == limits.total
            || count_newer(&mut iter_same_creator(candidate)) == limits.per_creator
    };
    is_sorted
        && is_within_limits
        && candidates.iter().filter(|candidate| !listed.contains(&candidate.table)).all(may_be_omitted)
}
