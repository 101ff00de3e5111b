//! Checks the shared game properties and the reference model on arbitrary actions, legal or not, in any game at any
//! seat count.

#![no_main]

#[cfg(not(madsim))]
mod stub;

#[cfg(madsim)]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| redeal_fuzz::engine::check_input(bytes));
