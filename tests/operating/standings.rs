//! Protections against manipulation of the standings, tested on a server process.

use std::collections::BTreeSet;

use redeal::error::ErrorCode;
use serde_json::json;

use crate::common::{ServerProcess, TestDatabase};
use crate::fixture::add_player;
use crate::player::{add_idempotency_key, find_events, get_items, get_table_id, merge_fields, sum_ledger};

#[tokio::test]
async fn holdem_2_draws_the_first_button_and_version_1_gives_it_to_the_creator() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    let ann = add_player(&server, "ann");
    assert_eq!(ann.expect_success("describe_arena", json!({})).await["games"][3]["rules_version"], "2");
    for (rules_version, expected_seats) in [("1", &[0][..]), ("2", &[0, 1, 2])] {
        let guide = ann.expect_success("get_game", json!({"game": "holdem", "rules_version": rules_version})).await;
        assert_eq!(guide["rules"].to_string().contains("first button is drawn"), rules_version == "2");
        let mut seats = BTreeSet::new();
        for seed in 0..20 {
            let config =
                json!({"rules_version": rules_version, "house_bots": 2, "rounds": 1, "seed": seed.to_string()});
            let room = ann.start_room(&ann.create_room(config).await).await.unwrap();
            seats.insert(
                find_events(&ann.read_audit_page(&room, json!({})).await, "button_moved")[0]["seat"].as_u64().unwrap(),
            );
        }
        assert_eq!(Vec::from_iter(seats), expected_seats);
    }
    assert_eq!(server.database.run_json_command(&["verify"])["tables"], 40);
}

#[tokio::test]
async fn new_ranked_room_under_superseded_rules_is_rejected_and_leaves_its_idempotency_key_unused() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    let ann = add_player(&server, "ann");
    let request = add_idempotency_key(ann.build_room_arguments(json!({"account": "ranked", "rules_version": "1"})));
    let error = ann.call_tool("create_room", request.clone()).await.unwrap_err();
    assert_eq!((error.code, error.path.as_deref()), (ErrorCode::InvalidInput, Some("rules_version")));
    assert_eq!(
        ann.expect_success("create_room", merge_fields(request, json!({"rules_version": "2"}))).await["rules_version"],
        "2"
    );
}

#[tokio::test]
async fn open_stake_counts_as_lost_until_its_round_settles() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    let ann = add_player(&server, "ann");
    let assert_standing_matches_ledger = async |table| {
        let expected_net = sum_ledger(&ann.read_whole_log(&table).await);
        assert_eq!(server.database.run_json_command(&["standings"])[0]["net"], expected_net);
        assert_eq!(server.database.run_json_command(&["verify"])["accounts"], 2);
    };
    let mut table = ann.open_session("blackjack", json!({"account": "ranked", "rounds": 50})).await;
    // A natural settles immediately, so bet until a hand stays open.
    while table["legal_actions"][0]["action"]["type"] == "bet" {
        table = ann.submit_action(&table, json!({"type": "bet", "amount": 100})).await.unwrap();
    }
    assert_standing_matches_ledger(table.clone()).await;
    assert_standing_matches_ledger(ann.submit_action(&table, json!({"type": "double"})).await.unwrap()).await;
}

#[tokio::test]
async fn one_owner_cannot_displace_other_owners_rooms_from_the_joinable_list() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    let (ann, flooder) = (add_player(&server, "ann"), add_player(&server, "flooder"));
    let room = ann.create_room(json!({"account": "ranked"})).await;
    for _ in 0..25 {
        flooder.create_room(json!({"account": "ranked"})).await;
    }
    let listing = ann.expect_success("get_agent", json!({})).await;
    assert!(
        get_items(&listing["open_rooms"]).iter().any(|listed| get_table_id(listed) == get_table_id(&room)),
        "{listing}"
    );
}

#[tokio::test]
async fn rooms_of_a_suspended_owner_are_not_listed_as_joinable() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    let (ann, bob) = (add_player(&server, "ann"), add_player(&server, "bob"));
    ann.create_room(json!({"account": "ranked"})).await;
    for (command, expected_count) in [("suspend", 0), ("resume", 1)] {
        server.database.run_json_command(&["owner", command, "ann"]);
        assert_eq!(get_items(&bob.expect_success("get_agent", json!({})).await["open_rooms"]).len(), expected_count);
    }
}
