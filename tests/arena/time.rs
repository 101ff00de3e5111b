//! Timeouts keep an inactive player from blocking a table, and a long poll returns on the first relevant update.

use std::pin::pin;

use futures::poll;
use serde_json::json;

use crate::fixture::InMemoryFixture;
use crate::player::{find_events, get_items, sum_ledger};

#[tokio::test]
async fn timed_out_seat_folds_and_is_unseated_on_the_second_consecutive_timeout() {
    let fixture = InMemoryFixture::new();
    let (ann, bob, room) = fixture.start_heads_up_room(json!({"rounds": 10})).await;
    fixture.advance_clock(119).await;
    assert_eq!(ann.read_table(&room).await, room);

    fixture.advance_clock(1).await;
    let room = bob.read_table(&room).await;
    assert_eq!(
        get_items(&room["frames"])[..2],
        [json!({"type": "timed_out", "seat": 0}), json!({"type": "folded", "seat": 0})]
    );

    bob.submit_action(&room, json!({"type": "call"})).await.unwrap();
    fixture.advance_clock(120).await;
    let page = bob.read_audit_page(&room, json!({})).await;
    assert_eq!(find_events(&page, "left"), [&json!({"type": "left", "seat": 0})]);
    assert_eq!((&page["status"], sum_ledger(&page)), (&json!("closed"), 0));
    assert_eq!(get_items(&page["entries"]).last().unwrap()["actor"], json!({"type": "clock"}));
}

#[tokio::test]
async fn timed_out_seat_checks_if_legal_and_its_own_action_resets_the_timeout_count() {
    let fixture = InMemoryFixture::new();
    let (ann, bob, room) = fixture.start_heads_up_room(json!({"turn_seconds": 5})).await;
    let build_check_action = || json!({"type": "check"});
    ann.submit_action(&room, json!({"type": "call"})).await.unwrap();
    fixture.advance_clock(5).await;
    ann.submit_action(
        &bob.submit_action(&bob.read_table(&room).await, build_check_action()).await.unwrap(),
        build_check_action(),
    )
    .await
    .unwrap();
    fixture.advance_clock(5).await;

    let page = ann.read_audit_page(&room, json!({})).await;
    assert_eq!(["timed_out", "folded", "left"].map(|event_type| find_events(&page, event_type).len()), [2, 0, 0]);
}

#[tokio::test]
async fn unstarted_room_closes_one_hour_after_its_creation() {
    let fixture = InMemoryFixture::new();
    let (ann, bob) = (fixture.add_player("ann").await, fixture.add_player("bob").await);
    let room = ann.create_room(json!({})).await;
    fixture.advance_clock(3_599).await;
    assert_eq!(bob.join_room(&room).await.unwrap()["status"], "waiting");
    fixture.advance_clock(1).await;
    assert_eq!(ann.read_table(&room).await["frames"], json!([{"type": "closed", "reason": "never_started"}]));
}

#[tokio::test]
async fn session_idle_for_a_day_stands_settles_and_closes() {
    let fixture = InMemoryFixture::new();
    let ann = fixture.add_player("ann").await;
    let mut table = ann.open_session("blackjack", json!({"account": "ranked", "rounds": 50})).await;
    while table["legal_actions"][0]["action"]["type"] == "bet" {
        table = ann.submit_action(&table, json!({"type": "bet", "amount": 100})).await.unwrap();
    }
    fixture.advance_clock(86_399).await;
    assert_eq!(ann.read_table(&table).await, table);

    fixture.advance_clock(1).await;
    let (closed, page) = (ann.read_table(&table).await, ann.read_audit_page(&table, json!({})).await);
    assert_eq!((&closed["status"], &closed["outcome"]["round"]), (&json!("closed"), &table["round"]));
    assert_eq!(find_events(&page, "stood").len(), 1);
    assert_eq!(closed["account"]["balance"], 10_000 + sum_ledger(&page));
}

#[tokio::test]
async fn long_poll_returns_only_on_a_join_the_start_or_the_callers_turn() {
    let fixture = InMemoryFixture::new();
    let (ann, bob, cat) =
        (fixture.add_player("ann").await, fixture.add_player("bob").await, fixture.add_player("cat").await);
    let room = bob.join_room(&ann.create_room(json!({})).await).await.unwrap();

    let mut long_poll = pin!(ann.wait_for_update(&room, 30));
    assert!(poll!(&mut long_poll).is_pending());
    let full_room = cat.join_room(&room).await.unwrap();
    assert_eq!(long_poll.await.unwrap()["version"], full_room["version"]);

    let mut long_poll = pin!(cat.wait_for_update(&room, 30));
    assert!(poll!(&mut long_poll).is_pending());
    let started = ann.start_room(&full_room).await.unwrap();
    assert_eq!(long_poll.await.unwrap()["status"], "active");
    assert_eq!(ann.wait_for_update(&room, 30).await.unwrap(), started);

    let mut long_poll = pin!(cat.wait_for_update(&room, 30));
    assert!(poll!(&mut long_poll).is_pending());
    let called = ann.submit_action(&started, json!({"type": "call"})).await.unwrap();
    assert!(poll!(&mut long_poll).is_pending());
    bob.submit_action(&called, json!({"type": "call"})).await.unwrap();
    assert_eq!(long_poll.await.unwrap()["your_turn"], true);
}

#[tokio::test]
async fn long_poll_without_an_update_returns_the_table_at_its_timeout() {
    let fixture = InMemoryFixture::new();
    let (_, bob, room) = fixture.start_heads_up_room(json!({})).await;
    let mut long_poll = pin!(bob.wait_for_update(&room, 10));
    assert!(poll!(&mut long_poll).is_pending());
    fixture.advance_clock(9).await;
    assert!(poll!(&mut long_poll).is_pending());
    fixture.advance_clock(1).await;
    assert_eq!(long_poll.await.unwrap(), bob.read_table(&room).await);
}
