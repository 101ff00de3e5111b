//! Players for a server, and raw HTTP helpers for requests that a client library would not send.

use std::net::SocketAddr;
use std::time::Duration;

use serde_json::{Value, json};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::common::{ServerProcess, TestDatabase, TestOwner};
use crate::player::TestPlayer;

pub fn connect_player(server: &ServerProcess, owner: &TestOwner) -> TestPlayer {
    TestPlayer::from_http_endpoint(&server.build_url("/mcp"), &owner.token, &owner.agent_id)
}

pub fn add_player(server: &ServerProcess, name: &str) -> TestPlayer {
    connect_player(server, &server.database.add_owner(name))
}

pub async fn send_get(address: SocketAddr, path: &str) -> (u16, String) {
    send_request(address, &format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")).await
}

/// Returns the request line and headers of a `POST /mcp`, without `Content-Length` or `Transfer-Encoding`.
pub fn format_post_headers(token: &str) -> String {
    format!(
        "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\nConnection: close\r\n\
         Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
    )
}

pub fn format_post(token: &str, body: &str) -> String {
    format!("{}Content-Length: {}\r\n\r\n{body}", format_post_headers(token), body.len())
}

pub fn encode_call(tool: &str, arguments: &Value) -> String {
    redeal::client::wire::encode_request(1, &json!({"name": tool, "arguments": arguments}))
}

pub async fn connect_and_write(address: SocketAddr, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(bytes.as_bytes()).await.unwrap();
    stream
}

/// Reads until the server closes the connection, and returns the status and body. The status is 0 if the
/// server sent nothing.
pub async fn read_response(mut stream: impl AsyncReadExt + Unpin) -> (u16, String) {
    let mut text = String::new();
    _ = await_with_timeout(stream.read_to_string(&mut text)).await;
    let status = text.split(' ').nth(1).map_or(0, |status| status.parse().unwrap());
    (status, text.split_once("\r\n\r\n").unwrap_or_default().1.into())
}

pub async fn send_request(address: SocketAddr, request: &str) -> (u16, String) {
    read_response(connect_and_write(address, request).await).await
}

/// Awaits `future`, and panics after 120 seconds so that a test cannot hang.
pub async fn await_with_timeout<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(120), future).await.expect("timed out after 120 seconds")
}

pub async fn wait_until(mut condition: impl AsyncFnMut() -> bool) {
    await_with_timeout(async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}

/// Runs SQL on a SQLite database directly, and returns the first column of its first row, if any.
pub async fn run_sql(database: &TestDatabase, statement: &str) -> Option<i64> {
    let mut connection = SqliteConnectOptions::new().filename(&database.address).connect().await.unwrap();
    sqlx::query_scalar(AssertSqlSafe(statement)).fetch_optional(&mut connection).await.unwrap()
}
