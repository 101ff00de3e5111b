//! A corrupt row causes errors only for its own table, and the errors include the table's id.

use redeal::error::ErrorCode;
use serde_json::{Value, json};

use crate::common::{ServerProcess, TestDatabase};
use crate::fixture::{
    add_player, connect_player, encode_call, format_post, run_sql, send_get, send_request, wait_until,
};
use crate::player::{build_id_argument, get_error_code, get_items, get_table_id};

#[tokio::test]
async fn truncated_state_fails_only_its_own_table_and_verify_reports_its_id() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    let ann = add_player(&server, "ann");
    let (corrupt, intact) =
        (ann.create_room(json!({"account": "ranked"})).await, ann.create_room(json!({"account": "ranked"})).await);
    let corrupt_id = get_table_id(&corrupt);
    run_sql(&server.database, &format!("UPDATE tables SET state = substr(state, 1, 90) WHERE id = '{corrupt_id}'"))
        .await;

    let listing = ann.expect_success("get_agent", json!({})).await;
    for tables in [&listing["open_rooms"], &listing["agents"][0]["open_tables"]] {
        assert_eq!(Vec::from_iter(get_items(tables).iter().map(get_table_id)), [get_table_id(&intact)]);
    }
    let (status, lobby) = send_get(server.address, "/").await;
    assert!(status == 200 && lobby.contains(get_table_id(&intact)), "{status}: {lobby}");
    assert_eq!(
        get_error_code(&ann.send_call_once("get_room", &build_id_argument(&corrupt)).await),
        Some(ErrorCode::Unavailable)
    );
    assert!(server.read_log().contains(corrupt_id), "{}", server.read_log());

    let output = server.database.run_command(&["verify"]);
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stdout).contains(corrupt_id), "{output:?}");
}

#[tokio::test]
async fn corrupt_expired_tables_do_not_starve_other_deadlines() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    let ann = add_player(&server, "ann");
    for _ in 0..70 {
        ann.open_session("roulette", json!({})).await;
    }
    run_sql(&server.database, "UPDATE tables SET state = '{', deadline = 1, rough_deadline = 0").await;

    let created = ann.create_room(json!({"house_bots": 2, "turn_seconds": 5})).await;
    let room = ann.start_room(&created).await.unwrap();
    wait_until(async || ann.read_table(&room).await["version"] != room["version"]).await;
    assert!(ann.read_whole_log(&room).await.to_string().contains("timed_out"));
}

#[tokio::test]
async fn damaged_agent_or_owner_row_does_not_fail_the_standings_and_verify_names_it() {
    for (table, id_prefix) in [("agents", "agt_"), ("owners", "own_")] {
        let server = ServerProcess::spawn(&TestDatabase::new_temporary());
        for name in ["ann", "bob"] {
            let player = add_player(&server, name);
            player.play_until_closed(player.open_session("roulette", json!({"account": "ranked"})).await).await;
        }
        run_sql(&server.database, &format!("UPDATE {table} SET name = CAST(x'ff' AS TEXT) WHERE name = 'ann'")).await;
        let (status, standings) = send_get(server.address, "/standings").await;
        assert!(status == 200 && standings.contains("bob"), "{status}: {standings}");

        let backup = TestDatabase::new_temporary();
        for arguments in [&["verify"][..], &["backup", "--force", &backup.address]] {
            let output = server.database.run_command(arguments);
            assert_eq!(output.status.code(), Some(1), "{output:?}");
            assert!(String::from_utf8_lossy(&output.stdout).contains(id_prefix), "{output:?}");
        }
        assert!(std::fs::exists(&backup.address).unwrap());
    }
}

#[tokio::test]
async fn stored_response_that_is_not_json_is_returned_only_as_text() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    let owner = server.database.add_owner("ann");
    let ann = connect_player(&server, &owner);
    let arguments = ann.build_session_arguments("roulette", json!({"idempotency_key": "opening-key"}));
    let request = format_post(&owner.token, &encode_call("open_session", &arguments));
    let fetch_result = async || {
        serde_json::from_str::<Value>(&send_request(server.address, &request).await.1).unwrap()["result"].take()
    };
    assert_eq!(fetch_result().await["structuredContent"]["version"], 1);

    run_sql(&server.database, r#"UPDATE receipts SET answer = '{"version":'"#).await;
    let retry = fetch_result().await;
    assert_eq!((&retry["content"][0]["text"], retry.get("structuredContent")), (&json!(r#"{"version":"#), None));
}
