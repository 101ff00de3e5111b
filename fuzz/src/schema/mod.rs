//! Checks calls to the 13 tools against the schemas that `tools/list` publishes.
//!
//! An input has one call per line: `{"name": "get_game", "arguments": {...}, "owner": 1}`. A line with no
//! valid `name` is sent to all 13 tools. [`FuzzArena::substitute_placeholders`] lists the placeholders for
//! ids.

mod fixture;
mod generator;
mod validator;

use std::collections::BTreeMap;

use redeal::arena::{Request, Tool, ToolResponse};
use redeal::digest::Digest;
use redeal::error::{ErrorCode, Recovery, ToolError};
use redeal::mcp::decode_request;
use serde_json::{Map, Value, json};

use super::json;
use fixture::FuzzArena;
pub use generator::mutate_input;
use validator::{SchemaValidator, TOOLS};

/// The maximum length of an error response, regardless of the size of the request.
const MAX_ERROR_BYTES: usize = 2048;
/// The number of values in a request that are varied, one at a time, to check that its fingerprint changes.
const MAX_VARIED_VALUES: usize = 16;

pub fn check_input(bytes: &[u8]) {
    let mut checker = CallChecker {
        fixture: FuzzArena::new(),
        requests_by_fingerprint: BTreeMap::new(),
        stored_responses: BTreeMap::new(),
    };
    for line in bytes.split(|&byte| byte == b'\n') {
        let Ok(call) = serde_json::from_slice::<Value>(line) else { continue };
        let Some(arguments) = call["arguments"].as_object() else { continue };
        let owner = call["owner"].as_u64().unwrap_or(0) as usize % FuzzArena::OWNER_COUNT;
        let named_tool = TOOLS.iter().find(|tool| call["name"] == tool.name).map(std::slice::from_ref);
        for tool in named_tool.unwrap_or(&TOOLS) {
            let arguments = checker.fixture.substitute_placeholders(owner, arguments);
            checker.check_call(owner, tool, &arguments);
        }
    }
    checker.fixture.verify_database();
}

struct CallChecker {
    fixture: FuzzArena,
    /// The tool and normalized arguments of each fingerprint computed so far.
    requests_by_fingerprint: BTreeMap<Digest, Value>,
    /// The request fingerprint and stored response for each owner and idempotency key.
    stored_responses: BTreeMap<(usize, String), (Digest, ToolResponse)>,
}

impl CallChecker {
    fn check_call(&mut self, owner: usize, tool: &SchemaValidator, arguments: &Value) {
        let decoded = decode_request(tool.tool, to_object(arguments));
        let violation_paths = tool.list_violation_paths(arguments);
        match &decoded {
            Ok(request) => {
                assert!(
                    violation_paths.is_empty(),
                    "{} accepts {arguments}, invalid at {violation_paths:?}",
                    tool.name
                );
                self.check_fingerprint(tool, arguments, request);
            }
            Err(error) => {
                assert!(
                    !violation_paths.is_empty(),
                    "{} rejects {arguments}, which matches its schema: {error}",
                    tool.name
                );
                assert_eq!(error.recovery, Recovery::RepairInput);
                let path = error.path.as_ref().expect("an input error has a `path`");
                assert!(
                    violation_paths.iter().any(|prefix| path.starts_with(prefix)),
                    "{path} is not among {violation_paths:?}"
                );
            }
        }

        let snapshot_before = self.fixture.take_snapshot();
        let response = self.fixture.call_tool(owner, tool.tool, to_object(arguments));
        let error = response.is_error.then(|| ToolError::from_text(&response.text).expect("an error is typed"));
        match &error {
            None => tool.check_result(&response.text),
            Some(error) => {
                assert_ne!(error.code, ErrorCode::Unavailable, "no fault was injected");
                assert_eq!(error.recovery, error.code.recovery());
                assert!(response.text.len() <= MAX_ERROR_BYTES, "the error response has {} bytes", response.text.len());
            }
        }
        let takes_effect = tool.tool.is_mutation() && !response.is_error && !response.is_stored;
        assert_eq!(self.fixture.take_snapshot() != snapshot_before, takes_effect, "{arguments} got {response:?}");

        match decoded {
            Ok(request) => self.check_idempotency_key(owner, &request, response, error.map(|error| error.code)),
            Err(decode_error) => assert_eq!(error, Some(decode_error)),
        }
    }

    /// Checks that equivalent serializations of `arguments` have the same fingerprint, and that different
    /// requests do not.
    fn check_fingerprint(&mut self, tool: &SchemaValidator, arguments: &Value, request: &Request) {
        let mut with_nulls = arguments.clone();
        for name in tool.argument_names() {
            with_nulls[name] = with_nulls[name].take();
        }
        for text in [json::reformat_json(&with_nulls, ".0"), json::reformat_json(&normalize_arguments(arguments), "e0")]
        {
            let decoded = decode_request(tool.tool, serde_json::from_str(&text).unwrap());
            assert_eq!(
                decoded.map(|request| request.compute_fingerprint()),
                Ok(request.compute_fingerprint()),
                "{text}"
            );
        }

        self.record_fingerprint(tool.tool, arguments);
        for pointer in json::list_pointers(arguments).iter().take(MAX_VARIED_VALUES) {
            let mut varied_arguments = arguments.clone();
            match varied_arguments.pointer_mut(pointer).unwrap() {
                Value::Number(number) => *number = (number.as_f64().unwrap() as i64 + 1).into(),
                Value::String(text) => text.push(' '),
                Value::Array(items) => items.reverse(),
                _ => continue,
            }
            self.record_fingerprint(tool.tool, &varied_arguments);
        }
    }

    fn record_fingerprint(&mut self, tool: Tool, arguments: &Value) {
        let Ok(request) = decode_request(tool, to_object(arguments)) else { return };
        let normalized = json!([tool, normalize_arguments(arguments)]);
        if let Some(previous) = self.requests_by_fingerprint.insert(request.compute_fingerprint(), normalized.clone()) {
            assert_eq!(previous, normalized, "two requests share a fingerprint");
        }
    }

    /// Checks that `response` is stored under the idempotency key if and only if it is a success or a stored error.
    fn check_idempotency_key(
        &mut self,
        owner: usize,
        request: &Request,
        response: ToolResponse,
        code: Option<ErrorCode>,
    ) {
        let Some(key) = request.idempotency_key() else { return };
        let key = (owner, key.to_owned());
        match self.stored_responses.get(&key) {
            Some((fingerprint, stored_response)) if *fingerprint == request.compute_fingerprint() => {
                assert_eq!(response, ToolResponse { is_stored: true, ..stored_response.clone() });
            }
            Some(_) => assert_eq!(code.map(ErrorCode::recovery), Some(Recovery::RepairInput), "{response:?}"),
            None => {
                assert!(
                    !response.is_stored && code != Some(ErrorCode::IdempotencyMismatch),
                    "a new key got {response:?}"
                );
                if code.is_none_or(ErrorCode::is_stored) {
                    self.stored_responses.insert(key, (request.compute_fingerprint(), response));
                }
            }
        }
    }
}

/// Returns `value` in canonical form: null fields are removed, and `10.0` becomes `10`.
fn normalize_arguments(value: &Value) -> Value {
    match value {
        Value::Number(number) => (number.as_f64().unwrap() as i64).into(),
        Value::Array(items) => items.iter().map(normalize_arguments).collect(),
        Value::Object(fields) => {
            let non_null_fields = fields.iter().filter(|(_, value)| !value.is_null());
            non_null_fields.map(|(name, value)| (name.as_str(), normalize_arguments(value))).collect()
        }
        _ => value.clone(),
    }
}

fn to_object(arguments: &Value) -> Map<String, Value> {
    arguments.as_object().expect("arguments are an object").clone()
}
