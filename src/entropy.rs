//! Injectable randomness. Only [`SystemEntropy`] reads from the operating system.

use parking_lot::Mutex;
use rand_chacha::ChaCha12Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use crate::digest::Digest;
use crate::games::DealSeed;

/// The source of random bytes for ids, tokens and deal seeds.
pub trait Entropy: Send + Sync {
    fn fill_bytes(&self, bytes: &mut [u8]);

    /// Generates the deal seed of a table whose creator supplied none.
    fn generate_deal_seed(&self) -> DealSeed {
        DealSeed::from_entropy(generate_bytes(self))
    }
}

pub fn generate_bytes<const N: usize>(entropy: &(impl Entropy + ?Sized)) -> [u8; N] {
    let mut bytes = [0; N];
    entropy.fill_bytes(&mut bytes);
    bytes
}

/// The operating system's random number generator.
#[derive(Debug, Clone, Copy)]
pub struct SystemEntropy;

impl Entropy for SystemEntropy {
    #[expect(clippy::disallowed_methods, reason = "this is the only call to the system's random number generator")]
    fn fill_bytes(&self, bytes: &mut [u8]) {
        getrandom::fill(bytes).expect("the operating system provides randomness");
    }
}

/// A deterministic generator, for simulations and tests. Anyone who knows its seed can predict its output.
pub struct SeededEntropy(Mutex<ChaCha12Rng>);

impl SeededEntropy {
    pub fn new(seed: impl AsRef<[u8]>) -> Self {
        Self(Mutex::new(ChaCha12Rng::from_seed(Digest::hash_bytes(seed).0)))
    }
}

impl Entropy for SeededEntropy {
    fn fill_bytes(&self, bytes: &mut [u8]) {
        self.0.lock().fill_bytes(bytes);
    }
}
