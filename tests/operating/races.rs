//! Concurrent requests to one server on SQLite.

use futures::future::join_all;
use redeal::error::ErrorCode;
use serde_json::json;

use crate::common::{ServerProcess, TestDatabase};
use crate::fixture::add_player;
use crate::player::{build_spin, build_submit_arguments, get_error_code, get_items, parse_response, sum_ledger};

#[tokio::test]
async fn duplicate_requests_apply_once_and_exactly_one_conflicting_write_commits() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    let ann = add_player(&server, "ann");
    for account in ["practice", "ranked"] {
        let table = ann.open_session("roulette", json!({"account": account})).await;
        let request = build_submit_arguments(&table, build_spin(10));
        let duplicates = join_all((0..32).map(|_| ann.send_call("submit_action", &request))).await;
        assert!(duplicates.iter().all(|response| response.text == duplicates[0].text));
        assert!(duplicates.iter().filter(|response| !response.is_stored).count() <= 1);
        let table = ann.read_table(&table).await;
        assert_eq!((&table["version"], &table), (&json!(2), &parse_response(&duplicates[0]).unwrap()));

        let conflicting_requests: Vec<_> =
            (1..=32).map(|amount| build_submit_arguments(&table, build_spin(amount))).collect();
        let responses =
            join_all(conflicting_requests.iter().map(|request| ann.send_call("submit_action", request))).await;
        let count_outcome = |outcome| responses.iter().filter(|response| get_error_code(response) == outcome).count();
        assert_eq!((count_outcome(None), count_outcome(Some(ErrorCode::VersionConflict))), (1, 31));
        assert_eq!(ann.read_table(&table).await["version"], 3);
    }
}

#[tokio::test]
async fn sessions_that_share_a_ranked_account_all_progress_and_never_overdraw_it() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    let ann = add_player(&server, "ann");
    let open_sessions = async |count, game, rounds| {
        join_all((0..count).map(|_| ann.open_session(game, json!({"account": "ranked", "rounds": rounds})))).await
    };
    let mut tables =
        join_all(open_sessions(32, "roulette", 5).await.into_iter().map(|table| ann.play_until_closed(table))).await;
    assert!(tables.iter().all(|table| table["version"] == 6));

    // These bets total 32,000 points, which remain staked while each hand is open.
    let hands = open_sessions(64, "blackjack", 1).await;
    let bets = join_all(hands.iter().map(|hand| ann.submit_action(hand, json!({"type": "bet", "amount": 500})))).await;
    let error_codes: Vec<_> = bets.iter().filter_map(|bet| Some(bet.as_ref().err()?.code)).collect();
    assert!(
        !error_codes.is_empty() && error_codes.iter().all(|&code| code == ErrorCode::InsufficientBalance),
        "{error_codes:?}"
    );
    assert!(bets.iter().flatten().all(|table| table["account"]["balance"].as_i64().unwrap() >= 0));

    tables.extend(hands);
    let pages = join_all(tables.iter().map(|table| ann.read_audit_page(table, json!({})))).await;
    let agents = ann.expect_success("get_agent", json!({})).await;
    assert_eq!(get_items(&agents["agents"])[0]["ranked_balance"], 10_000 + pages.iter().map(sum_ledger).sum::<i64>());
    assert_eq!(server.database.run_json_command(&["verify"])["tables"], 96);
}
