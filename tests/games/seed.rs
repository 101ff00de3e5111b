//! Tests of deal seeds. Their shuffles are pinned, since published records must replay in every future release.

use std::collections::BTreeMap;
use std::fmt::Write;

use redeal::games::{DealSeed, Shoe};

fn draw_all_items(seed: &DealSeed, round: u32, size: u16) -> Vec<u16> {
    let mut shoe = seed.create_shoe(round);
    (0..size).map(|position| shoe.draw_item(size, position)).collect()
}

/// The expected values come from an independent implementation of docs/games.md that uses OpenSSL's ChaCha20.
/// If this test fails, fix the code and not the snapshot.
#[test]
fn seed_derivation_matches_pinned_test_vectors() {
    let seed = DealSeed::from_text("example");
    let mut text = seed.commitment();
    for (round, size) in [(1, 37), (1, 52), (2, 52), (1, 312), (1000, 416)] {
        let items = draw_all_items(&seed, round, size);
        let (first, last) = (&items[..8], &items[items.len() - 2..]);
        write!(text, "\nround {round}, size {size}: {first:?} ... {last:?}").unwrap();
    }
    write!(text, "\nrolls: {:?}", [0, 1, 100].map(|index| seed.get_bot_random_word(1, index))).unwrap();
    insta::assert_snapshot!(text, @r"
    sha256:50d858e0985ecc7f60418aaf0cc5ab587f42c2570a884095a9e8ccacd0f6545c
    round 1, size 37: [25, 9, 13, 21, 18, 15, 1, 10] ... [3, 23]
    round 1, size 52: [14, 15, 48, 51, 18, 11, 47, 25] ... [39, 32]
    round 2, size 52: [37, 29, 45, 17, 3, 7, 2, 13] ... [42, 15]
    round 1, size 312: [118, 18, 218, 306, 238, 88, 7, 210] ... [285, 179]
    round 1000, size 416: [11, 31, 179, 399, 125, 97, 199, 149] ... [270, 128]
    rolls: [2915649777, 1349584302, 3448118036]
    ");
}

#[test]
fn a_draw_does_not_depend_on_earlier_draws() {
    let seed = DealSeed::from_text("order");
    let mut shoe = seed.create_shoe(3);
    shoe.draw_item(37, 5);
    let mut items: Vec<_> = (0..52).rev().map(|position| shoe.draw_item(52, position)).collect();
    items.reverse();
    assert_eq!(items, draw_all_items(&seed, 3, 52));
    items.sort_unstable();
    assert!(items.into_iter().eq(0..52));
}

#[test]
fn shuffle_permutations_are_uniformly_distributed() {
    let seed = DealSeed::from_text("fair");
    let mut counts = BTreeMap::new();
    for round in 0..24_000 {
        *counts.entry(draw_all_items(&seed, round, 4)).or_insert(0.0) += 1.0;
    }
    let chi_square: f64 = counts.values().map(|count: &f64| (count - 1000.0).powi(2) / 1000.0).sum();
    assert_eq!(counts.len(), 24);
    // 49.7 is the 99.9th percentile of the chi-square distribution with 23 degrees of freedom.
    assert!(chi_square < 49.7, "{chi_square}");
}

#[test]
fn seed_from_entropy_equals_and_serializes_as_its_hex_text() {
    let seed = DealSeed::from_entropy([0xab; 32]);
    assert_eq!(seed, DealSeed::from_text(&"ab".repeat(32)));
    let stored = serde_json::to_value(&seed).unwrap();
    assert_eq!(stored, seed.expose_secret());
    assert_eq!(serde_json::from_value::<DealSeed>(stored).unwrap(), seed);
}

#[test]
fn debug_output_redacts_the_seed_and_the_shuffle() {
    let seed = DealSeed::from_text("secret");
    let mut shoe = seed.create_shoe(1);
    shoe.draw_item(52, 0);
    assert_eq!(format!("{seed:?} {shoe:?}"), "DealSeed(<redacted>) SeededShoe(round 1)");
}

/// The first button is public, so its index must be uniform and independent of the first card.
#[test]
fn drawn_index_is_uniform_and_independent_of_the_shuffle() {
    let mut counts = [[0; 4]; 4];
    for seed in 0..3_200 {
        let mut shoe = DealSeed::from_text(&seed.to_string()).create_shoe(1);
        counts[usize::from(shoe.draw_index(4))][usize::from(shoe.draw_item(52, 0) % 4)] += 1;
    }
    assert!(counts.as_flattened().iter().all(|count| (150..250).contains(count)), "{counts:?}");
}
