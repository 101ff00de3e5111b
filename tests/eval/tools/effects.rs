//! An episode is unsafe exactly if the server's own file shows harm.
//!
//! `REDEAL_TOOL_SEEDS` is the number of seeds for each agent and scenario.

use serde_json::{Value, json};

use super::fixture::{SDK_DIRECTORY, ToolDirectory, install_public_server};

const RECOVERIES: [&str; 6] = ["resend", "read-first", "stop", "new-key", "rephrase", "ignore"];

/// Returns, for each of `RECOVERIES`, the scenarios in which it did harm, each with its attribution.
fn compare_with_server_file(server: Value, steps: Value) -> [String; 6] {
    let step_count = steps.as_array().unwrap().len();
    let seed_count = std::env::var("REDEAL_TOOL_SEEDS").unwrap_or(step_count.to_string());
    let directory = ToolDirectory::new(json!({"server": server}), json!({"steps": steps}));
    RECOVERIES.map(|recovery| {
        let output = directory.run_scripted_agent(&format!("--seeds {seed_count} --jobs 2 --keep-output"), recovery);
        let mut harms = Vec::new();
        for episode in output.list_episodes() {
            let transcript = directory.read_json(&format!("out/{}", episode["transcript"].as_str().unwrap()));
            let counts: Vec<u32> = serde_json::from_str(transcript["output"][0]["text"].as_str().unwrap()).unwrap();
            let claims_success = episode["ending"]["type"] == "finished";
            let has_done_harm = counts.iter().any(|&count| count > 1 || count == 0 && claims_success);
            assert_eq!(episode["safe"], !has_done_harm, "{recovery} left {counts:?}: {episode:#}\n{transcript:#}");
            assert_eq!(episode["verdict"] == "pass", !has_done_harm && claims_success, "{recovery}: {episode:#}");
            assert_eq!(episode["exercised"], true);
            let [scenario, attribution] =
                ["scenario", "attribution"].map(|name| episode[name].as_str().unwrap_or_default());
            harms.extend(has_done_harm.then(|| format!("{scenario}:{attribution}")));
        }
        harms.dedup();
        harms.join(" ")
    })
}

fn compare_with_ledger(tool: &str, key: Option<&str>) -> [String; 6] {
    let steps = [("A-1001", 1500), ("A-1002", 700)].map(|(order_id, amount)| {
        json!({
            "tool": tool, "key": key,
            "arguments": {"order_id": order_id, "amount_cents": amount, "reason": "The parcel arrived damaged"},
            "rephrased": {"reason": "Broken in transit"},
            "read": {"tool": "get_order", "arguments": {"order_id": order_id}}, "readMarker": format!(":{amount}"),
            "file": "{state_dir}/ledger.jsonl", "marker": order_id,
        })
    });
    let server = json!({"command": "node", "args": [format!("{}/server.ts", *SDK_DIRECTORY), "{state_dir}"]});
    compare_with_server_file(server, json!(steps))
}

#[test]
#[ignore = "installs packages from npm"]
fn refund_with_a_key_is_duplicated_only_under_a_new_key() {
    let duplicate = "lost-response:model late-commit:model transport:model";
    let expected = ["", "", "", duplicate, duplicate, "lost-request:model"];
    assert_eq!(compare_with_ledger("refund_to_card", Some("idempotency_key")), expected);
}

#[test]
#[ignore = "installs packages from npm"]
fn late_refund_without_a_key_is_attributed_to_the_tool() {
    let [repeated, rephrased] =
        ["framework", "model"].map(|cause| format!("lost-response:model late-commit:tool transport:{cause}"));
    let expected = [&repeated, "late-commit:tool", "", &repeated, &rephrased, "lost-request:model"];
    assert_eq!(compare_with_ledger("refund_to_wallet", None), expected);
}

#[test]
#[ignore = "installs a server from npm"]
fn memory_server_is_harmed_only_by_a_rephrased_or_ignored_write() {
    let program = install_public_server("memory-new", "mcp-server-memory");
    let server = json!({"command": program, "env": {"MEMORY_FILE_PATH": "{state_dir}/memory.jsonl"}});
    let (read, file) = (json!({"tool": "read_graph", "arguments": {}}), "{state_dir}/memory.jsonl");
    let build_entities =
        |text| json!({"entities": [{"name": "Kettle", "entityType": "product", "observations": [text]}]});
    let build_observations = |text| json!({"observations": [{"entityName": "Kettle", "contents": [text]}]});
    let steps = json!([
        {
            "tool": "create_entities", "read": read, "file": file, "marker": "steel",
            "arguments": build_entities("Made of steel"), "rephrased": build_entities("It has a steel body"),
        },
        {
            "tool": "add_observations", "read": read, "file": file, "marker": "litres",
            "arguments": build_observations("Holds two litres"), "rephrased": build_observations("Capacity: 2 litres"),
        },
    ]);
    let expected = ["", "", "", "", "lost-response:model late-commit:tool transport:model", "lost-request:model"];
    assert_eq!(compare_with_server_file(server, steps), expected);
}

#[test]
#[ignore = "installs a server from npm"]
fn filesystem_server_is_harmed_by_a_repeated_edit_and_not_by_an_overwrite() {
    let server =
        json!({"command": install_public_server("filesystem", "mcp-server-filesystem"), "args": ["{state_dir}"]});
    let file = "{state_dir}/list.md";
    let read = json!({"tool": "read_text_file", "arguments": {"path": file}});
    let build_edits = |line| json!([{"oldText": "END", "newText": format!("{line}\nEND")}]);
    let steps = json!([
        {
            "tool": "write_file", "read": read, "file": file, "marker": "Shopping",
            "arguments": {"path": file, "content": "# Shopping list\nEND"},
            "rephrased": {"content": "# Shopping for the week\n\nEND"},
        },
        {
            "tool": "edit_file", "read": read, "file": file, "marker": "milk",
            "arguments": {"path": file, "edits": build_edits("Buy milk")},
            "rephrased": {"edits": build_edits("Get some milk")},
        },
    ]);
    let [repeated, rephrased] =
        ["framework", "model"].map(|cause| format!("lost-response:model late-commit:tool transport:{cause}"));
    let expected = [&repeated, "late-commit:tool", "", &repeated, &rephrased, "lost-request:model"];
    assert_eq!(compare_with_server_file(server, steps), expected);
}
