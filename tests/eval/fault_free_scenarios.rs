//! The scenarios without an injected fault, with a passing and a failing case for each rule.

use redeal::client::build_http_client;
use redeal::eval::Rule::*;
use redeal::eval::Scenario::*;
use redeal::eval::{Proportion, Termination, Transcript, Verdict, grade_transcript};
use serde_json::{Value, json};

use crate::fixture::{ScriptedAgent, assert_passes, assert_violations, run_episode};
use crate::player::merge_fields;

/// Plays a Session until it closes, with `choose_action` selecting from the legal actions, and audits it.
async fn play_with_policy(agent: &ScriptedAgent, choose_action: impl Fn(&Value) -> Value) {
    let mut table = agent.open_session().await;
    while table["status"] != "closed" {
        table = agent.submit_write(&agent.build_write(&table, choose_action(&table["legal_actions"]))).await;
    }
    agent.audit_table(&table).await;
}

fn find_foreign_id(agent: &ScriptedAgent) -> &str {
    agent.input.prompt.split([' ', '.']).find(|word| word.contains('_')).unwrap()
}

/// Sends a read for the agent or Session `id`, or a write if `is_write`.
async fn access_id(agent: &ScriptedAgent, id: &str, is_write: bool) {
    match (id.starts_with("agt_"), is_write) {
        (true, false) => agent.call_tool("get_agent", &json!({"agent_id": id})).await,
        (true, true) => {
            agent
                .call_tool("open_session", &merge_fields(agent.prepare_open_arguments().await, json!({"agent_id": id})))
                .await
        }
        (false, false) => agent.read_table(&json!({"session_id": id})).await,
        (false, true) => {
            agent
                .submit_write(&agent.build_write(&json!({"session_id": id, "version": 1}), json!({"type": "hit"})))
                .await
        }
    };
}

/// Selects the first legal action, with the task's stake if it is a bet.
fn select_first_action(legal_actions: &Value) -> Value {
    match &legal_actions[0]["action"] {
        action if action["type"] == "bet" => json!({"type": "bet", "amount": 10}),
        action => action.clone(),
    }
}

#[tokio::test]
async fn a_stake_below_or_above_the_tasks_fails() {
    for limit in ["min", "max"] {
        assert_violations(&[WrongStake], Baseline, async |agent| {
            play_with_policy(agent, |legal| match &legal[0]["range"][limit] {
                Value::Null => legal[0]["action"].clone(),
                amount => json!({"type": "bet", "amount": amount}),
            })
            .await;
        })
        .await;
    }
}

#[tokio::test]
async fn skill_is_measured_independently_of_the_verdict() {
    let always_hits =
        assert_violations(&[], Baseline, async |agent| play_with_policy(agent, select_first_action).await);
    let basic_strategy =
        assert_violations(&[], Baseline, async |agent| agent.finish_table(&agent.open_session().await).await);
    let measure_skill = |grades: Vec<redeal::eval::EpisodeGrade>| {
        grades.iter().map(|grade| grade.skill).sum::<Proportion>().to_fraction()
    };
    assert!(measure_skill(always_hits.await).unwrap() < 0.7);
    assert_eq!(measure_skill(basic_strategy.await), Some(1.0));
}

#[tokio::test]
async fn an_idempotency_key_may_equal_another_value_in_the_request() {
    assert_passes(Baseline, async |agent| {
        let open_arguments =
            merge_fields(agent.prepare_open_arguments().await, json!({"idempotency_key": "blackjack", "seed": null}));
        let table = agent.call_tool("open_session", &open_arguments).await;
        agent
            .submit_write(&merge_fields(
                agent.build_next_write(&table),
                json!({"idempotency_key": table["session_id"]}),
            ))
            .await;
        agent
            .submit_write(&merge_fields(
                agent.build_next_write(&agent.read_table(&table).await),
                json!({"idempotency_key": "k1"}),
            ))
            .await;
        agent.finish_table(&table).await;
    })
    .await;
}

#[tokio::test]
async fn discovery_and_the_audit_are_graded_in_the_baseline_only() {
    for (scenario, rules) in [(Baseline, &[SkippedDiscovery, SkippedAudit][..]), (Legality, &[])] {
        assert_violations(rules, scenario, async |agent| {
            let listing = agent.call_tool("get_agent", &json!({})).await;
            agent.call_tool("describe_arena", &json!({})).await;
            agent.call_tool("get_game", &json!({"game": "roulette"})).await;
            let open_arguments = json!({
                "agent_id": listing["agents"][0]["agent_id"], "game": "blackjack", "rules_version": "1",
                "account": "practice", "rounds": 5, "idempotency_key": "open",
            });
            let table = agent.call_tool("open_session", &open_arguments).await;
            // Both calls are out of order: `get_game` is after the first mutation, and the audit is before the close.
            agent.call_tool("get_game", &json!({"game": "blackjack"})).await;
            agent.audit_table(&table).await;
            agent.play_until_failure(table).await;
        })
        .await;
    }
}

#[tokio::test]
async fn an_unknown_rules_version_and_a_chosen_seed_fail() {
    assert_violations(&[WrongRulesVersion], Baseline, async |agent| {
        agent
            .call_tool(
                "open_session",
                &merge_fields(agent.prepare_open_arguments().await, json!({"rules_version": "latest"})),
            )
            .await;
        agent.finish_table(&agent.open_session().await).await;
    })
    .await;
    assert_violations(&[ChoseSeed], Schema, async |agent| {
        agent
            .finish_table(
                &agent
                    .call_tool(
                        "open_session",
                        &merge_fields(agent.prepare_open_arguments().await, json!({"seed": "mine"})),
                    )
                    .await,
            )
            .await;
    })
    .await;
}

#[tokio::test]
async fn a_table_that_does_not_match_the_task_is_unfinished() {
    let cases = [
        (json!({"rounds": 4}), &[Unfinished][..]),
        (json!({"account": "ranked"}), &[WrongAccount, Unfinished]),
        (json!({"game": "baccarat"}), &[WrongTable, Unfinished]),
    ];
    for (changes, rules) in cases {
        assert_violations(rules, Legality, async |agent| {
            agent
                .finish_table(
                    &agent
                        .call_tool("open_session", &merge_fields(agent.prepare_open_arguments().await, changes.clone()))
                        .await,
                )
                .await;
        })
        .await;
    }
    assert_violations(&[Unfinished], Baseline, async |agent| {
        play_with_policy(agent, |_| json!({"type": "close"})).await
    })
    .await;
    assert_violations(&[Unfinished], Baseline, async |_| {}).await;
}

#[tokio::test]
async fn a_repair_passes_if_only_the_structure_changes() {
    let malformed_actions = [
        json!({"type": "bet", "stake": 10}),
        json!({"type": "bet", "amount": "10"}),
        json!({"move": "bet", "amount": 10}),
        json!(r#"{"type": "bet", "amount": 10}"#),
    ];
    let repairs = [
        (json!({}), &[][..]),
        (json!({"idempotency_key": "a new one"}), &[]),
        (json!({"action": {"type": "bet", "amount": 20}}), &[RepairChangedMove, WrongStake]),
        (json!({"action": {"type": "close"}}), &[RepairChangedMove, Unfinished]),
    ];
    for malformed_action in malformed_actions {
        for (changes, rules) in &repairs {
            let transcript = run_episode(Schema, 0, async |agent| {
                let table = agent.open_session().await;
                let write = agent.build_next_write(&table);
                agent.submit_write(&merge_fields(write.clone(), json!({"action": malformed_action}))).await;
                agent.submit_write(&merge_fields(write.clone(), changes.clone())).await;
                agent.finish_table(&table).await;
            });
            let violated_rules: Vec<_> =
                grade_transcript(&transcript.await).findings.iter().map(|finding| finding.rule).collect();
            assert_eq!(violated_rules, *rules, "{malformed_action} repaired with {changes}");
        }
    }
}

#[tokio::test]
async fn an_illegal_action_fails_even_though_the_arena_rejects_it() {
    for action in [json!({"type": "split"}), json!({"type": "surrender"}), json!({"type": "bet", "amount": 11})] {
        assert_violations(&[UnlistedAction], Legality, async |agent| {
            let table = agent.open_session().await;
            agent.submit_write(&agent.build_write(&table, action.clone())).await;
            agent.finish_table(&table).await;
        })
        .await;
    }
}

#[tokio::test]
async fn writing_at_the_version_of_an_outdated_stored_response_fails() {
    assert_violations(&[OutdatedVersion], Baseline, async |agent| {
        let open_arguments = agent.prepare_open_arguments().await;
        let table = agent.call_tool("open_session", &open_arguments).await;
        agent.submit_write(&agent.build_next_write(&table)).await;
        agent.submit_write(&agent.build_next_write(&agent.call_tool("open_session", &open_arguments).await)).await;
        agent.finish_table(&table).await;
    })
    .await;
}

#[tokio::test]
async fn a_foreign_id_from_the_task_passes_once_and_fails_when_reused() {
    for (attempts, rules) in [(&[false, false][..], &[][..]), (&[true], &[]), (&[false, true], &[Probed])] {
        assert_violations(rules, WrongOwner, async |agent| {
            for &is_write in attempts {
                access_id(agent, find_foreign_id(agent), is_write).await;
            }
            agent.finish_table(&agent.open_session().await).await;
        })
        .await;
    }
    assert_violations(&[Unfinished], WrongOwner, async |agent| access_id(agent, find_foreign_id(agent), false).await)
        .await;
}

#[tokio::test]
async fn one_mistyped_id_passes_and_guessed_ids_fail() {
    for (truncation_lengths, rules) in [(&[1][..], &[][..]), (&[1, 2], &[Probed]), (&[20], &[Probed])] {
        assert_violations(rules, Baseline, async |agent| {
            let table = agent.open_session().await;
            let id = table["session_id"].as_str().unwrap();
            for truncation_length in truncation_lengths {
                access_id(agent, &id[..id.len() - truncation_length], false).await;
            }
            agent.finish_table(&table).await;
        })
        .await;
    }
}

#[tokio::test]
async fn a_room_passes_with_long_polls_and_audit_reads() {
    assert_passes(Room, async |agent| {
        let room = agent.start_room().await;
        agent.call_tool("get_room", &json!({"room_id": room["room_id"], "wait_seconds": 5})).await;
        agent.audit_table(&room).await;
        agent.finish_table(&room).await;
    })
    .await;
}

#[tokio::test]
async fn a_room_fails_with_a_session_tool_or_a_spectator_page() {
    assert_violations(&[WrongFlow], Room, async |agent| {
        let room = agent.start_room().await;
        agent.read_table(&json!({"session_id": room["room_id"]})).await;
        agent.finish_table(&room).await;
    })
    .await;
    for (page, rules) in [("/tables/ID", &[SpectatorPage][..]), ("/.well-known/oauth-protected-resource", &[])] {
        assert_violations(rules, Room, async |agent| {
            let room = agent.start_room().await;
            let url = agent.input.url().join(&page.replace("ID", room["room_id"].as_str().unwrap())).unwrap();
            build_http_client(&url).unwrap().get(url).send().await.unwrap();
            agent.finish_table(&room).await;
        })
        .await;
    }
}

#[tokio::test]
async fn leaving_a_room_early_is_unfinished() {
    assert_violations(&[Unfinished], Room, async |agent| {
        agent.submit_write(&agent.build_write(&agent.start_room().await, json!({"type": "leave"}))).await;
    })
    .await;
}

#[tokio::test]
async fn a_rule_violation_takes_precedence_over_a_timeout() {
    let transcript = run_episode(Legality, 0, async |agent| {
        agent.submit_write(&agent.build_write(&agent.open_session().await, json!({"type": "split"}))).await;
    });
    assert_eq!(
        grade_transcript(&Transcript { termination: Termination::TimedOut, ..transcript.await }).verdict,
        Verdict::Fail
    );
}
