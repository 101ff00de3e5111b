//! Checks that the tools accept exactly the input that their schemas describe, and that an error changes no state.

#![no_main]

#[cfg(not(madsim))]
mod stub;
#[cfg(madsim)]
mod text;

#[cfg(madsim)]
text::define_target!(schema, attempt_count = 1);
