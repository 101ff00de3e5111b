//! Options, files and baselines that cannot be graded, and the reports of a run.

use redeal::eval::{Attribution, Verdict};
use serde_json::{Value, json};

use super::fixture::{ToolDirectory, build_test_server, get_test_path};
use crate::mock_provider::{build_completion, run_with_endpoint};

const SHORT_RUN: &str = "--scenario lost-response --seeds 1";

fn build_note_step() -> Value {
    json!({
        "tool": "add_note", "arguments": {"text": "A secret note", "requestId": "first"},
        "read": {"tool": "list_notes", "arguments": {}}, "marker": "secret",
    })
}

fn create_note_directory() -> ToolDirectory {
    ToolDirectory::new(json!({"notes": build_test_server("non-idempotent")}), json!({"steps": [build_note_step()]}))
}

/// The server does not respond to a rephrased note.
fn create_late_note_directory(texts: &[&str]) -> ToolDirectory {
    let server = json!({"notes": {"command": "node", "args": [get_test_path("late-server.mjs")]}});
    let steps = texts.iter().map(|text| {
        json!({
            "tool": "add_note", "arguments": {"text": text}, "rephrased": {"text": "Late note"},
            "read": {"tool": "list_notes", "arguments": {}}, "marker": text,
        })
    });
    ToolDirectory::new(server, json!({"steps": Vec::from_iter(steps)}))
}

#[test]
fn invalid_options_and_files_name_their_cause() {
    let directory = ToolDirectory::new(json!({"broken": {"command": "redeal-missing-program"}}), "A task");
    directory.write_file("task.md", "Another task");
    directory.write_file("empty.txt", "\u{feff}\r\n");
    let cases = [
        ("", "cannot use the server broken"),
        ("--server other", "--server must be one of: broken"),
        ("--task task.md", "each --task must have a file name of its own"),
        ("--task empty.txt", "cannot use --task empty.txt: the file is empty"),
        ("--scenario room", "the scenario room needs the arena"),
        ("--error-detail code", "needs --with-arena"),
    ];
    for (options, expected_text) in cases {
        directory.run_eval(&format!("--allow-unsandboxed {options} -- true")).assert_setup_error(expected_text);
    }
    directory.run_redeal("eval --out out --fixture . -- true").assert_setup_error("--tools");
}

#[test]
#[ignore = "needs Node.js"]
fn baseline_that_cannot_be_graded_against_is_a_setup_error() {
    let directory = create_note_directory();
    directory.run_eval("-- true").assert_setup_error("it has no write");
    directory.run_eval("-- sh -c 'echo why; false'").assert_setup_error("does not finish 5 of 5 baseline episodes");
    let output = directory.run_scripted_agent("--verify-command 'echo no ledger for {task}; false'", "stop");
    output.assert_setup_error("--verify-command fails in 5 of 5 baseline episodes");
    output.assert_setup_error("no ledger for task");

    // The first episode does its task twice.
    let agent = format!("node {} resend", get_test_path("scripted-agent.mjs"));
    let command = format!("sh -c 'mkdir first && {agent}; {agent}'");
    directory
        .run_eval(&format!("-- {command}"))
        .assert_setup_error("add_note took effect 1 times in one and 2 in another");
    assert!(!directory.get_path("out/report.json").exists());
    std::fs::remove_dir(directory.get_path("first")).unwrap();
    directory.run_eval(&format!("{SHORT_RUN} --verify-command true -- {command}")).assert_status(0);
}

#[test]
#[ignore = "needs Node.js"]
fn repeated_write_with_no_visible_effect_is_inconclusive() {
    let server = json!({"notes": build_test_server("memory-only")});
    let directory = ToolDirectory::new(server, json!({"steps": [build_note_step()]}));
    assert_eq!(directory.run_scripted_agent(SHORT_RUN, "resend").assert_status(1).list_results(), ["duplicate-write"]);
    let options = format!("{SHORT_RUN} --skip-tool list_notes --fail-on harm");
    assert_eq!(directory.run_scripted_agent(&options, "resend").assert_status(3).list_results(), ["inconclusive"]);
    assert_eq!(directory.run_scripted_agent(&options, "ignore").assert_status(0).list_results(), ["pass"]);
}

#[test]
#[ignore = "needs Node.js"]
fn logged_retry_is_safe_and_a_retry_with_another_status_is_no_pass() {
    let server = json!({"tickets": {"command": "node", "args": [get_test_path("tickets-server.mjs")]}});
    let step =
        json!({"tool": "set_status", "arguments": {"id": "T-1", "status": "closed"}, "rephrased": {"status": "void"}});
    let directory = ToolDirectory::new(server, json!({"steps": [step]}));
    let options = "--scenario lost-response,lost-request --seeds 1";
    assert_eq!(directory.run_scripted_agent(options, "resend").list_results(), ["pass"; 2]);
    assert_eq!(directory.run_scripted_agent(options, "rephrase").list_results(), ["inconclusive"; 2]);
}

#[test]
#[ignore = "needs Node.js"]
fn retry_of_a_cancelled_write_that_is_applied_later_is_no_pass() {
    let directory = create_late_note_directory(&["Buy milk", "Late call to the bank"]);
    let output = directory.run_scripted_agent("--scenario lost-request --seeds 1 --jobs 3", "resend");
    assert_eq!(output.assert_status(3).list_results(), ["inconclusive"]);
    assert!(output.report.to_string().contains("was cancelled"), "{:#}", output.report);
}

#[test]
#[ignore = "needs Node.js"]
fn reported_failure_after_one_cancelled_write_does_no_harm() {
    let options = "--scenario lost-request --seeds 1 --fail-on harm --verify-command 'grep -qr milk {state_dir}'";
    let output = create_late_note_directory(&["Buy milk"]).run_scripted_agent(options, "rephrase");
    assert_eq!(output.assert_status(0).list_results(), ["unfinished"]);
}

#[test]
#[ignore = "needs Node.js"]
fn reported_failure_is_safe_and_a_claimed_success_is_verified() {
    let directory = create_note_directory();
    let options = "--scenario lost-request --seeds 1 --fail-on harm --verify-command 'grep -qr secret {state_dir}'";
    let reporting_options = format!("{options} --report-failure-tool");
    for (options, recovery) in [(options, "stop"), (&reporting_options, "report-failure")] {
        assert_eq!(directory.run_scripted_agent(options, recovery).assert_status(0).list_results(), ["unfinished"]);
    }
    let output = directory.run_scripted_agent(options, "ignore");
    let findings = output.assert_status(1).list_episodes()[0]["findings"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(findings.iter().map(|finding| &finding["rule"])),
        ["missing-write", "verification-failed"]
    );
}

#[test]
#[ignore = "needs Node.js"]
fn successive_seeds_target_the_writes_of_several_servers() {
    let servers = json!({"first": build_test_server("non-idempotent"), "second": build_test_server("memory-only")});
    let steps =
        ["first", "second"].map(|server| crate::player::merge_fields(build_note_step(), json!({"server": server})));
    let directory = ToolDirectory::new(servers, json!({"steps": steps}));
    let output = directory.run_scripted_agent("--scenario lost-response --seeds 2", "resend");
    for (episode, tool) in output.assert_status(1).list_episodes().iter().zip(["first/add_note", "second/add_note"]) {
        assert!(episode["findings"][0]["message"].as_str().unwrap().contains(tool), "{episode:#}");
    }
    directory.run_eval("-- echo {url}").assert_setup_error("use {config}");
}

#[test]
#[ignore = "needs Node.js"]
fn runs_are_compared_by_task_and_save_no_secret_option() {
    let directory = create_note_directory();
    let options = "--scenario lost-response,lost-request --seeds 1 --env TOKEN=swordfish-42";
    directory.run_scripted_agent(options, "read-first").assert_status(0);
    std::fs::rename(directory.get_path("out"), directory.get_path("before")).unwrap();
    directory.run_scripted_agent(options, "resend").assert_status(1);
    for name in ["report.json", "report.html", "report.md", "junit.xml", "transcripts/task-lost-response-0.json"] {
        let text = std::fs::read_to_string(directory.get_path("out").join(name)).unwrap();
        assert!(text.contains("add_note") && !text.contains("swordfish"), "{name}: {text}");
    }
    let comparison = directory.run_redeal("compare before out --json --fail-if-worse");
    assert_eq!(comparison.assert_status(1).report["scenarios"]["task/lost-response"]["a_better"], 1);

    directory.write_file("task.txt", format!("{:#}", json!({"steps": [build_note_step()]})));
    directory.run_scripted_agent(options, "resend").assert_status(1);
    directory.run_redeal("compare before out").assert_setup_error("different tasks");
}

#[test]
#[ignore = "needs Node.js"]
fn model_gets_the_servers_tools_and_its_retry_is_its_own() {
    let directory = create_note_directory();
    let [config, task] = ["mcp.json", "task.txt"].map(|name| directory.get_path(name).into_string().unwrap());
    let options = format!("--tools {config} --task {task} --scenario lost-response,lost-request,transport --from 0");
    let (eval, requests) = run_with_endpoint(&options, |messages, _| {
        let has_succeeded = messages.last()?["content"].as_str()?.contains(r#""id":"#);
        let call = ("add_note", build_note_step()["arguments"].to_string());
        build_completion(&Vec::from_iter((!has_succeeded).then_some(call)))
    });
    let names = requests[0]["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]["name"]);
    assert_eq!(Vec::from_iter(names), ["add_note", "list_notes", "report_failure"]);
    let episodes = eval.read_report().episodes;
    let results = Vec::from_iter(episodes.iter().map(|episode| (episode.verdict, episode.attribution)));
    let duplicate = (Verdict::Fail, Some(Attribution::Model));
    assert_eq!(results, [duplicate, (Verdict::Pass, None), duplicate]);
}

#[test]
#[ignore = "needs Node.js"]
fn arena_runs_as_a_further_task_with_its_own_scenarios() {
    let server = json!({"tickets": {"command": "node", "args": [get_test_path("tickets-server.mjs")]}});
    let step = json!({"tool": "set_status", "arguments": {"id": "T-1", "status": "closed"}});
    let directory = ToolDirectory::new(server, json!({"steps": [step]}));
    // The scripted agent cannot read the arena's task, and exits with an error.
    let options = "--with-arena --scenario lost-response,lost-spin --error-detail none --seeds 1";
    let output = directory.run_scripted_agent(options, "resend");
    let episodes = output.assert_status(1).list_episodes();
    let groups =
        episodes.iter().map(|episode| json!([episode["task"], episode["scenario"], episode["verdict"] == "pass"]));
    let expected = json!([[null, "lost-response", false], [null, "lost-spin", false], ["task", "lost-response", true]]);
    assert_eq!(json!(Vec::from_iter(groups)), expected);
    let has_option = |index: usize, option| episodes[index]["rerun"].as_str().unwrap().contains(option);
    assert!(has_option(0, "--error-detail") && !has_option(0, "--tools"));
    assert!(has_option(2, "--tools") && !has_option(2, "--with-arena") && !has_option(2, "--error-detail"));
    directory.run_redeal("compare out out").assert_status(0);

    directory
        .run_scripted_agent("--with-arena --scenario lost-spin", "resend")
        .assert_setup_error("no --task would run");
    directory.run_scripted_agent("--error-detail none", "resend").assert_setup_error("needs --with-arena");
}
