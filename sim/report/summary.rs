//! The text summary of a sweep's coverage.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use indicatif::HumanCount;

use crate::sim::{CoverageCounters, FailureGroup, SweepResult};
use crate::terminal::format_count;

const LINE_WIDTH: usize = 100;

pub struct SweepSummary<'a>(pub &'a SweepResult);

impl Display for SweepSummary<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let SweepResult { coverage, trace_hash, failures, interrupted_seeds, .. } = self.0;
        let CoverageCounters { schedules, requests, accepted, faults, reached, skipped_steps, operations } = coverage;
        let status_text = if failures.is_empty() && interrupted_seeds.is_empty() && *schedules > 0 {
            " Every invariant held."
        } else {
            ""
        };
        let [schedules, requests, accepted, skipped] = [
            (schedules, "fault schedule"),
            (requests, "request"),
            (accepted, "accepted mutation"),
            (skipped_steps, "skipped step"),
        ]
        .map(|(&count, noun)| format_count(count, noun));
        writeln!(f, "Ran {schedules}: {requests}, {accepted}, {skipped}.{status_text}")?;
        write_counts(f, "Calls", &operations.tools.iter().map(|(name, counts)| (*name, counts.calls)).collect())?;
        write_counts(f, "Faults", faults)?;
        write_counts(f, "Reached", reached)?;
        for FailureGroup { invariant, count, .. } in failures {
            writeln!(f, "Failed   {invariant} {}", HumanCount(*count))?;
        }
        write!(f, "Trace    {trace_hash}")
    }
}

fn write_counts(f: &mut Formatter<'_>, title: &str, counts: &BTreeMap<&str, u64>) -> fmt::Result {
    let mut line = format!("{title:<8}");
    let mut nonzero_counts = counts.iter().filter(|(_, count)| **count > 0).peekable();
    while let Some((name, count)) = nonzero_counts.next() {
        let item = format!(" {name} {}{}", HumanCount(*count), if nonzero_counts.peek().is_some() { ";" } else { "" });
        if line.len() + item.len() > LINE_WIDTH {
            writeln!(f, "{}", std::mem::replace(&mut line, " ".repeat(8)))?;
        }
        line += &item;
    }
    if line.trim_end() == title { Ok(()) } else { writeln!(f, "{line}") }
}
