//! `describe_arena`, `get_game` and each error's `recovery` must agree with the documentation and with the limits that
//! the arena enforces.

use serde_json::{Value, json};
use strum::VariantArray;

use super::INVARIANT;
use crate::arena::GetGame;
use crate::error::ErrorCode::{self, *};
use crate::games::Game;
use crate::sim::analysis::CheckerContext;
use crate::sim::history::Delivery;
use crate::sim::invariants::{CheckResult, ensure};

/// Returns the documented recovery from `code`, and whether the error is stored.
fn get_error_properties(code: ErrorCode) -> (&'static str, bool) {
    match code {
        Unauthenticated => ("authenticate", false),
        RateLimited | Unavailable => ("retry_same_request", false),
        InvalidInput | WrongFlow | IdempotencyMismatch => ("repair_input", false),
        QuotaExceeded => ("stop", false),
        NotFound | NotOwner => ("choose_owned_resource", true),
        AgentDisabled | TableClosed | RoomUnavailable | LimitReached => ("stop", true),
        VersionConflict | AlreadySeated | NotYourTurn | IllegalAction | InsufficientBalance => ("reread_state", true),
    }
}

pub(super) fn check_recovery(delivery: &Delivery, code: ErrorCode) -> CheckResult {
    let ((expected, _), invocation) = (get_error_properties(code), &delivery.invocation);
    let is_documented = delivery.find_error_field("recovery") == Some(expected);
    ensure!(is_documented, [delivery.id], "{invocation} got {code} with a recovery other than {expected}");
    Ok(())
}

/// `get` has the arguments of `get_game`, or is `None` for `describe_arena`.
pub(super) fn check_description(
    context: &CheckerContext<'_>,
    delivery: &Delivery,
    get: Option<&GetGame>,
) -> CheckResult {
    let describe_game = |game: Game, rules_version: Option<&str>| {
        let rules_version = rules_version.or(game.rules_versions().last());
        json!({"game": game, "rules_version": rules_version, "flow": game.flow()})
    };
    let describe_error = |&code: &ErrorCode| {
        let (recovery, is_stored) = get_error_properties(code);
        json!({"code": code, "recovery": recovery, "stored_under_key": is_stored})
    };
    let expected = match get {
        Some(get) => describe_game(get.game, get.rules_version.as_deref()),
        None => json!({
            "games": Vec::from_iter(Game::ALL.iter().map(|&game| describe_game(game, None))),
            "errors": Vec::from_iter(ErrorCode::VARIANTS.iter().map(describe_error)),
            "limits": {
                "body_bytes": 65_536,
                "rounds_per_table": 1_000,
                "entries_per_audit_page": 500,
                "per_owner": context.settings.limits(),
            },
        }),
    };
    let actual: Value = serde_json::from_str(&delivery.response().tool_response.text).unwrap_or_default();
    for (name, expected) in expected.as_object().into_iter().flatten() {
        ensure!(
            contains_value(&actual[name], expected),
            [delivery.id],
            "{} returned an incorrect `{name}`, expected {expected}",
            delivery.invocation
        );
    }
    Ok(())
}

/// Whether `actual` equals `expected`, apart from additional fields of objects.
fn contains_value(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, expected)| contains_value(&actual[name], expected)),
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len()
                && actual.iter().zip(expected).all(|(actual, expected)| contains_value(actual, expected))
        }
        _ => actual == expected,
    }
}
