//! Seeded random playouts of every game. `REDEAL_SEEDS` sets their number for each game.

use std::panic::catch_unwind;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use redeal::games::Game;

use crate::differential::check_playout;

const DEFAULT_SEED_COUNT: u64 = 750;
const PLAYOUT_BYTES: usize = 1500;
const MAX_REPORTED_SEEDS: usize = 3;

/// Each of these lists of fragments must occur together in some entry or rejection.
type RequiredCases = &'static [&'static [&'static str]];

const SESSION_CASES: RequiredCases =
    &[&["rounds_played"], &["requested"], &["idle"], &["ILLEGAL_ACTION"], &["INSUFFICIENT_BALANCE"], &["TABLE_CLOSED"]];

const BLACKJACK_CASES: RequiredCases = &[
    &["natural"],
    &["staked", "hole_card_shown", "push"],
    &[r#""hand":3"#],
    &[r#""doubled","hand":1"#],
    &["split", "hole_card_shown"],
    &["timed_out", r#""stood","hand":0"#, r#""stood","hand":1"#],
];

const ROULETTE_CASES: RequiredCases = &[&["green"], &[r#""staked","amount":200"#, "[0,1,2,3]"]];

const BACCARAT_CASES: RequiredCases =
    &[&[r#""side":"tie""#, r#""winner":"tie""#], &[r#""side":"banker""#, r#""winner":"tie""#]];

const HOLDEM_CASES: RequiredCases = &[
    &["rounds_played"],
    &["never_started"],
    &["no_agent_left"],
    &["one_seat_left"],
    &["timed_out", "checked"],
    &["timed_out", "left"],
    &["house_bot", "raised"],
    &[r#""pot":3"#],
    &["four_of_a_kind"],
    &[r#""amount":3,"all_in":true"#, "blind_posted"],
    &["NOT_YOUR_TURN"],
    &["ROOM_UNAVAILABLE"],
    &["ILLEGAL_ACTION"],
    &["INSUFFICIENT_BALANCE"],
    &["TABLE_CLOSED"],
];

#[test]
fn blackjack_matches_the_model() {
    check_playouts(Game::Blackjack, &[SESSION_CASES, BLACKJACK_CASES]);
}

#[test]
fn roulette_matches_the_model() {
    check_playouts(Game::Roulette, &[SESSION_CASES, ROULETTE_CASES]);
}

#[test]
fn baccarat_matches_the_model() {
    check_playouts(Game::Baccarat, &[SESSION_CASES, BACCARAT_CASES]);
}

#[test]
fn holdem_matches_the_model() {
    check_playouts(Game::Holdem, &[HOLDEM_CASES]);
}

#[test]
fn every_registered_game_has_a_model() {
    for &game in Game::ALL {
        assert!(!check_playout(game, &[]).is_empty());
    }
}

fn check_playouts(game: Game, required_cases: &[RequiredCases]) {
    let seed_count = std::env::var("REDEAL_SEEDS").map_or(DEFAULT_SEED_COUNT, |text| text.parse().unwrap());
    let mut missing_cases = required_cases.concat();
    let mut failed_seeds = Vec::new();
    for seed in 0..seed_count {
        let mut bytes = [0; PLAYOUT_BYTES];
        ChaCha8Rng::seed_from_u64(seed).fill_bytes(&mut bytes);
        match catch_unwind(|| check_playout(game, &bytes)) {
            Ok(trace) => missing_cases
                .retain(|fragments| !trace.iter().any(|line| fragments.iter().all(|fragment| line.contains(fragment)))),
            Err(_) => failed_seeds.push(seed),
        }
        if failed_seeds.len() == MAX_REPORTED_SEEDS {
            break;
        }
    }
    assert!(failed_seeds.is_empty(), "{game} differs from the model for seeds {failed_seeds:?}");
    assert!(seed_count < DEFAULT_SEED_COUNT || missing_cases.is_empty(), "no playout reached {missing_cases:?}");
}
