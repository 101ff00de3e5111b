//! `redeal` processes that share one SQLite file lose no acknowledged commit.

use std::sync::Arc;

use futures::future::join_all;
use redeal::client::{HttpConnection, RetryingClient};
use redeal::games::{Game, Points};
use redeal::table::AccountKind;
use redeal::time::SystemClock;

use crate::common::{ServerProcess, TestDatabase, TestOwner, build_redeal_command};

fn connect_owner(server: &ServerProcess, owner: &TestOwner) -> HttpConnection {
    HttpConnection::new(server.build_url("/mcp").parse().unwrap(), &owner.token).unwrap()
}

#[cfg(target_os = "linux")]
fn build_open_request(owner: &TestOwner, key: usize) -> redeal::arena::Request {
    use redeal::arena::{IdempotencyKey, OpenSession, Request};

    Request::OpenSession(OpenSession {
        agent_id: owner.agent_id.clone(),
        game: Game::Roulette,
        rules_version: "1".into(),
        account: AccountKind::Ranked,
        rounds: 1,
        seed: None,
        idempotency_key: IdempotencyKey(key.to_string()),
    })
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn full_disk_fails_mutations_preserves_commits_and_recovers() {
    use std::collections::BTreeMap;

    use redeal::arena::ToolResponse;
    use redeal::client::Connection;
    use redeal::error::{ErrorCode, ToolError};
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    use crate::common::wrap_in_shell;

    let database = TestDatabase::new_temporary();
    let owner = database.add_owner("ann");
    // With SIGXFSZ ignored, a write beyond the file size limit fails like a write to a full disk.
    let mut server = ServerProcess::spawn_with_config(&database, |serve| wrap_in_shell("trap '' XFSZ", serve));
    let pid = Pid::from_raw(server.pid().try_into().unwrap());
    let default_limit = getrlimit(Resource::Fsize);
    let set_file_size_limit = |limit| prlimit(pid, Resource::Fsize, limit).unwrap();
    let connection = connect_owner(&server, &owner);

    let (mut acknowledged, mut keys) = (BTreeMap::new(), 0..90);
    let mut open_three_sessions = async || {
        let calls = keys
            .by_ref()
            .take(3)
            .map(async |key| (key, connection.call_tool(&build_open_request(&owner, key)).await.unwrap()));
        let (rejected, accepted): (Vec<_>, Vec<_>) =
            join_all(calls).await.into_iter().partition(|call| call.1.is_error);
        for (_, response) in &rejected {
            assert_eq!(ToolError::from_text(&response.text).unwrap().code, ErrorCode::Unavailable);
        }
        assert!(rejected.len() + accepted.len() > 0, "the disk never filled");
        acknowledged.extend(accepted);
        rejected.is_empty()
    };
    set_file_size_limit(Rlimit { current: Some(300_000), ..default_limit });
    assert!(open_three_sessions().await);
    while open_three_sessions().await {}
    set_file_size_limit(default_limit);
    assert!(open_three_sessions().await, "the server did not recover");
    set_file_size_limit(Rlimit { current: Some(100_000), ..default_limit });
    while open_three_sessions().await {}

    server.restart_process();
    let connection = connect_owner(&server, &owner);
    for (key, first) in acknowledged {
        assert_eq!(
            connection.call_tool(&build_open_request(&owner, key)).await.unwrap(),
            ToolResponse { is_stored: true, ..first }
        );
    }
    assert_eq!(database.run_json_command(&["verify"])["verified"], true);
}

#[tokio::test]
async fn two_servers_and_a_command_can_write_one_file_concurrently() {
    const ROUNDS: u32 = 15;
    let database = TestDatabase::new_temporary();
    let owner = database.add_owner("ann");
    let mut servers = [ServerProcess::spawn(&database), ServerProcess::spawn(&database)];

    // All these tables use one ranked account, so the two processes contend for its row.
    let players = servers.iter().cycle().take(6).enumerate().map(async |(index, server)| {
        let mut client =
            RetryingClient::new(connect_owner(server, &owner), Arc::new(SystemClock), format!("player {index}"));
        let result = client.discover_game(Game::Baccarat).await.unwrap();
        let table = client.open_session(&result, AccountKind::Ranked, ROUNDS).await.unwrap();
        client.play_table(table, Points::new(20)).await.unwrap();
    });
    let commands = tokio::task::spawn_blocking({
        let database = database.clone();
        move || ["bob", "cy", "dee"].map(|name| database.add_owner(name))
    });
    join_all(players).await;
    commands.await.unwrap();

    servers.iter_mut().for_each(ServerProcess::kill);
    let result = database.run_json_command(&["verify"]);
    // The accounts are ann's, the local owner's and the three new ones.
    assert_eq!([&result["tables"], &result["entries"], &result["accounts"]], [6, 6 * (1 + ROUNDS), 5]);
}

#[test]
fn verify_detects_a_zeroed_page_that_no_replay_reads() {
    const PAGE_BYTES: usize = 4096;
    let original = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/databases/0.1.0.db")).unwrap();
    let receipt_offset = original.windows(13).rposition(|bytes| bytes == b"legal_actions").unwrap();
    let log_offset = original.windows(8).rposition(|bytes| bytes == b"\"ledger\"").unwrap();
    let directory = tempfile::tempdir().unwrap();
    for offset in [receipt_offset, log_offset] {
        let (mut bytes, copy) = (original.clone(), directory.path().join(offset.to_string()));
        bytes[offset - offset % PAGE_BYTES..][..PAGE_BYTES].fill(0);
        std::fs::write(&copy, bytes).unwrap();
        let run = build_redeal_command().args(["verify", "--database"]).arg(copy).output().unwrap();
        assert_eq!(run.status.code(), Some(1), "{run:?}");
        assert!(run.stdout.starts_with(b"not verified: the file is damaged: "), "{run:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn default_database_is_in_data_directory_and_not_created_by_read_commands() {
    let data = tempfile::tempdir().unwrap();
    let run =
        |arguments: &[&str]| build_redeal_command().args(arguments).env("XDG_DATA_HOME", data.path()).output().unwrap();
    let rejected = run(&["verify"]);
    assert_eq!(rejected.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&rejected.stderr).contains("there is no Redeal database"), "{rejected:?}");
    assert!(run(&["owner", "add", "ann"]).status.success());
    assert!(data.path().join("redeal/redeal.db").is_file());
    assert!(run(&["verify"]).status.success());
}
