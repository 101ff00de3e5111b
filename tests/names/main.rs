//! Pins the external names that serde, strum and clap derive from Rust identifiers, so that renaming an
//! identifier cannot change a wire format, a stored format or an option unnoticed.
//!
//! The simulator's and the evaluator's file formats are pinned in `tests/sim` and `tests/eval`.

#[cfg(madsim)]
mod command_line;
mod derived;
mod stored;
