//! Request variants that real clients send. The HTTP and JSON-RPC envelope is parsed leniently, and tool
//! arguments strictly.

use redeal::error::ErrorCode;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use crate::common::{ServerProcess, TestDatabase};
use crate::fixture::{add_player, connect_and_write, encode_call, format_post, send_request};
use crate::player::{build_submit_arguments, get_items, merge_fields};

const ACCEPT: &str = "Accept: application/json, text/event-stream\r\n";

struct RawHttpFixture {
    server: ServerProcess,
    token: String,
}

impl RawHttpFixture {
    fn start_server() -> Self {
        let server = ServerProcess::spawn_with_config(&TestDatabase::new_temporary(), |_| {});
        Self { token: server.database.add_owner("ann").token, server }
    }

    /// A `get_agent` request with `from` replaced by `to`.
    fn build_request(&self, from: &str, to: &str) -> String {
        let request = format_post(&self.token, &encode_call("get_agent", &json!({})));
        assert!(request.contains(from));
        request.replacen(from, to, 1)
    }

    async fn assert_status(&self, request: &str, expected_status: u16) {
        let (status, body) = send_request(self.server.address, request).await;
        assert_eq!(
            (status, body.contains("ranked_balance")),
            (expected_status, expected_status == 200),
            "{request}\n{body}"
        );
    }

    /// Returns the status line, headers and body of the response, in lower case.
    async fn fetch_raw_response(&self, request: &str) -> String {
        let mut response = String::new();
        connect_and_write(self.server.address, request).await.read_to_string(&mut response).await.unwrap();
        response.to_lowercase()
    }

    async fn send_message(&self, message: &Value) -> (u16, Value) {
        let (status, body) = send_request(self.server.address, &format_post(&self.token, &message.to_string())).await;
        (status, serde_json::from_str(&body).unwrap_or_default())
    }
}

fn build_message(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

#[tokio::test]
async fn any_accept_header_that_allows_json_is_accepted() {
    let fixture = RawHttpFixture::start_server();
    fixture.assert_status(&fixture.build_request(ACCEPT, ""), 200).await;
    for (accept, status) in [
        ("application/json", 200),
        ("Application/JSON; charset=utf-8", 200),
        ("*/*", 200),
        ("text/html, application/*;q=0.1", 200),
        ("text/html", 406),
        ("*/*, application/json; q=0.0", 406),
    ] {
        fixture.assert_status(&fixture.build_request(ACCEPT, &format!("Accept: {accept}\r\n")), status).await;
    }
}

#[tokio::test]
async fn endpoint_path_with_a_trailing_slash_is_accepted() {
    let fixture = RawHttpFixture::start_server();
    fixture.assert_status(&fixture.build_request("/mcp ", "/mcp/ "), 200).await;
}

#[tokio::test]
async fn container_host_names_are_accepted_and_other_hosts_are_rejected() {
    let fixture = RawHttpFixture::start_server();
    for (host, status) in [
        ("host.docker.internal:7878", 200),
        ("host.containers.internal", 200),
        ("host.lima.internal:7878", 200),
        ("host.docker.internal.example.com", 403),
        ("other.internal", 403),
    ] {
        fixture.assert_status(&fixture.build_request("Host: localhost", &format!("Host: {host}")), status).await;
    }
}

#[tokio::test]
async fn loopback_origin_passes_cors_and_a_foreign_origin_is_rejected_before_authentication() {
    let fixture = RawHttpFixture::start_server();
    let build_request = |origin: &str| fixture.build_request(ACCEPT, &format!("{ACCEPT}Origin: {origin}\r\n"));
    let build_preflight = |origin: &str| {
        format!(
            "OPTIONS /mcp HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nOrigin: {origin}\r\n\
             Access-Control-Request-Method: POST\r\nAccess-Control-Request-Headers: authorization,mcp-name\r\n\r\n"
        )
    };
    for origin in ["http://localhost:6274", "https://127.0.0.1", "http://[::1]:3000"] {
        fixture.assert_status(&build_request(origin), 200).await;
        let allowed = format!("access-control-allow-origin: {origin}\r\n");
        let preflight = fixture.fetch_raw_response(&build_preflight(origin)).await;
        for expected in ["http/1.1 200", &allowed, "access-control-allow-headers: authorization,mcp-name"] {
            assert!(preflight.contains(expected), "{preflight}");
        }
        let challenge = fixture.fetch_raw_response(&build_request(origin).replace(&fixture.token, "rdl_guess")).await;
        for expected in ["http/1.1 401", &allowed, "access-control-expose-headers: www-authenticate"] {
            assert!(challenge.contains(expected), "{challenge}");
        }
    }
    for origin in ["https://elsewhere.example", "http://localhost.example", "null", "http://host.docker.internal"] {
        for request in
            [build_request(origin), build_request(origin).replace(&fixture.token, "rdl_guess"), build_preflight(origin)]
        {
            let response = fixture.fetch_raw_response(&request).await;
            assert!(response.starts_with("http/1.1 403") && !response.contains("access-control"), "{response}");
        }
    }
}

#[tokio::test]
async fn resource_and_prompt_lists_are_empty() {
    let fixture = RawHttpFixture::start_server();
    for (method, field) in [
        ("resources/list", "resources"),
        ("resources/templates/list", "resourceTemplates"),
        ("prompts/list", "prompts"),
    ] {
        assert_eq!(
            fixture.send_message(&build_message(method, json!({}))).await.1["result"][field],
            json!([]),
            "{method}"
        );
    }
}

#[tokio::test]
async fn null_arguments_are_an_empty_object() {
    let fixture = RawHttpFixture::start_server();
    fixture.assert_status(&format_post(&fixture.token, &encode_call("get_agent", &Value::Null)), 200).await;
    let (_, response) =
        fixture.send_message(&build_message("tools/call", json!({"arguments": null, "name": "get_game"}))).await;
    assert!(response["result"]["content"][0]["text"].as_str().unwrap().contains("Missing"), "{response}");
}

#[tokio::test]
async fn null_field_is_absent_and_does_not_change_the_fingerprint() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    let ann = add_player(&server, "ann");
    let canonical =
        build_submit_arguments(&ann.open_session("blackjack", json!({})).await, json!({"type": "bet", "amount": 2}));
    let merged = merge_fields(
        canonical.clone(),
        json!({"room_id": null, "action": {"type": "bet", "amount": 2, "side": null, "bets": null}}),
    );
    let (first, retry) =
        (ann.send_call("submit_action", &merged).await, ann.send_call("submit_action", &canonical).await);
    assert_eq!((first.is_error, retry.is_stored, &retry.text), (false, true, &first.text));
}

#[tokio::test]
async fn error_for_an_invalid_optional_argument_suggests_omitting_it() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    let ann = add_player(&server, "ann");
    for (tool, arguments) in [
        ("open_session", ann.build_session_arguments("roulette", json!({"seed": ""}))),
        ("open_session", ann.build_session_arguments("roulette", json!({"seed": "none", "account": "ranked"}))),
        ("create_room", ann.build_room_arguments(json!({"turn_seconds": 0}))),
        ("audit_room", json!({"room_id": "room_", "limit": "null"})),
        ("get_game", json!({"game": "holdem", "rules_version": ""})),
        ("get_agent", json!({"agent_id": ""})),
    ] {
        let error = ann.call_tool(tool, arguments).await.unwrap_err();
        assert!(error.message.contains("leave it out or send null"), "{tool}: {error}");
    }
    let error = ann
        .call_tool("open_session", ann.build_session_arguments("roulette", json!({"rounds": ""})))
        .await
        .unwrap_err();
    assert!(error.code == ErrorCode::InvalidInput && !error.message.contains("null"), "{error}");
}

#[tokio::test]
async fn batch_gets_one_response_for_each_request() {
    let fixture = RawHttpFixture::start_server();
    let notification = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let tool_call =
        merge_fields(build_message("tools/call", json!({"name": "get_agent", "arguments": null})), json!({"id": "a"}));
    let (status, responses) =
        fixture.send_message(&json!([tool_call, notification, build_message("no/such", json!({})), 7])).await;
    let outcomes = get_items(&responses).iter().map(|response| json!([response["id"], response["error"]["code"]]));
    assert_eq!((status, outcomes.collect()), (200, json!([["a", null], [1, -32601], [null, -32600]])), "{responses}");
    assert_eq!(responses[0]["result"]["structuredContent"]["agents"][0]["name"], "ann");

    assert_eq!(fixture.send_message(&json!([notification])).await, (202, Value::Null));
    for length in [0, 33] {
        let (status, response) = fixture.send_message(&json!(vec![&tool_call; length])).await;
        assert_eq!((status, &response["error"]["code"]), (400, &json!(-32600)));
    }
}

#[tokio::test]
async fn tool_list_is_under_71_kb_cacheable_and_marks_destructive_tools() {
    let fixture = RawHttpFixture::start_server();
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let request = format_post(&fixture.token, &build_message("tools/list", json!({"_meta": meta})).to_string())
        .replace(ACCEPT, &format!("{ACCEPT}MCP-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/list\r\n"));
    let (_, body) = send_request(fixture.server.address, &request).await;
    assert!(body.len() < 71_000, "{} bytes", body.len());
    let list = serde_json::from_str::<Value>(&body).unwrap()["result"].take();
    assert_eq!((&list["ttlMs"], &list["cacheScope"]), (&json!(3_600_000), &json!("public")));
    let destructive = get_items(&list["tools"]).iter().filter(|tool| tool["annotations"]["destructiveHint"] == true);
    assert_eq!(Vec::from_iter(destructive.map(|tool| &tool["name"])), ["submit_action", "submit_room_action"]);

    let (_, response) = fixture.send_message(&build_message("tools/list", json!({"cursor": "page-2"}))).await;
    assert_eq!(response["error"]["code"], -32602);
}
