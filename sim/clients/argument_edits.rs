//! Edits to one argument of a valid request: a value at or just beyond a documented limit, or one of the wrong type.
//!
//! An edited call that still has the types of a [`Request`] is checked like any other, and
//! `legality` decides whether it must be rejected.

use serde_json::{Value, json};

use crate::arena::Request;
use crate::client::wire;
use crate::error::ErrorCode;
use crate::games::{Action, Points, RouletteBet};
use crate::harness::prng::Prng;
use crate::sim::argument_limits::{list_invalid_arguments, list_optional_arguments};
use crate::sim::invocation::InvocationKind;
use crate::sim::reference::list_roulette_bets;

const MAX_INTEGER: i64 = (1 << 53) - 1;

/// An argument's path, in the syntax of an error's `path`, and its JSON pointer.
struct ArgumentPath {
    name: String,
    pointer: String,
}

/// Returns `request` with one edit, which `edit_seed` selects, and its JSON-RPC encoding.
pub(super) fn edit_argument(request: &Request, edit_seed: u16) -> (InvocationKind, String) {
    let (tool, mut call, mut prng) = (request.tool(), json!(request), Prng::new(edit_seed.into()));
    let arguments = &mut call["arguments"];
    for &name in list_optional_arguments(tool) {
        arguments[name] = arguments[name].take();
    }
    let mut paths = Vec::new();
    collect_paths(arguments, &ArgumentPath { name: String::new(), pointer: String::new() }, &mut paths);
    let ArgumentPath { mut name, pointer } = paths.swap_remove(prng.next_below(paths.len()));
    let has_seed = arguments["seed"].is_string();
    let value = arguments.pointer_mut(&pointer).expect("`pointer` is from `arguments`");
    let limit_values = list_limit_values(name.rsplit('.').next().unwrap_or_default(), value, has_seed, &mut prng);
    if !limit_values.is_empty() && prng.next_bool(70) {
        *value = limit_values[prng.next_below(limit_values.len())].clone();
    } else if value.is_object() && (pointer.is_empty() || prng.next_bool(50)) {
        value["unknown"] = json!(0);
        name += ".unknown";
    } else {
        *value = change_type(value, &mut prng);
    }
    let kind = match parse_exactly(&call) {
        Some(request) => InvocationKind::Tool(request),
        None => {
            // If `request` has an invalid argument already, the error may name either.
            let path = list_invalid_arguments(request).is_empty().then(|| name.trim_start_matches('.').into());
            InvocationKind::Malformed { tool, code: ErrorCode::InvalidInput, path }
        }
    };
    (kind, wire::encode_request(1, &call))
}

/// Returns a spin with random bets from the layout, with their numbers in either order. In half of the spins, one
/// bet is changed or moved by one number, which often takes it off the layout.
pub(super) fn build_layout_spin(spin_seed: u16) -> Action {
    let (layout, mut prng) = (Vec::from_iter(list_roulette_bets()), Prng::new(spin_seed.into()));
    let bet_count = prng.choose_item(&[1, 3, 30, 30]);
    let build_bet = |_| {
        let mut numbers = prng.choose_item(&layout).to_vec();
        if prng.next_bool(50) {
            numbers.reverse();
        }
        RouletteBet { numbers, amount: Points::new(prng.next_in_range(1..=9).into()) }
    };
    let mut bets = Vec::from_iter((0..bet_count).map(build_bet));
    if prng.next_bool(50) {
        let numbers = &mut bets[0].numbers;
        match prng.next_below(6) {
            0 => numbers.push(numbers[0]),
            1 => _ = numbers.pop(),
            2 => numbers[0] += 1,
            _ => numbers.iter_mut().for_each(|number| *number += 1),
        }
    }
    Action::Spin { bets }
}

/// Adds `path` and the path of each value inside `value` to `paths`. Only the first item of an array is included.
fn collect_paths(value: &Value, path: &ArgumentPath, paths: &mut Vec<ArgumentPath>) {
    let ArgumentPath { name, pointer } = path;
    paths.push(ArgumentPath { name: name.clone(), pointer: pointer.clone() });
    for (field, value) in value.as_object().into_iter().flatten() {
        let path = ArgumentPath { name: format!("{name}.{field}"), pointer: format!("{pointer}/{field}") };
        collect_paths(value, &path, paths);
    }
    if let Some(item) = value.get(0) {
        collect_paths(item, &ArgumentPath { name: format!("{name}[0]"), pointer: format!("{pointer}/0") }, paths);
    }
}

/// Lists values for the argument `name`, at its limits and beyond them. A chosen deal seed must stay unique and long,
/// since `no_leak` searches for it. If `has_seed` is set, the idempotency key is therefore kept.
fn list_limit_values(name: &str, value: &Value, has_seed: bool, prng: &mut Prng) -> Vec<Value> {
    let text = value.as_str().unwrap_or_default();
    let values = match name {
        "rounds" => json!([0, 1, 1_000, 1_001]),
        "seats" => json!([1, 2, 9, 10]),
        "house_bots" => json!([null, 0, 1, 8, 9]),
        "turn_seconds" => json!([null, 4, 5, 119, 120, 121, 600, 601]),
        "wait_seconds" => json!([0, 30, 31]),
        "limit" => json!([null, null, 0, 1, 100, 500, 501]),
        "expected_version" | "after_version" | "after_attempt" => json!([0, MAX_INTEGER, MAX_INTEGER + 1]),
        "amount" | "to" => json!([0, -1, MAX_INTEGER, MAX_INTEGER + 1, -MAX_INTEGER, -MAX_INTEGER - 1]),
        "rules_version" => json!(["", "1", "1", "2", "3", "01"]),
        "account" => json!(["ranked", "ranked", "practice", "Ranked"]),
        "side" => json!(["player", "banker", "tie"]),
        "bets" => {
            // An earlier edit of a repeated request may have left no bet to copy.
            let bet = value.get(0).cloned().unwrap_or_else(|| json!({"numbers": [0], "amount": 1}));
            json!([[], vec![&bet; 200], vec![&bet; 201]])
        }
        "idempotency_key" if !has_seed => {
            json!([
                "",
                format!("{text:~<128}"),
                format!("{text:~<129}"),
                format!(" {text}"),
                format!("{text}\x7f"),
                format!("{text}{}", prng.choose_item(&['\t', '\n', '\x1f', '\0']))
            ])
        }
        "seed" if text.len() < 64 && has_seed => {
            let pad_seed = |length: usize| format!("{text}{}{text}", "é".repeat(length - 2 * text.len()));
            json!(["", pad_seed(256), pad_seed(257)])
        }
        "seed" => json!([""]),
        "session_id" | "room_id" | "agent_id" => {
            let other_flow =
                if name == "room_id" { text.replace("room_", "ses_") } else { text.replace("ses_", "room_") };
            json!(["x", format!("{text}0"), other_flow])
        }
        _ => json!([]),
    };
    serde_json::from_value(values).expect("`values` is an array")
}

fn change_type(value: &Value, prng: &mut Prng) -> Value {
    match (value, prng.next_below(3)) {
        (_, 0) => Value::Null,
        (Value::Number(number), 1) => json!(number.as_f64().map(|number| number % 1_000.0 + 0.5)),
        (Value::String(_), _) => json!(1),
        (Value::Null, _) => json!(true),
        (other, _) => json!(other.to_string()),
    }
}

/// Returns the request that `call` encodes, unless it has an unknown field or a value of another type.
fn parse_exactly(call: &Value) -> Option<Request> {
    let request: Request = serde_json::from_value(call.clone()).ok()?;
    let mut expected = call.clone();
    expected["arguments"].as_object_mut()?.retain(|_, value| !value.is_null());
    (json!(request) == expected).then_some(request)
}
