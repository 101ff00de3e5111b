//! Tests of the poker hand evaluator: edge cases, the published counts, and a comparison with the `poker` crate.

use std::collections::{BTreeMap, BTreeSet};

use redeal::games::{Card, Category, DealSeed, Shoe, Strength};

use crate::fixture::parse_cards;

fn evaluate_hand(text: &str) -> Strength {
    Strength::from_cards(&parse_cards(text))
}

/// Calls `visit` for every way to fill `hand[start_index..]` with cards in ascending order.
fn visit_hands<const N: usize>(hand: &mut [Card; N], start_index: usize, visit: &mut impl FnMut(&[Card; N])) {
    let lowest = hand[..start_index].last().map_or(0, |card| card.index() + 1);
    for index in lowest..52 {
        hand[start_index] = Card::from_index(index);
        if start_index + 1 == N {
            visit(hand);
        } else {
            visit_hands(hand, start_index + 1, visit);
        }
    }
}

/// Returns the number of `N`-card hands in each category, best first, and the number of distinct strengths.
fn count_hands_by_category<const N: usize>() -> ([u32; 9], usize) {
    let (mut counts, mut values, mut previous_strength) = ([0; 9], BTreeSet::new(), None);
    visit_hands(&mut [Card::from_index(0); N], 0, &mut |hand| {
        let strength = Strength::from_cards(hand);
        counts[8 - strength.category() as usize] += 1;
        // Consecutive hands usually differ only in a suit, so skipping equal strengths avoids most slow set
        // insertions.
        if previous_strength.replace(strength) != Some(strength) {
            values.insert(strength);
        }
    });
    (counts, values.len())
}

fn build_reference_deck() -> Vec<poker::Card> {
    (0..52).map(|index| Card::from_index(index).to_string().parse().unwrap()).collect()
}

#[test]
fn ace_to_five_is_the_lowest_straight() {
    let wheel = evaluate_hand("As 2d 3c 4h 5s");
    assert_eq!(wheel.category(), Category::Straight);
    assert!(wheel < evaluate_hand("2d 3c 4h 5s 6s"));
    assert_eq!(evaluate_hand("As 2d 3c 4h 5s 6s Kd"), evaluate_hand("2d 3c 4h 5s 6s"));
}

#[test]
fn a_straight_does_not_wrap_around_the_ace() {
    assert_eq!(evaluate_hand("Qs Kd Ac 2h 3s").category(), Category::HighCard);
}

#[test]
fn flush_comparison_uses_all_five_suited_cards_and_no_others() {
    assert!(evaluate_hand("Qd Jd 9d Kc 6d Qc 7d") > evaluate_hand("Qd Jd 9d Kc 6d Ah 5d"));
}

#[test]
fn three_pairs_use_the_best_two_and_the_highest_remaining_kicker() {
    assert_eq!(evaluate_hand("8s 8c 7c 7d 6h 6d 2c"), evaluate_hand("8s 8c 7c 7d 6h"));
    assert_eq!(evaluate_hand("7c 5h 4d 8s 4h 7d 8c"), evaluate_hand("8s 8c 7c 7d 5h"));
}

#[test]
fn straight_and_flush_from_different_cards_are_not_a_straight_flush() {
    assert_eq!(evaluate_hand("5h 6h 7h 8h 9s Kh 2c").category(), Category::Flush);
}

#[test]
fn five_card_hands_match_published_category_counts() {
    let counts = [40, 624, 3_744, 5_108, 10_200, 54_912, 123_552, 1_098_240, 1_302_540];
    assert_eq!(count_hands_by_category::<5>(), (counts, 7_462));
}

#[test]
#[ignore = "slow: 133,784,560 hands"]
fn seven_card_hands_match_published_category_counts() {
    let counts = [41_584, 224_848, 3_473_184, 4_047_644, 6_180_020, 6_461_620, 31_433_400, 58_627_800, 23_294_460];
    assert_eq!(count_hands_by_category::<7>(), (counts, 4_824));
}

#[test]
fn five_card_hand_order_matches_the_poker_crate() {
    let (evaluator, deck) = (poker::Evaluator::new(), build_reference_deck());
    let mut values = BTreeMap::new();
    visit_hands(&mut [Card::from_index(0); 5], 0, &mut |hand| {
        let expected = evaluator.evaluate_five(hand.map(|card| deck[usize::from(card.index())])).unwrap();
        assert_eq!(*values.entry(Strength::from_cards(hand)).or_insert(expected), expected, "{hand:?}");
    });
    let mut values = Vec::from_iter(values);
    values.sort_by_key(|&(actual, _)| actual);
    assert!(values.is_sorted_by(|(_, lower), (_, higher)| lower.is_worse_than(*higher)));
}

#[test]
fn seven_card_showdown_winners_match_the_poker_crate() {
    let (evaluator, deck) = (poker::Evaluator::new(), build_reference_deck());
    let seed = DealSeed::from_text("showdowns");
    for round in 0..50_000 {
        let mut shoe = seed.create_shoe(round);
        let nine_cards: [u16; 9] = std::array::from_fn(|position| shoe.draw_item(52, position as u16));
        let [(actual, expected), (other_actual, other_expected)] =
            [&nine_cards[..7], &nine_cards[2..]].map(|card_indexes| {
                let actual: Vec<_> = card_indexes.iter().map(|&index| Card::from_index(index)).collect();
                let expected: Vec<_> = card_indexes.iter().map(|&index| deck[usize::from(index)]).collect();
                (Strength::from_cards(&actual), evaluator.evaluate_five(expected).unwrap())
            });
        assert_eq!(actual > other_actual, expected.is_better_than(other_expected), "round {round}");
        assert_eq!(actual == other_actual, expected.is_equal_to(other_expected), "round {round}");
    }
}
