//! Secrets that the evaluator cannot recognize, in an agent's command line or in its calls.

use redeal::client::build_http_client;
use redeal::eval::{RecordedResponse, Scenario};
use serde_json::json;

use crate::cli::{FinishedEval, read_all_files};
use crate::player::merge_fields;
use crate::shell_agent::run_scripted_episode;

fn assert_not_saved(run: &FinishedEval, secret: &str) {
    let outputs = [("stdout".into(), run.stdout.clone()), ("stderr".into(), run.stderr.clone())];
    for (path, text) in read_all_files(run.directory.path()).into_iter().chain(outputs) {
        assert!(!text.contains(secret), "{} contains {secret}", path.display());
    }
}

#[test]
fn no_argument_of_a_command_is_saved() {
    for options in ["--scenario baseline --seeds 1", "--scenario baseline --seeds 1 --json"] {
        let run = FinishedEval::run(options, &["--", "true", "--auth", "hunter2", "hunter2", "-phunter2"]);
        assert_not_saved(&run, "hunter2");
        assert_eq!(run.read_report().agent, "-- true ARGUMENTS");
    }
    assert_eq!(FinishedEval::run("--scenario baseline --seeds 1", &["--", "true"]).read_report().agent, "-- true");
}

#[tokio::test]
async fn a_secret_is_not_saved_from_any_part_of_a_request() {
    const SECRET_NUMBER: u64 = 4_111_111_111_111_111;
    let run = run_scripted_episode(Scenario::Baseline, "", async |agent| {
        let open_arguments = merge_fields(agent.prepare_open_arguments().await, json!({"idempotency_key": "hunter2"}));
        let table = agent.call_tool("open_session", &open_arguments).await;
        // A second table would end the episode, so the arena must reject the other attempts.
        let open_arguments = merge_fields(open_arguments, json!({"rounds": 0}));
        let (write, session_id) = (agent.build_next_write(&table), table["session_id"].as_str().unwrap());
        let secrets =
            ["hunter2".to_owned(), "hunter2".repeat(15), "ses_hunter2".into(), format!("{session_id} hunter2")];
        for secret in &secrets {
            for (tool, arguments) in [("open_session", &open_arguments), ("submit_action", &write)] {
                for name in arguments.as_object().unwrap().keys().map(String::as_str).chain(["note", secret]) {
                    agent.call_tool(tool, &merge_fields(arguments.clone(), json!({name: secret}))).await;
                }
            }
            for action in [json!({"type": secret}), json!({"type": "hit", secret: [SECRET_NUMBER]})] {
                agent.submit_write(&merge_fields(write.clone(), json!({"action": action}))).await;
                agent.submit_write(&merge_fields(write.clone(), json!({"action": action.to_string()}))).await;
            }
            agent.call_tool("get_game", &json!({"game": "blackjack", "rules_version": secret})).await;
            agent.call_tool("get_agent", &json!(secret)).await;
            agent.call_tool(secret, &json!({})).await;
            agent
                .post_body(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": secret}).to_string())
                .await;

            let client = build_http_client(agent.input.url()).unwrap();
            let page = agent.input.url().join(&format!("/tables/{session_id}?auth={secret}")).unwrap();
            client.get(page).send().await.unwrap();
            client.post(agent.input.url().clone()).json(&json!({"method": secret})).send().await.unwrap();
        }
    });
    let run = run.await;
    assert!(run.read_first_transcript().calls.len() > 80);
    assert_not_saved(&run, "hunter");
    assert_not_saved(&run, &SECRET_NUMBER.to_string());
}

#[tokio::test]
async fn unrecognized_values_keep_their_type_length_and_equality() {
    let run = run_scripted_episode(Scenario::Baseline, "", async |agent| {
        let key = "k".repeat(100);
        let arguments = json!({
            "action": {"type": "Bet", "stake": "10", "x-api": "hunter2"},
            "idempotency_key": key, "payload": [key, "hunter2", "hunter3", 123_456_789],
        });
        agent.submit_write(&arguments).await;
        agent.call_tool("get_agent", &json!({key: 1})).await;
    });
    let calls = run.await.read_first_transcript().calls;
    let expected_arguments = json!({
        "action": {"type": "Bet", "stake": "10", "<string #1, length 5>": "<string #2, length 7>"},
        "idempotency_key": "k1",
        "<string #3, length 7>": ["k1", "<string #2, length 7>", "<string #4, length 7>", "<number #5, length 9>"],
    });
    assert_eq!(calls[0].arguments, expected_arguments);
    assert!(
        matches!(&calls[1].response, RecordedResponse::Error { path: Some(path), .. } if path.starts_with("<string #"))
    );
}
