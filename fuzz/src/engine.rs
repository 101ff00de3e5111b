//! Runs the shared property checks on playthroughs of every game at every seat count, and compares playouts of whole
//! tables with the reference model.

#[path = "../../tests/reference/differential/mod.rs"]
mod differential;
#[path = "../../tests/games/properties.rs"]
pub mod properties;

use arbitrary::{Arbitrary, Unstructured};

use properties::Playthrough;

/// A playout compares every observer's view at each step, so a longer one reduces throughput too much.
const MAX_PLAYOUT_BYTES: usize = 1024;

/// Decodes `bytes` twice: as a playthrough, and as a playout of the same game.
pub fn check_input(bytes: &[u8]) {
    if let Ok(playthrough) = Playthrough::arbitrary_take_rest(Unstructured::new(bytes)) {
        properties::check_playthrough(&playthrough);
        differential::check_playout(playthrough.game, &bytes[..bytes.len().min(MAX_PLAYOUT_BYTES)]);
    }
}
