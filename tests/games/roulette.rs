//! Tests of roulette: the valid bets, generated independently from the grid, and the house edge on each.

use std::collections::BTreeSet;

use redeal::games::{Action, Color, Event, Game, Points, RouletteBet, ScriptedShoe};

use crate::fixture::{TableFixture, build_balance_error};

const RED: [i64; 18] = [1, 3, 5, 7, 9, 12, 14, 16, 18, 19, 21, 23, 25, 27, 30, 32, 34, 36];

fn open_table(pocket: u16) -> TableFixture {
    TableFixture::open(Game::Roulette, &[400], ScriptedShoe::new([pocket]))
}

fn build_spin(bets: &[(&[i64], i64)]) -> Action {
    let bet =
        |&(numbers, amount): &(&[i64], i64)| RouletteBet { numbers: numbers.to_vec(), amount: Points::new(amount) };
    Action::Spin { bets: bets.iter().map(bet).collect() }
}

fn list_all_bets() -> BTreeSet<Vec<i64>> {
    let mut bets = BTreeSet::new();
    for (rows, columns) in [(1, 1), (1, 2), (2, 1), (1, 3), (2, 2), (2, 3), (12, 1)] {
        for row in 0..=12 - rows {
            for column in 0..=3 - columns {
                let list_row_numbers = |row: i64| (column..column + columns).map(move |column| 3 * row + column + 1);
                bets.insert((row..row + rows).flat_map(list_row_numbers).collect());
            }
        }
    }
    let with_zero: [&[i64]; 7] = [&[0], &[0, 1], &[0, 2], &[0, 3], &[0, 1, 2], &[0, 2, 3], &[0, 1, 2, 3]];
    bets.extend(with_zero.map(<[i64]>::to_vec));
    bets.extend([1..=12, 13..=24, 25..=36, 1..=18, 19..=36].map(Vec::from_iter));
    for expected in [true, false] {
        bets.insert((1..=36).filter(|number| (number % 2 == 0) == expected).collect());
        bets.insert((1..=36).filter(|number| RED.contains(number) == expected).collect());
    }
    assert_eq!(bets.len(), 157);
    bets
}

#[test]
fn one_point_on_any_bet_nets_minus_one_over_all_pockets() {
    for numbers in list_all_bets() {
        let odds = match numbers.len() {
            1 => 35,
            2 => 17,
            3 => 11,
            4 => 8,
            6 => 5,
            12 => 2,
            _ => 1,
        };
        let mut total = 0;
        for pocket in 0..37 {
            let mut table = open_table(pocket);
            table.apply_actions([build_spin(&[(&numbers, 1)])]);
            let hit = numbers.contains(&pocket.into());
            assert_eq!(table.net_results(), [if hit { odds } else { -1 }], "{numbers:?} on {pocket}");
            total += table.net_results()[0];
        }
        assert_eq!(total, -1, "{numbers:?}");
    }
}

#[test]
fn bet_is_accepted_only_if_its_numbers_form_a_layout_bet() {
    let bets = list_all_bets();
    let mut candidate_bets = Vec::new();
    for bet in &bets {
        candidate_bets.extend((-36..=36).map(|offset| bet.iter().map(|number| number + offset).collect()));
        for number in 0..37 {
            let toggled = BTreeSet::from_iter(bet.clone());
            candidate_bets.push(Vec::from_iter(&toggled ^ &BTreeSet::from([number])));
        }
    }
    for numbers in candidate_bets {
        let accepted = open_table(0).try_action(&build_spin(&[(&numbers, 1)])).is_ok();
        assert_eq!(accepted, bets.contains(&numbers), "{numbers:?}");
    }
}

#[test]
fn multiple_bets_settle_in_one_spin_regardless_of_number_order() {
    let mut table = open_table(5);
    table.apply_actions([build_spin(&[(&[5], 2), (&[8, 5], 3), (&[5], 1), (&[0], 10)])]);
    assert_eq!(table.net_results(), [3 * 35 + 3 * 17 - 10]);
}

#[test]
fn spun_event_has_the_pocket_color() {
    for (pocket, color) in
        [(0, Color::Green), (1, Color::Red), (10, Color::Black), (11, Color::Black), (36, Color::Red)]
    {
        let mut table = open_table(pocket.into());
        table.apply_actions([build_spin(&[(&[17], 1)])]);
        assert!(table.events.contains(&Event::Spun { pocket, color }));
    }
}

#[test]
fn invalid_spin_error_identifies_the_invalid_bet() {
    let mut table = open_table(0);
    let mut get_error = |bets: &[(&[i64], i64)]| table.expect_illegal_action(&build_spin(bets));
    assert_eq!(get_error(&[]), "a spin takes 1 to 200 bets");
    assert_eq!(get_error(&[(&[1][..], 1); 201]), "a spin takes 1 to 200 bets");
    assert_eq!(get_error(&[(&[1], 1), (&[2, 2], 1)]), "bets[1]: a number is repeated");
    assert_eq!(get_error(&[(&[i64::MIN], 1)]), "bets[0]: numbers must be from 0 to 36");
    assert_eq!(get_error(&[(&[1], 5), (&[2], -4)]), "bets[1]: the amount must be from 1 to 500 points, not -4");
    assert!(get_error(&[(&[1], i64::MAX), (&[2], i64::MAX)]).starts_with("bets[0]: the amount"));
    assert_eq!(get_error(&[(&[1], 500), (&[2], 1)]), "the sum of a spin's bets must be from 1 to 500 points, not 501");
}

#[test]
fn the_balance_must_cover_all_the_bets() {
    assert_eq!(open_table(1).try_action(&build_spin(&[(&[1], 400), (&[2], 1)])), build_balance_error(401, 400));
}
