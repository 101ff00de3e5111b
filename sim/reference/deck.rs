//! How a deal seed becomes cards, pockets and the first button ("From seed to cards" in `docs/games.md`).

use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use sha2::{Digest, Sha256};

use super::ModelCard;
use super::knowledge::{RoundDeal, Visibility};

const CARDS_PURPOSE: u64 = 0;
const HOUSE_BOTS_PURPOSE: u64 = 1;
const FIRST_BUTTON_PURPOSE: u64 = 2;

/// A deal seed, and the two values that are derived from its text.
#[derive(Debug)]
pub struct ModelSeed {
    pub text: String,
    pub commitment: String,
    key: [u8; 32],
}

impl ModelSeed {
    pub fn new(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            commitment: format_digest(&Sha256::digest(text)),
            key: Sha256::digest(format!("redeal/deal-key/1:{text}")).into(),
        }
    }

    /// Returns the index of the first button among `seat_count` seats that are dealt in.
    pub fn draw_first_button(&self, seat_count: usize) -> usize {
        draw_below(&mut self.create_stream(FIRST_BUTTON_PURPOSE, 1), seat_count)
    }

    /// Returns the word at `index` in the house bots' stream for `round`.
    pub fn draw_bot_word(&self, round: u32, index: u64) -> u32 {
        let mut stream = self.create_stream(HOUSE_BOTS_PURPOSE, round);
        stream.set_word_pos(index.into());
        stream.next_u32()
    }

    fn create_stream(&self, purpose: u64, round: u32) -> ChaCha20Rng {
        let mut stream = ChaCha20Rng::from_seed(self.key);
        stream.set_stream((purpose << 32) + u64::from(round));
        stream
    }
}

pub fn format_digest(digest: &[u8]) -> String {
    format!("sha256:{}", const_hex::encode(digest))
}

/// One round's deck. It is shuffled only as far as the last position that has been dealt.
#[derive(Clone, Debug)]
pub struct ModelDeck {
    stream: ChaCha20Rng,
    items: Vec<u16>,
    /// The number of positions, from 0, whose items are final.
    shuffled_count: usize,
    pub deal: RoundDeal,
}

impl ModelDeck {
    pub fn new(seed: &ModelSeed, round: u32, size: u16) -> Self {
        Self {
            stream: seed.create_stream(CARDS_PURPOSE, round),
            items: (0..size).collect(),
            shuffled_count: 0,
            deal: RoundDeal::new(size),
        }
    }

    pub fn deal_item(&mut self, position: usize, visibility: Visibility) -> u16 {
        while self.shuffled_count <= position {
            let offset = draw_below(&mut self.stream, self.items.len() - self.shuffled_count);
            self.items.swap(self.shuffled_count, self.shuffled_count + offset);
            self.shuffled_count += 1;
        }
        self.deal.add_item(position, self.items[position], visibility);
        self.items[position]
    }

    pub fn deal_card(&mut self, position: usize, visibility: Visibility) -> ModelCard {
        ModelCard::from_item(self.deal_item(position, visibility))
    }

    /// Deals the card after the last position that has been dealt, face up.
    pub fn deal_next_card(&mut self) -> ModelCard {
        self.deal_card(self.shuffled_count, Visibility::Public)
    }
}

/// Draws from `0..bound`, and skips the words that would bias the result.
fn draw_below(stream: &mut ChaCha20Rng, bound: usize) -> usize {
    let (word_count, bound) = (1_u64 << 32, bound as u64);
    loop {
        let word = u64::from(stream.next_u32());
        if word < word_count - word_count % bound {
            return (word % bound) as usize;
        }
    }
}
