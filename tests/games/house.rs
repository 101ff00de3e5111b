//! Tests of the house bot's strategy. The shared property checks verify that its actions are legal.

use redeal::games::{Action, DealSeed, Game, LegalAction, Seat, Shoe, choose_house_action};

use crate::fixture::{TableFixture, build_raise};

fn choose_bot_action(table: &TableFixture<impl Shoe>, random_word: u32) -> Action {
    choose_house_action(&table.state.build_observation(Some(table.turn())), &table.legal_actions(), random_word)
}

/// Returns the bot's mean net result per round against `opponent`, heads-up, with stacks reset and seats
/// alternated each round.
fn measure_mean_winnings(opponent: fn(&[LegalAction], u32) -> Action) -> i64 {
    const ROUND_COUNT: u32 = 50_000;
    let seed = DealSeed::from_text("house");
    let net = |round| {
        let seat = Seat(round as u8 % 2);
        let mut table = TableFixture::open(Game::Holdem, &[1000, 1000], seed.create_shoe(round));
        while let Some(turn) = table.state.turn() {
            let random_word = seed.get_bot_random_word(round, table.events.len() as u64);
            table.apply_actions([if turn == seat {
                choose_bot_action(&table, random_word)
            } else {
                opponent(&table.legal_actions(), random_word)
            }]);
        }
        table.net_results()[seat.index()]
    };
    (0..ROUND_COUNT).map(net).sum::<i64>() / i64::from(ROUND_COUNT)
}

#[test]
fn house_bot_has_positive_winnings_against_simple_strategies() {
    let random = measure_mean_winnings(|legal_actions, random_word| {
        legal_actions[random_word as usize % legal_actions.len()].action.clone()
    });
    let calling = measure_mean_winnings(|legal_actions, _| {
        legal_actions.iter().rfind(|legal_action| legal_action.range.is_none()).unwrap().action.clone()
    });
    let all_in = measure_mean_winnings(|legal_actions, _| {
        let LegalAction { action, range } = legal_actions.last().unwrap();
        range.map_or(action.clone(), |range| action.with_points(range.max))
    });
    println!("mean winnings per round: {random} from random play, {calling} from calling, {all_in} from going all-in");
    assert!(random > 0 && calling > 0 && all_in > 0);
}

#[test]
fn house_bot_calls_an_all_in_with_aces_and_folds_seven_deuce() {
    for (hole, expected) in [("As Ah", Action::Call), ("7s 2h", Action::Fold)] {
        let mut table = TableFixture::open_holdem(0, &[1000, 1000], &format!("Kc Kd {hole}"));
        table.apply_actions([build_raise(1000)]);
        assert!((0..100).all(|random_word| choose_bot_action(&table, random_word) == expected), "{hole}");
    }
}

#[test]
fn house_bot_folds_to_a_large_bet_if_only_the_board_has_trips() {
    let mut table = TableFixture::open_holdem(0, &[1000, 1000], "7s 2h  Kc Kd  Qs Qh Qd");
    table.apply_actions([Action::Call, Action::Check, build_raise(500)]);
    assert!((0..100).all(|random_word| choose_bot_action(&table, random_word) == Action::Fold));
}
