//! Two JSON transformations: mutation, which changes the value, and reformatting, which changes only its text.

use arbitrary::{Result, Unstructured};
use redeal::games::Action;
use serde_json::{Value, json};

/// Values on both sides of the limits of the integer types that JSON numbers are parsed into.
const BOUNDARY_VALUES: [i64; 12] =
    [i64::MIN, -(1 << 53), -1, 0, 255, 256, (1 << 32) - 1, 1 << 32, (1 << 53) - 1, 1 << 53, 1 << 62, i64::MAX];

/// Returns the JSON pointer of every value in `value`, starting with the root.
pub fn list_pointers(value: &Value) -> Vec<String> {
    fn collect_pointers(value: &Value, pointer: String, pointers: &mut Vec<String>) {
        pointers.push(pointer.clone());
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            collect_pointers(item, format!("{pointer}/{index}"), pointers);
        }
        for (key, field) in value.as_object().into_iter().flatten() {
            collect_pointers(field, format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), pointers);
        }
    }
    let mut pointers = Vec::new();
    collect_pointers(value, String::new(), &mut pointers);
    pointers
}

/// Applies one small mutation to a randomly chosen value in `root`.
pub fn mutate_json(root: &mut Value, unstructured: &mut Unstructured<'_>) -> Result<()> {
    let pointers = list_pointers(root);
    let (target, source) = (unstructured.choose(&pointers)?, unstructured.choose(&pointers)?);
    let copy = root.pointer(source).unwrap().clone();
    let value = root.pointer_mut(target).unwrap();
    match unstructured.int_in_range(0..=15)? {
        0..=9 => mutate_within_type(value, copy, unstructured)?,
        10 => *value = copy,
        11 => *value = json!(unstructured.arbitrary::<Action>()?),
        12 => *value = value.to_string().into(),
        13 => *value = json!([value]),
        14 => *value = json!(unstructured.arbitrary::<f64>()?),
        _ => {
            *value = unstructured
                .choose(&[json!(null), json!(true), json!(u64::MAX), json!(""), json!([]), json!({})])?
                .clone()
        }
    }
    Ok(())
}

/// Replaces `value` with another of the same JSON type. `donor` replaces a null, or is inserted as a new
/// element or field.
fn mutate_within_type(value: &mut Value, donor: Value, unstructured: &mut Unstructured<'_>) -> Result<()> {
    match value {
        Value::Null => *value = donor,
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(number) => {
            let integer = number.as_i64().unwrap_or_default();
            *value = match unstructured.int_in_range(0..=4)? {
                0 => json!(unstructured.choose(&BOUNDARY_VALUES)?),
                1 => json!(integer as f64 + unstructured.choose(&[0.0, 0.5])?),
                _ => json!(integer.wrapping_add(unstructured.int_in_range(-2..=2)?)),
            }
        }
        Value::String(text) => match unstructured.int_in_range(0..=4)? {
            0 => text.push(unstructured.arbitrary()?),
            1 => _ = text.pop(),
            2 => *text = text.to_uppercase().replace("SHA", "sha"),
            3 => *text = format!("{text:.64}").repeat(unstructured.int_in_range(2..=130)?),
            _ => *text = unstructured.arbitrary()?,
        },
        Value::Array(items) if items.is_empty() => items.push(donor),
        Value::Array(items) => {
            let (first_index, second_index) =
                (unstructured.choose_index(items.len())?, unstructured.choose_index(items.len())?);
            match unstructured.int_in_range(0..=3)? {
                0 => _ = items.remove(first_index),
                1 => items.insert(second_index, items[first_index].clone()),
                2 => items.swap(first_index, second_index),
                _ => items.truncate(first_index),
            }
        }
        Value::Object(fields) if !fields.is_empty() && unstructured.arbitrary()? => {
            fields.remove(&unstructured.choose_iter(fields.keys())?.clone());
        }
        Value::Object(fields) => {
            let name = if unstructured.arbitrary()? {
                unstructured.arbitrary()?
            } else {
                *unstructured.choose(&["amount", "seat", "seed", "type"])?
            };
            fields.insert(name.into(), if unstructured.arbitrary()? { donor } else { Value::Null });
        }
    }
    Ok(())
}

/// Serializes `value` with its keys in reverse order, extra whitespace, the first underscore of each string
/// escaped, and `suffix` after each integer.
pub fn reformat_json(value: &Value, suffix: &str) -> String {
    let format_string = |text: &str| Value::from(text).to_string().replacen('_', "\\u005f", 1);
    let join_parts = |parts: Vec<String>| parts.join(" ,\r\n\t");
    match value {
        Value::Number(number) if !number.is_f64() => format!("{number}{suffix}"),
        Value::String(text) => format_string(text),
        Value::Array(items) => {
            format!("[ {} ]", join_parts(items.iter().map(|item| reformat_json(item, suffix)).collect()))
        }
        Value::Object(fields) => {
            let format_field =
                |(key, value): (&String, _)| format!("{} : {}", format_string(key), reformat_json(value, suffix));
            format!("{{ {} }}", join_parts(fields.iter().rev().map(format_field).collect()))
        }
        _ => value.to_string(),
    }
}

/// Whether `text` is a serialization of `value`. Parsing alone would not detect a duplicate key, so the
/// numbers of quotes are also compared.
pub fn matches_serialization(text: &str, value: &Value) -> bool {
    let count_quotes = |text: &str| text.replace("\\\\", "").replace("\\\"", "").matches('"').count();
    serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value)
        && count_quotes(text) == count_quotes(&value.to_string())
}
