//! Limits on the storage, response size and memory that one owner can consume.

use redeal::error::ErrorCode;
use serde_json::{Value, json};

use crate::common::{ServerProcess, TestDatabase};
use crate::fixture::{
    add_player, connect_and_write, connect_player, encode_call, format_post, run_sql, send_request, wait_until,
};
use crate::player::{build_id_argument, build_largest_spin, build_spin, get_items, merge_fields};

const LARGEST_INTEGER: i64 = (1 << 53) - 1;

#[tokio::test]
async fn rejection_stores_under_4_kb_and_its_attempt_reports_the_size_of_the_omitted_action() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    let ann = add_player(&server, "ann");
    let table = ann.open_session("roulette", json!({})).await;
    let spins = [build_largest_spin(0..=36), build_largest_spin(LARGEST_INTEGER - 15..=LARGEST_INTEGER)];
    for spin in &spins {
        assert_eq!(ann.submit_action(&table, spin.clone()).await.unwrap_err().code, ErrorCode::IllegalAction);
    }
    let query = "SELECT max(length(key) + length(answer) + length(attempt)) FROM receipts WHERE is_error";
    let stored_bytes = run_sql(&server.database, query).await.unwrap();
    assert!(stored_bytes < 4_000, "{stored_bytes} bytes");

    let page = ann.read_audit_page(&table, json!({})).await;
    let sizes =
        Vec::from_iter(get_items(&page["attempts"]).iter().map(|attempt| attempt["omitted_action_bytes"].clone()));
    assert_eq!(sizes, spins.map(|spin| spin.to_string().len()));
}

#[tokio::test]
async fn audit_responses_are_bounded_in_bytes_and_paging_omits_nothing() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    let owner = server.database.add_owner("ann");
    let ann = connect_player(&server, &owner);
    let mut table = ann.open_session("roulette", json!({"account": "ranked", "rounds": 100})).await;
    let rejected_spin = json!({"type": "spin", "bets": vec![json!({"numbers": [99], "amount": 1}); 30]});
    for _ in 0..110 {
        ann.submit_action(&table, rejected_spin.clone()).await.unwrap_err();
    }
    for round in 0..80 {
        table = ann
            .submit_action(&table, if round < 60 { build_spin(1) } else { build_largest_spin(19..=36) })
            .await
            .unwrap();
    }

    for (page, max_bytes) in
        [(json!({}), 25_000), (json!({"limit": 500}), 100_000), (json!({"after_version": 61, "limit": 500}), 100_000)]
    {
        let request = format_post(
            &owner.token,
            &encode_call("audit_session", &merge_fields(build_id_argument(&table), page.clone())),
        );
        let (status, body) = send_request(server.address, &request).await;
        assert!(status == 200 && (max_bytes / 4..max_bytes).contains(&body.len()), "{page}: {} bytes", body.len());
    }
    let log = ann.read_whole_log(&table).await;
    assert!(get_items(&log["entries"]).iter().map(|entry| entry["version"].as_u64().unwrap()).eq(1..=81));
    let (mut attempt_count, mut after_attempt) = (0, json!(0));
    while !after_attempt.is_null() {
        let mut page = ann.read_audit_page(&table, json!({"after_attempt": after_attempt})).await;
        attempt_count += get_items(&page["attempts"]).len();
        after_attempt = page["next_after_attempt"].take();
    }
    assert_eq!(attempt_count, 110);
}

#[tokio::test]
async fn owner_who_reads_no_responses_is_rate_limited_while_others_are_served() {
    let server = ServerProcess::spawn_with_config(&TestDatabase::new_temporary(), |_| {});
    let (flooder, bob) = (server.database.add_owner("flooder"), add_player(&server, "bob"));
    // Each connection requests far more response data than its socket buffers hold.
    let batch = Value::from(vec![json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}); 32]).to_string();
    let requests = format_post(&flooder.token, &batch).replace("Connection: close\r\n", "").repeat(20);
    let mut connections = Vec::new();
    let probe = format_post(&flooder.token, &encode_call("describe_arena", &json!({})));
    wait_until(async || {
        connections.push(connect_and_write(server.address, &requests).await);
        connections.last().unwrap().readable().await.unwrap();
        matches!(send_request(server.address, &probe).await, (429, body) if body.contains("RATE_LIMITED"))
    })
    .await;
    assert_eq!(bob.play_seeded_table("blackjack", "unaffected", 3).await["status"], "closed");

    drop(connections);
    wait_until(async || send_request(server.address, &probe).await.0 == 200).await;
}
