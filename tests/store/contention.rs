//! A row that another PostgreSQL client keeps locked delays only the commits that need it.

use std::time::Duration;

use futures::future::join_all;
use redeal::error::ErrorCode;
use redeal::games::Game;
use redeal::store::CommitOutcome;
use redeal::table::AccountKind;
use serde_json::json;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::cluster::create_database;
use crate::common::TestDatabase;
use crate::fixture::{NOW, StoreBackend, StoreFixture, build_config};
use crate::helpers::{connect_player, start_arena};
use crate::player::{build_spin, build_submit_arguments, get_error_code, get_table_id};
use crate::sql::RawConnection;

/// Half of the statement timeout, for which a commit would wait if it were not isolated.
const MAX_LATENCY: Duration = Duration::from_secs(2);

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn locked_row_does_not_delay_other_owners() {
    let database = TestDatabase::from_address(&create_database().await);
    let (server, ann) = start_arena(&database);
    let bob = connect_player(&server, &database.add_owner("bob"));
    let mut connection = RawConnection::connect(&database.address).await;
    for (relation, account) in [("tables", "practice"), ("standings", "ranked")] {
        let table = ann.open_session("roulette", json!({"account": account})).await;
        let table = ann.submit_action(&table, build_spin(10)).await.unwrap();
        let condition = if relation == "tables" { format!("id = '{}'", get_table_id(&table)) } else { "TRUE".into() };
        connection.run_script(&format!("BEGIN; SELECT FROM {relation} WHERE {condition} FOR UPDATE")).await;

        let stop = CancellationToken::new();
        // Calls on a ranked account queue in the arena, so they fail one after another.
        let blocked_calls = (0..if account == "ranked" { 2 } else { 40 }).map(async |_| {
            while !stop.is_cancelled() {
                let response =
                    ann.send_call_once("submit_action", &build_submit_arguments(&table, build_spin(10))).await;
                assert_eq!(get_error_code(&response), Some(ErrorCode::Unavailable));
            }
        });
        let other_calls = async {
            let mut table = bob.open_session("roulette", json!({"rounds": 30})).await;
            let mut max_latency = Duration::ZERO;
            for _ in 0..30 {
                tokio::time::sleep(Duration::from_millis(50)).await;
                let start = Instant::now();
                let response =
                    bob.send_call_once("submit_action", &build_submit_arguments(&table, build_spin(10))).await;
                assert_eq!(get_error_code(&response), None);
                max_latency = max_latency.max(start.elapsed());
                assert!(max_latency < MAX_LATENCY, "a lock in {relation} delayed another owner by {max_latency:?}");
                table = serde_json::from_str(&response.text).unwrap();
            }
            println!("a lock in {relation}: another owner's slowest commit took {max_latency:?}");
            stop.cancel();
        };
        tokio::join!(join_all(blocked_calls), other_calls);

        let start = Instant::now();
        let response = ann.send_call_once("submit_action", &build_submit_arguments(&table, build_spin(10))).await;
        assert!(response.is_error && start.elapsed() < MAX_LATENCY, "a blocked commit took {:?}", start.elapsed());
        connection.run_script("ROLLBACK").await;
        assert_eq!(
            get_error_code(&ann.send_call_once("submit_action", &build_submit_arguments(&table, build_spin(10))).await),
            None
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn account_write_waits_for_a_locked_row_without_blocking_commits() {
    StoreFixture::run_test(StoreBackend::Postgres, async |fixture| {
        let agent = fixture.create_agent("ann").await;
        let (mut connection, mut observer) =
            (RawConnection::connect(&fixture.address).await, RawConnection::connect(&fixture.address).await);
        connection.run_script("BEGIN; SELECT FROM agents FOR NO KEY UPDATE").await;
        let operator_id = connection.query_count("SELECT pg_backend_pid()::BIGINT").await;
        let commit_then_unlock = async {
            let query =
                format!("SELECT count(*) FROM pg_stat_activity WHERE {operator_id} = ANY(pg_blocking_pids(pid))");
            while observer.query_count(&query).await == 0 {}
            // This commit takes the advisory lock under which the account write runs.
            let table = fixture.build_open_effect(&agent, build_config(Game::Baccarat, AccountKind::Practice), NOW);
            assert_eq!(fixture.apply_commit(None, Some(table)).await, CommitOutcome::Written);
            connection.run_script("ROLLBACK").await;
        };
        let (result, ()) =
            tokio::join!(fixture.database.set_agent_enabled(agent.owner, agent.id, false), commit_then_unlock);
        assert!(result.unwrap());
    })
    .await;
}
