//! Tests of basic strategy: its chart, and the resulting house edge.

use redeal::games::{Action, DealSeed, Game, ScriptedShoe, Seat, Shoe, choose_basic_strategy_action};

use crate::fixture::{TableFixture, build_bet};

fn get_strategy_action(table: &TableFixture<impl Shoe>) -> Option<Action> {
    choose_basic_strategy_action(&table.state.build_observation(Some(Seat(0))), &table.legal_actions())
}

fn deal_round(balance: i64, hand: &str, up_card: char) -> TableFixture {
    let (first, second) = hand.split_at(1);
    let shoe = ScriptedShoe::from_cards(&format!("{first}s {up_card}h {second}d 5c"));
    let mut table = TableFixture::open(Game::Blackjack, &[balance], shoe);
    table.apply_actions([build_bet(2)]);
    table
}

#[test]
fn basic_strategy_follows_the_chart_for_these_rules() {
    // Hit, Stand, Double or sPlit against 2 3 4 5 6 7 8 9 T A.
    let chart = [
        ("53", "HHHHHHHHHH"),
        ("54", "HDDDDHHHHH"),
        ("64", "DDDDDDDDHH"),
        ("65", "DDDDDDDDDH"),
        ("T2", "HHSSSHHHHH"),
        ("T3", "SSSSSHHHHH"),
        ("T4", "SSSSSHHHHH"),
        ("T5", "SSSSSHHHHH"),
        ("T6", "SSSSSHHHHH"),
        ("T7", "SSSSSSSSSS"),
        ("A2", "HHHDDHHHHH"),
        ("A3", "HHHDDHHHHH"),
        ("A4", "HHDDDHHHHH"),
        ("A5", "HHDDDHHHHH"),
        ("A6", "HDDDDHHHHH"),
        ("A7", "SDDDDSSHHH"),
        ("A8", "SSSSSSSSSS"),
        ("A9", "SSSSSSSSSS"),
        ("22", "PPPPPPHHHH"),
        ("33", "PPPPPPHHHH"),
        ("44", "HHHPPHHHHH"),
        ("55", "DDDDDDDDHH"),
        ("66", "PPPPPHHHHH"),
        ("77", "PPPPPPHHHH"),
        ("88", "PPPPPPPPPP"),
        ("99", "PPPPPSPPSS"),
        ("TT", "SSSSSSSSSS"),
        ("AA", "PPPPPPPPPP"),
    ];
    for (hand, row) in chart {
        let get_action_code = |up_card| match get_strategy_action(&deal_round(100, hand, up_card)) {
            Some(Action::Hit) => 'H',
            Some(Action::Stand) => 'S',
            Some(Action::Double) => 'D',
            Some(Action::Split) => 'P',
            other => panic!("{other:?}"),
        };
        assert_eq!("23456789TA".chars().map(get_action_code).collect::<String>(), row, "{hand}");
    }
}

#[test]
fn basic_strategy_hits_or_stands_if_the_balance_does_not_cover_a_double_or_split() {
    assert_eq!(get_strategy_action(&deal_round(2, "A7", '6')), Some(Action::Stand));
    assert_eq!(get_strategy_action(&deal_round(2, "65", '6')), Some(Action::Hit));
    assert_eq!(get_strategy_action(&deal_round(2, "88", '6')), Some(Action::Stand));
    assert_eq!(get_strategy_action(&deal_round(2, "AA", '6')), Some(Action::Hit));
}

#[test]
fn basic_strategy_returns_none_without_an_active_hand() {
    for &game in Game::ALL {
        let stacks = vec![100; usize::from(*game.seats().start())];
        assert_eq!(
            get_strategy_action(&TableFixture::open(game, &stacks, DealSeed::from_text("").create_shoe(1))),
            None
        );
    }
}

#[test]
#[ignore = "slow: ten million rounds"]
fn basic_strategy_house_edge_matches_the_published_0_406_percent() {
    const ROUND_COUNT: u32 = 10_000_000;
    let seed = DealSeed::from_text("edge");
    let mut table = TableFixture::open(Game::Blackjack, &[i64::MAX / 2], seed.create_shoe(0));
    let (mut sum, mut sum_of_squares) = (0.0, 0.0);
    for round in 1..=ROUND_COUNT {
        table.apply_actions([build_bet(2)]);
        while table.outcome.is_none() {
            table.apply_actions(get_strategy_action(&table));
        }
        let loss = table.net_results()[0] as f64 / -2.0;
        (sum, sum_of_squares) = (sum + loss, sum_of_squares + loss * loss);
        table.shoe = seed.create_shoe(round);
        table.begin_round();
    }
    let rounds = f64::from(ROUND_COUNT);
    let edge = sum / rounds;
    let standard_error = ((sum_of_squares / rounds - edge * edge) / rounds).sqrt();
    println!("edge {:.3}%, standard error {:.3}", edge * 100.0, standard_error * 100.0);
    assert!((edge - 0.00406).abs() < 3.0 * standard_error);
}
