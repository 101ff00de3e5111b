//! Runs the shared property checks on every game in the registry, at every seat count.

use arbitrary::{Arbitrary, Unstructured};
use proptest::collection::vec;
use proptest::prelude::{Strategy, any};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use redeal::games::{Flow, Game};

use crate::properties::{self, Playthrough};

/// Returns a strategy for one `T`. Each value has its own bytes, so that shrinking removes whole steps.
fn build_arbitrary_strategy<T: for<'a> Arbitrary<'a> + std::fmt::Debug>() -> impl Strategy<Value = T> {
    vec(any::<u8>(), 40).prop_map(|bytes| Unstructured::new(&bytes).arbitrary().unwrap())
}

#[test]
fn every_game_satisfies_the_shared_properties_at_every_seat_count() {
    for &game in Game::ALL {
        for (seats, seat_count) in (0..).zip(game.seats()) {
            let parts = (any::<u32>(), build_arbitrary_strategy(), vec(build_arbitrary_strategy(), 0..60));
            let playthroughs = parts.prop_map(|(seed, stacks, steps)| Playthrough { game, seats, seed, stacks, steps });
            let mut runner = TestRunner::new(Config {
                rng_seed: RngSeed::Fixed(seat_count.into()),
                failure_persistence: None,
                cases: 64,
                ..Config::default()
            });
            let outcome = runner.run(&playthroughs, |playthrough| {
                properties::check_playthrough(&playthrough);
                Ok(())
            });
            if let Err(failure) = outcome {
                panic!("{game} with {seat_count} seats: {failure}");
            }
        }
    }
}

#[test]
fn seat_counts_of_every_game_are_within_the_limits_of_its_flow() {
    for &game in Game::ALL {
        let (min_seats, max_seats) = game.seats().into_inner();
        match game.flow() {
            Flow::Session => assert_eq!((min_seats, max_seats), (1, 1), "{game}"),
            // A table starts with two occupied seats, and the schema of `create_room` allows nine.
            Flow::Room => assert!(min_seats == 2 && (2..=9).contains(&max_seats), "{game}"),
        }
    }
}
