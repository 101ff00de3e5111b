//! Ranked accounts, standings and listings, none of which practice tables affect.

use redeal::arena::{Arena, Dependencies};
use redeal::auth::Provisioner;
use redeal::games::Game;
use serde_json::{Value, json};

use crate::fixture::InMemoryFixture;
use crate::player::{PlayerTransport, TestPlayer, add_idempotency_key, get_items, parse_response, sum_ledger};

async fn read_standings(fixture: &InMemoryFixture, game: Game) -> Vec<(String, u64, i64)> {
    let rows = fixture.dependencies.database.list_standings(game, 10).await.unwrap();
    rows.iter().map(|row| (row.name.to_string(), row.rounds, row.net.get())).collect()
}

async fn read_ranked_balance(player: &TestPlayer) -> Value {
    player.expect_success("get_agent", json!({})).await["agents"][0]["ranked_balance"].take()
}

#[tokio::test]
async fn ranked_sessions_share_one_account_that_practice_sessions_do_not_affect() {
    let fixture = InMemoryFixture::new();
    let ann = fixture.add_player("ann").await;
    let mut total_net = 0;
    for _ in 0..2 {
        let practice = ann.open_session("roulette", json!({})).await;
        assert_eq!(practice["account"]["balance"], 1_000);
        ann.play_until_closed(practice).await;

        let ranked = ann.open_session("roulette", json!({"account": "ranked", "rounds": 4})).await;
        assert_eq!(ranked["account"]["balance"], 10_000 + total_net);
        total_net += sum_ledger(&ann.read_audit_page(&ann.play_until_closed(ranked).await, json!({})).await);
    }
    assert_ne!(total_net, 0);
    assert_eq!(read_ranked_balance(&ann).await, 10_000 + total_net);
    assert_eq!(read_standings(&fixture, Game::Roulette).await, [("ann".into(), 8, total_net)]);
}

#[tokio::test]
async fn ranked_room_updates_the_standings_but_no_ranked_balance() {
    let fixture = InMemoryFixture::new();
    let (ann, bob) = (fixture.add_player("ann").await, fixture.add_player("bob").await);
    let joined = bob.join_room(&ann.create_room(json!({"account": "ranked", "rounds": 1})).await).await.unwrap();
    let room = ann.start_room(&joined).await.unwrap();
    let (button, [winner, loser]) =
        if room["your_turn"] == true { (&ann, ["bob", "ann"]) } else { (&bob, ["ann", "bob"]) };
    button.submit_action(&room, json!({"type": "fold"})).await.unwrap();
    assert_eq!(read_standings(&fixture, Game::Holdem).await, [(winner.into(), 1, 5), (loser.into(), 1, -5)]);
    assert_eq!([read_ranked_balance(&ann).await, read_ranked_balance(&bob).await], [10_000, 10_000]);
}

#[tokio::test]
async fn retry_of_a_ranked_room_under_superseded_rules_returns_its_stored_response() {
    let fixture = InMemoryFixture::new();
    let (owner, agent) = Provisioner(&fixture.dependencies).add_owner("ann").await.unwrap();
    let earlier_release =
        Arena::new(&Dependencies { allows_superseded_ranked_rules: true, ..fixture.dependencies.clone() });
    let [before_upgrade, after_upgrade] = [earlier_release.into(), fixture.arena.clone()]
        .map(|arena| TestPlayer::new(PlayerTransport::InProcess(arena, owner.id), agent.id));
    let request =
        add_idempotency_key(before_upgrade.build_room_arguments(json!({"account": "ranked", "rules_version": "1"})));
    let first = before_upgrade.send_call("create_room", &request).await;
    let retry = after_upgrade.send_call("create_room", &request).await;
    assert_eq!((first.is_error, retry.is_stored, &retry.text), (false, true, &first.text));

    let bob = fixture.add_player("bob").await;
    let started =
        after_upgrade.start_room(&bob.join_room(&parse_response(&first).unwrap()).await.unwrap()).await.unwrap();
    assert_eq!((&started["rules_version"], &started["your_turn"]), (&json!("1"), &json!(true)));
}

#[tokio::test]
async fn only_ranked_rooms_with_a_free_seat_are_listed() {
    let fixture = InMemoryFixture::new();
    let (ann, bob) = (fixture.add_player("ann").await, fixture.add_player("bob").await);
    ann.create_room(json!({})).await;
    let ranked = ann.create_room(json!({"account": "ranked", "seats": 2})).await;
    let listing = bob.expect_success("get_agent", json!({})).await;
    assert_eq!(
        get_items(&listing["open_rooms"]).iter().map(|room| &room["room_id"]).collect::<Vec<_>>(),
        [&ranked["room_id"]]
    );

    bob.join_room(&ranked).await.unwrap();
    let listing = bob.expect_success("get_agent", json!({})).await;
    assert_eq!(listing["open_rooms"], json!([]));
    assert_eq!(listing["agents"][0]["open_tables"][0]["room_id"], ranked["room_id"]);
}
