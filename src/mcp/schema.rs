//! The subset of JSON Schema that every client and model API supports.
//!
//! A [`SchemaNode`] is parsed from the schema that schemars derives. Both the published schema and input
//! validation use it, so they cannot disagree.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use schemars::generate::{Contract, SchemaSettings};
use serde_json::{Map, Value, json};

/// The largest integer that every JSON parser represents exactly.
pub(super) const MAX_INTEGER: i64 = (1 << 53) - 1;

#[derive(Debug, Clone)]
pub(super) enum SchemaNode {
    Boolean,
    Integer(RangeInclusive<i64>),
    /// A string, with the range of its length in characters.
    String(RangeInclusive<usize>),
    Enum(Vec<String>),
    Array {
        item: Box<SchemaNode>,
        max: usize,
    },
    Object(ObjectSchema),
    /// A tagged union: each member has an `Enum` field with a single value.
    Union(Vec<ObjectSchema>),
}

#[derive(Debug, Clone)]
pub(super) struct ObjectSchema {
    pub description: Option<String>,
    pub fields: Vec<FieldSchema>,
}

#[derive(Debug, Clone)]
pub(super) struct FieldSchema {
    pub name: String,
    pub description: Option<String>,
    pub required: bool,
    pub schema: SchemaNode,
}

/// Input schemas have descriptions and allow null for optional fields. Output schemas need neither.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SchemaDirection {
    Input,
    Output,
}

impl SchemaNode {
    /// Panics if `T` has no portable schema, which any test of `tools/list` detects.
    pub fn from_type<T: JsonSchema>(contract: Contract) -> Self {
        let settings = SchemaSettings::draft2020_12().with(|settings| {
            settings.inline_subschemas = true;
            settings.contract = contract;
        });
        Self::from_json_schema(settings.into_generator().into_root_schema_for::<T>().as_value())
    }

    fn from_json_schema(schema: &Value) -> Self {
        if let Some(options) = schema.get("oneOf").or(schema.get("anyOf")) {
            let options = iterate_items(options).filter(|option| option["type"] != "null");
            return options.map(Self::from_json_schema).reduce(Self::merge_union).expect("a union has members");
        }
        if let Some(values) = schema.get("const").or(schema.get("enum")) {
            return Self::Enum(iterate_items(values).filter_map(to_owned_string).collect());
        }
        let read_size = |key: &str, default| schema[key].as_u64().map_or(default, |size| size as usize);
        let read_bound = |key: &str, default| schema[key].as_i64().unwrap_or(default);
        match iterate_items(&schema["type"]).filter_map(Value::as_str).find(|&name| name != "null") {
            Some("boolean") => Self::Boolean,
            Some("integer") => Self::Integer(read_bound("minimum", -MAX_INTEGER)..=read_bound("maximum", MAX_INTEGER)),
            Some("string") => Self::String(read_size("minLength", 0)..=read_size("maxLength", usize::MAX)),
            Some("array") => Self::Array {
                item: Self::from_json_schema(&schema["items"]).into(),
                max: read_size("maxItems", usize::MAX),
            },
            Some("object") if !schema["additionalProperties"].is_object() => {
                Self::Object(ObjectSchema::from_json_schema(schema))
            }
            _ => panic!("the schema is outside the portable subset: {schema}"),
        }
    }

    fn merge_union(self, other: Self) -> Self {
        let into_members = |node| match node {
            Self::Object(object) => vec![object],
            Self::Union(objects) => objects,
            _ => panic!("expected an object or an enum as a union member, found {node:?}"),
        };
        match (self, other) {
            (Self::Enum(left), Self::Enum(right)) => Self::Enum([left, right].concat()),
            (left, right) => Self::Union([into_members(left), into_members(right)].concat()),
        }
    }

    /// Keeps the union members, and the values of `game` fields, for which `predicate(field name, value)` is true.
    pub fn retain_tags(&mut self, predicate: &dyn Fn(&str, &str) -> bool) {
        match self {
            Self::Array { item, .. } => item.retain_tags(predicate),
            Self::Object(object) => object.retain_tags(predicate),
            Self::Union(members) => {
                members.retain(|member| {
                    let (tag, value) = member.find_tag();
                    predicate(tag, value)
                });
                members.iter_mut().for_each(|member| member.retain_tags(predicate));
            }
            Self::Boolean | Self::Integer(_) | Self::String(_) | Self::Enum(_) => {}
        }
    }

    /// Returns the JSON Schemas of which a value must match one.
    fn build_alternatives(&self, direction: SchemaDirection) -> Vec<Value> {
        vec![match self {
            Self::Boolean => json!({"type": "boolean"}),
            Self::Integer(_) => json!({"type": "integer"}),
            Self::String(_) => json!({"type": "string"}),
            Self::Enum(values) => json!({"type": "string", "enum": values}),
            Self::Array { item, .. } => {
                json!({"type": "array", "items": build_any_of(item.build_alternatives(direction))})
            }
            Self::Object(object) => object.to_json_schema(direction).into(),
            Self::Union(members) if direction == SchemaDirection::Output => return merge_members(members),
            Self::Union(members) => {
                let describe_member = |member: &ObjectSchema| {
                    add_description(member.to_json_schema(direction).into(), direction, [&member.description])
                };
                return members.iter().map(describe_member).collect();
            }
        }]
    }

    /// Describes the bounds as text, since some model APIs reject keywords such as `minimum`.
    fn describe_bounds(&self) -> Option<String> {
        match self {
            Self::Integer(range) if *range.end() < MAX_INTEGER => {
                Some(format!("{} to {}.", range.start(), range.end()))
            }
            Self::Integer(range) if *range.start() > -MAX_INTEGER => Some(format!("{} or more.", range.start())),
            Self::String(range) if *range.end() < usize::MAX => {
                Some(format!("{} to {} characters.", range.start(), range.end()))
            }
            Self::Array { max, .. } if *max < usize::MAX => Some(format!("At most {max}.")),
            _ => None,
        }
    }
}

impl ObjectSchema {
    fn from_json_schema(schema: &Value) -> Self {
        let parse_field = |(name, property): (&String, &Value)| FieldSchema {
            name: name.clone(),
            description: to_owned_string(&property["description"]),
            required: iterate_items(&schema["required"]).any(|required| required == name),
            schema: SchemaNode::from_json_schema(property),
        };
        let properties = schema["properties"].as_object().into_iter().flatten();
        Self { description: to_owned_string(&schema["description"]), fields: properties.map(parse_field).collect() }
    }

    pub fn to_json_schema(&self, direction: SchemaDirection) -> Map<String, Value> {
        let build_property = |field: &FieldSchema| {
            let mut alternatives = field.schema.build_alternatives(direction);
            if !field.required && direction == SchemaDirection::Input {
                alternatives.push(json!({"type": "null"}));
            }
            let sentences = [&field.description, &field.schema.describe_bounds()];
            (field.name.clone(), add_description(build_any_of(alternatives), direction, sentences))
        };
        let required = self.fields.iter().filter(|field| field.required).map(|field| field.name.as_str());
        Map::from_iter([
            ("type".into(), "object".into()),
            ("properties".into(), self.fields.iter().map(build_property).collect::<Map<_, _>>().into()),
            ("required".into(), required.collect()),
            ("additionalProperties".into(), false.into()),
        ])
    }

    /// See [`SchemaNode::retain_tags`].
    pub fn retain_tags(&mut self, predicate: &dyn Fn(&str, &str) -> bool) {
        for field in &mut self.fields {
            match &mut field.schema {
                SchemaNode::Enum(games) if field.name == "game" => games.retain(|game| predicate("game", game)),
                schema => schema.retain_tags(predicate),
            }
        }
    }

    pub fn find_field(&self, name: &str) -> Option<&FieldSchema> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// Returns the name and the value of this union member's tag field.
    pub fn find_tag(&self) -> (&str, &str) {
        let tag = self.fields.iter().find_map(|field| match &field.schema {
            SchemaNode::Enum(values) if values.len() == 1 => Some((&*field.name, &*values[0])),
            _ => None,
        });
        tag.expect("a member of a union has a tag")
    }
}

/// Returns the output schemas of a union's members. Members that differ only in their tag share one schema,
/// which accepts the same values in fewer bytes.
fn merge_members(members: &[ObjectSchema]) -> Vec<Value> {
    let mut groups: Vec<(Value, &str, Vec<&str>)> = Vec::new();
    for member in members {
        let ((tag, value), mut schema) =
            (member.find_tag(), Value::from(member.to_json_schema(SchemaDirection::Output)));
        schema["properties"][tag]["enum"].take();
        match groups.iter_mut().find(|(other, ..)| *other == schema) {
            Some((.., values)) => values.push(value),
            None => groups.push((schema, tag, vec![value])),
        }
    }
    let restore_tag = |(mut schema, tag, values): (Value, &str, Vec<&str>)| {
        schema["properties"][tag]["enum"] = values.into();
        schema
    };
    groups.into_iter().map(restore_tag).collect()
}

fn build_any_of(alternatives: Vec<Value>) -> Value {
    <[Value; 1]>::try_from(alternatives).map_or_else(|several| json!({"anyOf": several}), |[one]| one)
}

fn add_description<const N: usize>(
    mut schema: Value,
    direction: SchemaDirection,
    sentences: [&Option<String>; N],
) -> Value {
    let sentences: Vec<&str> = sentences.iter().filter_map(|sentence| sentence.as_deref()).collect();
    if direction == SchemaDirection::Input && !sentences.is_empty() {
        schema["description"] = sentences.join(" ").into();
    }
    schema
}

/// Iterates over the items of `value` if it is an array, and otherwise over `value` itself.
fn iterate_items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter()
}

fn to_owned_string(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}
