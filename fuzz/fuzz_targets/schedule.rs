//! Checks that no schedule of calls and faults violates a simulator invariant.

#![no_main]

#[cfg(not(madsim))]
mod stub;
#[cfg(madsim)]
mod text;

// A file that does not parse never reaches the simulator, so `attempt_count` is high to make byte-level
// mutation rare.
#[cfg(madsim)]
text::define_target!(schedule, attempt_count = 16);
