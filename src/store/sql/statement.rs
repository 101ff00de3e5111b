//! A statement and its arguments, in a form that both databases accept.

use std::fmt::Write;
use std::sync::Arc;

use sqlx::{AssertSqlSafe, SqlSafeStr, SqlStr};

use super::dialect::Dialect;
use crate::digest::Digest;
use crate::games::{Game, Points};
use crate::ids::{AccountId, AgentId, OwnerId, TableId};
use crate::time::Timestamp;

/// `sql!("SELECT name FROM owners WHERE id = $1", id)`. The text must be a constant.
macro_rules! sql {
    ($text:expr $(, $argument:expr)* $(,)?) => {
        $crate::store::sql::statement::Statement {
            text: sqlx::SqlStr::from_static($text),
            arguments: vec![$($crate::store::sql::statement::Encode::into_sql_value($argument)),*],
        }
    };
}
pub(super) use sql;

#[derive(Clone)]
pub(super) struct Statement {
    pub text: SqlStr,
    pub arguments: Vec<SqlValue>,
}

impl Statement {
    /// Appends a query that produces `rows`, each prefixed with its index, and then appends `suffix`.
    pub fn with_rows(mut self, dialect: Dialect, rows: &[&[SqlValue]], suffix: &'static str) -> Self {
        let query = match dialect {
            Dialect::Sqlite => self.bind_by_row(rows),
            Dialect::Postgres => self.bind_by_column(rows),
        };
        Self { text: AssertSqlSafe([self.text.as_str(), &query, suffix].join(" ")).into_sql_str(), ..self }
    }

    /// The placeholders are unnumbered, since SQLite takes quadratic time to bind many numbered ones.
    fn bind_by_row(&mut self, rows: &[&[SqlValue]]) -> String {
        let placeholders = ",?".repeat(rows[0].len());
        self.arguments.extend(rows.iter().copied().flatten().cloned());
        let rows: Vec<_> = (0..rows.len()).map(|index| format!("({index}{placeholders})")).collect();
        format!("VALUES {}", rows.join(","))
    }

    /// With an array for each column, one plan serves any number of rows.
    fn bind_by_column(&mut self, rows: &[&[SqlValue]]) -> String {
        self.arguments.push(rows.len().into_sql_value());
        let mut query = format!("SELECT generate_series(0, ${} - 1)", self.arguments.len());
        for (index, first) in rows[0].iter().enumerate() {
            macro_rules! collect_column {
                ($variant:ident, $element:expr) => {
                    Vec::from_iter(rows.iter().map(|row| match &row[index] {
                        SqlValue::$variant(value) => value.as_ref().map($element),
                        _ => unreachable!("a column has one type"),
                    }))
                };
            }
            let number = self.arguments.len() + 1;
            self.arguments.push(match first {
                SqlValue::Bool(_) => SqlValue::Bools(collect_column!(Bool, |&value| value)),
                SqlValue::Integer(_) => SqlValue::Integers(collect_column!(Integer, |&value| value)),
                SqlValue::Text(_) => SqlValue::Texts(collect_column!(Text, Arc::clone)),
                SqlValue::Blob(_) => SqlValue::Blobs(collect_column!(Blob, Arc::clone)),
                SqlValue::Lines(_) => SqlValue::Texts(collect_column!(Lines, |lines| lines.join("\n").into())),
                SqlValue::Bools(_) | SqlValue::Integers(_) | SqlValue::Texts(_) | SqlValue::Blobs(_) => {
                    unreachable!("a row contains no column array")
                }
            });
            _ = match first {
                // An array cannot hold arrays of different lengths.
                SqlValue::Lines(_) => write!(query, r",string_to_array(unnest(${number}), E'\n')"),
                _ => write!(query, ",unnest(${number})"),
            };
        }
        query
    }

    pub fn contains_nul(&self) -> bool {
        self.arguments.iter().any(|value| matches!(value, SqlValue::Text(Some(text)) if text.contains('\0')))
    }
}

/// Even a null has a type, since PostgreSQL prepares a statement for its arguments' types.
#[derive(Clone)]
pub(super) enum SqlValue {
    Bool(Option<bool>),
    Integer(Option<i64>),
    Text(Option<Arc<str>>),
    Blob(Option<Arc<[u8]>>),
    /// Strings without line breaks, such as ids or compact JSON. Like the column variants below, this is
    /// bound as an array on PostgreSQL, and as a JSON array on SQLite.
    Lines(Option<Arc<[String]>>),
    Bools(Vec<Option<bool>>),
    Integers(Vec<Option<i64>>),
    Texts(Vec<Option<Arc<str>>>),
    Blobs(Vec<Option<Arc<[u8]>>>),
}

pub(super) trait Encode {
    const NULL: SqlValue;

    fn into_sql_value(self) -> SqlValue;
}

impl<T: Encode> Encode for Option<T> {
    const NULL: SqlValue = T::NULL;

    fn into_sql_value(self) -> SqlValue {
        self.map_or(T::NULL, T::into_sql_value)
    }
}

/// An empty list is encoded as null.
impl Encode for Vec<String> {
    const NULL: SqlValue = SqlValue::Lines(None);

    fn into_sql_value(self) -> SqlValue {
        SqlValue::Lines((!self.is_empty()).then(|| self.into()))
    }
}

/// `impl_encode!(Text: A, B => |value| value.to_string().into())`
macro_rules! impl_encode {
    ($variant:ident: $($type:ty),+ => |$input:ident| $conversion:expr) => {$(
        impl Encode for $type {
            const NULL: SqlValue = SqlValue::$variant(None);

            fn into_sql_value(self) -> SqlValue {
                let $input = self;
                SqlValue::$variant(Some($conversion))
            }
        }
    )+};
}

impl_encode!(Bool: bool => |value| value);
impl_encode!(Integer: i64 => |value| value);
impl_encode!(Integer: u32 => |value| value.into());
// Only a caller-supplied bound can exceed `i64::MAX`. Saturating it is safe, since no stored value is larger.
impl_encode!(Integer: u64, usize => |value| value.try_into().unwrap_or(i64::MAX));
impl_encode!(Integer: Points => |value| value.get());
impl_encode!(Integer: Timestamp => |value| value.0);
impl_encode!(Blob: Arc<[u8]> => |value| value);
impl_encode!(Blob: [u8; 32] => |value| value.into());
impl_encode!(Text: Arc<str> => |value| value);
impl_encode!(Text: &str, String => |value| value.into());
impl_encode!(Text: AccountId, AgentId, Digest, Game, OwnerId, TableId => |value| value.to_string().into());
