//! The intervals in which each agent was disabled.

use crate::sim::history::{EventTime, History, HistoryEvent, VersionSnapshot};
use crate::sim::schedule::{AGENTS_PER_OWNER, AdminOperation};

pub(in crate::sim) struct DisabledIntervals<'a>(pub Vec<DisabledInterval<'a>>);

/// One interval in which an agent was disabled. `until` and `latest` are `None` if the agent was never enabled again.
pub(in crate::sim) struct DisabledInterval<'a> {
    pub agent: (usize, usize),
    /// The agent was certainly disabled between `from` and `until`.
    pub from: (EventTime, &'a VersionSnapshot),
    pub until: Option<(EventTime, &'a VersionSnapshot)>,
    /// The agent was certainly enabled before `earliest` and after `latest`.
    earliest: EventTime,
    latest: Option<EventTime>,
}

impl<'a> DisabledIntervals<'a> {
    pub(super) fn new(history: &'a History) -> Self {
        let (mut intervals, mut disable_started_at) = (Vec::<DisabledInterval>::new(), EventTime::default());
        for &(time, ref event) in &history.events {
            let find_open_interval =
                |agent| intervals.iter().position(|interval| interval.agent == agent && interval.latest.is_none());
            match *event {
                HistoryEvent::AdminStarted { operation: AdminOperation::Disable { .. }, .. } => {
                    disable_started_at = time
                }
                HistoryEvent::AgentToggled { agent, enabled, ref version_snapshot } => {
                    let agent = (version_snapshot.owner, agent % usize::from(AGENTS_PER_OWNER));
                    match (find_open_interval(agent), enabled) {
                        (None, false) => {
                            intervals.push(DisabledInterval {
                                agent,
                                from: (time, version_snapshot),
                                until: None,
                                earliest: disable_started_at,
                                latest: None,
                            });
                        }
                        (Some(index), true) => intervals[index].until = Some((time, version_snapshot)),
                        _ => {}
                    }
                }
                HistoryEvent::AgentEnabled { owner, agent } => {
                    find_open_interval((owner, agent))
                        .into_iter()
                        .for_each(|index| intervals[index].latest = Some(time));
                }
                _ => {}
            }
        }
        Self(intervals)
    }

    /// Whether `agent` was disabled between `from` and `to`, or `None` if that is indeterminate.
    pub fn is_disabled(&self, agent: (usize, usize), from: EventTime, to: EventTime) -> Option<bool> {
        let mut intervals = self.0.iter().filter(|interval| interval.agent == agent);
        if intervals
            .clone()
            .any(|interval| interval.from.0 < from && interval.until.is_none_or(|(until, _)| to < until))
        {
            return Some(true);
        }
        let overlaps =
            intervals.any(|interval| interval.earliest < to && interval.latest.is_none_or(|latest| from < latest));
        (!overlaps).then_some(false)
    }
}
