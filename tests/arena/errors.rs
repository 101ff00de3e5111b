//! Error precedence, and which errors are stored under the idempotency key.

use redeal::error::ErrorCode::*;
use serde_json::json;

use crate::fixture::InMemoryFixture;
use crate::player::{
    add_idempotency_key, build_id_argument, build_spin, build_submit_arguments, get_error_code, merge_fields,
};

#[tokio::test]
async fn fixing_one_error_at_a_time_returns_the_errors_in_precedence_order() {
    let fixture = InMemoryFixture::new();
    let (ann, bob) = (fixture.add_player("ann").await, fixture.add_player("bob").await);
    let closed = ann
        .expect_success("open_session", ann.build_session_arguments("roulette", json!({"idempotency_key": "used"})))
        .await;
    let closed = ann.submit_action(&closed, json!({"type": "close"})).await.unwrap();
    let (open, foreign_table) =
        (ann.open_session("roulette", json!({})).await, bob.open_session("roulette", json!({})).await);
    fixture.set_agent_enabled("ann", &ann, false).await;

    let mut request = json!({"session_id": "ses_0", "expected_version": 9, "action": build_spin(501)});
    let reused_key_request = merge_fields(request.clone(), json!({"idempotency_key": "used"}));
    assert_eq!(
        ann.expect_error("submit_action", merge_fields(reused_key_request.clone(), json!({"extra": 1}))).await,
        InvalidInput
    );
    assert_eq!(ann.expect_error("submit_action", reused_key_request).await, IdempotencyMismatch);
    for (correction, expected) in [
        (json!({}), NotFound),
        (build_id_argument(&foreign_table), NotOwner),
        (build_id_argument(&closed), AgentDisabled),
        (json!({}), VersionConflict),
        (json!({"expected_version": 2}), TableClosed),
        (merge_fields(build_id_argument(&open), json!({"expected_version": 1})), IllegalAction),
    ] {
        request = merge_fields(request, correction);
        fixture.set_agent_enabled("ann", &ann, expected > AgentDisabled).await;
        let arguments = add_idempotency_key(request.clone());
        let (first, retry) =
            (ann.send_call("submit_action", &arguments).await, ann.send_call("submit_action", &arguments).await);
        assert_eq!((get_error_code(&first), first.is_stored, retry.is_stored), (Some(expected), false, true));
        assert_eq!(first.text, retry.text);
    }
    assert_eq!(ann.read_table(&open).await, open);
}

#[tokio::test]
async fn stake_within_the_limits_but_above_the_balance_returns_insufficient_balance() {
    let ann = InMemoryFixture::new().add_player("ann").await;
    let mut table = ann.open_session("roulette", json!({"seed": "no sevens"})).await;
    for _ in 0..2 {
        table = ann.submit_action(&table, build_spin(450)).await.unwrap();
    }
    assert_eq!(table["account"]["balance"], 100);
    for (amount, expected) in
        [(101, InsufficientBalance), (501, IllegalAction), (0, IllegalAction), (-5, IllegalAction)]
    {
        assert_eq!(ann.submit_action(&table, build_spin(amount)).await.unwrap_err().code, expected, "{amount}");
    }
}

#[tokio::test]
async fn version_conflict_does_not_reveal_the_current_version() {
    let ann = InMemoryFixture::new().add_player("ann").await;
    let first = ann.open_session("roulette", json!({})).await;
    let second = ann.submit_action(&first, build_spin(1)).await.unwrap();
    let stale = ann.submit_action(&first, build_spin(1)).await.unwrap_err();
    ann.submit_action(&second, build_spin(1)).await.unwrap();
    assert_eq!(stale.code, VersionConflict);
    assert_eq!(ann.submit_action(&first, build_spin(1)).await.unwrap_err(), stale);
}

#[tokio::test]
async fn room_rejects_each_request_that_its_state_does_not_allow() {
    let fixture = InMemoryFixture::new();
    let (ann, bob, cat) =
        (fixture.add_player("ann").await, fixture.add_player("bob").await, fixture.add_player("cat").await);
    let build_call_action = || json!({"type": "call"});

    let room = ann.create_room(json!({"seats": 2})).await;
    assert_eq!(ann.join_room(&room).await.unwrap_err().code, AlreadySeated);
    assert_eq!(ann.start_room(&room).await.unwrap_err().code, IllegalAction);
    assert_eq!(ann.submit_action(&room, build_call_action()).await.unwrap_err().code, NotYourTurn);
    let foreign_agent_request = merge_fields(build_id_argument(&room), json!({"agent_id": bob.agent_id}));
    assert_eq!(cat.expect_error("join_room", foreign_agent_request).await, NotOwner);

    let room = bob.join_room(&room).await.unwrap();
    assert_eq!(room["legal_actions"], json!([{"action": {"type": "leave"}}]));
    assert_eq!(cat.join_room(&room).await.unwrap_err().code, RoomUnavailable);
    assert_eq!(bob.start_room(&room).await.unwrap_err().code, NotOwner);

    let room = ann.start_room(&room).await.unwrap();
    assert_eq!(ann.start_room(&room).await.unwrap_err().code, RoomUnavailable);
    assert_eq!(bob.read_table(&room).await["legal_actions"], json!([]));
    assert_eq!(bob.submit_action(&room, build_call_action()).await.unwrap_err().code, NotYourTurn);
    assert_eq!(cat.submit_action(&room, build_call_action()).await.unwrap_err().code, NotOwner);
    assert_eq!(ann.submit_action(&room, json!({"type": "check"})).await.unwrap_err().code, IllegalAction);

    assert_eq!(ann.submit_action(&room, json!({"type": "leave"})).await.unwrap()["status"], "closed");
    assert_eq!(cat.join_room(&room).await.unwrap_err().code, TableClosed);
}

#[tokio::test]
async fn retry_of_a_rejected_request_returns_the_stored_error_after_the_state_changes() {
    let fixture = InMemoryFixture::new();
    let (ann, bob, cat) =
        (fixture.add_player("ann").await, fixture.add_player("bob").await, fixture.add_player("cat").await);
    let full_room = bob.join_room(&ann.create_room(json!({"seats": 2})).await).await.unwrap();
    let join = add_idempotency_key(merge_fields(build_id_argument(&full_room), json!({"agent_id": cat.agent_id})));
    assert_eq!(cat.expect_error("join_room", join.clone()).await, RoomUnavailable);

    bob.submit_action(&full_room, json!({"type": "leave"})).await.unwrap();
    assert_eq!(cat.expect_error("join_room", join).await, RoomUnavailable);
    assert_eq!(cat.join_room(&full_room).await.unwrap()["your_seat"], 1);
}

#[tokio::test]
async fn idempotency_key_is_scoped_to_its_owner_across_all_tools() {
    let fixture = InMemoryFixture::new();
    let (ann, bob) = (fixture.add_player("ann").await, fixture.add_player("bob").await);
    let build_key = || json!({"idempotency_key": "first"});
    assert_ne!(
        build_id_argument(&ann.open_session("roulette", build_key()).await),
        build_id_argument(&bob.open_session("roulette", build_key()).await)
    );
    assert_eq!(ann.expect_error("create_room", ann.build_room_arguments(build_key())).await, IdempotencyMismatch);
}

#[tokio::test]
async fn disabled_agent_can_read_and_gets_its_stored_responses() {
    let fixture = InMemoryFixture::new();
    let ann = fixture.add_player("ann").await;
    let request = build_submit_arguments(&ann.open_session("roulette", json!({})).await, build_spin(5));
    let table = ann.expect_success("submit_action", request.clone()).await;
    fixture.set_agent_enabled("ann", &ann, false).await;

    assert_eq!(ann.expect_success("submit_action", request).await, table);
    assert_eq!(ann.read_table(&table).await, table);
    assert_eq!(ann.expect_success("get_agent", json!({})).await["agents"][0]["available"], false);
    assert_eq!(
        ann.expect_error("open_session", ann.build_session_arguments("roulette", json!({}))).await,
        AgentDisabled
    );
}

#[tokio::test]
async fn sessions_and_agents_are_readable_only_by_their_owner_and_rooms_by_any_owner() {
    let fixture = InMemoryFixture::new();
    let (ann, _, room) = fixture.start_heads_up_room(json!({})).await;
    let cat = fixture.add_player("cat").await;
    assert_eq!(
        cat.expect_error("get_session", build_id_argument(&ann.open_session("blackjack", json!({})).await)).await,
        NotOwner
    );
    assert_eq!(cat.expect_error("get_agent", json!({"agent_id": ann.agent_id})).await, NotOwner);
    assert_eq!(cat.expect_error("get_agent", json!({"agent_id": "nobody"})).await, NotFound);

    let spectator_view = cat.read_table(&room).await;
    assert_eq!(spectator_view["observation"], json!({"public": room["observation"]["public"]}));
    assert_eq!(
        (spectator_view.get("account"), &spectator_view["your_turn"], &spectator_view["legal_actions"]),
        (None, &json!(false), &json!([]))
    );
}
