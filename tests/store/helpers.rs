//! Helpers for tests that run the `redeal` program.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Output;

use redeal::error::ErrorCode;
use serde_json::json;

use crate::common::{ServerProcess, TestDatabase, TestOwner, poll_until};
use crate::player::{TestPlayer, add_idempotency_key, get_error_code};

pub fn connect_player(server: &ServerProcess, owner: &TestOwner) -> TestPlayer {
    TestPlayer::from_http_endpoint(&server.build_url("/mcp"), &owner.token, &owner.agent_id)
}

/// Starts a server on `database`, with one owner.
pub fn start_arena(database: &TestDatabase) -> (ServerProcess, TestPlayer) {
    let owner = database.add_owner("ann");
    let server = ServerProcess::spawn(database);
    let player = connect_player(&server, &owner);
    (server, player)
}

/// Sends one mutation, with no retry, and returns its error.
pub async fn try_mutation(player: &TestPlayer) -> Option<ErrorCode> {
    get_error_code(
        &player
            .send_call_once("open_session", &add_idempotency_key(player.build_session_arguments("roulette", json!({}))))
            .await,
    )
}

pub fn get_health_status(server: &ServerProcess) -> u16 {
    let (mut stream, mut response) = (TcpStream::connect(server.address).unwrap(), String::new());
    stream.write_all(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    response.split(' ').nth(1).unwrap().parse().unwrap()
}

pub fn wait_for_health_status(server: &ServerProcess, expected: u16) {
    poll_until(&format!("/healthz to be {expected}"), || (get_health_status(server) == expected).then_some(()));
}

#[track_caller]
pub fn assert_setup_error(output: &Output, expected: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && message.contains(expected), "expected {expected:?}: {output:?}");
}

pub fn read_directory(path: &Path) -> BTreeMap<OsString, (fs::Permissions, Vec<u8>)> {
    let read = |file: fs::DirEntry| {
        (file.file_name(), (file.metadata().unwrap().permissions(), fs::read(file.path()).unwrap()))
    };
    fs::read_dir(path).unwrap().map(|file| read(file.unwrap())).collect()
}
