//! Invalid and mutated requests, and an equivalent serialization of a valid request.

use serde_json::{Value, json};

use crate::arena::{Request, Tool};
use crate::client::wire;
use crate::error::ErrorCode;
use crate::games::{Action, Flow, Game, Points, RouletteBet, Side};
use crate::sim::invocation::InvocationKind;

/// Adds `offset` to the stake of `action`. A listed spin has no range, so `stake` scales its total over the documented
/// one, and an odd `choice` divides that total among as many bets as a spin allows.
pub(super) fn offset_stake(action: &Action, choice: u8, stake: u8, offset: i8) -> Action {
    const MAX_SPIN_TOTAL: i64 = 500;
    const MAX_BET_COUNT: i64 = 200;
    let Action::Spin { .. } = action else {
        return action.with_points(action.points().unwrap_or(Points::new(0)) + Points::new(offset.into()));
    };
    let total = 1 + (MAX_SPIN_TOTAL - 1) * i64::from(stake) / 255 + i64::from(offset);
    let bet_count = if choice.is_multiple_of(2) { 1 } else { total.clamp(1, MAX_BET_COUNT) };
    let build_bet = |index: i64| RouletteBet {
        numbers: vec![((index % 37) as u8).into()],
        amount: Points::new(if index == 0 { total - (bet_count - 1) } else { 1 }),
    };
    Action::Spin { bets: (0..bet_count).map(build_bet).collect() }
}

/// Returns an action with a stake at or beyond some limit, for a table of `flow` and `game`. `game` is `None` if the
/// table does not exist.
///
/// If `game` has a type of action that `select_fixed_action` lacks, three in four values of `choice` give one of its
/// sample actions.
pub(super) fn build_unchecked_action(choice: u8, flow: Flow, game: Option<Game>) -> Action {
    let amounts = [2, 20, 500, 0, -2, 3, 502, 40, 300, 1_000, 1_001, 1 << 52, 10, 15, 100, 480];
    let (amount, index) = (Points::new(amounts[usize::from(choice / 16)]), choice % 16);
    let mut samples = game.map_or_default(|game| game.list_sample_actions(amount));
    let is_fixed =
        |sample: &Action| (0..16).any(|index| select_fixed_action(index, flow, amount).name() == sample.name());
    if index < 12 && !samples.iter().all(is_fixed) {
        return samples.swap_remove(usize::from(choice) % samples.len());
    }
    select_fixed_action(index, flow, amount)
}

/// Most values of `index`, which is below 16, give an action of `flow`. Schedule files store the index, so this mapping
/// must not change.
fn select_fixed_action(index: u8, flow: Flow, amount: Points) -> Action {
    match (flow, index) {
        (Flow::Session, 0..=2) | (Flow::Room, 15) => Action::Bet { amount },
        (Flow::Session, 3) => Action::Hit,
        (Flow::Session, 4) => Action::Stand,
        (Flow::Session, 5 | 6) => Action::Double,
        (Flow::Session, 7..=9) => Action::Split,
        (Flow::Session, 10) => Action::Spin { bets: vec![RouletteBet { numbers: vec![37], amount }] },
        (Flow::Session, 11 | 12) => Action::Spin { bets: vec![RouletteBet { numbers: vec![7], amount }] },
        (Flow::Session, 13) => Action::Deal { side: Side::Banker, amount },
        (Flow::Session, 14) => Action::Close,
        (Flow::Session, _) | (Flow::Room, 0..=2) => Action::Fold,
        (Flow::Room, 3..=5) => Action::Check,
        (Flow::Room, 6..=8) => Action::Call,
        (Flow::Room, 9) => Action::Leave,
        (Flow::Room, _) => Action::Raise { to: amount },
    }
}

/// Returns a valid request that differs from `request` in one field. If that field is the idempotency key, it differs
/// in case or by a trailing space.
pub(super) fn mutate_field(request: Request, field: u8) -> Request {
    let mut call = json!(request);
    let arguments = call["arguments"].as_object_mut().expect("arguments are an object");
    let can_change_account = !arguments.contains_key("seed") && !arguments.contains_key("house_bots");
    let game = arguments.get("game").and_then(Value::as_str).and_then(|name| name.parse::<Game>().ok());
    let max_seats = game.map_or(0, |game| u64::from(*game.seats().end()));
    let mutate_value = |name: &str, value: &Value| match (name, value.as_str(), value.as_u64()) {
        ("expected_version" | "rounds" | "turn_seconds", _, Some(number)) => Some(json!(number % 500 + 5)),
        ("seats", _, Some(seats)) if seats < max_seats && !arguments.contains_key("seed") => Some(json!(seats + 1)),
        ("house_bots", _, Some(1..)) if !arguments.contains_key("seed") => Some(json!(0)),
        ("agent_id" | "session_id" | "room_id", Some(id), _) => {
            Some(json!(format!("{}{}", &id[..id.len() - 1], if id.ends_with('0') { '1' } else { '0' })))
        }
        ("account", Some(kind), _) if can_change_account => {
            Some(json!(if kind == "ranked" { "practice" } else { "ranked" }))
        }
        ("game", Some(game @ ("blackjack" | "baccarat")), _) => {
            Some(json!(if game == "baccarat" { "roulette" } else { "baccarat" }))
        }
        ("seed", ..) => Some(Value::Null),
        ("idempotency_key", Some(key), _) if !arguments.contains_key("seed") && key.len() < 20 => {
            Some(json!(if field < 128 { key.to_uppercase() } else { format!("{key} ") }))
        }
        ("action", ..) => Some(json!(mutate_action(serde_json::from_value(value.clone()).ok()?))),
        _ => None,
    };
    let mut changes: Vec<_> =
        arguments.iter().filter_map(|(name, value)| Some((name.clone(), mutate_value(name, value)?))).collect();
    let (name, value) = changes.swap_remove(usize::from(field) % changes.len());
    arguments.insert(name, value);
    serde_json::from_value(call).expect("each field keeps its type")
}

fn mutate_action(action: Action) -> Action {
    match (action.points(), action) {
        (Some(points), action) => action.with_points(points + Points::new(2)),
        (_, Action::Spin { bets }) if bets.len() > 1 => Action::Spin { bets: bets[1..].to_vec() },
        (_, Action::Hit) => Action::Stand,
        (_, Action::Call) => Action::Check,
        (_, action) if Flow::Room.has_action_type(action.name()) => Action::Call,
        _ => Action::Hit,
    }
}

/// Serializes `request` with another key order, added white space, `1.0` for `1`, a null field in each object, and
/// another JSON-RPC id.
pub(super) fn serialize_equivalent(request: &Request) -> String {
    let mut call = json!(request);
    rewrite_as_equivalent(&mut call["arguments"]);
    format!("{:#}", json!({"jsonrpc": "2.0", "id": "again", "method": "tools/call", "params": call}))
}

fn rewrite_as_equivalent(value: &mut Value) {
    match value {
        Value::Number(number) => *value = json!(number.as_f64()),
        Value::Array(items) => items.iter_mut().for_each(rewrite_as_equivalent),
        Value::Object(fields) => {
            fields.values_mut().for_each(rewrite_as_equivalent);
            fields.entry("seed").or_insert(Value::Null);
        }
        _ => {}
    }
}

/// Returns a call whose arguments are invalid for its tool, with the expected error code.
pub(super) fn build_malformed_call(request: &Request, variant_index: u8) -> (InvocationKind, String) {
    let mut call = json!(request);
    let (tool, arguments) = (request.tool(), &mut call["arguments"]);
    let mut code = ErrorCode::InvalidInput;
    match (variant_index % 10, tool) {
        (0, _) if tool.is_mutation() => arguments["idempotency_key"] = json!(""),
        (1, _) if tool.is_mutation() => arguments["idempotency_key"] = json!("clé"),
        (2, Tool::SubmitAction | Tool::SubmitRoomAction) => arguments["expected_version"] = json!("1"),
        (3, Tool::SubmitAction | Tool::SubmitRoomAction) => arguments["action"]["insurance"] = json!(true),
        (4, Tool::SubmitAction | Tool::SubmitRoomAction) => {
            arguments["action"] = json!(arguments["action"].to_string())
        }
        (2, Tool::OpenSession | Tool::CreateRoom) => arguments["rounds"] = json!(1_001),
        (3, Tool::OpenSession | Tool::CreateRoom) => arguments["rules_version"] = json!("0"),
        (4, Tool::OpenSession | Tool::CreateRoom) => {
            (arguments["account"], arguments["seed"]) = (json!("ranked"), json!("stacked"));
        }
        (5, Tool::CreateRoom) => (arguments["house_bots"], arguments["seed"]) = (json!(0), json!("stacked")),
        (6, Tool::CreateRoom) => (arguments["account"], arguments["house_bots"]) = (json!("ranked"), json!(1)),
        (7, Tool::CreateRoom) => {
            (arguments["account"], arguments["seed"]) = (json!("practice"), json!("stacked"));
            (arguments["seats"], arguments["house_bots"]) = (json!(3), json!(1));
        }
        (8, Tool::CreateRoom) => {
            (arguments["account"], arguments["turn_seconds"]) = (json!("ranked"), json!(30));
            (arguments["house_bots"], arguments["seed"]) = (Value::Null, Value::Null);
        }
        (5 | 6, Tool::OpenSession) => (arguments["game"], code) = (json!("holdem"), ErrorCode::WrongFlow),
        _ => arguments["surprise"] = json!(1),
    }
    (InvocationKind::Malformed { tool, code, path: None }, wire::encode_request(1, &call))
}
