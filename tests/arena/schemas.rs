//! The published tool schemas: strictness, portability, size and snapshots.

use serde_json::{Value, json};

use crate::fixture::{InMemoryFixture, list_game_names};
use crate::player::get_items;

fn list_tools_as_json() -> Vec<Value> {
    redeal::mcp::list_tools().iter().map(|tool| json!(tool)).collect()
}

/// Returns the first portability rule that `schema` violates.
fn find_portability_violation(schema: &Value) -> Option<String> {
    let allowed_keywords: &[&str] = match schema["type"].as_str() {
        None if schema["anyOf"].is_array() => &["anyOf"],
        Some("object") if schema["additionalProperties"] == false && schema["properties"].is_object() => {
            &["type", "properties", "required", "additionalProperties"]
        }
        Some("array") if schema["items"].is_object() => &["type", "items"],
        Some("string") => &["type", "enum"],
        Some("integer" | "boolean" | "null") => &["type"],
        _ => return Some(format!("the schema is not closed or has no type: {schema}")),
    };
    let keys = schema.as_object().unwrap().keys();
    if let Some(key) = keys.into_iter().find(|key| *key != "description" && !allowed_keywords.contains(&key.as_str())) {
        return Some(format!("unsupported keyword {key}"));
    }
    let properties = schema["properties"].as_object().into_iter().flat_map(|properties| properties.values());
    properties
        .chain(schema["anyOf"].as_array().into_iter().flatten())
        .chain(schema.get("items"))
        .find_map(find_portability_violation)
}

#[test]
fn every_schema_is_a_closed_object_in_the_portable_subset() {
    for tool in list_tools_as_json() {
        for schema in [&tool["inputSchema"], &tool["outputSchema"]] {
            assert_eq!(
                (&schema["type"], find_portability_violation(schema)),
                (&json!("object"), None),
                "{}",
                tool["name"]
            );
        }
    }
}

#[test]
fn portability_check_rejects_the_keywords_that_clients_reject() {
    for property in [
        json!({"oneOf": [{"type": "string"}]}),
        json!({"type": "string", "anyOf": [{"type": "string"}]}),
        json!({"type": ["string", "null"]}),
        json!({"type": "string", "const": "hit"}),
        json!({"type": "integer", "minimum": 0}),
        json!({"type": "object", "properties": {}}),
        json!({"type": "array", "items": {"$ref": "#/$defs/Card"}}),
    ] {
        let schema = json!({"type": "object", "properties": {"field": property}, "additionalProperties": false});
        assert!(find_portability_violation(&schema).is_some(), "{property}");
    }
}

#[test]
fn annotations_of_the_13_tools_distinguish_reads_from_mutations() {
    let reads = "describe_arena get_game get_agent get_session audit_session get_room audit_room";
    let mutations = "open_session submit_action create_room join_room start_room submit_room_action";
    let list_tools_with_hint = |hint: &str| {
        let tools = list_tools_as_json().into_iter().filter(|tool| tool["annotations"][hint] == true);
        tools.map(|tool| tool["name"].as_str().unwrap().to_owned()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(list_tools_as_json().len(), 13);
    assert_eq!(
        (list_tools_with_hint("readOnlyHint"), list_tools_with_hint("idempotentHint")),
        (reads.into(), mutations.into())
    );
    for tool in list_tools_as_json() {
        assert_eq!(tool["annotations"]["openWorldHint"], false);
        let needs_key = get_items(&tool["inputSchema"]["required"]).contains(&json!("idempotency_key"));
        assert_eq!(needs_key, tool["annotations"]["idempotentHint"] == true);
    }
}

#[test]
fn tool_descriptions_and_input_schemas_total_under_12_kb() {
    let count_input_bytes =
        |tool: &Value| json!([tool["name"], tool["description"], tool["inputSchema"]]).to_string().len();
    let bytes: usize = list_tools_as_json().iter().map(count_input_bytes).sum();
    assert!(bytes < 12_000, "{bytes} bytes");
}

/// The snapshot has one line for each field. An output schema that several tools share appears only once.
#[test]
fn tool_schemas_match_their_snapshot() {
    let (mut text, tools) = (String::new(), list_tools_as_json());
    for tool in &tools {
        text += &format!("\n{} {}\n{}\n", tool["name"], tool["annotations"], tool["description"]);
        let first = tools.iter().find(|other| other["outputSchema"] == tool["outputSchema"]).unwrap();
        for (direction, schema) in [("in ", &tool["inputSchema"]), ("out", &tool["outputSchema"])] {
            if direction == "out" && first != tool {
                text += &format!("  out as {}\n", first["name"]);
                continue;
            }
            for (name, field) in schema["properties"].as_object().unwrap() {
                let optional_marker = if get_items(&schema["required"]).contains(&json!(name)) { "" } else { "?" };
                text += &format!("  {direction} {name}{optional_marker} {field}\n");
            }
        }
    }
    insta::assert_snapshot!("tools", text);
}

#[tokio::test]
async fn seeded_responses_of_each_game_match_their_snapshot() {
    for game in list_game_names() {
        let ann = InMemoryFixture::new().add_player("ann").await;
        ann.play_seeded_table(game, "pinned", 2).await;
        insta::assert_snapshot!(game, ann.responses.lock().join("\n\n"));
    }
}

#[tokio::test]
async fn discovery_lists_every_game_and_results_match_their_output_schemas() {
    let ann = InMemoryFixture::new().add_player("ann").await;
    let arena = ann.expect_success("describe_arena", json!({})).await;
    assert_eq!(get_items(&arena["games"]).iter().map(|game| &game["game"]).collect::<Vec<_>>(), list_game_names());
    for game in get_items(&arena["games"]) {
        let guide =
            ann.expect_success("get_game", json!({"game": game["game"], "rules_version": game["rules_version"]})).await;
        assert_eq!(guide["game"], game["game"]);
        let closed = ann.play_seeded_table(game["game"].as_str().unwrap(), "long enough to split", 60).await;
        assert_eq!(closed["version"], get_items(&ann.read_whole_log(&closed).await["entries"]).len());
    }
}
