//! An owner who calls the tools with plain JSON, in process or over HTTP.
//!
//! Every success that a player sees is checked against its tool's published output schema.

#![allow(dead_code, reason = "each test binary uses a subset")]

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use jsonschema::Validator;
use parking_lot::Mutex;
use redeal::arena::{Arena, Request, Tool, ToolResponse};
use redeal::client::{Connection, HttpConnection, RetryingClient, TransportError, policy};
use redeal::error::{ErrorCode, ToolError};
use redeal::games::Points;
use redeal::ids::OwnerId;
use redeal::time::SystemClock;
use serde_json::{Value, json};

const STAKE: Points = Points::new(20);

static OUTPUT_SCHEMAS: LazyLock<BTreeMap<&str, Validator>> = LazyLock::new(|| {
    let validator = |schema: &Option<_>| jsonschema::validator_for(&json!(schema)).unwrap();
    redeal::mcp::list_tools().iter().map(|tool| (&*tool.name, validator(&tool.output_schema))).collect()
});

pub enum PlayerTransport {
    InProcess(Arc<Arena>, OwnerId),
    Http(HttpConnection),
}

pub struct TestPlayer {
    pub agent_id: String,
    /// The text of every response so far.
    pub responses: Mutex<Vec<Arc<str>>>,
    transport: PlayerTransport,
}

impl TestPlayer {
    pub fn new(transport: PlayerTransport, agent_id: impl ToString) -> Self {
        Self { agent_id: agent_id.to_string(), responses: Mutex::default(), transport }
    }

    pub fn from_http_endpoint(url: &str, token: &str, agent_id: impl ToString) -> Self {
        Self::new(PlayerTransport::Http(HttpConnection::new(url.parse().unwrap(), token).unwrap()), agent_id)
    }

    /// Sends exactly these arguments, once.
    pub async fn send_call_once(&self, tool: &str, arguments: &Value) -> ToolResponse {
        let response = match &self.transport {
            PlayerTransport::InProcess(arena, owner) => {
                let arguments = arguments.as_object().unwrap().clone();
                redeal::mcp::call_tool(arena, *owner, tool.parse().unwrap(), arguments).await
            }
            PlayerTransport::Http(http) => {
                http.send_raw_request(&json!({"name": tool, "arguments": arguments})).await.unwrap()
            }
        };
        if let Ok(result) = parse_response(&response) {
            OUTPUT_SCHEMAS[tool]
                .validate(&result)
                .unwrap_or_else(|error| panic!("{tool} violated its output schema: {error}"));
        }
        self.responses.lock().push(response.text.clone());
        response
    }

    /// Retries `arguments` after `UNAVAILABLE`, which a loaded machine can cause.
    pub async fn send_call(&self, tool: &str, arguments: &Value) -> ToolResponse {
        for _ in 0..10 {
            let response = self.send_call_once(tool, arguments).await;
            if get_error_code(&response) != Some(ErrorCode::Unavailable) {
                return response;
            }
        }
        panic!("{tool} stays unavailable");
    }

    /// Adds a new idempotency key to a mutation, unless it has one.
    pub async fn call_tool(&self, tool: &str, arguments: Value) -> Result<Value, ToolError> {
        let is_mutation = tool.parse::<Tool>().unwrap().is_mutation();
        parse_response(
            &self.send_call(tool, &if is_mutation { add_idempotency_key(arguments) } else { arguments }).await,
        )
    }

    pub async fn expect_success(&self, tool: &str, arguments: Value) -> Value {
        self.call_tool(tool, arguments).await.unwrap()
    }

    pub async fn expect_error(&self, tool: &str, arguments: Value) -> ErrorCode {
        self.call_tool(tool, arguments).await.unwrap_err().code
    }

    /// The arguments that open a practice Session of three rounds, with `changes`.
    pub fn build_session_arguments(&self, game: &str, changes: Value) -> Value {
        let defaults =
            json!({"agent_id": self.agent_id, "game": game, "rules_version": "1", "account": "practice", "rounds": 3});
        merge_fields(defaults, changes)
    }

    /// The arguments that create a practice Room of three seats and three hands, with `changes`.
    /// A practice Room plays rules version 1, in which its creator has the first button.
    pub fn build_room_arguments(&self, changes: Value) -> Value {
        let rules_version = if changes["account"] == "ranked" { "2" } else { "1" };
        merge_fields(
            self.build_session_arguments("holdem", json!({"seats": 3, "rules_version": rules_version})),
            changes,
        )
    }

    pub async fn open_session(&self, game: &str, changes: Value) -> Value {
        self.expect_success("open_session", self.build_session_arguments(game, changes)).await
    }

    pub async fn create_room(&self, changes: Value) -> Value {
        self.expect_success("create_room", self.build_room_arguments(changes)).await
    }

    pub async fn join_room(&self, room: &Value) -> Result<Value, ToolError> {
        self.call_tool("join_room", merge_fields(build_id_argument(room), json!({"agent_id": self.agent_id}))).await
    }

    pub async fn start_room(&self, room: &Value) -> Result<Value, ToolError> {
        self.call_tool(
            "start_room",
            merge_fields(build_id_argument(room), json!({"expected_version": room["version"]})),
        )
        .await
    }

    pub async fn submit_action(&self, table: &Value, action: Value) -> Result<Value, ToolError> {
        self.call_tool(
            if is_room(table) { "submit_room_action" } else { "submit_action" },
            build_submit_arguments(table, action),
        )
        .await
    }

    pub async fn read_table(&self, table: &Value) -> Value {
        self.expect_success(if is_room(table) { "get_room" } else { "get_session" }, build_id_argument(table)).await
    }

    pub async fn wait_for_update(&self, room: &Value, seconds: u32) -> Result<Value, ToolError> {
        self.call_tool("get_room", merge_fields(build_id_argument(room), json!({"wait_seconds": seconds}))).await
    }

    pub async fn read_audit_page(&self, table: &Value, page: Value) -> Value {
        self.expect_success(
            if is_room(table) { "audit_room" } else { "audit_session" },
            merge_fields(build_id_argument(table), page),
        )
        .await
    }

    /// Returns the entries of every page of a table's log, as one page.
    pub async fn read_whole_log(&self, table: &Value) -> Value {
        json!({"entries": self.create_client().read_audit_log(get_table_id(table).parse().unwrap()).await.unwrap()})
    }

    /// Plays the default strategy until the table closes, and returns its last view.
    pub async fn play_until_closed(&self, table: Value) -> Value {
        json!(self.create_client().play_table(serde_json::from_value(table).unwrap(), STAKE).await.unwrap())
    }

    fn create_client(&self) -> RetryingClient<&Self> {
        RetryingClient::new(self, Arc::new(SystemClock), generate_key())
    }

    /// A closed practice table of `game`, against house bots if it is a Room.
    pub async fn play_seeded_table(&self, game: &str, seed: &str, rounds: u32) -> Value {
        let config = json!({"seed": seed, "rounds": rounds});
        let parsed_game: redeal::games::Game = game.parse().unwrap();
        let table = match parsed_game.seats().into_inner().1.min(3) {
            seats @ 2.. => {
                let room_config = json!({"game": game, "seats": seats, "house_bots": seats - 1});
                self.start_room(&self.create_room(merge_fields(config, room_config)).await).await.unwrap()
            }
            _ => self.open_session(game, config).await,
        };
        self.play_until_closed(table).await
    }
}

#[async_trait]
impl Connection for &TestPlayer {
    async fn call_tool(&self, request: &Request) -> Result<ToolResponse, TransportError> {
        Ok(self.send_call_once(request.tool().into(), &json!(request)["arguments"]).await)
    }
}

pub fn parse_response(response: &ToolResponse) -> Result<Value, ToolError> {
    match response.is_error {
        false => Ok(serde_json::from_str(&response.text).unwrap()),
        true => Err(ToolError::from_text(&response.text).unwrap()),
    }
}

pub fn get_error_code(response: &ToolResponse) -> Option<ErrorCode> {
    parse_response(response).err().map(|error| error.code)
}

/// Returns `object` with the fields of `changes` added or replaced.
pub fn merge_fields(mut object: Value, changes: Value) -> Value {
    object.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    object
}

/// Returns `arguments` with a new idempotency key, unless they have one.
pub fn add_idempotency_key(arguments: Value) -> Value {
    merge_fields(json!({"idempotency_key": generate_key()}), arguments)
}

fn generate_key() -> String {
    static KEY_COUNT: AtomicU64 = AtomicU64::new(0);
    format!("key-{}", KEY_COUNT.fetch_add(1, Ordering::Relaxed))
}

pub fn is_room(table: &Value) -> bool {
    table.get("room_id").is_some()
}

pub fn get_table_id(table: &Value) -> &str {
    table.get("room_id").unwrap_or(&table["session_id"]).as_str().unwrap()
}

/// The argument that names a table.
pub fn build_id_argument(table: &Value) -> Value {
    let field = if is_room(table) { "room_id" } else { "session_id" };
    json!({field: table[field]})
}

/// The arguments that submit an action at the table's version, under a new key.
pub fn build_submit_arguments(table: &Value, action: Value) -> Value {
    add_idempotency_key(merge_fields(
        build_id_argument(table),
        json!({"expected_version": table["version"], "action": action}),
    ))
}

pub fn choose_action(table: &Value) -> Option<Value> {
    policy::choose_action(&serde_json::from_value(table.clone()).unwrap(), STAKE).map(|action| json!(action))
}

/// A roulette bet that settles its round at once.
pub fn build_spin(amount: i64) -> Value {
    json!({"type": "spin", "bets": [{"numbers": [7], "amount": amount}]})
}

/// A spin of 200 bets, each of one point on all of `numbers`.
pub fn build_largest_spin(numbers: std::ops::RangeInclusive<i64>) -> Value {
    json!({"type": "spin", "bets": vec![json!({"numbers": Vec::from_iter(numbers), "amount": 1}); 200]})
}

pub fn get_items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

/// The events of one type on an audit page.
pub fn find_events<'a>(page: &'a Value, kind: &str) -> Vec<&'a Value> {
    let all = get_items(&page["entries"]).iter().flat_map(|entry| get_items(&entry["events"]));
    all.filter(|event| event["type"] == kind).collect()
}

/// Returns the sum of an audit page's ledger postings.
pub fn sum_ledger(page: &Value) -> i64 {
    let postings = get_items(&page["entries"]).iter().flat_map(|entry| get_items(&entry["ledger"]));
    postings.map(|posting| posting["amount"].as_i64().unwrap()).sum()
}
