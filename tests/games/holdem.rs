//! Tests of Hold'em betting, pots and views, with one test for each common bug in poker engines.

use redeal::games::Action::{Call, Check, Fold};
use redeal::games::{DealSeed, Event, Game, HoldemView, Points, PublicView, Seat, SeatStatus, Shoe, Street};

use crate::fixture::{TableFixture, build_balance_error, build_raise, parse_cards};

/// Scripted deals in which seat 0 has the best hand, seat 1 the second best, and so on.
const TWO_SEAT_CARDS: &str = "As Ah  Ks Kh  2c 7d 9h 3s 4d";
const THREE_SEAT_CARDS: &str = "As Ah  Ks Kh  Qs Qh  2c 7d 9h 3s 4d";
const FOUR_SEAT_CARDS: &str = "As Ah  Ks Kh  Qs Qh  Js Jh  2c 7d 9h 3s 4d";

fn get_view(table: &TableFixture<impl Shoe>) -> HoldemView {
    match table.view() {
        PublicView::Holdem(view) => view,
        other => panic!("{other:?}"),
    }
}

#[test]
fn heads_up_the_button_acts_first_before_the_flop_and_the_big_blind_after_it() {
    let mut table = TableFixture::open_holdem(0, &[1000, 1000], TWO_SEAT_CARDS);
    assert_eq!((table.turn(), get_view(&table).to_call), (Seat(0), Some(Points::new(5))));
    table.apply_actions([Call, Check]);
    assert_eq!((table.turn(), get_view(&table).street), (Seat(1), Street::Flop));
}

#[test]
fn big_blind_may_check_or_raise_but_not_fold_in_an_unraised_pot() {
    let mut table = TableFixture::open_holdem(0, &[1000; 3], THREE_SEAT_CARDS);
    table.apply_actions([Call, Call]);
    assert_eq!(table.format_legal_actions(), "check raise:20-1000");
    assert_eq!(table.expect_illegal_action(&Fold), "cannot fold now: nothing is owed, so check");
}

#[test]
fn seats_that_all_play_the_board_split_the_pot() {
    let mut table = TableFixture::open_holdem(0, &[100; 3], "2s 2h  9s 9h  As Ah  Tc Jd Qh Ks Ad");
    table.apply_actions([build_raise(100), Call, Call]);
    assert_eq!(table.net_results(), [0, 0, 0]);
}

#[test]
fn a_short_all_in_wins_from_each_seat_only_what_it_matched() {
    let mut table = TableFixture::open_holdem(0, &[50, 300, 300], THREE_SEAT_CARDS);
    table.apply_actions([build_raise(50), build_raise(300), Call]);
    assert_eq!(table.net_results(), [100, 200, -300]);
}

#[test]
fn tied_winners_split_a_side_pot() {
    let mut table = TableFixture::open_holdem(3, &[50, 200, 200, 200], "As Ah  Ks Kh  Kd Kc  Js Jh  2c 7d 9h 3s 4d");
    table.apply_actions([build_raise(200), Call, Call, Call]);
    assert_eq!(table.net_results(), [150, 25, 25, -200]);
}

#[test]
fn remainder_of_a_split_pot_goes_to_the_first_winner_after_the_button() {
    let mut table = TableFixture::open_holdem(0, &[100; 3], "As Kh  2s 3h  Ad Kc  2c 7d 9h Js 4d");
    table.apply_actions([build_raise(100), Fold, Call]);
    assert_eq!(table.net_results(), [2, -5, 3]);
}

#[test]
fn all_in_seat_gets_no_turn() {
    let mut table = TableFixture::open_holdem(0, &[30, 300, 300], THREE_SEAT_CARDS);
    table.apply_actions([build_raise(30), Call, Call]);
    for seat in [1, 2, 1, 2, 1, 2] {
        assert_eq!(table.turn(), Seat(seat));
        table.apply_actions([Check]);
    }
    assert_eq!(table.net_results(), [60, -30, -30]);
}

#[test]
fn a_short_all_in_does_not_reopen_the_betting() {
    let mut table = TableFixture::open_holdem(0, &[1000, 130, 1000], THREE_SEAT_CARDS);
    table.apply_actions([build_raise(100), build_raise(130)]);
    assert_eq!(table.format_legal_actions(), "fold call raise:220-1000");
    table.apply_actions([Call]);
    assert_eq!(table.format_legal_actions(), "fold call");
    assert!(table.expect_illegal_action(&build_raise(500)).contains("does not reopen"));
}

#[test]
fn short_all_ins_that_add_up_to_a_full_raise_reopen_the_betting() {
    let mut table = TableFixture::open_holdem(1, &[1000, 150, 190, 1000], FOUR_SEAT_CARDS);
    table.apply_actions([build_raise(100), build_raise(150), build_raise(190), Call]);
    assert_eq!(table.format_legal_actions(), "fold call raise:280-1000");
}

#[test]
fn short_opponent_stack_does_not_lower_the_minimum_raise() {
    assert_eq!(
        TableFixture::open_holdem(0, &[1000, 12], TWO_SEAT_CARDS).format_legal_actions(),
        "fold call raise:20-1000"
    );
}

#[test]
fn a_short_big_blind_does_not_lower_the_price() {
    let table = TableFixture::open_holdem(0, &[1000, 1000, 3], THREE_SEAT_CARDS);
    assert_eq!(get_view(&table).to_call, Some(Points::new(10)));
}

#[test]
fn round_settles_immediately_if_no_seat_can_act_after_the_blinds() {
    let table = TableFixture::open_holdem(0, &[1000, 3], TWO_SEAT_CARDS);
    assert_eq!(table.net_results(), [3, -3]);
    let streets = table.events.iter().filter_map(|event| match event {
        Event::Board { street, cards } => Some((*street, cards.len())),
        _ => None,
    });
    assert_eq!(Vec::from_iter(streets), [(Street::Flop, 3), (Street::Turn, 1), (Street::River, 1)]);
}

#[test]
fn an_uncalled_bet_is_refunded_and_no_card_is_drawn_or_shown() {
    let mut table = TableFixture::open_holdem(0, &[1000, 1000], "As Ah  Ks Kh");
    table.apply_actions([build_raise(400), Fold]);
    let amount = Points::new(390);
    assert!(table.events.contains(&Event::Refunded { seat: Seat(0), amount }));
    assert_eq!(table.net_results(), [10, -10]);
    assert!(get_view(&table).seats.iter().all(|seat| seat.shown.is_none()));
}

#[test]
fn raise_above_the_stack_fails_with_insufficient_balance_and_below_the_minimum_is_illegal() {
    let mut table = TableFixture::open_holdem(0, &[1000, 1000], TWO_SEAT_CARDS);
    assert_eq!(table.try_action(&build_raise(1001)), build_balance_error(996, 995));
    assert!(table.expect_illegal_action(&build_raise(19)).ends_with("from 20 to 1000, not 19"));
}

#[test]
fn a_seat_that_leaves_folds_even_though_it_could_check() {
    let mut table = TableFixture::open_holdem(0, &[1000, 1000], TWO_SEAT_CARDS);
    table.apply_actions([Call]);
    assert_eq!(table.state.passive_action(), Some(Check));
    let proposal = table.state.forfeit_round(&mut table.shoe).unwrap();
    table.commit_proposal(proposal);
    assert_eq!(table.net_results(), [10, -10]);
}

#[test]
fn button_skips_seats_that_sit_out() {
    let mut table = TableFixture::open(Game::Holdem, &[0, 100, 0, 100, 100], DealSeed::from_text("").create_shoe(1));
    assert_eq!(get_view(&table).seats[2].status, SeatStatus::SittingOut);
    assert_eq!(table.state.build_observation(Some(Seat(2))).private, None);
    for button in [1, 3, 4, 1] {
        assert_eq!(get_view(&table).button, Some(Seat(button)));
        table.apply_actions([Fold, Fold]);
        table.begin_round();
    }
}

#[test]
fn a_seat_that_sits_out_keeps_its_positions_in_the_shoe() {
    let mut table = TableFixture::open_holdem(0, &[100, 0, 100], THREE_SEAT_CARDS);
    table.apply_actions([Call, Check]);
    assert_eq!(table.state.build_observation(Some(Seat(2))).private.unwrap().hole_cards[..], parse_cards("Qs Qh"));
    assert_eq!(get_view(&table).board, parse_cards("2c 7d 9h"));
}

#[test]
fn json_and_debug_output_hide_the_same_cards_from_each_viewer() {
    let get_visible_cards = |table: &TableFixture, viewer| {
        let output = (table.state.build_observation(viewer), &table.events);
        let texts = [serde_json::to_string(&output).unwrap(), format!("{output:?} {:?}", table.state)];
        let [json, debug] = texts.map(|text| ["As", "Ks", "Qs"].map(|card| text.contains(card)));
        assert_eq!(json, debug);
        json
    };
    let mut table = TableFixture::open_holdem(0, &[100; 3], THREE_SEAT_CARDS);
    table.apply_actions([Fold, build_raise(100)]);
    assert_eq!(get_visible_cards(&table, None), [false, false, false]);
    assert_eq!(get_visible_cards(&table, Some(Seat(1))), [false, true, false]);
    table.apply_actions([Call]);
    assert_eq!(get_visible_cards(&table, None), [false, true, true]);
    assert_eq!(get_visible_cards(&table, Some(Seat(0))), [true, true, true]);
}
