//! Generates nearly valid calls from the tools' schemas, including action unions, and then mutates them.

use arbitrary::{Error, Result, Unstructured};
use serde_json::{Map, Value, json};

use super::fixture::FuzzArena;
use super::json::mutate_json;
use super::validator::TOOLS;

/// Inserts, duplicates, removes or mutates one line of `input`.
pub fn mutate_input(input: &[u8], unstructured: &mut Unstructured<'_>) -> Result<Vec<u8>> {
    let mut lines: Vec<_> = String::from_utf8_lossy(input).lines().map(str::to_owned).collect();
    let insert_index =
        if unstructured.arbitrary()? { lines.len() } else { unstructured.int_in_range(0..=lines.len())? };
    match unstructured.int_in_range(0..=7)? {
        0..=2 => lines.insert(insert_index, generate_call(unstructured)?.to_string()),
        3 => lines.insert(insert_index, unstructured.choose(&lines)?.clone()),
        4 => _ = lines.remove(unstructured.choose_index(lines.len())?),
        kind => {
            let index = unstructured.choose_index(lines.len())?;
            let mut call: Map<_, _> = serde_json::from_str(&lines[index]).map_err(|_| Error::IncorrectFormat)?;
            let tool = TOOLS.iter().find(|tool| call.get("name").is_some_and(|name| *name == tool.name));
            match (tool, call.get_mut("arguments").ok_or(Error::IncorrectFormat)?) {
                (Some(tool), Value::Object(arguments)) if kind == 5 => {
                    let (name, schema) = unstructured.choose_iter(tool.schema["properties"].as_object().unwrap())?;
                    arguments.insert(name.clone(), generate_value(name, schema, unstructured)?);
                }
                (_, arguments) => mutate_json(arguments, unstructured)?,
            }
            lines[index] = Value::Object(call).to_string();
        }
    }
    Ok((lines.join("\n") + "\n").into_bytes())
}

fn generate_call(unstructured: &mut Unstructured<'_>) -> Result<Value> {
    let tool = unstructured.choose(&TOOLS)?;
    let owner = if unstructured.arbitrary()? { 0 } else { unstructured.choose_index(FuzzArena::OWNER_COUNT)? };
    Ok(json!({"name": tool.name, "arguments": generate_value("", &tool.schema, unstructured)?, "owner": owner}))
}

/// Generates a value of `schema` for the field `name`. It is usually valid, and occasionally within 1 of a bound.
fn generate_value(name: &str, schema: &Value, unstructured: &mut Unstructured<'_>) -> Result<Value> {
    if let Some(options) = schema["anyOf"].as_array() {
        return generate_value(name, unstructured.choose(options)?, unstructured);
    }
    if let Some(values) = schema["enum"].as_array() {
        return Ok(unstructured.choose(values)?.clone());
    }
    let keywords = ["minimum", "maximum", "minLength", "maxLength", "maxItems"];
    let bounds: Vec<_> = keywords.iter().filter_map(|keyword| schema[keyword].as_i64()).collect();
    let boundary_value = match !bounds.is_empty() && unstructured.ratio(1, 8)? {
        true => Some(unstructured.choose(&bounds)? + unstructured.int_in_range(-1..=1)?),
        false => None,
    };
    let length = boundary_value.map(|boundary_value| boundary_value.max(0) as usize);
    Ok(match (schema["type"].as_str(), name) {
        (Some("object"), _) => {
            let mut fields = Map::new();
            for (name, field) in schema["properties"].as_object().unwrap() {
                if schema["required"].as_array().unwrap().contains(&json!(name)) || unstructured.arbitrary()? {
                    fields.insert(name.clone(), generate_value(name, field, unstructured)?);
                }
            }
            fields.into()
        }
        (Some("array"), _) => {
            let length = length.unwrap_or(unstructured.int_in_range(1..=4)?);
            (0..length).map(|_| generate_value(name, &schema["items"], unstructured)).collect::<Result<_>>()?
        }
        (Some("integer"), _) if boundary_value.is_some() => json!(boundary_value),
        (Some("integer"), "expected_version") if unstructured.ratio(7, 8)? => json!("$version"),
        (Some("integer"), "amount" | "to") => json!(unstructured.choose(&[1, 2, 10, 20, 40, 500, 1000])?),
        (Some("integer"), _) => {
            json!(schema["minimum"].as_i64().unwrap_or(0).max(0) + unstructured.int_in_range(0..=4)?)
        }
        (Some("string"), _) => json!(match length {
            Some(length) => unstructured.choose(&["a", "é", "🂡"])?.repeat(length),
            None => choose_string_value(name, unstructured)?.to_owned(),
        }),
        _ => Value::Null,
    })
}

fn choose_string_value(name: &str, unstructured: &mut Unstructured<'_>) -> Result<&'static str> {
    let (default_value, alternative_value) = match name {
        "agent_id" => ("$agent", "$other_agent"),
        "session_id" => ("$session", "$room"),
        "room_id" => ("$room", "$session"),
        "idempotency_key" => ("$new_key", "again"),
        _ => ("1", "2"),
    };
    Ok(if unstructured.ratio(7, 8)? { default_value } else { alternative_value })
}
