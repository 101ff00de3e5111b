//! `redeal owner` and `redeal agent`

use redeal::error::ErrorCode;
use serde_json::json;
use sqlx::{Connection, SqliteConnection};

use crate::common::{ServerProcess, TestDatabase, build_redeal_command};
use crate::player::{TestPlayer, get_items};
use crate::{assert_usage_error, expect_stdout};

#[tokio::test]
async fn owners_tokens_and_agents_can_be_managed_while_a_server_runs() {
    let database = TestDatabase::new_temporary();
    let server = ServerProcess::spawn(&database);
    let owner = database.add_owner("ann");
    let token = expect_stdout(database.run_command(&["owner", "token", "ann"]));
    let second = database.run_json_command(&["agent", "add", "Ann's second ♠", "--owner", "ann"]);
    let ann =
        TestPlayer::from_http_endpoint(&server.build_url("/mcp"), token.trim(), second["agent_id"].as_str().unwrap());

    let agents = ann.expect_success("get_agent", json!({})).await;
    let ids: Vec<_> = get_items(&agents["agents"]).iter().map(|agent| &agent["agent_id"]).collect();
    assert_eq!(ids, [&owner.agent_id, &ann.agent_id]);
    assert_eq!(database.run_json_command(&["agent", "list", "--owner", "ann"])[1], second);
    assert_eq!(database.run_json_command(&["owner", "list"]), json!(["ann", "local"]));

    assert!(expect_stdout(database.run_command(&["agent", "disable", &ann.agent_id])).contains("disabled"));
    assert_eq!(
        ann.expect_error("open_session", ann.build_session_arguments("roulette", json!({}))).await,
        ErrorCode::AgentDisabled
    );
    assert_eq!(database.run_json_command(&["agent", "enable", &ann.agent_id])["available"], true);
    ann.open_session("roulette", json!({})).await;
}

#[test]
fn invalid_arguments_are_reported_and_change_nothing() {
    let database = TestDatabase::new_temporary();
    database.add_owner("ann");
    let owners = database.run_json_command(&["owner", "list"]);
    let unknown_agent_id = format!("agt_{}", "0".repeat(32));
    for (arguments, expected_message) in [
        (&["owner", "add", "ann"][..], "already exists"),
        (&["owner", "add", " "], "a name has 1 to 64 characters"),
        (&["owner", "add", "two\nlines"], "control characters"),
        (&["owner", "token", "bob"], "no owner is named \"bob\""),
        (&["owner", "add", "\u{200b}"], "at least one of them visible"),
        (&["owner", "add", "ann "], "already exists"),
        (&["owner", "suspend", "bob"], "no owner is named \"bob\""),
        (&["owner", "revoke", "ann"], "required arguments"),
        (&["owner", "revoke", "ann", "not-an-id"], "no token or grant with this id"),
        (&["agent", "refill", &unknown_agent_id], "no agent has the id"),
        (&["agent", "add", "spare", "--owner", "bob"], "no owner is named \"bob\""),
        (&["agent", "disable", "ann"], "expected an id"),
        (&["agent", "enable", &unknown_agent_id], "no agent has the id"),
        (&["agent", "remove"], "unrecognized subcommand"),
    ] {
        assert_usage_error(database.run_command(arguments), expected_message);
    }
    assert_eq!(database.run_json_command(&["owner", "list"]), owners);
    assert_eq!(get_items(&database.run_json_command(&["agent", "list", "--owner", "ann"])).len(), 1);
}

#[test]
fn an_owner_has_at_most_20_agents() {
    let database = TestDatabase::new_temporary();
    database.add_owner("local");
    for _ in 1..20 {
        expect_stdout(database.run_command(&["agent", "add", "another"]));
    }
    assert_usage_error(database.run_command(&["agent", "add", "one too many"]), "may have 20 agents");
}

#[test]
fn environment_variable_selects_database_and_files_contain_no_token() {
    let database = TestDatabase::new_temporary();
    let token = database.add_owner("ann").token;
    let list = build_redeal_command()
        .args(["agent", "list", "--owner", "ann"])
        .env("REDEAL_DATABASE", &database.address)
        .output();
    assert!(expect_stdout(list.unwrap()).contains("10000 points  ann"));
    for file in std::fs::read_dir(database.directory.path()).unwrap() {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).contains(&token));
    }
}

#[test]
fn owner_list_reports_suspensions_without_changing_standard_output() {
    let database = TestDatabase::new_temporary();
    database.add_owner("ann");
    database.add_owner("bob");
    assert_eq!(database.run_json_command(&["owner", "suspend", "bob"]), json!({"name": "bob", "suspended": true}));
    let output = database.run_command(&["owner", "list"]);
    assert_eq!([&output.stdout[..], &output.stderr[..]], [&b"ann\nbob\n"[..], &b"suspended: bob\n"[..]]);
    assert_eq!(database.run_json_command(&["owner", "list"]), json!(["ann", "bob"]));
    assert_eq!(database.run_json_command(&["owner", "list", "--suspended"]), json!(["bob"]));
    database.run_json_command(&["owner", "resume", "bob"]);
    assert_eq!(database.run_json_command(&["owner", "list", "--suspended"]), json!([]));
}

#[tokio::test]
async fn agent_refill_raises_only_a_balance_under_100_points() {
    let database = TestDatabase::new_temporary();
    let agent_id = database.add_owner("ann").agent_id;
    let mut connection = SqliteConnection::connect(&database.address).await.unwrap();
    for expected_total in [993, 1_986] {
        assert_usage_error(database.run_command(&["agent", "refill", &agent_id]), "under 100 points");
        sqlx::raw_sql("UPDATE agents SET ranked_balance = 7").execute(&mut connection).await.unwrap();
        assert_eq!(database.run_json_command(&["agent", "refill", &agent_id])["ranked_balance"], 1_000);
        let total = sqlx::query_scalar::<_, i64>("SELECT refilled_points FROM agents").fetch_one(&mut connection).await;
        assert_eq!(total.unwrap(), expected_total);
    }
}

#[tokio::test]
async fn refilled_account_verifies_and_keeps_its_losses_in_the_standings() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    let owner = server.database.add_owner("ann");
    let ann = TestPlayer::from_http_endpoint(&server.build_url("/mcp"), &owner.token, &owner.agent_id);
    let (mut table, mut balance) =
        (ann.open_session("roulette", json!({"account": "ranked", "rounds": 1_000})).await, 10_000);
    while balance >= 100 {
        // Equal bets on all 37 pockets always lose the amount of one.
        let amount = (balance / 37).min(13);
        let bets = Vec::from_iter((0..37).map(|pocket| json!({"numbers": [pocket], "amount": amount})));
        table = ann.submit_action(&table, json!({"type": "spin", "bets": bets})).await.unwrap();
        balance -= amount;
    }
    assert_eq!(server.database.run_json_command(&["agent", "refill", &owner.agent_id])["ranked_balance"], 1_000);
    assert_eq!(server.database.run_json_command(&["standings"])[0]["net"], balance - 10_000);
    assert_eq!(server.database.run_json_command(&["verify"])["accounts"], 2);
}
