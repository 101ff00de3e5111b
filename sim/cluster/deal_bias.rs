//! An entropy source that makes rare cards common.
//!
//! It only selects among ordinary deal seeds, so every table still replays from its seed.

use crate::entropy::Entropy;
use crate::games::{Card, DealSeed, Shoe};
use crate::sim::schedule::DealBias;

/// About one seed in 200 has each bias. The search is bounded so that it ends even if the shuffle has a bug.
const MAX_CANDIDATE_COUNT: usize = 2_000;
const DECK_SIZE: u16 = 52;

pub(super) struct BiasedEntropy<E> {
    pub source: E,
    pub bias: Option<DealBias>,
}

impl<E: Entropy> Entropy for BiasedEntropy<E> {
    fn fill_bytes(&self, bytes: &mut [u8]) {
        self.source.fill_bytes(bytes);
    }

    fn generate_deal_seed(&self) -> DealSeed {
        let generate_seed = || self.source.generate_deal_seed();
        let mut candidates = std::iter::repeat_with(generate_seed).take(MAX_CANDIDATE_COUNT);
        self.bias.and_then(|bias| candidates.find(|seed| has_bias(seed, bias))).unwrap_or_else(generate_seed)
    }
}

/// The sizes and positions are those of "From seed to cards" in `docs/games.md`.
fn has_bias(seed: &DealSeed, bias: DealBias) -> bool {
    let (shoe_size, equal_rank_positions) = match bias {
        DealBias::Splits => (6 * DECK_SIZE, [(0, 2), (0, 4)]),
        DealBias::Ties => (DECK_SIZE, [(0, 2), (1, 3)]),
    };
    let mut shoe = seed.create_shoe(1);
    let mut draw_rank = |position| Card::from_index(shoe.draw_item(shoe_size, position) % DECK_SIZE).rank();
    equal_rank_positions.into_iter().all(|(left, right)| draw_rank(left) == draw_rank(right))
}
