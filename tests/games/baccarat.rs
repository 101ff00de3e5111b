//! Tests of baccarat: the payouts, and the third-card rules through exact outcome counts.

use redeal::games::{Action, Card, Coup, Game, Points, PublicView, ScriptedShoe, Side};

use crate::fixture::{TableFixture, build_balance_error, parse_cards};

fn build_deal(side: Side, amount: i64) -> Action {
    Action::Deal { side, amount: Points::new(amount) }
}

fn play_coup(shoe: ScriptedShoe, side: Side) -> Coup {
    let mut table = TableFixture::open(Game::Baccarat, &[100], shoe);
    table.apply_actions([build_deal(side, 20)]);
    match table.view() {
        PublicView::Baccarat(view) => view.last.unwrap(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn payouts_are_1_to_1_on_player_19_to_20_on_banker_and_8_to_1_on_tie_which_refunds_other_sides() {
    let get_payouts = |script| {
        [Side::Player, Side::Banker, Side::Tie].map(|side| play_coup(ScriptedShoe::from_cards(script), side).paid.get())
    };
    assert_eq!(get_payouts("9s 8h Kd Kc"), [40, 0, 0]);
    assert_eq!(get_payouts("8s 9h Kd Kc"), [0, 39, 0]);
    assert_eq!(get_payouts("8s 8h Kd Kc"), [20, 20, 180]);
}

#[test]
fn cards_alternate_from_player_and_third_cards_are_drawn_sequentially() {
    let both = play_coup(ScriptedShoe::from_cards("As 2h 3d 4c 6s 7h"), Side::Tie);
    assert_eq!(both.player.cards[..], parse_cards("As 3d 6s"));
    assert_eq!(both.banker.cards[..], parse_cards("2h 4c 7h"));

    let banker_only = play_coup(ScriptedShoe::from_cards("3s 2h 3d 3c 9s"), Side::Tie);
    assert_eq!(banker_only.banker.cards[..], parse_cards("2h 3c 9s"));
}

#[test]
fn stake_is_at_most_500_and_a_multiple_of_20_on_banker() {
    let open = |balance| TableFixture::open(Game::Baccarat, &[balance], ScriptedShoe::default());
    assert_eq!(open(1000).format_legal_actions(), "deal:1-500 deal:20-500 deal:1-500");
    assert_eq!(open(59).format_legal_actions(), "deal:1-59 deal:20-40 deal:1-59");
    assert_eq!(open(19).format_legal_actions(), "deal:1-19 deal:1-19");
    assert!(open(19).expect_illegal_action(&build_deal(Side::Banker, 30)).contains("a multiple of 20"));
    assert_eq!(open(19).try_action(&build_deal(Side::Banker, 20)), build_balance_error(20, 19));
}

#[test]
fn exhaustive_six_card_deals_match_published_outcome_counts() {
    // Only card values affect the result, so each sequence of values is dealt once, with a ten for value 0,
    // and weighted by its number of permutations.
    let values = parse_cards("Ts As 2s 3s 4s 5s 6s 7s 8s 9s");
    let (mut player_wins, mut banker_wins, mut ties) = (0u64, 0, 0);
    for digits in 0..1_000_000 {
        let mut remaining_counts = [128, 32, 32, 32, 32, 32, 32, 32, 32, 32];
        let mut permutation_count = 1;
        let dealt_cards = [1, 10, 100, 1_000, 10_000, 100_000].map(|divisor| {
            let value = digits / divisor % 10;
            permutation_count *= remaining_counts[value];
            remaining_counts[value] -= 1;
            values[value]
        });
        match play_coup(ScriptedShoe::new(dealt_cards.map(Card::index)), Side::Tie).winner {
            Side::Player => player_wins += permutation_count,
            Side::Banker => banker_wins += permutation_count,
            Side::Tie => ties += permutation_count,
        }
    }
    assert_eq!(banker_wins, 2_292_252_566_437_888);
    assert_eq!(player_wins, 2_230_518_282_592_256);
    assert_eq!(ties, 475_627_426_473_216);
}
