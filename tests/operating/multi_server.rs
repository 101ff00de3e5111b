//! Two servers that share a database behave as one arena.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::common::{ServerProcess, TestDatabase, create_postgres_database};
use crate::fixture::{add_player, await_with_timeout, connect_player};
use crate::player::{
    TestPlayer, add_idempotency_key, build_id_argument, find_events, get_items, merge_fields, sum_ledger,
};

/// Calls or checks on each of `player`'s turns, so that hands reach a showdown.
async fn call_or_check_until_closed(player: &TestPlayer, room: &Value) -> Value {
    loop {
        let room = player.wait_for_update(room, 30).await.unwrap();
        if room["status"] == "closed" {
            return room;
        }
        let mut legal_actions = get_items(&room["legal_actions"]).iter().map(|legal_action| &legal_action["action"]);
        if let Some(action) = legal_actions.find(|action| action["type"] == "call" || action["type"] == "check") {
            _ = player.submit_action(&room, action.clone()).await;
        }
    }
}

fn list_received_tables(player: &TestPlayer) -> Vec<Value> {
    let responses = player.responses.lock();
    responses
        .iter()
        .map(|text| serde_json::from_str::<Value>(text).unwrap())
        .filter(|response| response["room_id"].is_string())
        .collect()
}

/// Asserts that every card sent to `viewer`, other than its hole cards, was already in the public `log`.
/// Returns the number of hands in which `viewer` received hole cards.
fn assert_no_hidden_card_received(viewer: &TestPlayer, log: &Value) -> usize {
    let is_card = |token: &&str| matches!(token.as_bytes(), [rank, suit] if b"23456789TJQKA".contains(rank) && b"cdhs".contains(suit));
    let find_cards = |value: &Value| value.to_string().split('"').filter(is_card).map(String::from).collect::<Vec<_>>();
    let mut hole_cards_by_round = BTreeMap::new();
    for mut table in list_received_tables(viewer) {
        let version = table["version"].as_u64().unwrap() as usize;
        let entries = &get_items(&log["entries"])[..version];
        // A view contains the current hand, and its frames can contain the end of the previous hand.
        let starts_hand =
            |entry: &Value| get_items(&entry["events"]).iter().any(|event| event["type"] == "round_started");
        let start_index = entries[..version - 1].iter().rposition(starts_hand).unwrap_or(0);
        let public: Vec<_> = entries[start_index..].iter().flat_map(find_cards).collect();
        if let Some(private) = table["observation"].as_object_mut().unwrap().remove("private") {
            assert_eq!(find_cards(&private).len(), 2);
            assert_eq!(*hole_cards_by_round.entry(table["round"].as_u64()).or_insert(private.clone()), private);
        }
        assert!(find_cards(&table).iter().all(|card| public.contains(card)), "{table}");
    }
    hole_cards_by_round.len()
}

async fn play_room_with_one_inactive_owner(database: TestDatabase) {
    let servers = [ServerProcess::spawn(&database), ServerProcess::spawn(&database)];
    let owner = database.add_owner("ann");
    let (ann, ann_on_second_server) = (connect_player(&servers[0], &owner), connect_player(&servers[1], &owner));
    let (bob, cat) = (add_player(&servers[1], "bob"), add_player(&servers[1], "cat"));

    let create_request = add_idempotency_key(ann.build_room_arguments(json!({"turn_seconds": 5, "rounds": 4})));
    let room = ann.expect_success("create_room", create_request.clone()).await;
    assert_eq!(ann_on_second_server.expect_success("create_room", create_request).await, room);
    bob.join_room(&room).await.unwrap();
    let room = ann.start_room(&cat.join_room(&room).await.unwrap()).await.unwrap();
    cat.read_table(&room).await;

    // A long poll that missed the other server's commits would exceed the five-second turn timeout.
    let (closed, _) = await_with_timeout(async {
        tokio::join!(call_or_check_until_closed(&ann, &room), call_or_check_until_closed(&bob, &room))
    })
    .await;
    cat.read_table(&room).await;
    let log = ann_on_second_server
        .expect_success("audit_room", merge_fields(build_id_argument(&room), json!({"limit": 500})))
        .await;
    assert_eq!(find_events(&log, "timed_out"), [&json!({"type": "timed_out", "seat": 2}); 2]);
    assert_eq!(find_events(&log, "left"), [&json!({"type": "left", "seat": 2})]);
    assert_eq!((find_events(&log, "round_settled").len(), sum_ledger(&log)), (4, 0));
    assert_eq!(get_items(&closed["seats"]).iter().map(|seat| seat["stack"].as_i64().unwrap()).sum::<i64>(), 3_000);

    assert_eq!([&ann, &bob, &cat].map(|viewer| assert_no_hidden_card_received(viewer, &log)), [4, 4, 1]);
    let find_first_hand =
        |player| list_received_tables(player).iter().find_map(|table| table["observation"].get("private").cloned());
    let hands = [&ann, &bob, &cat].map(find_first_hand);
    assert!(hands[0] != hands[1] && hands[1] != hands[2] && hands[0] != hands[2]);
    assert_eq!(database.run_json_command(&["verify"])["entries"], closed["version"]);
}

#[tokio::test]
async fn long_polls_and_deadlines_work_across_two_servers_on_sqlite() {
    play_room_with_one_inactive_owner(TestDatabase::new_temporary()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under .ci/postgres"]
async fn long_polls_and_deadlines_work_across_two_servers_on_postgres() {
    let temp_database = create_postgres_database().await;
    play_room_with_one_inactive_owner(TestDatabase::from_address(&temp_database.address)).await;
    temp_database.drop_database().await.unwrap();
}
