//! `redeal export`, `redeal verify` and `redeal standings`

use std::fs;
use std::process::Output;

use serde_json::{Value, json};
use sqlx::Connection;

use crate::common::{ServerProcess, TestDatabase, build_redeal_command};
use crate::player::{TestPlayer, build_spin};
use crate::{assert_usage_error, expect_stdout};

const GOLDEN_RECORD: &str = include_str!("../../corpus/records/blackjack-1.json");

fn run_verify(bytes: impl AsRef<[u8]>) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    build_redeal_command().args(["verify", "--json"]).arg(file.path()).output().unwrap()
}

#[track_caller]
fn expect_difference(output: Output) -> String {
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &result["verified"]), (Some(1), &json!(false)));
    result["difference"].as_str().unwrap().into()
}

fn start_server_with_player() -> (TestDatabase, ServerProcess, TestPlayer) {
    let database = TestDatabase::new_temporary();
    let (server, owner) = (ServerProcess::spawn(&database), database.add_owner("ann"));
    let ann = TestPlayer::from_http_endpoint(&server.build_url("/mcp"), &owner.token, owner.agent_id);
    (database, server, ann)
}

#[tokio::test]
async fn every_closed_table_exports_a_record_that_verifies_and_contains_no_id() {
    let (database, _server, ann) = start_server_with_player();
    for game in ["blackjack", "roulette", "baccarat", "holdem"] {
        let closed = ann.play_seeded_table(game, "exported", 3).await;
        let id = crate::player::get_table_id(&closed);
        let record = expect_stdout(database.run_command(&["export", id]));
        assert!(["ses_", "room_", "agt_", "acc_", "own_"].iter().all(|id| !record.contains(&format!("\"{id}"))));
        let result: Value = serde_json::from_str(&expect_stdout(run_verify(record))).unwrap();
        assert_eq!((&result["game"], &result["entries"]), (&json!(game), &closed["version"]));
    }
    assert_eq!(database.run_json_command(&["verify"])["tables"], 4);

    let open = ann.open_session("roulette", json!({})).await;
    assert_usage_error(database.run_command(&["export", open["session_id"].as_str().unwrap()]), "still open");
    assert_usage_error(database.run_command(&["export", &format!("room_{}", "0".repeat(32))]), "no table has the id");
}

#[test]
fn record_verifies_regardless_of_encoding_whitespace_and_key_order() {
    let expected = expect_stdout(run_verify(GOLDEN_RECORD));
    // A `Value` sorts its keys.
    let indented = format!("{:#}", serde_json::from_str::<Value>(GOLDEN_RECORD).unwrap());
    let utf16: Vec<u8> = format!("\u{feff}{GOLDEN_RECORD}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for variant in [format!("\u{feff}{GOLDEN_RECORD}"), indented.replace('\n', "\r\n"), indented.replace("  ", "\t")] {
        assert_eq!(expect_stdout(run_verify(variant)), expected);
    }
    assert_eq!(expect_stdout(run_verify(utf16)), expected);
}

#[test]
fn modified_record_fails_with_its_path_and_a_missing_file_is_a_usage_error() {
    let mut record: Value = serde_json::from_str(GOLDEN_RECORD).unwrap();
    record["entries"][1]["ledger"][0]["amount"] = json!(-1);
    assert!(
        expect_difference(run_verify(record.to_string())).starts_with("entries[1].ledger[0].amount: the record has -1")
    );
    assert!(expect_difference(run_verify(r#"{"format": 2}"#)).contains("reads format 1"));
    for invalid_record in ["", "[]", &GOLDEN_RECORD[..GOLDEN_RECORD.len() / 2], &"[".repeat(100_000)] {
        assert!(expect_difference(run_verify(invalid_record)).starts_with("not a record"));
    }
    assert_usage_error(build_redeal_command().args(["verify", "no-such-record.json"]).output().unwrap(), "cannot read");
    let database = TestDatabase::new_temporary();
    database.add_owner("ann");
    assert_usage_error(
        build_redeal_command().args(["verify", &database.address]).output().unwrap(),
        "name it with --database",
    );
}

/// Linux counts every private writable mapping toward `ulimit -d`.
#[cfg(target_os = "linux")]
#[test]
fn verifying_21_mb_of_invalid_data_uses_under_300_mb_and_reports_its_path() {
    let (objects, numbers) = (r#"{"a":0},"#.repeat(2_600_000), "0,".repeat(10_500_000));
    let insert_invalid_value = |pointer: &str, key: &str, invalid_value: String| {
        let mut record: Value = serde_json::from_str(GOLDEN_RECORD).unwrap();
        record.pointer_mut(pointer).unwrap()[key] = json!("JUNK");
        record.to_string().replace(r#""JUNK""#, &invalid_value)
    };
    for (text, expected) in [
        (format!("[{objects}0]"), "not a record"),
        (insert_invalid_value("", "junk", format!("[{objects}0]")), "junk: "),
        (insert_invalid_value("", "format", format!("[{numbers}0]")), "format: "),
        (insert_invalid_value("", "entries", format!("[{objects}0]")), "entries[0]"),
        (insert_invalid_value("/entries/1/action", "junk", format!("[{numbers}0]")), "entries[1].action.junk: "),
        (insert_invalid_value("/entries/2", "events", format!("[{objects}0]")), "entries[2].events: "),
        (insert_invalid_value("", "game", format!("\"{}\"", "\u{7f}".repeat(21_000_000))), "game: "),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        let mut command = build_redeal_command();
        command.args(["verify", "--json"]).arg(file.path());
        crate::common::wrap_in_shell("ulimit -d 300000", &mut command);
        let output = command.output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{expected}: {}", String::from_utf8_lossy(&output.stderr));
        let actual = expect_difference(output);
        assert!(actual.starts_with(expected), "expected {expected}, found {actual}");
    }
}

#[test]
fn verify_reports_the_first_modified_entry_regardless_of_later_entries() {
    let mut record: Value = serde_json::from_str(GOLDEN_RECORD).unwrap();
    record["entries"][1]["ledger"][0]["amount"] = json!(-1);
    for invalid_value in [json!(0), json!(vec![0; 100_000])] {
        record["entries"][2]["junk"] = invalid_value;
        assert!(expect_difference(run_verify(record.to_string())).starts_with("entries[1].ledger[0].amount: "));
    }
}

#[tokio::test]
async fn standings_reflect_ranked_play_and_verify_detects_a_modified_balance() {
    let (database, server, ann) = start_server_with_player();
    let table = ann
        .submit_action(&ann.open_session("roulette", json!({"account": "ranked"})).await, build_spin(10))
        .await
        .unwrap();
    let net = table["account"]["balance"].as_i64().unwrap() - 10_000;
    let row = json!({"game": "roulette", "agent_id": ann.agent_id, "name": "ann", "rounds": 1, "net": net});
    assert_eq!(database.run_json_command(&["standings"]), json!([row]));
    assert!(expect_stdout(database.run_command(&["verify"])).starts_with("verified: "));

    drop(server);
    let mut sqlite = sqlx::SqliteConnection::connect(&database.address).await.unwrap();
    sqlx::raw_sql("UPDATE agents SET ranked_balance = 20000 WHERE name = 'ann'").execute(&mut sqlite).await.unwrap();
    assert!(expect_difference(database.run_command(&["verify", "--json"])).starts_with(&ann.agent_id));
}

#[test]
fn nonexistent_database_is_an_error_and_is_not_created() {
    let database = TestDatabase::new_temporary();
    for arguments in [&["verify"][..], &["standings"], &["agent", "list"], &["owner", "token", "local"]] {
        assert_usage_error(database.run_command(arguments), &database.address);
    }
    assert!(!fs::exists(&database.address).unwrap());
}
