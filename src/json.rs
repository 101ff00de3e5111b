//! JSON helpers for this crate's types, whose serialization cannot fail, and for user-supplied files.

use std::io::{self, Read};
use std::path::Path;

use serde::Serialize;

use crate::terminal::{escape_where, is_terminal_control};

/// Serializes `value` as compact JSON, with fields in declaration order.
pub fn to_string(value: &impl Serialize) -> String {
    String::from_utf8(to_bytes(value)).expect("serde_json writes UTF-8")
}

/// Returns the bytes of [`to_string`]'s result, without validating them as UTF-8.
pub fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    // A table's view usually fits, and growing from serde_json's 128 bytes would copy it four times.
    let mut bytes = Vec::with_capacity(2_048);
    serde_json::to_writer(&mut bytes, value).expect("`value` has string keys and an infallible serializer");
    bytes
}

/// Returns the length of [`to_string`]'s result, without allocating it.
pub fn count_bytes(value: &impl Serialize) -> usize {
    struct ByteCounter(usize);
    impl io::Write for ByteCounter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut counter = ByteCounter(0);
    serde_json::to_writer(&mut counter, value).expect("`value` has string keys and an infallible serializer");
    counter.0
}

/// Returns the length of the longest prefix of `items` whose JSON has at most `max_bytes` in total. It is at
/// least 1 unless `items` is empty.
pub fn count_items_within(items: &[impl Serialize], max_bytes: usize) -> usize {
    let mut total_bytes = 0;
    let first_excess = items.iter().position(|item| {
        total_bytes += count_bytes(item);
        total_bytes > max_bytes
    });
    first_excess.map_or(items.len(), |index| index.max(1))
}

/// Returns a string without its quotes, and any other value as JSON.
pub fn to_plain_text(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Reads the file at `path`, and fails if it exceeds `max_bytes`. The encoding is UTF-8 unless a byte-order
/// mark specifies another.
pub fn read_file(path: &Path, max_bytes: u64) -> io::Result<String> {
    let file = std::fs::File::open(path)?;
    let too_large = || io::Error::other(format!("the file is larger than {} MiB", max_bytes >> 20));
    if file.metadata()?.len() > max_bytes {
        return Err(too_large());
    }
    // A pipe's metadata has no length, so the limit is also enforced while reading.
    let mut bytes = Vec::new();
    if file.take(max_bytes + 1).read_to_end(&mut bytes)? as u64 > max_bytes {
        return Err(too_large());
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Makes `message`, which may quote an untrusted file, safe for a terminal. Control characters are escaped,
/// and a long message is truncated in the middle, since a parser reports the error's position at the end.
pub fn sanitize_message(message: &str) -> String {
    const END_BYTES: usize = 400;
    let mut text = escape_where(message, is_terminal_control);
    if text.len() > 2 * END_BYTES {
        text.replace_range(
            text.floor_char_boundary(END_BYTES)..text.ceil_char_boundary(text.len() - END_BYTES),
            " ... ",
        );
    }
    text
}

/// Implements `Debug`, `Serialize`, `Deserialize` and `JsonSchema` for a type from its `Display` and `FromStr`.
///
/// The expansion uses the `fmt`, `Cow`, serde and schemars names that the calling module imports.
macro_rules! impl_text_traits {
    ($name:ident) => {
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                String::json_schema(generator)
            }
        }
    };
}
pub(crate) use impl_text_traits;
