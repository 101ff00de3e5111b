//! The commit path: a snapshot returns the committed data, and a commit that fails a guard writes nothing.

use std::time::Duration;

use redeal::games::{Game, Points};
use redeal::ids::{OwnerId, TableId};
use redeal::store::{
    Commit, CommitOutcome, Effect, Receipt, ReceiptInsert, Score, Snapshot, SnapshotQuery, TableFilter,
};
use redeal::table::{AccountKind, Move, SESSION_IDLE_TIMEOUT, TableConfig};
use redeal::time::Timestamp;

use crate::fixture::{
    NOW, StoreFixture, build_action_effect, build_balance_change, build_config, build_join_effect, build_leave_effect,
    build_move_effect, build_seat_assignment,
};

test_on_every_store!(
    snapshot_returns_all_committed_data,
    snapshot_of_nonexistent_rows_is_empty,
    commit_that_fails_any_guard_writes_nothing,
    idempotency_keys_are_scoped_to_owner_and_compared_exactly,
    idempotency_keys_are_counted_per_day_only_under_a_quota,
    reassigned_seat_references_the_latest_agent,
    house_bot_moves_are_committed_with_the_preceding_move,
    rejected_requests_are_sorted_by_version_then_insertion_order,
    expired_tables_are_sorted_by_millisecond_deadline_then_id,
    versions_are_sorted_by_id_and_omit_unknown_tables,
    cancelled_commit_is_atomic,
);

async fn snapshot_returns_all_committed_data(fixture: &StoreFixture) {
    let mut agent = fixture.create_agent("ann").await;
    for &game in Game::ALL {
        let insert = ReceiptInsert { quota: Some(10), ..fixture.build_receipt_insert(agent.owner) };
        let open_effect = fixture.build_open_effect(&agent, build_config(game, AccountKind::Ranked), NOW);
        let from = agent.ranked_balance.get();
        let effect = Effect { balance: build_balance_change(&agent, from, from - 7), ..open_effect };
        let before = fixture.load_account(&agent).await;
        assert_eq!(fixture.apply_commit(Some(insert.clone()), Some(effect.clone())).await, CommitOutcome::Written);

        agent.ranked_balance = Points::new(from - 7);
        let (owner, table) = (Some(agent.owner), Some(effect.table.id()));
        let query = SnapshotQuery { owner, key: Some(&insert.key), table, agent: None, day: Some(NOW.day()) };
        let expected = Snapshot {
            receipt: Some(insert.receipt.clone()),
            table: Some(effect.table.clone()),
            agent: Some(agent.clone()),
            open_table_count: 0,
            used_key_count: before.used_key_count + 1,
        };
        assert_eq!(fixture.load_snapshot(query).await, expected);
        assert_eq!(fixture.load_account(&agent).await.open_table_count, before.open_table_count + 1);
        assert_eq!(
            fixture.second_database.read_entries(effect.table.id(), 0..=u64::MAX).await.unwrap(),
            effect.entries
        );
    }
}

async fn snapshot_of_nonexistent_rows_is_empty(fixture: &StoreFixture) {
    fixture.database.ping_database().await.unwrap();
    let (_, unknown) = fixture.build_owner("nobody");
    let table =
        fixture.build_open_effect(&unknown, build_config(Game::Roulette, AccountKind::Practice), NOW).table.id();
    let query = SnapshotQuery {
        owner: Some(unknown.owner),
        key: Some("k"),
        table: Some(table),
        agent: Some(unknown.id),
        day: Some(0),
    };
    assert_eq!(fixture.load_snapshot(query).await, Snapshot::default());
    assert_eq!(fixture.load_snapshot(SnapshotQuery::default()).await, Snapshot::default());
    assert_eq!(fixture.database.read_entries(table, 1..=9).await.unwrap(), []);
    assert_eq!(fixture.database.read_rejected_requests(table, unknown.owner, 1..=9, 0, 9).await.unwrap(), []);
}

async fn commit_that_fails_any_guard_writes_nothing(fixture: &StoreFixture) {
    let (agent, disabled, (_, unknown)) =
        (fixture.create_agent("ann").await, fixture.create_agent("bob").await, fixture.build_owner("nobody"));
    fixture.database.set_agent_enabled(disabled.owner, disabled.id, false).await.unwrap();
    let open_effect = fixture.build_open_effect(&agent, build_config(Game::Baccarat, AccountKind::Ranked), NOW);
    let first = fixture.commit_effect(open_effect.clone()).await;
    let table = fixture.commit_effect(build_action_effect(&agent, &first)).await;
    let used = ReceiptInsert { quota: Some(2), ..fixture.build_receipt_insert(agent.owner) };
    assert_eq!(fixture.apply_commit(Some(used.clone()), None).await, CommitOutcome::Written);

    let insert = ReceiptInsert { quota: Some(2), ..fixture.build_receipt_insert(agent.owner) };
    let effect = Effect {
        cached_table: Some(table.clone()),
        balance: build_balance_change(&agent, 10_000, 9_000),
        seat_assignment: Some(build_seat_assignment(&agent, 2)),
        released_owners: vec![agent.owner],
        scores: vec![Score { agent: agent.id, rounds: 1, net: Points::new(-1_000) }],
        ..build_action_effect(&agent, &table)
    };
    let with_insert = |insert| (insert, effect.clone());
    let with_effect = |effect| (insert.clone(), effect);
    let with_transition = |transition: Effect| {
        with_effect(Effect {
            table: transition.table,
            entries: transition.entries,
            cached_table: None,
            ..effect.clone()
        })
    };
    let unopened = fixture.build_open_effect(&agent, build_config(Game::Baccarat, AccountKind::Ranked), NOW).table;
    let cases = [
        ("a used key", with_insert(ReceiptInsert { key: used.key.clone(), ..insert.clone() })),
        ("an unknown owner", with_insert(ReceiptInsert { owner: unknown.owner, ..insert.clone() })),
        ("an exhausted quota", with_insert(ReceiptInsert { quota: Some(1), ..insert.clone() })),
        ("a stale version", with_transition(build_action_effect(&agent, &first))),
        ("a future version", with_transition(build_action_effect(&agent, &effect.table))),
        ("a second opening", with_transition(open_effect)),
        ("a table that was never opened", with_transition(build_action_effect(&agent, &unopened))),
        ("another cached table", with_effect(Effect { cached_table: Some(first.clone()), ..effect.clone() })),
        ("a disabled agent", with_effect(Effect { agent: Some(disabled.id), ..effect.clone() })),
        ("an unknown agent", with_effect(Effect { agent: Some(unknown.id), ..effect.clone() })),
        (
            "a stale balance",
            with_effect(Effect { balance: build_balance_change(&agent, 9_999, 9_000), ..effect.clone() }),
        ),
        (
            "a stale balance with no change",
            with_effect(Effect { balance: build_balance_change(&agent, 5, 5), ..effect.clone() }),
        ),
        (
            "an unknown account",
            with_effect(Effect { balance: build_balance_change(&unknown, 10_000, 9), ..effect.clone() }),
        ),
        (
            "the open table limit",
            with_effect(Effect { seat_assignment: Some(build_seat_assignment(&agent, 1)), ..effect.clone() }),
        ),
    ];
    let read_state = async || {
        (
            (
                fixture.load_account(&agent).await,
                fixture.load_receipt(&insert).await,
                fixture.load_receipt(&used).await,
            ),
            (
                fixture.database.list_table_ids(None, 9).await.unwrap(),
                fixture.database.list_tables(TableFilter::PlayedBy(agent.owner), 9).await.unwrap(),
            ),
            fixture.database.read_entries(table.id(), 1..=9).await.unwrap(),
            fixture.database.list_standings(Game::Baccarat, 9).await.unwrap(),
        )
    };
    let before = read_state().await;
    for (name, (insert, effect)) in cases {
        assert_eq!(fixture.apply_commit(Some(insert), Some(effect)).await, CommitOutcome::Conflict, "{name}");
        assert_eq!(read_state().await, before, "{name}");
    }
    assert_eq!(fixture.apply_commit(Some(insert.clone()), Some(effect.clone())).await, CommitOutcome::Written);
}

async fn idempotency_keys_are_scoped_to_owner_and_compared_exactly(fixture: &StoreFixture) {
    for owner in [fixture.create_agent("ann").await.owner, fixture.create_agent("bob").await.owner] {
        for key in ["k", "K", "k ", "1", "1.0", "01", "%", "'; --"] {
            let insert = ReceiptInsert { key: key.into(), ..fixture.build_receipt_insert(owner) };
            assert_eq!(fixture.apply_commit(Some(insert.clone()), None).await, CommitOutcome::Written, "{key}");
            assert_eq!(fixture.load_receipt(&insert).await, Some(insert.receipt));
        }
    }
}

async fn idempotency_keys_are_counted_per_day_only_under_a_quota(fixture: &StoreFixture) {
    let agent = fixture.create_agent("ann").await;
    let insert_key = async |quota, at| {
        let insert = fixture.build_receipt_insert(agent.owner);
        fixture
            .apply_commit(
                Some(ReceiptInsert { quota, receipt: Receipt { created_at: at, ..insert.receipt }, ..insert }),
                None,
            )
            .await
    };
    assert_eq!(insert_key(Some(0), NOW).await, CommitOutcome::Conflict);
    assert_eq!(insert_key(None, NOW).await, CommitOutcome::Written);
    assert_eq!(insert_key(Some(1), NOW).await, CommitOutcome::Written);
    assert_eq!(insert_key(Some(1), NOW).await, CommitOutcome::Conflict);
    assert_eq!(insert_key(Some(1), NOW + Duration::from_secs(86_400)).await, CommitOutcome::Written);
    assert_eq!(insert_key(Some(2), NOW).await, CommitOutcome::Written);
    assert_eq!(fixture.load_account(&agent).await.used_key_count, 2);
}

async fn reassigned_seat_references_the_latest_agent(fixture: &StoreFixture) {
    let (ann, bob) = (fixture.create_agent("ann").await, fixture.create_agent("bob").await);
    let second = fixture.build_agent(bob.owner, "bob's second");
    fixture.database.add_agent(&second, 2).await.unwrap();
    let room = fixture
        .commit_effect(fixture.build_open_effect(&ann, build_config(Game::Holdem, AccountKind::Ranked), NOW))
        .await;
    let query = SnapshotQuery { owner: Some(bob.owner), table: Some(room.id()), ..SnapshotQuery::default() };
    let seated = async || (fixture.load_snapshot(query).await.agent, fixture.load_account(&bob).await.open_table_count);
    assert_eq!(seated().await, (None, 0));
    let room = fixture.commit_effect(build_join_effect(&bob, &room)).await;
    assert_eq!(seated().await, (Some(bob.clone()), 1));
    let room = fixture.commit_effect(build_leave_effect(&bob, &room)).await;
    assert_eq!(seated().await, (Some(bob.clone()), 0));
    fixture.commit_effect(build_join_effect(&second, &room)).await;
    assert_eq!(seated().await, (Some(second), 1));
    assert_eq!(fixture.load_account(&ann).await.open_table_count, 1);
    assert_eq!(fixture.load_snapshot(SnapshotQuery { agent: Some(ann.id), ..query }).await.agent, Some(ann));
}

async fn house_bot_moves_are_committed_with_the_preceding_move(fixture: &StoreFixture) {
    let agent = fixture.create_agent("ann").await;
    let config = TableConfig { seats: 9, house_bots: 8, ..build_config(Game::Holdem, AccountKind::Practice) };
    let open_effect = fixture.build_open_effect(&agent, config, NOW);
    let start = build_move_effect(&agent, &open_effect.table, Move::Start, NOW);
    let log = [&open_effect.entries[..], &start.entries].concat();
    assert!(log.len() > 4);
    fixture.commit_effect(open_effect).await;
    let id = fixture.commit_effect(start).await.id();
    assert_eq!(fixture.database.read_entries(id, 1..=u64::MAX).await.unwrap(), log);
    assert_eq!(fixture.database.read_entries(id, 2..=4).await.unwrap(), log[1..4]);
    assert_eq!(fixture.database.read_entries(id, std::ops::RangeInclusive::new(3, 2)).await.unwrap(), []);
    assert_eq!(fixture.database.read_entries(id, u64::MAX..=u64::MAX).await.unwrap(), []);
}

async fn rejected_requests_are_sorted_by_version_then_insertion_order(fixture: &StoreFixture) {
    let (ann, bob) = (fixture.create_agent("ann").await, fixture.create_agent("bob").await);
    let (table, other_table) = (fixture.create_session(&ann).await.id(), fixture.create_session(&ann).await.id());
    let store_rejection = async |owner: OwnerId, table: TableId, version, expected_version| {
        let insert = fixture.build_rejection(owner, table, version, expected_version);
        assert_eq!(fixture.apply_commit(Some(insert.clone()), None).await, CommitOutcome::Written);
        assert_eq!(fixture.load_receipt(&insert).await, Some(insert.receipt));
    };
    for (version, expected_version) in [(10, 0), (2, 9), (1, u64::MAX), (2, 3), (2, 7)] {
        store_rejection(ann.owner, table, version, expected_version).await;
        store_rejection(bob.owner, table, version, 100).await;
        store_rejection(ann.owner, other_table, version, 200).await;
    }
    let read_expected_versions = async |versions, skip, limit| {
        let attempts = fixture.database.read_rejected_requests(table, ann.owner, versions, skip, limit).await.unwrap();
        attempts.iter().map(|attempt| attempt.expected_version.unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(read_expected_versions(0..=u64::MAX, 0, u32::MAX).await, [u64::MAX, 9, 3, 7, 0]);
    assert_eq!(read_expected_versions(2..=10, 1, 2).await, [3, 7]);
    assert!(read_expected_versions(1..=10, u64::MAX, 9).await.is_empty());
}

async fn expired_tables_are_sorted_by_millisecond_deadline_then_id(fixture: &StoreFixture) {
    let agent = fixture.create_agent("ann").await;
    let mut tables = Vec::new();
    for offset_ms in [60_000, 1, 0, 1, 1, 9_000, 1] {
        let config = build_config(Game::Baccarat, AccountKind::Practice);
        tables
            .push(fixture.commit_effect(fixture.build_open_effect(&agent, config, Timestamp(NOW.0 + offset_ms))).await);
    }
    tables.sort_by_key(|table| (table.deadline(), table.id()));
    let ids: Vec<_> = tables.iter().map(|table| table.id()).collect();
    let list_expired = async |offset_ms: i64, limit| {
        fixture
            .database
            .list_expired_tables(Timestamp((NOW + SESSION_IDLE_TIMEOUT).0 + offset_ms), limit)
            .await
            .unwrap()
    };
    assert_eq!(list_expired(-1, 9).await, []);
    assert_eq!(list_expired(0, 9).await, ids[..1]);
    assert_eq!(list_expired(8_999, 9).await, ids[..5]);
    assert_eq!(list_expired(60_000, 9).await, ids);
    assert_eq!(list_expired(60_000, 3).await, ids[..3]);

    // Closing clears a deadline, and a move replaces it, even with an earlier one.
    fixture.commit_effect(build_leave_effect(&agent, &tables[0])).await;
    fixture.commit_effect(build_action_effect(&agent, &tables[6])).await;
    fixture.commit_effect(build_action_effect(&agent, &tables[1])).await;
    let mut moved = [ids[1], ids[6]];
    moved.sort();
    assert_eq!(list_expired(0, 9).await, moved);
}

async fn versions_are_sorted_by_id_and_omit_unknown_tables(fixture: &StoreFixture) {
    let agent = fixture.create_agent("ann").await;
    let unknown =
        fixture.build_open_effect(&agent, build_config(Game::Baccarat, AccountKind::Practice), NOW).table.id();
    let room = fixture
        .commit_effect(fixture.build_open_effect(&agent, build_config(Game::Holdem, AccountKind::Practice), NOW))
        .await
        .id();
    let session = fixture.commit_effect(build_action_effect(&agent, &*fixture.create_session(&agent).await)).await.id();
    assert_eq!(
        fixture.database.read_versions(&[session, unknown, room, session]).await.unwrap(),
        [(room, 1), (session, 2)]
    );
    assert_eq!(fixture.database.read_versions(&[]).await.unwrap(), []);
}

async fn cancelled_commit_is_atomic(fixture: &StoreFixture) {
    let agent = fixture.create_agent("ann").await;
    let mut cancelled = Vec::new();
    for poll_count in 0..40 {
        let (insert, effect) = (
            fixture.build_receipt_insert(agent.owner),
            fixture.build_open_effect(&agent, build_config(Game::Roulette, AccountKind::Ranked), NOW),
        );
        cancelled.push((insert.key.clone(), effect.table.id()));
        let mut commit = fixture.database.apply_commit(Commit { receipt_insert: Some(insert), effect: Some(effect) });
        for _ in 0..poll_count {
            if futures::poll!(&mut commit).is_ready() {
                break;
            }
            tokio::task::yield_now().await;
        }
    }
    fixture.create_session(&agent).await;
    for (key, table) in cancelled {
        let query =
            SnapshotQuery { owner: Some(agent.owner), key: Some(&key), table: Some(table), ..SnapshotQuery::default() };
        let Snapshot { receipt, table: state, agent: seated, .. } = fixture.load_snapshot(query).await;
        assert_eq!([state.is_some(), seated.is_some()], [receipt.is_some(); 2]);
        assert!(state.is_none() || fixture.database.read_entries(table, 1..=1).await.unwrap().len() == 1);
    }
}
