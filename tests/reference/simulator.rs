//! The simulator's use of the model, tested by altering a run after it has finished.

use std::sync::Arc;

use redeal::arena::{Request, ToolResponse};
use redeal::sim::reference::{ModelCard, ModelObserver, ModelReplay};
use redeal::sim::{
    DeliveryResponse, Invariant, Invocation, InvocationKind, ParsedResponse, RunResult, Schedule, Violation,
    check_invariants, run_schedule,
};
use redeal::table::Move;

#[test]
fn table_without_a_model_is_a_violation() {
    let violation = check_altered_run(|run| {
        let stored = run.final_state.tables.values_mut().next().unwrap();
        let Move::Open { terms, .. } = &mut stored.log[0].action else { panic!("the first move is not `open`") };
        terms.rules_version = "99".into();
        rename_requested_rules_version(run, "99");
    });
    let violation = violation.unwrap();
    assert!(violation.message.ends_with(r#"no model of game "blackjack" with rules version "99""#), "{violation}");
}

#[test]
fn page_may_name_the_up_card_but_not_the_hole_card() {
    assert_eq!(check_altered_run(|run| replace_page(run, 1)), None);
    let violation = check_altered_run(|run| replace_page(run, 3)).unwrap();
    assert_eq!(violation.invariant, Invariant::NoLeak);
    assert!(violation.message.contains("which its client may not know at version 2"), "{violation}");
}

/// Replaces the spectator's response with a page that names the card at `position` of the first round.
fn replace_page(run: &mut RunResult, position: usize) {
    let stored = run.final_state.tables.values().next().unwrap();
    let mut replay = ModelReplay::new(stored.table.state().seed().expose_secret());
    stored.log.iter().for_each(|entry| _ = replay.replay_entry(entry).unwrap());
    // The timeout that closed the table revealed the hole card.
    let dealt = replay.latest_table().unwrap().build_knowledge(ModelObserver::Spectator, 1).known[position];
    let text = format!(r#"<i title="{}"></i>"#, ModelCard::from_item(dealt.item)).into();
    let delivery = &mut run.history.deliveries[2];
    delivery.response = Some(Arc::new(DeliveryResponse {
        time: delivery.response().time,
        tool_response: ToolResponse { text, is_error: false, is_stored: false },
        parsed: ParsedResponse::Spectated(None),
    }));
}

/// Changes the request that opened the table, which `single_effect` compares with the log.
fn rename_requested_rules_version(run: &mut RunResult, rules_version: &str) {
    let original = run.history.deliveries[0].invocation.clone();
    let Some(Request::OpenSession(mut open)) = original.request().cloned() else { panic!("{original:?}") };
    open.rules_version = rules_version.into();
    let (kind, token) = (InvocationKind::Tool(Request::OpenSession(open)), original.token.clone());
    run.history.deliveries[0].invocation = Arc::new(Invocation { kind, token, body: String::new(), ..*original });
}

/// Runs a schedule that deals one hand of blackjack and then spectates it, and checks the run after `alter_run`.
fn check_altered_run(alter_run: impl FnOnce(&mut RunResult)) -> Option<Violation> {
    let operations = [
        r#"{"open": {"label": 1, "game": "blackjack", "agent": {"own": 0}, "ranked": false, "rounds": 5,
            "chosen_seed": true, "seats": 2, "house_bots": 0, "turn_seconds": 5}}"#,
        r#"{"play": {"table": {"own": 1}, "choice": 0, "stake": 0}}"#,
        r#"{"spectate": {"table": {"own": 1}}}"#,
    ];
    let steps =
        operations.map(|operation| format!(r#"{{"do": {{"call": {{"client": 0, "operation": {operation}}}}}}}"#));
    let text = format!(r#"{{"format": 2, "settings": {{"servers": 1}}, "steps": [{}]}}"#, steps.join(","));
    let schedule = Schedule::from_text(&text).unwrap();
    let mut run = run_schedule(&schedule);
    assert_eq!(run.violation, None);
    alter_run(&mut run);
    check_invariants(&schedule.settings, &run.history, &run.final_state).err()
}
