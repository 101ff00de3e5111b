//! Plays one table in the engine and in the reference model, and compares them at every step.
//!
//! The `engine` fuzz target includes this directory too.

mod generator;
mod knowledge;
// Compiled here, and not imported from `redeal::sim`, so that it needs no madsim and cannot import from the crate.
#[allow(dead_code, unused_imports, reason = "the simulator uses other parts of the model's interface")]
#[path = "../../../sim/reference/mod.rs"]
pub mod model;
mod table_pair;

use arbitrary::{Result, Unstructured};
use redeal::games::Game;

use self::generator::{MoveGenerator, generate_probe, generate_ranked_balance, generate_terms};
use self::model::{ModelAction, ModelActor, ModelStatus};
use self::table_pair::TablePair;

/// The number of moves before each step that are compared and then discarded.
const PROBES_PER_STEP: usize = 3;

/// Plays a table of `game` with moves, legal or not, that are decoded from `bytes`, and then with timeouts until it
/// closes. Returns the JSON of each log entry and of each rejection's code.
///
/// # Panics
///
/// If the engine and the model differ.
pub fn check_playout(game: Game, bytes: &[u8]) -> Vec<String> {
    run_playout(game, &mut Unstructured::new(bytes)).expect("exhausted input decodes to default values")
}

fn run_playout(game: Game, input: &mut Unstructured<'_>) -> Result<Vec<String>> {
    let (terms, seed) = (generate_terms(game, input)?, input.arbitrary::<u32>()?.to_string());
    let generator = MoveGenerator::new(input)?;
    let mut pair = TablePair::open(terms, &seed);
    let mut is_closed = false;
    while !is_closed {
        is_closed = pair.model().status() == ModelStatus::Closed;
        let ranked_balance = generate_ranked_balance(input)?;
        pair.compare_views(ranked_balance);
        for _ in 0..PROBES_PER_STEP {
            let (actor, action) = generate_probe(pair.model(), ranked_balance, input)?;
            pair.probe_move(actor, &action, ranked_balance);
        }
        let (actor, action) = if input.is_empty() {
            (ModelActor::Clock, ModelAction::Timeout)
        } else {
            generator.generate_move(pair.model(), ranked_balance, input)?
        };
        pair.commit_move(actor, &action, ranked_balance);
    }
    Ok(pair.into_trace())
}
