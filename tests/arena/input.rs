//! Invalid input returns a typed error with a path, and changes no state. Equivalent encodings are accepted.

use redeal::error::ErrorCode::{InvalidInput, WrongFlow};
use serde_json::{Value, json};

use crate::fixture::InMemoryFixture;
use crate::player::{add_idempotency_key, build_submit_arguments, merge_fields, parse_response};

#[tokio::test]
async fn invalid_argument_is_reported_with_its_path_and_leaves_the_idempotency_key_unused() {
    let ann = InMemoryFixture::new().add_player("ann").await;
    let table = ann.open_session("blackjack", json!({})).await;
    let valid_request = build_submit_arguments(&table, json!({"type": "bet", "amount": 10}));
    let wrap_action = |action: Value| json!({"action": action});
    for (overrides, path, hint) in [
        (wrap_action(json!({"type": "bet", "amount": "10"})), "action.amount", "without quotes"),
        (wrap_action(json!({"type": "bet", "amount": 10.5})), "action.amount", "an integer"),
        (wrap_action(json!({"type": "bet", "amount": 1_u64 << 53})), "action.amount", "an integer"),
        (wrap_action(json!({"type": "bet", "amount": 1e300})), "action.amount", "an integer"),
        (wrap_action(json!({"type": "bet", "amount": true})), "action.amount", "an integer"),
        (wrap_action(json!({"type": "bet", "amount": null})), "action.amount", "an integer"),
        (wrap_action(json!({"type": "bet"})), "action.amount", "Missing"),
        (wrap_action(json!({"type": "hit", "amount": 10})), "action.amount", "Unknown field"),
        (wrap_action(json!({"type": "bet", "amount": 10, "side": ""})), "action.side", "Unknown field"),
        (wrap_action(json!({"type": "surrender"})), "action.type", "\"stand\""),
        (wrap_action(json!({"type": "fold"})), "action.type", "\"stand\""),
        (wrap_action(json!({"amount": 10})), "action.type", "\"bet\""),
        (wrap_action(json!(r#"{"type": "bet", "amount": 10}"#)), "action", "not as a string"),
        (wrap_action(json!(["bet", 10])), "action", "an object"),
        (
            wrap_action(json!({"type": "spin", "bets": [{"numbers": [1, "2"], "amount": 1}]})),
            "action.bets[0].numbers[1]",
            "",
        ),
        (json!({"expected_version": "1"}), "expected_version", "without quotes"),
        (json!({"expected_version": -1}), "expected_version", "from 0"),
        (json!({"session_id": 7}), "session_id", "in quotes"),
        (json!({"owner": "bob"}), "owner", "Unknown field"),
        (json!({"idempotency_key": ""}), "idempotency_key", "1 to 128"),
        (json!({"idempotency_key": "k".repeat(129)}), "idempotency_key", "1 to 128"),
        (json!({"idempotency_key": "clé"}), "idempotency_key", "ASCII"),
        (json!({"idempotency_key": "a\nb"}), "idempotency_key", "ASCII"),
        (json!({"idempotency_key": null}), "idempotency_key", "a string"),
    ] {
        let error =
            ann.call_tool("submit_action", merge_fields(valid_request.clone(), overrides.clone())).await.unwrap_err();
        assert_eq!((error.code, error.path.as_deref()), (InvalidInput, Some(path)), "{overrides}");
        assert!(error.message.contains(hint), "{overrides}: {error}");
    }
    assert_eq!(ann.read_table(&table).await, table);
    assert_eq!(ann.read_audit_page(&table, json!({})).await["attempts"], json!([]));
    assert_eq!(ann.expect_success("submit_action", valid_request).await["version"], 2);
}

#[tokio::test]
async fn invalid_table_config_is_rejected() {
    let ann = InMemoryFixture::new().add_player("ann").await;
    let build_session_call = |overrides| ("open_session", ann.build_session_arguments("blackjack", overrides));
    let build_room_call = |overrides| ("create_room", ann.build_room_arguments(overrides));
    for ((tool, arguments), code, path) in [
        (build_session_call(json!({"game": "craps"})), InvalidInput, "game"),
        (build_session_call(json!({"game": "holdem"})), WrongFlow, "game"),
        (build_session_call(json!({"rules_version": "2"})), InvalidInput, "rules_version"),
        (build_session_call(json!({"rules_version": 1})), InvalidInput, "rules_version"),
        (build_session_call(json!({"account": "cash"})), InvalidInput, "account"),
        (build_session_call(json!({"rounds": 0})), InvalidInput, "rounds"),
        (build_session_call(json!({"rounds": 1001})), InvalidInput, "rounds"),
        (build_session_call(json!({"account": "ranked", "seed": "mine"})), InvalidInput, "seed"),
        (build_room_call(json!({"game": "roulette"})), WrongFlow, "game"),
        (build_room_call(json!({"seats": 1})), InvalidInput, "seats"),
        (build_room_call(json!({"seats": 10})), InvalidInput, "seats"),
        (build_room_call(json!({"house_bots": 3})), InvalidInput, "house_bots"),
        (build_room_call(json!({"house_bots": 1, "seed": "mine"})), InvalidInput, "seed"),
        (build_room_call(json!({"house_bots": 1, "account": "ranked"})), InvalidInput, "house_bots"),
        (build_room_call(json!({"turn_seconds": 4})), InvalidInput, "turn_seconds"),
        (build_room_call(json!({"turn_seconds": 601})), InvalidInput, "turn_seconds"),
        (build_room_call(json!({"turn_seconds": 60, "account": "ranked"})), InvalidInput, "turn_seconds"),
        (("get_game", json!({"game": "holdem", "rules_version": "0"})), InvalidInput, "rules_version"),
        (("get_room", json!({"room_id": "room_", "wait_seconds": 31})), InvalidInput, "wait_seconds"),
        (("audit_room", json!({"room_id": "room_", "limit": 501})), InvalidInput, "limit"),
        (("describe_arena", json!({"verbose": true})), InvalidInput, "verbose"),
    ] {
        let error = ann.call_tool(tool, arguments.clone()).await.unwrap_err();
        assert_eq!((error.code, error.path.as_deref()), (code, Some(path)), "{arguments}");
    }
    assert_eq!(ann.expect_success("get_agent", json!({})).await["agents"][0]["open_tables"], json!([]));
}

#[tokio::test]
async fn id_of_the_other_flow_returns_wrong_flow() {
    let ann = InMemoryFixture::new().add_player("ann").await;
    let (session, room) = (ann.open_session("roulette", json!({})).await, ann.create_room(json!({})).await);
    assert_eq!(ann.expect_error("get_room", json!({"room_id": session["session_id"]})).await, WrongFlow);
    assert_eq!(ann.expect_error("audit_session", json!({"session_id": room["room_id"]})).await, WrongFlow);
}

#[tokio::test]
async fn equivalent_encodings_of_a_request_share_its_stored_response() {
    let ann = InMemoryFixture::new().add_player("ann").await;
    let canonical_request = add_idempotency_key(ann.build_session_arguments("blackjack", json!({"rounds": 10})));
    let first = ann.send_call("open_session", &canonical_request).await;
    let retry =
        ann.send_call("open_session", &merge_fields(canonical_request, json!({"rounds": 10.0, "seed": null}))).await;
    assert_eq!((first.is_stored, retry.is_stored), (false, true));
    assert_eq!(first.text, retry.text);
    assert_eq!(parse_response(&retry).unwrap()["rounds"], 10);
}
