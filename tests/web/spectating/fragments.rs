//! Tests of how a table fragment displays rounds, split hands and roulette bets.

use std::time::Duration;

use redeal::games::{Action, Event, Game, Points};
use redeal::table::AccountKind;

use super::{TestTable, build_spin};
use crate::fixture::WebFixture;

async fn open_session(fixture: &WebFixture, game: Game, rounds: u32) -> TestTable {
    TestTable::open(fixture, &[&fixture.create_owner("ada").await.0], game, AccountKind::Ranked, rounds).await
}

#[tokio::test]
async fn headings_show_the_number_of_the_displayed_round() {
    for game in [Game::Blackjack, Game::Roulette, Game::Baccarat] {
        let fixture = WebFixture::new().await;
        let mut table = open_session(&fixture, game, 9).await;
        let assert_round = async |table: &TestTable, round: u32| {
            for path in [&table.build_path(""), "/"] {
                let page = fixture.create_browser().get(path).await.text;
                assert!(page.contains(&format!("Round {round} of 9")), "{game}: {page}");
                assert!(!page.contains(&format!("Round {}", round + 1)), "{game}: {page}");
            }
        };
        for round in 1..=2 {
            loop {
                let view = table.play_next_move().await;
                assert_round(&table, round).await;
                if view.outcome.is_some() {
                    break;
                }
            }
        }
        table.submit_action(Action::Close).await;
        assert_round(&table, 2).await;
    }
}

#[tokio::test]
async fn split_hands_are_numbered_as_on_the_felt() {
    let fixture = WebFixture::new().await;
    let mut table = open_session(&fixture, Game::Blackjack, 1_000).await;
    let bet = Action::Bet { amount: Points::new(2) };
    let mut view = table.submit_action(bet.clone()).await;
    while !view.legal_actions.iter().any(|legal| legal.action == Action::Split) {
        fixture.advance_clock(Duration::from_secs(1));
        view = table.submit_action(if view.outcome.is_some() { bet.clone() } else { Action::Stand }).await;
    }
    view = table.submit_action(Action::Split).await;
    while view.outcome.is_none() {
        view = table.submit_action(Action::Stand).await;
    }
    let fragment = fixture.create_browser().get(&table.build_path("/scene")).await;
    // The newest line comes first.
    let after_split = fragment.extract_between("Play by play", "The agent splits");
    assert!(!after_split.contains("The agent"), "{after_split}");
    assert!(after_split.contains("Hand 1 draws") && after_split.contains("Hand 2 draws"), "{after_split}");
}

#[tokio::test]
async fn roulette_bets_are_named_with_their_amounts_and_winners_are_always_shown() {
    let fixture = WebFixture::new().await;
    let mut table = open_session(&fixture, Game::Roulette, 9).await;
    let red = vec![36, 1, 3, 5, 7, 9, 12, 14, 16, 18, 19, 21, 23, 25, 27, 30, 32, 34];
    let (column, dozen) = ((2..=35).step_by(3).collect(), (13..=24).rev().collect());
    table.submit_action(build_spin([(red.clone(), 10), (column, 7), (dozen, 3), (red, 5)])).await;
    let fragment = fixture.create_browser().get(&table.build_path("/scene")).await.text;
    assert!(fragment.contains("stakes 25: 15 on red, 7 on column 2, 3 on 13–24"), "{fragment}");

    let view = table.submit_action(build_spin((0..=36).map(|number| (vec![number], 2)))).await;
    let [_, Event::Spun { pocket, .. }, ..] = *view.frames else { panic!("{view:?}") };
    let fragment = fixture.create_browser().get(&table.build_path("/scene")).await;
    let bets = fragment.extract_between(r#"aria-label="Bets""#, "</ul>");
    assert!(bets.contains(&format!("2 on {pocket} returns 72")), "{bets}");
    assert!(bets.contains("50 on 25 more bets"), "{bets}");
}
