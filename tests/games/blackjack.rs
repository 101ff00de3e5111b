//! Tests each blackjack rule with a scripted shoe, in the order: seat, up card, seat, hole card, later draws.
//! Drawing past the end of the script panics, so each test also checks that no extra card is dealt.

use redeal::games::Action::{Double, Hit, Split, Stand};
use redeal::games::{BlackjackView, Event, Game, HandResult, PublicView, ScriptedShoe};

use crate::fixture::{TableFixture, build_balance_error, build_bet, parse_cards};

fn open_table(balance: i64, script: &str) -> TableFixture {
    TableFixture::open(Game::Blackjack, &[balance], ScriptedShoe::from_cards(script))
}

/// Returns a table that has dealt `script` after a bet of 10.
fn deal_round(script: &str) -> TableFixture {
    let mut table = open_table(1000, script);
    table.apply_actions([build_bet(10)]);
    table
}

fn get_view(table: &TableFixture) -> BlackjackView {
    match table.view() {
        PublicView::Blackjack(view) => view,
        other => panic!("{other:?}"),
    }
}

fn get_results(table: &TableFixture) -> Vec<HandResult> {
    get_view(table).hands.iter().filter_map(|hand| hand.result).collect()
}

#[test]
fn the_higher_total_wins_even_money_and_equal_totals_push() {
    for (script, net) in [("Ts Th Td 9c", 10), ("Ts Th 9d 9c", 0), ("Ts Th 8d 9c", -10)] {
        let mut table = deal_round(script);
        table.apply_actions([Stand]);
        assert_eq!(table.net_results(), [net], "{script}");
    }
}

#[test]
fn a_natural_pays_three_to_two_and_the_dealer_does_not_draw() {
    assert_eq!(deal_round("As 6h Kd 5c").net_results(), [15]);
}

#[test]
fn dealer_natural_settles_the_round_with_an_ace_or_a_ten_up() {
    assert_eq!(deal_round("5s Ah 6d Qc").net_results(), [-10]);
    assert_eq!(deal_round("5s Qh 6d Ac").net_results(), [-10]);
}

#[test]
fn two_naturals_push() {
    assert_eq!(deal_round("As Ah Kd Qc").net_results(), [0]);
}

#[test]
fn the_dealer_stands_on_soft_17() {
    let mut table = deal_round("Ts 6h 8d Ac");
    table.apply_actions([Stand]);
    assert_eq!(table.net_results(), [10]);
}

#[test]
fn the_dealer_draws_to_soft_and_hard_16_even_when_ahead() {
    let mut table = deal_round("Ts 5h 2d Ac Kd 6s");
    table.apply_actions([Stand]);
    assert_eq!(get_view(&table).dealer.total, 22);
    assert_eq!(table.net_results(), [10]);
}

#[test]
fn a_bust_loses_before_the_dealer_draws_but_the_hole_card_is_shown() {
    let mut table = deal_round("Ts 6h 6d Tc 6s");
    table.apply_actions([Hit]);
    assert_eq!(get_results(&table), [HandResult::Bust]);
    assert_eq!(get_view(&table).dealer.cards, parse_cards("6h Tc"));
}

#[test]
fn ace_counts_as_1_if_11_would_bust() {
    let mut table = deal_round("As 9h 6d Tc 9s");
    let get_total = |table: &TableFixture| (get_view(table).hands[0].total, get_view(table).hands[0].soft);
    assert_eq!(get_total(&table), (17, true));
    table.apply_actions([Hit]);
    assert_eq!(get_total(&table), (16, false));
}

#[test]
fn hand_stands_automatically_at_21_and_pushes_with_dealer_21() {
    let mut table = deal_round("7s 6h 7d 5c 7h Ks");
    table.apply_actions([Hit]);
    assert_eq!(table.net_results(), [0]);
}

#[test]
fn double_doubles_the_stake_and_draws_exactly_one_card() {
    let mut table = deal_round("2s 6h 3d Tc 2h Ks");
    table.apply_actions([Double]);
    assert_eq!(get_view(&table).hands[0].cards, parse_cards("2s 3d 2h"));
    assert_eq!(table.net_results(), [20]);
}

#[test]
fn a_hand_that_has_been_hit_can_be_neither_doubled_nor_split() {
    let mut table = deal_round("2s 6h 2d Tc 2h");
    assert_eq!(table.format_legal_actions(), "hit stand double split");
    table.apply_actions([Hit]);
    assert_eq!(table.format_legal_actions(), "hit stand");
}

#[test]
fn cards_of_equal_value_split_and_others_do_not() {
    assert_eq!(deal_round("Ks 6h Td 9c").format_legal_actions(), "hit stand double split");
    assert_eq!(deal_round("9s 6h Td 9c").format_legal_actions(), "hit stand double");
}

#[test]
fn a_split_deals_to_both_hands_immediately_and_each_may_be_doubled() {
    let mut table = deal_round("8s 7h 8d Tc 3s 2h Kd 4c");
    table.apply_actions([Split]);
    assert_eq!(get_view(&table).hands[0].cards, parse_cards("8s 3s"));
    assert_eq!(get_view(&table).hands[1].cards, parse_cards("8d 2h"));
    table.apply_actions([Double]);
    assert_eq!(get_view(&table).active_hand, Some(1));
    table.apply_actions([Double]);
    assert_eq!(get_results(&table), [HandResult::Win, HandResult::Lose]);
    assert_eq!(table.outcome.unwrap()[0].staked.get(), 40);
}

#[test]
fn splitting_stops_at_four_hands() {
    let mut table = deal_round("8s 7h 8d Tc 8h 2c 8c 3c 8s 4c");
    table.apply_actions([Split, Split, Split]);
    let second_cards: Vec<_> = get_view(&table).hands.iter().map(|hand| hand.cards[1]).collect();
    assert_eq!(second_cards, parse_cards("8s 4c 3c 2c"));
    assert_eq!(table.expect_illegal_action(&Split), "a seat can split to at most four hands");
}

#[test]
fn aces_split_once_and_get_one_card_each() {
    let mut table = deal_round("As 7h Ad Tc Ah 2c");
    table.apply_actions([Split]);
    assert_eq!(table.net_results(), [-20]);
}

#[test]
fn twenty_one_after_a_split_is_not_a_natural() {
    let mut aces = deal_round("As 7h Ad Tc Kh Qc");
    aces.apply_actions([Split]);
    assert_eq!(aces.net_results(), [20]);

    let mut tens = deal_round("Ts 6h Td 5c Ah Ac Kd");
    tens.apply_actions([Split]);
    assert_eq!(get_results(&tens), [HandResult::Push; 2]);
}

#[test]
fn a_split_hand_that_busts_loses_even_if_the_dealer_busts_too() {
    let mut table = deal_round("8s 6h 8d Tc 7s 7h Kd Kc");
    table.apply_actions([Split, Hit, Stand]);
    assert_eq!(get_results(&table), [HandResult::Bust, HandResult::Win]);
}

#[test]
fn hand_has_no_card_count_limit_below_21() {
    // Ten aces are a soft 20; the two makes them a hard 12, and nine more aces make 21.
    let mut table = deal_round(&format!("As 7h As Tc {} 2s {}", "As ".repeat(8), "As ".repeat(9)));
    table.apply_actions(vec![Hit; 18]);
    assert_eq!(get_view(&table).hands[0].cards.len(), 20);
    assert_eq!(table.net_results(), [10]);
}

#[test]
fn the_hole_card_stays_hidden_until_the_round_is_settled() {
    let mut table = deal_round("Ts 9h 9d Qc");
    let public_json = serde_json::to_string(&(table.view(), &table.events)).unwrap();
    assert!(!public_json.contains("Qc") && !format!("{:?}", table.state).contains("Qc"));
    table.apply_actions([Stand]);
    let card = parse_cards("Qc")[0];
    assert!(table.events.contains(&Event::HoleCardShown { card, total: 19 }));
}

#[test]
fn bets_are_even_and_from_2_to_500() {
    let mut table = open_table(1000, "");
    assert_eq!(table.format_legal_actions(), "bet:2-500");
    for amount in [i64::MIN, -2, 0, 1, 3, 502, i64::MAX] {
        let expected = format!("a bet must be a multiple of 2 from 2 to 500, not {amount}");
        assert_eq!(table.expect_illegal_action(&build_bet(amount)), expected);
    }
}

#[test]
fn action_exceeding_the_balance_is_not_listed_and_fails_with_insufficient_balance() {
    assert_eq!(open_table(1, "").format_legal_actions(), "");
    let mut table = open_table(19, "8s 6h 8d Tc");
    assert_eq!(table.format_legal_actions(), "bet:2-18");
    assert_eq!(table.try_action(&build_bet(20)), build_balance_error(20, 19));
    table.apply_actions([build_bet(10)]);
    assert_eq!(table.format_legal_actions(), "hit stand");
    assert_eq!(table.try_action(&Double), build_balance_error(10, 9));
    assert_eq!(table.try_action(&Split), build_balance_error(10, 9));
}

#[test]
fn view_retains_the_settled_round_until_the_next_bet() {
    let mut table = deal_round("As 6h Kd 5c");
    table.begin_round();
    assert_eq!((get_results(&table), get_view(&table).active_hand), (vec![HandResult::Natural], None));
    table.shoe = ScriptedShoe::from_cards("2s 3h 4d 5c");
    table.apply_actions([build_bet(2)]);
    assert_eq!((get_results(&table), get_view(&table).dealer.cards), (vec![], parse_cards("3h")));
}
