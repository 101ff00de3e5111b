//! An `INVALID_INPUT` error names the invalid argument, and its message has what a client needs to repair it.

use serde_json::Value;

use super::INVARIANT;
use crate::sim::argument_limits::{has_superseded_rules, list_invalid_arguments, list_optional_arguments};
use crate::sim::history::Delivery;
use crate::sim::invariants::{CheckResult, ensure};
use crate::sim::invocation::InvocationKind;

/// The names that malformed requests give an argument that no tool has.
const UNKNOWN_ARGUMENTS: [&str; 2] = ["surprise", "unknown"];

/// An argument's documented type.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ArgumentType {
    Integer,
    Text,
    Enumeration,
    Array,
    Object,
}

/// What the message for a value of the wrong type must state.
struct ArgumentSpec {
    argument_type: ArgumentType,
    /// The numbers in the documented limits. The message has no others.
    limits: &'static [&'static str],
}

pub(super) fn check_invalid_input(delivery: &Delivery) -> CheckResult {
    let (invocation, path) = (&delivery.invocation, delivery.find_error_field("path").unwrap_or_default());
    let is_correct = match &invocation.kind {
        InvocationKind::Malformed { path: expected, .. } => {
            expected.as_ref().map_or(!path.is_empty(), |expected| path == expected)
        }
        InvocationKind::Tool(request) => {
            list_invalid_arguments(request).iter().any(|argument| path.starts_with(argument))
                || path == "rules_version" && has_superseded_rules(request)
        }
        InvocationKind::Spectate(_) => false,
    };
    ensure!(
        is_correct,
        [delivery.id],
        "{invocation} got INVALID_INPUT with the path `{path}`, which is not its invalid argument"
    );

    let response: Value = serde_json::from_str(&delivery.response().tool_response.text).unwrap_or_default();
    let request: Value = serde_json::from_str(&invocation.body).unwrap_or_default();
    let (message, arguments) =
        (response["error"]["message"].as_str().unwrap_or_default(), &request["params"]["arguments"]);
    if UNKNOWN_ARGUMENTS.contains(&path) {
        for (name, _) in
            arguments.as_object().into_iter().flatten().filter(|(name, value)| *name != path && !value.is_null())
        {
            let is_listed = message.contains(&format!("\"{name}\""));
            ensure!(is_listed, [delivery.id], "{invocation} got a list of allowed fields that omits `{name}`");
        }
    }
    let Some(spec) = find_argument_spec(path) else { return Ok(()) };
    let value = arguments.pointer(&format!("/{}", path.replace(['.', '['], "/").replace(']', ""))).unwrap_or_default();
    let is_type_error = matches!(invocation.kind, InvocationKind::Malformed { path: Some(_), .. });
    // The other arguments also have limits that depend on the game or the account.
    let has_only_schema_limits =
        ["wait_seconds", "limit", "rounds", "action.bets", "action.amount", "action.to"].contains(&path);
    if is_type_error || has_only_schema_limits && invocation.request().is_some() {
        let numbers = Vec::from_iter(
            message.split(|character: char| !character.is_ascii_digit()).filter(|text| !text.is_empty()),
        );
        ensure!(
            numbers == spec.limits,
            [delivery.id],
            "{invocation} got the limits {numbers:?} for `{path}`, expected {:?}",
            spec.limits
        );
        let tool = request["params"]["name"].as_str().and_then(|name| name.parse().ok());
        let is_optional = tool.is_some_and(|tool| list_optional_arguments(tool).contains(&path));
        for (term, is_expected) in list_message_terms(spec.argument_type, value, is_optional) {
            let verb = if is_expected { "omits" } else { "has" };
            ensure!(
                message.contains(term) == is_expected,
                [delivery.id],
                "{invocation} got a message for `{path}` that {verb} \"{term}\""
            );
        }
    }
    Ok(())
}

/// Returns `None` for an argument that the documentation of the tools does not have.
fn find_argument_spec(path: &str) -> Option<ArgumentSpec> {
    use ArgumentType::*;
    let (argument_type, limits): (_, &[_]) = match path.rsplit('.').next()? {
        "rounds" => (Integer, &["1", "1000"]),
        "seats" => (Integer, &["2", "9"]),
        "house_bots" => (Integer, &["0", "8"]),
        "turn_seconds" => (Integer, &["5", "600"]),
        "wait_seconds" => (Integer, &["0", "30"]),
        "limit" => (Integer, &["1", "500"]),
        "expected_version" | "after_version" | "after_attempt" => (Integer, &["0", "9007199254740991"]),
        "amount" | "to" => (Integer, &["53"]),
        "idempotency_key" => (Text, &["1", "128"]),
        "seed" => (Text, &["1", "256"]),
        "agent_id" | "session_id" | "room_id" | "rules_version" => (Text, &[]),
        "game" | "account" | "side" => (Enumeration, &[]),
        "bets" => (Array, &["200"]),
        "action" | "bets[0]" => (Object, &[]),
        _ => return None,
    };
    Some(ArgumentSpec { argument_type, limits })
}

/// Lists terms, each with whether the message for the invalid `value` must have it or must not.
fn list_message_terms(argument_type: ArgumentType, value: &Value, is_optional: bool) -> [(&'static str, bool); 5] {
    use ArgumentType::*;
    let type_name = match argument_type {
        Integer => "an integer",
        Text => "a string",
        Enumeration => "one of \"",
        Array => "an array",
        Object => "an object",
    };
    [
        (type_name, true),
        ("optional", is_optional),
        ("without quotes", argument_type == Integer && value.is_string()),
        ("in quotes", argument_type == Text && value.is_number()),
        ("not as a string", matches!(argument_type, Array | Object) && value.is_string()),
    ]
}
