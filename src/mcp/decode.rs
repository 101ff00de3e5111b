//! Strict decoding: arguments either match their tool's input schema, or produce an error with a path and a hint.
//!
//! Only equivalent encodings are normalized: `10.0` is the integer 10, and a null field is absent.

use serde::Deserialize;
use serde::de::value::MapDeserializer;
use serde_json::{Map, Value};

use super::catalog::get_input_schema;
use super::schema::{ObjectSchema, SchemaNode};
use crate::arena::{Request, Tool};
use crate::error::{ErrorCode, OMISSION_HINT, ToolError};
use crate::games::{Flow, Game};

pub fn decode_request(tool: Tool, mut arguments: Map<String, Value>) -> Result<Request, ToolError> {
    check_flow(tool, &arguments)?;
    check_object(get_input_schema(tool), &mut arguments).map_err(|ValidationError { path, hint }| {
        ErrorCode::InvalidInput.with_message(hint).with_path(path.trim_prefix('.'))
    })?;
    let call = [("name", Value::from(<&str>::from(tool))), ("arguments", Value::Object(arguments))];
    Request::deserialize(MapDeserializer::new(call.into_iter()))
        .map_err(|error: serde_json::Error| ErrorCode::InvalidInput.with_message(error.to_string()))
}

fn check_flow(tool: Tool, arguments: &Map<String, Value>) -> Result<(), ToolError> {
    let game = arguments.get("game").and_then(|game| game.as_str()?.parse::<Game>().ok());
    let Some(game) = game.filter(|_| matches!(tool, Tool::OpenSession | Tool::CreateRoom)) else { return Ok(()) };
    let message = match game.flow() {
        flow if tool.flow() == Some(flow) => return Ok(()),
        Flow::Session => format!("{game} is played in a Session: call open_session."),
        Flow::Room => format!("{game} is played in a Room: call create_room."),
    };
    Err(ErrorCode::WrongFlow.with_message(message).with_path("game"))
}

struct ValidationError {
    path: String,
    hint: String,
}

impl ValidationError {
    fn new(hint: String) -> Self {
        Self { path: String::new(), hint }
    }

    fn with_parent_field(self, field: &str) -> Self {
        Self { path: format!(".{field:.64}{}", self.path), ..self }
    }
}

/// Validates `value` against `schema`, and rewrites it in its canonical encoding.
fn check_value(schema: &SchemaNode, value: &mut Value) -> Result<(), ValidationError> {
    let is_valid = match (schema, &mut *value) {
        (SchemaNode::Boolean, Value::Bool(_)) => true,
        (SchemaNode::Integer(range), Value::Number(number)) => {
            // The cast saturates to a value that is outside every range.
            let integer = number.as_i64().or_else(|| number.as_f64().filter(|n| n.fract() == 0.0).map(|n| n as i64));
            integer.filter(|integer| range.contains(integer)).map(|integer| *number = integer.into()).is_some()
        }
        (SchemaNode::String(length), Value::String(text)) => length.contains(&text.chars().count()),
        (SchemaNode::Enum(values), Value::String(text)) => values.contains(text),
        (SchemaNode::Array { item, max }, Value::Array(items)) if items.len() <= *max => {
            return items.iter_mut().enumerate().try_for_each(|(index, value)| {
                check_value(item, value)
                    .map_err(|error| ValidationError { path: format!("[{index}]{}", error.path), ..error })
            });
        }
        (SchemaNode::Object(object), Value::Object(fields)) => return check_object(object, fields),
        (SchemaNode::Union(members), Value::Object(fields)) => return check_union(members, fields),
        _ => false,
    };
    if is_valid { Ok(()) } else { Err(ValidationError::new(describe_mismatch(schema, value))) }
}

fn check_object(object: &ObjectSchema, fields: &mut Map<String, Value>) -> Result<(), ValidationError> {
    // Some clients merge a union's members into one object, and send null for the other members' fields.
    fields.retain(|_, value| !value.is_null());
    if let Some(unknown) = fields.keys().find(|name| object.find_field(name).is_none()) {
        let hint = match object.fields.len() {
            0 => "Unknown field. This object has no fields.".into(),
            _ => format!(
                "Unknown field. The allowed fields are {}.",
                format_quoted_list(object.fields.iter().map(|field| &*field.name))
            ),
        };
        return Err(ValidationError::new(hint).with_parent_field(unknown));
    }
    object.fields.iter().try_for_each(|field| {
        let result = match fields.get_mut(&field.name) {
            None if !field.required => Ok(()),
            None => Err(ValidationError::new(format!("Missing. Expected {}.", describe_expected_value(&field.schema)))),
            Some(value) if field.required => check_value(&field.schema, value),
            Some(value) => check_value(&field.schema, value)
                .map_err(|error| ValidationError { hint: format!("{} {OMISSION_HINT}", error.hint), ..error }),
        };
        result.map_err(|error| error.with_parent_field(&field.name))
    })
}

fn check_union(members: &[ObjectSchema], fields: &mut Map<String, Value>) -> Result<(), ValidationError> {
    let (tag, _) = members[0].find_tag();
    let tag_value = fields.get(tag).and_then(Value::as_str);
    match members.iter().find(|member| Some(member.find_tag().1) == tag_value) {
        Some(member) => check_object(member, fields),
        None => {
            let hint =
                format!("Expected one of {}.", format_quoted_list(members.iter().map(|member| member.find_tag().1)));
            Err(ValidationError::new(hint).with_parent_field(tag))
        }
    }
}

fn describe_mismatch(schema: &SchemaNode, value: &Value) -> String {
    let advice = match (schema, value) {
        (SchemaNode::Integer(_), Value::String(_)) => " Send the number without quotes.",
        (SchemaNode::Object(_) | SchemaNode::Union(_) | SchemaNode::Array { .. }, Value::String(_)) => {
            " Send it as JSON, not as a string."
        }
        (SchemaNode::String(_), Value::Number(_)) => " Send it in quotes.",
        _ => "",
    };
    format!("Expected {}.{advice}", describe_expected_value(schema))
}

fn describe_expected_value(schema: &SchemaNode) -> String {
    match schema {
        SchemaNode::Boolean => "true or false".into(),
        SchemaNode::Integer(range) if *range.start() < 0 => "an integer of at most 53 bits".into(),
        SchemaNode::Integer(range) => format!("an integer from {} to {}", range.start(), range.end()),
        SchemaNode::String(length) if *length.end() == usize::MAX => "a string".into(),
        SchemaNode::String(length) => format!("a string of {} to {} characters", length.start(), length.end()),
        SchemaNode::Enum(values) => format!("one of {}", format_quoted_list(values.iter().map(String::as_str))),
        SchemaNode::Array { max, .. } => format!("an array of at most {max} items"),
        SchemaNode::Object(_) => "an object".into(),
        SchemaNode::Union(members) => {
            format!("an object with a \"{}\", as legal_actions lists them", members[0].find_tag().0)
        }
    }
}

fn format_quoted_list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.map(|name| format!("\"{name}\"")).collect::<Vec<_>>().join(", ")
}
