//! The tools' published schemas, in a validator that shares no code with the decoder.

use std::sync::LazyLock;

use jsonschema::Validator;
use jsonschema::error::ValidationErrorKind;
use redeal::arena::Tool;
use serde_json::{Value, json};

/// The contract's maximum absolute value of an integer.
const MAX_INTEGER: i64 = (1 << 53) - 1;

pub static TOOLS: LazyLock<Vec<SchemaValidator>> = LazyLock::new(|| {
    let build_validator = |tool| {
        let definition = json!(tool);
        let name = definition["name"].as_str().unwrap().to_owned();
        let mut schema = definition["inputSchema"].clone();
        add_bounds(&mut schema, "");
        let [input, output] =
            [&schema, &definition["outputSchema"]].map(|schema| jsonschema::validator_for(schema).unwrap());
        SchemaValidator { tool: name.parse().unwrap(), name, schema, input, output }
    };
    redeal::mcp::list_tools().iter().map(build_validator).collect()
});

pub struct SchemaValidator {
    pub tool: Tool,
    pub name: String,
    /// The input schema, with its bounds as keywords.
    pub schema: Value,
    input: Validator,
    output: Validator,
}

impl SchemaValidator {
    /// Returns the path of each schema violation in `arguments`, as a prefix of the `path` in the decoder's error.
    pub fn list_violation_paths(&self, arguments: &Value) -> Vec<String> {
        let mut arguments = arguments.clone();
        remove_null_fields(&mut arguments);
        let paths = self.input.iter_errors(&arguments).flat_map(|error| match error.kind() {
            ValidationErrorKind::Required { property } => vec![property.as_str().unwrap().to_owned()],
            // An error may truncate an unknown field name, so only its first 16 characters are compared.
            ValidationErrorKind::AdditionalProperties { unexpected } => {
                unexpected.iter().map(|name| format!("{name:.16}")).collect()
            }
            _ => vec![error.instance_path().as_str().trim_start_matches('/').to_owned()],
        });
        paths.collect()
    }

    pub fn check_result(&self, text: &str) {
        let result = serde_json::from_str(text).expect("a result is JSON");
        if let Err(error) = self.output.validate(&result) {
            panic!("{} returned a result that violates its schema at {}: {error}", self.name, error.instance_path());
        }
    }

    pub fn argument_names(&self) -> impl Iterator<Item = &str> {
        self.schema["properties"].as_object().unwrap().keys().map(String::as_str)
    }
}

/// Removes null fields from `value` at every depth, since the contract treats them as absent.
fn remove_null_fields(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(remove_null_fields);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_null_fields),
        _ => {}
    }
}

/// Converts the bounds in the last sentence of each description into schema keywords, so that the decoder is
/// checked against exactly the bounds that a model reads.
fn add_bounds(schema: &mut Value, outer_description: &str) {
    let description = schema["description"].as_str().unwrap_or(outer_description).to_owned();
    let last_sentence = description.trim_end_matches('.').rsplit(". ").next().unwrap();
    let words: Vec<_> = last_sentence.split(' ').map(|word| word.parse::<i64>().map_err(|_| word)).collect();
    let bounds = match (schema["type"].as_str(), &words[..]) {
        (Some("integer"), &[Ok(min), Err("to"), Ok(max)]) => vec![("minimum", min), ("maximum", max)],
        (Some("integer"), &[Ok(min), Err("or"), Err("more")]) => vec![("minimum", min), ("maximum", MAX_INTEGER)],
        (Some("integer"), _) => vec![("minimum", -MAX_INTEGER), ("maximum", MAX_INTEGER)],
        (Some("string"), &[Ok(min), Err("to"), Ok(max), Err("characters")]) => {
            vec![("minLength", min), ("maxLength", max)]
        }
        (Some("array"), &[Err("At"), Err("most"), Ok(max)]) => vec![("maxItems", max)],
        _ => Vec::new(),
    };
    for (keyword, inner) in schema.as_object_mut().unwrap() {
        match (keyword.as_str(), inner) {
            ("anyOf", Value::Array(options)) => options.iter_mut().for_each(|option| add_bounds(option, &description)),
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(|field| add_bounds(field, "")),
            ("items", item) => add_bounds(item, ""),
            _ => {}
        }
    }
    for (keyword, bound) in bounds {
        schema[keyword] = bound.into();
    }
}
