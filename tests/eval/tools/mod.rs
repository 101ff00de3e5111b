//! `redeal eval --tools`. These tests need Node.js, and most install packages into `target/ci`.

mod effects;
mod fixture;
mod inputs;
mod transparency;
