//! Checks that no modified record verifies, and that no file makes a parser hang or allocate without bound.

#![no_main]

#[cfg(not(madsim))]
mod stub;
#[cfg(madsim)]
mod text;

#[cfg(madsim)]
text::define_target!(record, attempt_count = 1);
