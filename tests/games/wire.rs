//! Snapshots of the JSON that clients receive and stores persist, from one playthrough of each game.

use std::fmt::{Debug, Write};

use redeal::games::{Card, DealSeed, Game, Points, Seat, choose_basic_strategy_action};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::fixture::TableFixture;

/// Serializes `value`, and asserts that the JSON matches its schema, contains no null and round-trips.
fn to_checked_json<T: Serialize + DeserializeOwned + JsonSchema + PartialEq + Debug>(value: &T) -> String {
    let text = serde_json::to_string(value).unwrap();
    let schema = schemars::schema_for!(T).to_value();
    jsonschema::validate(&schema, &serde_json::from_str(&text).unwrap()).unwrap();
    assert!(!text.contains("null"), "{text}");
    assert_eq!(serde_json::from_str::<T>(&text).unwrap(), *value);
    text
}

/// Plays one round of `game`, and formats seat 0's views and the final stored state.
fn format_playthrough(game: Game) -> String {
    let stacks = vec![30; usize::from(*game.seats().start())];
    let mut table = TableFixture::open(game, &stacks, DealSeed::from_text("example").create_shoe(1));
    let mut text = String::new();
    loop {
        for event in table.events.drain(..) {
            writeln!(text, "event  {}", to_checked_json(&event)).unwrap();
        }
        let observation = table.state.build_observation(Some(Seat(0)));
        writeln!(text, "view   {}", to_checked_json(&observation)).unwrap();
        if let Some(outcome) = &table.outcome {
            writeln!(text, "result {}", to_checked_json(outcome)).unwrap();
            return text + "stored " + &serde_json::to_string(&table.state).unwrap();
        }
        let legal = table.legal_actions();
        let last_action = legal.last().unwrap().action.clone();
        let action = choose_basic_strategy_action(&observation, &legal).unwrap_or(last_action);
        writeln!(text, "legal  {}\n\naction {}", to_checked_json(&legal), to_checked_json(&action)).unwrap();
        table.apply_actions([action]);
    }
}

#[test]
fn playthrough_of_each_game_matches_its_snapshot() {
    for &game in Game::ALL {
        insta::assert_snapshot!(game.to_string(), format_playthrough(game));
    }
}

#[test]
fn game_name_is_identical_in_strum_serde_and_the_guide() {
    for &game in Game::ALL {
        let name: &str = game.into();
        assert_eq!(name.parse(), Ok(game));
        assert_eq!(to_checked_json(&game), format!("\"{game}\""));
        assert!(
            to_checked_json(&game.build_guide(game.rules_version()).unwrap())
                .starts_with(&format!("{{\"game\":\"{name}\""))
        );
    }
}

#[test]
fn cards_round_trip_and_invalid_strings_fail_to_parse() {
    for card in (0..52).map(Card::from_index) {
        assert_eq!(to_checked_json(&card), format!("\"{card}\""));
    }
    for text in ["", "A", "as", "1s", "10s", "Asd", "é"] {
        assert!(serde_json::from_value::<Card>(text.into()).is_err(), "{text}");
    }
}

#[test]
#[should_panic(expected = "overflow")]
fn points_addition_panics_on_overflow() {
    let _ = Points::new(i64::MAX) + Points::new(1);
}
