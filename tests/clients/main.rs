//! Tests the `redeal` binary with real MCP clients: rmcp's in this module, and the other official SDKs in [`sdks`].

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/player.rs"]
mod player;

mod sdks;

use common::{ServerProcess, TestDatabase};
use player::{add_idempotency_key, build_submit_arguments, choose_action};
use redeal::mcp::STORED_RESPONSE_META_KEY;
use rmcp::model::{CallToolRequestParams, CallToolResult};
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceExt};
use serde_json::{Value, json};

type RmcpClient = RunningService<RoleClient, ()>;

async fn call_tool(client: &RmcpClient, tool: &'static str, arguments: &Value) -> CallToolResult {
    let call = CallToolRequestParams::new(tool).with_arguments(arguments.as_object().unwrap().clone());
    client.call_tool(call).await.unwrap()
}

async fn expect_success(client: &RmcpClient, tool: &'static str, arguments: &Value) -> Value {
    let result = call_tool(client, tool, arguments).await;
    let text: Value = serde_json::from_str(&result.content[0].as_text().unwrap().text).unwrap();
    assert_eq!(result.structured_content.as_ref(), Some(&text));
    text
}

/// Plays a blackjack Session, during which `crash_server` kills the server and returns a new client.
async fn play_session_across_crash(client: RmcpClient, crash_server: impl AsyncFnOnce() -> RmcpClient) {
    assert_eq!(client.list_all_tools().await.unwrap().len(), 13);
    let agent = expect_success(&client, "get_agent", &json!({})).await["agents"][0]["agent_id"].take();
    let config =
        json!({"agent_id": agent, "game": "blackjack", "rules_version": "1", "account": "ranked", "rounds": 5});
    let opened = expect_success(&client, "open_session", &add_idempotency_key(config)).await;
    let bet = build_submit_arguments(&opened, json!({"type": "bet", "amount": 10}));
    let first = call_tool(&client, "submit_action", &bet).await;

    let client = crash_server().await;
    let mut table = expect_success(&client, "get_session", &player::build_id_argument(&opened)).await;
    let retry = call_tool(&client, "submit_action", &bet).await;
    assert_eq!(first.structured_content.as_ref(), Some(&table));
    assert_eq!((&retry.content, &retry.structured_content), (&first.content, &first.structured_content));
    assert_eq!(
        (json!(first.meta).get(STORED_RESPONSE_META_KEY), &json!(retry.meta)[STORED_RESPONSE_META_KEY]),
        (None, &json!(true))
    );

    let stale = call_tool(&client, "submit_action", &build_submit_arguments(&opened, json!({"type": "close"}))).await;
    assert_eq!((stale.is_error, stale.structured_content, stale.content.len()), (Some(true), None, 1));
    while let Some(action) = choose_action(&table) {
        table = expect_success(&client, "submit_action", &build_submit_arguments(&table, action)).await;
    }
    assert_eq!((&table["status"], &table["outcome"]["round"]), (&json!("closed"), &json!(5)));
}

#[tokio::test]
async fn session_over_http_survives_sigkill() {
    let database = TestDatabase::new_temporary();
    let (mut server, owner) = (ServerProcess::spawn(&database), database.add_owner("ann"));
    let url = server.build_url("/mcp");
    let connect = async || {
        let http = redeal::client::build_http_client(&url.parse().unwrap()).unwrap();
        let config = StreamableHttpClientTransportConfig::with_uri(&*url).auth_header(&owner.token);
        ().serve(StreamableHttpClientTransport::with_client(http, config)).await.unwrap()
    };
    play_session_across_crash(connect().await, async || {
        server.restart_process();
        connect().await
    })
    .await;
}

#[cfg(unix)]
#[tokio::test]
async fn session_over_stdio_survives_sigkill() {
    use rmcp::transport::TokioChildProcess;
    use rustix::process::{Pid, Signal, kill_process};

    let database = TestDatabase::new_temporary();
    let spawn = || TokioChildProcess::new(tokio::process::Command::from(database.build_command(&["stdio"]))).unwrap();
    let first = spawn();
    let pid = Pid::from_raw(first.id().unwrap() as i32).unwrap();
    play_session_across_crash(().serve(first).await.unwrap(), async || {
        kill_process(pid, Signal::KILL).unwrap();
        ().serve(spawn()).await.unwrap()
    })
    .await;
}
