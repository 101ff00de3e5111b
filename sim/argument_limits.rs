//! The documented limits on a request's arguments.

use std::ops::RangeInclusive;

use crate::arena::{Request, Tool};
use crate::games::{Action, Flow, Game};
use crate::sim::reference::is_action_of_flow;
use crate::sim::request_fields::{MutationKind, RequestFields, RequestKind};
use crate::table::AccountKind;

const INTEGER_RANGE: RangeInclusive<i64> = -(1 << 53) + 1..=(1 << 53) - 1;

/// An argument's path, or a prefix of it, and whether the argument is valid.
type ArgumentCheck = (&'static str, bool);

/// Lists the arguments of `request` for which it must get `INVALID_INPUT`.
pub(super) fn list_invalid_arguments(request: &Request) -> Vec<&'static str> {
    let fields = RequestFields::from_request(request);
    let is_valid_key = |key: &str| (1..=128).contains(&key.len()) && key.chars().all(|c| matches!(c, ' '..='~'));
    let mut checks = vec![
        ("idempotency_key", request.idempotency_key().is_none_or(is_valid_key)),
        ("expected_version", fields.expected_version.is_none_or(is_integer)),
    ];
    match fields.kind {
        RequestKind::Describe(Some(get)) => {
            let is_known = get.rules_version.as_ref().is_none_or(|version| has_rules_version(get.game, version));
            checks.push(("rules_version", is_known));
        }
        RequestKind::ReadTable { wait_seconds } => checks.push(("wait_seconds", wait_seconds <= 30)),
        RequestKind::Audit(page) => checks.extend([
            ("limit", page.limit.is_none_or(|limit| (1..=500).contains(&limit))),
            ("after_version", page.after_version.is_none_or(is_integer)),
            ("after_attempt", page.after_attempt.is_none_or(is_integer)),
        ]),
        RequestKind::Mutation(MutationKind::OpenSession(open)) => {
            let allows_seed = open.account == AccountKind::Practice;
            checks.extend(check_table_arguments(open.game, &open.rules_version, open.rounds));
            checks.push(check_seed(open.seed.as_deref(), allows_seed));
        }
        RequestKind::Mutation(MutationKind::CreateRoom(room)) => {
            let (is_ranked, house_bots) = (room.account == AccountKind::Ranked, room.house_bots.unwrap_or(0));
            let turn_range = if is_ranked { 120..=120 } else { 5..=600 };
            checks.extend(check_table_arguments(room.game, &room.rules_version, room.rounds));
            checks.extend([
                ("seats", room.game.seats().contains(&room.seats)),
                ("house_bots", house_bots < room.seats.min(9) && !(is_ranked && house_bots > 0)),
                ("turn_seconds", room.turn_seconds.is_none_or(|seconds| turn_range.contains(&seconds))),
                check_seed(room.seed.as_deref(), !is_ranked && room.seats.checked_sub(house_bots) == Some(1)),
            ]);
        }
        RequestKind::Mutation(MutationKind::Act(action)) => {
            let is_same_flow =
                request.tool().flow().is_none_or(|flow| is_action_of_flow(action.name(), flow == Flow::Room));
            checks.push(("action", is_same_flow && is_valid_action(action)));
        }
        RequestKind::Describe(None)
        | RequestKind::ListAgents
        | RequestKind::Mutation(MutationKind::Join | MutationKind::Start) => {}
    }
    checks.into_iter().filter(|(_, is_valid)| !is_valid).map(|(path, _)| path).collect()
}

pub(super) fn list_optional_arguments(tool: Tool) -> &'static [&'static str] {
    match tool {
        Tool::GetGame => &["rules_version"],
        Tool::GetAgent => &["agent_id"],
        Tool::OpenSession => &["seed"],
        Tool::CreateRoom => &["house_bots", "turn_seconds", "seed"],
        Tool::GetRoom => &["wait_seconds"],
        Tool::AuditSession | Tool::AuditRoom => &["after_version", "limit", "after_attempt"],
        _ => &[],
    }
}

/// Whether `request` opens a ranked table under a rules version that is not its game's latest.
pub(super) fn has_superseded_rules(request: &Request) -> bool {
    let (game, rules_version, account) = match RequestFields::from_request(request).mutation() {
        Some(MutationKind::OpenSession(open)) => (open.game, &open.rules_version, open.account),
        Some(MutationKind::CreateRoom(room)) => (room.game, &room.rules_version, room.account),
        _ => return false,
    };
    account == AccountKind::Ranked && game.rules_versions().last() != Some(rules_version)
}

fn check_table_arguments(game: Game, rules_version: &str, rounds: u32) -> [ArgumentCheck; 2] {
    [("rules_version", has_rules_version(game, rules_version)), ("rounds", (1..=1_000).contains(&rounds))]
}

fn check_seed(seed: Option<&str>, is_allowed: bool) -> ArgumentCheck {
    ("seed", seed.is_none_or(|seed| is_allowed && (1..=256).contains(&seed.chars().count())))
}

fn has_rules_version(game: Game, rules_version: &str) -> bool {
    game.rules_versions().any(|version| version == rules_version)
}

fn is_valid_action(action: &Action) -> bool {
    match action {
        Action::Spin { bets } => bets.len() <= 200 && bets.iter().all(|bet| INTEGER_RANGE.contains(&bet.amount.get())),
        _ => action.points().is_none_or(|points| INTEGER_RANGE.contains(&points.get())),
    }
}

fn is_integer(value: u64) -> bool {
    value.try_into().is_ok_and(|value| INTEGER_RANGE.contains(&value))
}
