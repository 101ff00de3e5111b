//! Derives a table's shuffles and its house bots' random words from its deal seed.
//!
//! Published records must replay in every future release, so this derivation must never change. It therefore
//! uses only SHA-256 and raw ChaCha20 output, and no library's shuffling or sampling algorithm.

use std::fmt;
use std::sync::Arc;

use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Shoe;

/// A domain separator. Without it the key would equal the commitment, which is public when the table opens.
const KEY_PREFIX: &str = "redeal/deal-key/1:";

/// The high 32 bits of a ChaCha20 stream id. The round number is the low 32 bits.
#[derive(Clone, Copy)]
enum RngStream {
    Cards = 0,
    HouseBots = 1,
    Index = 2,
}

/// The string that determines all of a table's randomness. It is secret until the table closes, so it
/// implements neither `Display` nor `JsonSchema`, and is serialized for storage only.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct DealSeed(Arc<str>);

impl DealSeed {
    /// Creates a seed from `text` that a client chose or that a closed table revealed.
    pub fn from_text(text: &str) -> Self {
        Self(text.into())
    }

    /// Creates a seed whose text is `entropy` as 64 hex digits.
    pub fn from_entropy(entropy: [u8; 32]) -> Self {
        Self(const_hex::encode(entropy).into())
    }

    /// Returns the secret text of the seed.
    pub fn expose_secret(&self) -> &str {
        &self.0
    }

    /// The commitment that a table publishes when it opens: `sha256:` and the hex hash of the seed's text.
    pub fn commitment(&self) -> String {
        format!("sha256:{}", const_hex::encode(Sha256::digest(self.expose_secret())))
    }

    /// Creates the shoe for `round`. The shuffle is computed lazily, on the first draw.
    pub fn create_shoe(&self, round: u32) -> SeededShoe {
        SeededShoe { seed: self.clone(), round, shuffle: None }
    }

    /// Returns the word at `index` in the house bots' stream for `round`, which is independent of the shuffle.
    pub fn get_bot_random_word(&self, round: u32, index: u64) -> u32 {
        let mut rng = self.create_rng(RngStream::HouseBots, round);
        rng.set_word_pos(index.into());
        rng.next_u32()
    }

    fn create_rng(&self, stream: RngStream, round: u32) -> ChaCha20Rng {
        let key = Sha256::new_with_prefix(KEY_PREFIX).chain_update(self.expose_secret());
        let mut rng = ChaCha20Rng::from_seed(key.finalize().into());
        rng.set_stream((stream as u64) << 32 | u64::from(round));
        rng
    }
}

impl fmt::Debug for DealSeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("DealSeed(<redacted>)")
    }
}

/// The shuffle that a deal seed determines for one round.
#[derive(Clone)]
pub struct SeededShoe {
    seed: DealSeed,
    round: u32,
    shuffle: Option<Shuffle>,
}

impl Shoe for SeededShoe {
    fn draw_item(&mut self, size: u16, position: u16) -> u16 {
        assert!(position < size, "position {position} is out of range for a shoe of size {size}");
        let shuffle = match &mut self.shuffle {
            Some(shuffle) if shuffle.items.len() == usize::from(size) => shuffle,
            other => other.insert(Shuffle {
                rng: self.seed.create_rng(RngStream::Cards, self.round),
                items: (0..size).collect(),
                shuffled_count: 0,
            }),
        };
        shuffle.get_item(position.into())
    }

    fn draw_index(&mut self, count: u16) -> u16 {
        let mut rng = self.seed.create_rng(RngStream::Index, self.round);
        sample_below(count.into(), || rng.next_u32()) as u16
    }
}

impl fmt::Debug for SeededShoe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SeededShoe(round {})", self.round)
    }
}

/// A lazy forward Fisher-Yates shuffle, computed only up to the highest position read.
#[derive(Clone)]
struct Shuffle {
    rng: ChaCha20Rng,
    items: Vec<u16>,
    shuffled_count: usize,
}

impl Shuffle {
    fn get_item(&mut self, position: usize) -> u16 {
        while self.shuffled_count <= position {
            let remaining_count = (self.items.len() - self.shuffled_count) as u32;
            let offset = sample_below(remaining_count, || self.rng.next_u32());
            self.items.swap(self.shuffled_count, self.shuffled_count + offset as usize);
            self.shuffled_count += 1;
        }
        self.items[position]
    }
}

/// Returns a uniform integer below `bound` by rejection sampling. Words in the last, incomplete block of
/// `bound` values would cause modulo bias, so they are rejected.
fn sample_below(bound: u32, mut next_word: impl FnMut() -> u32) -> u32 {
    loop {
        let word = next_word();
        let number = word % bound;
        if (word - number).checked_add(bound - 1).is_some() {
            return number;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::sample_below;

    // No known seed produces these words, so this cannot be tested through the public interface.
    #[test]
    fn sample_below_rejects_only_words_that_cause_modulo_bias() {
        let draw = |bound, words: &[u32]| {
            let mut words = words.iter();
            sample_below(bound, || *words.next().unwrap())
        };
        // 2^32 % 37 is 7, and 2^32 % 32 is 0.
        assert_eq!(draw(37, &[u32::MAX, u32::MAX - 6, 5]), 5);
        assert_eq!(draw(37, &[u32::MAX - 7]), 36);
        assert_eq!(draw(32, &[u32::MAX]), 31);
    }
}
