//! The three timelines of a run: the full trace, the page's, and the brief one in a failure report.

use super::rows::{WORKLOAD_END_TEXT, build_rows, list_lanes};
use crate::harness::report::{RowKind, RowShape, Timeline, TimelineRow};
use crate::sim::history::HistoryEvent;
use crate::sim::{RunResult, ScheduleSettings};

const MAX_TIMED_OUT_ROWS: usize = 30;

/// Builds a timeline with every event.
pub fn build_trace(run: &RunResult, settings: &ScheduleSettings) -> Timeline {
    Timeline { lanes: list_lanes(), rows: build_rows(run, settings, run.history.events.iter()) }
}

pub(super) fn build_page_timeline(run: &RunResult, settings: &ScheduleSettings) -> Timeline {
    let mut timeline = build_trace(run, settings);
    let omitted_count = truncate_after_violation(&mut timeline);
    if omitted_count > 0 {
        let text = format!("{omitted_count} rows are omitted: the final reads and timeouts");
        timeline.rows.push(TimelineRow::new("", RowShape::Banner, RowKind::Elision, text));
    }
    timeline.collapse_repeats()
}

/// Omits the loads.
pub(super) fn build_brief_timeline(run: &RunResult, settings: &ScheduleSettings) -> Timeline {
    let events = run.history.events.iter().filter(|(_, event)| !matches!(event, HistoryEvent::Loaded { .. }));
    let mut timeline = Timeline { lanes: list_lanes(), rows: build_rows(run, settings, events) };
    truncate_after_violation(&mut timeline);
    // A run that timed out is not shrunk, and hung at its end.
    let omitted_count = if run.has_timed_out { timeline.rows.len().saturating_sub(MAX_TIMED_OUT_ROWS) } else { 0 };
    if omitted_count > 0 {
        let text = format!("{omitted_count} rows are omitted; --trace prints them");
        timeline.rows.splice(..omitted_count, [TimelineRow::new("", RowShape::Banner, RowKind::Elision, text)]);
    }
    timeline.collapse_repeats()
}

/// Removes the rows that follow both the workload and the last cited row, if there is one. Returns their number.
fn truncate_after_violation(timeline: &mut Timeline) -> usize {
    let Some(last_cited_index) = timeline.rows.iter().rposition(|row| row.citation.is_some()) else { return 0 };
    let workload_length = timeline.rows.iter().position(|row| row.text == WORKLOAD_END_TEXT);
    timeline.rows.drain(workload_length.unwrap_or(timeline.rows.len()).max(last_cited_index + 1)..).len()
}
