//! Structure-aware mutation of text inputs.
//!
//! Most byte-level mutations of JSON only produce syntax errors. These mutators change its values, so inputs
//! can stay text, which is readable and keeps its meaning when the code changes.

use arbitrary::{Result, Unstructured};
use redeal::entropy::{Entropy, SeededEntropy};

/// A function that derives a new input from an existing one. It fails on an input that it cannot parse.
pub type Mutator = fn(&[u8], &mut Unstructured<'_>) -> Result<Vec<u8>>;

/// Applies the mutation that `seed` selects to `input`. Returns `None` if `mutator` fails or its output
/// exceeds `max_size`, and for one seed in four, so that libFuzzer's mutator and dictionary are also used.
pub fn apply_mutator(mutator: Mutator, input: &[u8], max_size: usize, seed: u32) -> Option<Vec<u8>> {
    if seed.is_multiple_of(4) {
        return None;
    }
    let mut choices = [0; 512];
    SeededEntropy::new(seed.to_le_bytes()).fill_bytes(&mut choices);
    mutator(input, &mut Unstructured::new(&choices)).ok().filter(|output| output.len() <= max_size)
}
