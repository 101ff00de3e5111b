//! Compares the fast path with rmcp, on the requests that clients send and on edits of them.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, to_bytes};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::request::Parts;
use http::{Request, StatusCode};
use serde_json::Value;
use tower::ServiceExt;

use super::FastPathCall;
use crate::arena::{Dependencies, MAX_BODY_BYTES};
use crate::auth::Provisioner;
use crate::mcp::envelope::{Envelope, Payload};
use crate::mcp::list_tools;
use crate::server::Server;
use crate::store::MemoryStore;

/// A request is written as its method, a line for each header, and its body.
const HANDSHAKE_REQUEST: &str = r#"POST
host: localhost:7878
content-type: application/json
mcp-protocol-version: 2025-11-25
{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_game","arguments":{"game":"roulette"}}}"#;

const REQUEST_OF_2026: &str = concat!(
    r#"POST
host: localhost:7878
content-type: application/json
mcp-protocol-version: 2026-07-28
mcp-method: tools/call
mcp-name: get_game
{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_game","arguments":{"game":"roulette"},"_meta":{"#,
    r#""io.modelcontextprotocol/clientCapabilities":{},"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}}"#
);

/// Each replaces the first occurrence of a text in a request.
const EDITS: &[(&str, &str)] = &[
    ("", ""),
    ("POST", "PUT"),
    ("host: localhost:7878\n", ""),
    ("host: localhost:7878\n", "host: localhost\nhost: localhost\n"),
    ("localhost", "[::1]"),
    ("localhost", "LOCALHOST"),
    ("localhost", "localhost.example"),
    ("localhost:7878", "localhost:7878@other.example"),
    ("content-type: application/json\n", ""),
    ("application/json", "application/json; charset=utf-8"),
    ("application/json", "application/json-seq"),
    ("content-type", "content-type: text/plain\ncontent-type"),
    ("content-type", "mcp-session-id: a\nmcp-session-id: a\ncontent-type"),
    ("content-type", "last-event-id: a\nlast-event-id: a\ncontent-type"),
    ("content-type", "mcp-param-game: baccarat\ncontent-type"),
    ("mcp-protocol-version", "x-ignored"),
    ("mcp-protocol-version", "mcp-protocol-version: 2025-11-25\nmcp-protocol-version"),
    ("2025-11-25", "2024-11-05"),
    ("2025-11-25", "2025-11-26"),
    ("2025-11-25", "2026-07-28"),
    ("2025-11-25", "é"),
    ("2026-07-28", "2025-11-25"),
    ("2026-07-28", "2099-01-01"),
    (r#""2026-07-28""#, r#""2025-11-25""#),
    (r#""2026-07-28""#, r#""2099-01-01""#),
    (r#""2026-07-28""#, "2026"),
    ("clientCapabilities", "other"),
    (r#"Capabilities":{}"#, r#"Capabilities":1"#),
    ("mcp-method", "x-ignored"),
    ("mcp-method: tools/call", "mcp-method: tools/list"),
    ("mcp-name", "x-ignored"),
    ("mcp-name: get_game", "mcp-name: get_agent"),
    ("mcp-name", "mcp-name: get_game\nmcp-name"),
    (r#""2.0""#, r#""1.0""#),
    (r#""jsonrpc":"2.0","#, ""),
    (r#""id":1,"#, ""),
    (r#""id":1"#, r#""id":null"#),
    (r#""id":1"#, r#""id":1.0"#),
    (r#""id":1"#, r#""id":"\"é""#),
    (r#""id":1"#, r#""id":1,"result":{}"#),
    (r#""id":1"#, r#""id":1,"other":1e999"#),
    (r#""tools/call""#, r#""prompts/get""#),
    (r#""name""#, r#""_meta":{"progressToken":1},"name""#),
    (r#""name""#, r#""_meta":null,"name""#),
    (r#""name""#, r#""_meta":[],"name""#),
    (r#""name""#, r#""requestState":1,"name""#),
    (r#""get_game""#, r#""get_gam""#),
    (r#","arguments":{"game":"roulette"}"#, ""),
    (r#"{"game":"roulette"}"#, "null"),
    (r#"{"game":"roulette"}"#, "[]"),
    (r#""roulette""#, r#""roulette","game":"baccarat""#),
    (r#""roulette""#, r#""\ud800""#),
    (r#"{"name":"get_game","arguments":{"game":"roulette"}}"#, r#"["get_game",{"game":"roulette"}]"#),
    (r#"{"name":"get_game","arguments":{"game":"roulette"}}"#, r#"[{},"get_game",{"game":"roulette"}]"#),
];

struct EndpointFixture {
    router: Router,
    authorization: String,
}

impl EndpointFixture {
    async fn new() -> Self {
        let mut dependencies = Dependencies::new(Arc::new(MemoryStore::default()));
        dependencies.limits.calls_per_second = None;
        let (owner, _) = Provisioner(&dependencies).add_owner("ann").await.unwrap();
        let token = Provisioner(&dependencies).issue_token(owner.id).await.unwrap();
        let router = Server::new(dependencies, "http://localhost:7878".parse().unwrap()).build_router();
        Self { router, authorization: format!("Bearer {}", token.expose_secret()) }
    }

    /// Returns whether the fast path takes `request`. If it does, asserts that rmcp's response is the same.
    async fn compare_responses(&self, request: &str) -> bool {
        if !takes_fast_path(request) {
            return false;
        }
        // rmcp ignores this header in a POST.
        let rmcp_request = request.replacen('\n', "\nlast-event-id: 1\n", 1);
        assert!(!takes_fast_path(&rmcp_request));
        assert_eq!(self.fetch_response(request).await, self.fetch_response(&rmcp_request).await, "{request}");
        true
    }

    async fn fetch_response(&self, request: &str) -> Value {
        let (mut head, message) = parse_request(request);
        head.headers.insert(AUTHORIZATION, self.authorization.parse().unwrap());
        let Ok(response) = self.router.clone().oneshot(Request::from_parts(head, Body::from(message.text))).await;
        assert_eq!(response.status(), StatusCode::OK, "{request}");
        assert_eq!(response.headers()[CONTENT_TYPE], "application/json", "{request}");
        serde_json::from_slice(&to_bytes(response.into_body(), usize::MAX).await.unwrap()).unwrap()
    }
}

fn takes_fast_path(request: &str) -> bool {
    let (head, message) = parse_request(request);
    FastPathCall::parse(&head, &message, &["localhost".into(), "[::1]".into()]).is_some()
}

fn parse_request(text: &str) -> (Parts, Envelope) {
    let mut lines = text.lines();
    let (method, body) = (lines.next().unwrap(), lines.next_back().unwrap());
    let mut request = Request::builder().method(method).uri("/mcp");
    for (name, value) in lines.map(|line| line.split_once(": ").unwrap()) {
        request = request.header(name, value.as_bytes());
    }
    let Ok(Payload::Single(message)) = Payload::parse(body.to_owned().into()) else { panic!("{body} is a batch") };
    (request.body(()).unwrap().into_parts().0, message)
}

#[tokio::test]
async fn requests_that_clients_send_take_the_fast_path() {
    let fixture = EndpointFixture::new().await;
    for request in [
        HANDSHAKE_REQUEST,
        REQUEST_OF_2026,
        &HANDSHAKE_REQUEST.replace("mcp-protocol-version", "x-ignored"),
        &HANDSHAKE_REQUEST.replace(r#""name""#, r#""_meta":{"progressToken":1},"name""#),
        &HANDSHAKE_REQUEST.replace("application/json", "application/json; charset=utf-8"),
    ] {
        assert!(fixture.compare_responses(request).await, "{request}");
    }
}

#[tokio::test]
async fn response_equals_that_of_rmcp_after_any_two_edits() {
    let (fixture, mut compared_count) = (EndpointFixture::new().await, 0);
    for (index, (text, replacement)) in EDITS.iter().enumerate() {
        assert!(HANDSHAKE_REQUEST.contains(text) || REQUEST_OF_2026.contains(text), "no request contains {text}");
        for request in [HANDSHAKE_REQUEST, REQUEST_OF_2026] {
            for (second_text, second_replacement) in &EDITS[index..] {
                let request = request.replacen(text, replacement, 1).replacen(second_text, second_replacement, 1);
                compared_count += usize::from(fixture.compare_responses(&request).await);
            }
        }
    }
    assert!(compared_count > 300, "only {compared_count} requests took the fast path");
}

#[test]
fn oversized_request_goes_to_rmcp() {
    let request = HANDSHAKE_REQUEST.replace("roulette", &"x".repeat(MAX_BODY_BYTES));
    assert!(!takes_fast_path(&request));
}

/// rmcp would compare such an argument with its `Mcp-Param-*` header.
#[test]
fn no_tool_copies_an_argument_to_a_header() {
    assert!(!crate::json::to_string(&list_tools()).contains("x-mcp-header"));
}
