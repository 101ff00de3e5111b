//! Each limit is published, is enforced at its configured value, and stops applying when usage falls.

use std::pin::pin;

use futures::poll;
use redeal::arena::Limits;
use redeal::error::ErrorCode::*;
use serde_json::json;

use crate::fixture::InMemoryFixture;
use crate::player::add_idempotency_key;

#[tokio::test]
async fn describe_arena_publishes_the_default_limits() {
    let ann = InMemoryFixture::with_limits(|limits| *limits = Limits::default()).add_player("ann").await;
    let per_owner = json!({
        "open_tables": 100, "agents": 20, "waiting_reads": 100, "calls_per_second": 200, "new_keys_per_day": 1_000_000,
    });
    assert_eq!(
        ann.expect_success("describe_arena", json!({})).await["limits"],
        json!({"body_bytes": 65_536, "rounds_per_table": 1_000, "entries_per_audit_page": 500, "per_owner": per_owner})
    );
}

#[tokio::test]
async fn rate_limit_counts_invalid_input_applies_per_owner_and_stores_no_receipt() {
    let fixture = InMemoryFixture::with_limits(|limits| limits.calls_per_second = Some(3));
    let (ann, bob) = (fixture.add_player("ann").await, fixture.add_player("bob").await);
    for expected in [InvalidInput, InvalidInput, InvalidInput, RateLimited] {
        assert_eq!(ann.expect_error("get_game", json!({})).await, expected);
    }
    let open_request = add_idempotency_key(ann.build_session_arguments("roulette", json!({})));
    assert_eq!(ann.expect_error("open_session", open_request.clone()).await, RateLimited);
    bob.open_session("roulette", json!({})).await;

    fixture.advance_clock(1).await;
    ann.expect_success("open_session", open_request).await;
}

#[tokio::test]
async fn daily_quota_rejects_only_new_idempotency_keys() {
    let fixture = InMemoryFixture::with_limits(|limits| limits.new_keys_per_day = Some(1));
    let ann = fixture.add_player("ann").await;
    let [first, second] = [(); 2].map(|()| add_idempotency_key(ann.build_session_arguments("roulette", json!({}))));
    let table = ann.expect_success("open_session", first.clone()).await;
    assert_eq!(ann.expect_error("open_session", second.clone()).await, QuotaExceeded);
    assert_eq!(ann.expect_success("open_session", first).await, table);
    assert_eq!(ann.read_table(&table).await, table);

    fixture.advance_clock(24 * 60 * 60).await;
    ann.expect_success("open_session", second).await;
}

#[tokio::test]
async fn closing_or_leaving_a_table_decrements_the_open_table_count() {
    let fixture = InMemoryFixture::with_limits(|limits| limits.open_tables = 2);
    let (ann, bob) = (fixture.add_player("ann").await, fixture.add_player("bob").await);
    let (room, second_room) = (bob.create_room(json!({})).await, bob.create_room(json!({})).await);
    let (session, room) = (ann.open_session("roulette", json!({})).await, ann.join_room(&room).await.unwrap());
    assert_eq!(
        ann.expect_error("open_session", ann.build_session_arguments("roulette", json!({}))).await,
        LimitReached
    );
    assert_eq!(ann.join_room(&second_room).await.unwrap_err().code, LimitReached);

    ann.submit_action(&session, json!({"type": "close"})).await.unwrap();
    ann.join_room(&second_room).await.unwrap();
    ann.submit_action(&room, json!({"type": "leave"})).await.unwrap();
    ann.open_session("roulette", json!({})).await;
}

#[tokio::test]
async fn long_polls_are_limited_and_dropping_one_releases_its_permit() {
    let fixture = InMemoryFixture::with_limits(|limits| limits.waiting_reads = 1);
    let ann = fixture.add_player("ann").await;
    let room = ann.create_room(json!({})).await;
    {
        let mut long_poll = pin!(ann.wait_for_update(&room, 30));
        assert!(poll!(&mut long_poll).is_pending());
        assert_eq!(ann.wait_for_update(&room, 30).await.unwrap_err().code, RateLimited);
        assert_eq!(ann.read_table(&room).await, room);
    }
    assert!(poll!(pin!(ann.wait_for_update(&room, 30))).is_pending());
}
