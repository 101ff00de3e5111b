//! Decodes SQLite and PostgreSQL rows into typed values.

use std::fmt::Display;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{Postgres, Row as _, Sqlite, Type, ValueRef};

use super::compression::decompress_text;
use crate::digest::Digest;
use crate::games::Points;
use crate::ids::{AccountId, AgentId, OwnerId, TableId};
use crate::store::error::{Result, StoreError};
use crate::time::Timestamp;

pub(super) enum SqlRow {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

impl SqlRow {
    /// An error names the row, if its first column is an agent's or an owner's id.
    pub fn decode_row<T: Decode>(&self) -> Result<T> {
        let read_from_start = || ColumnReader { row: self, next_index: 0 };
        read_from_start().decode_next().map_err(|error| match read_from_start().read_column::<&str>() {
            Ok(id) if id.parse::<AgentId>().is_ok() || id.parse::<OwnerId>().is_ok() => {
                StoreError::Damaged(format!("{id}: {error}"))
            }
            _ => error,
        })
    }
}

/// Logs and omits each damaged row, for a listing that all owners share.
pub(super) fn decode_intact_rows<T: Decode>(rows: &[SqlRow]) -> Vec<T> {
    let log_damage = |error: &StoreError| tracing::warn!(%error, "a listing omits a damaged row");
    rows.iter().filter_map(|row| row.decode_row().inspect_err(log_damage).ok()).collect()
}

pub(super) fn decode_rows<T: Decode>(rows: Vec<SqlRow>) -> Result<Vec<T>> {
    rows.iter().map(SqlRow::decode_row).collect()
}

/// A cursor that reads a row's columns from left to right.
pub(super) struct ColumnReader<'a> {
    row: &'a SqlRow,
    next_index: usize,
}

impl<'a> ColumnReader<'a> {
    pub fn decode_next<T: Decode>(&mut self) -> Result<T> {
        T::decode_columns(self)
    }

    fn read_column<T>(&mut self) -> Result<T>
    where
        T: sqlx::Decode<'a, Sqlite> + Type<Sqlite> + sqlx::Decode<'a, Postgres> + Type<Postgres>,
    {
        let index = self.next_index;
        self.next_index += 1;
        Ok(match self.row {
            SqlRow::Sqlite(row) => row.try_get(index)?,
            SqlRow::Postgres(row) => row.try_get(index)?,
        })
    }

    /// Reads a binary column, which has the type text in an earlier schema.
    fn read_bytes(&mut self) -> Result<&'a [u8]> {
        let index = self.next_index;
        self.next_index += 1;
        Ok(match self.row {
            SqlRow::Sqlite(row) => row.try_get_unchecked(index)?,
            SqlRow::Postgres(row) => row.try_get_unchecked(index)?,
        })
    }

    fn is_next_null(&self) -> Result<bool> {
        Ok(match self.row {
            SqlRow::Sqlite(row) => row.try_get_raw(self.next_index)?.is_null(),
            SqlRow::Postgres(row) => row.try_get_raw(self.next_index)?.is_null(),
        })
    }
}

pub(super) trait Decode: Sized {
    const COLUMNS: usize = 1;

    fn decode_columns(columns: &mut ColumnReader<'_>) -> Result<Self>;
}

/// Decodes no column, for a statement whose rows are only counted.
impl Decode for () {
    const COLUMNS: usize = 0;

    fn decode_columns(_: &mut ColumnReader<'_>) -> Result<Self> {
        Ok(())
    }
}

/// `None` if the first column is null, as after an outer join that found nothing.
impl<T: Decode> Decode for Option<T> {
    const COLUMNS: usize = T::COLUMNS;

    fn decode_columns(columns: &mut ColumnReader<'_>) -> Result<Self> {
        if columns.is_next_null()? {
            columns.next_index += T::COLUMNS;
            return Ok(None);
        }
        columns.decode_next().map(Some)
    }
}

impl<A: Decode, B: Decode> Decode for (A, B) {
    const COLUMNS: usize = A::COLUMNS + B::COLUMNS;

    fn decode_columns(columns: &mut ColumnReader<'_>) -> Result<Self> {
        Ok((columns.decode_next()?, columns.decode_next()?))
    }
}

pub(super) struct JsonColumn<T>(pub T);

impl<T: DeserializeOwned> Decode for JsonColumn<T> {
    fn decode_columns(columns: &mut ColumnReader<'_>) -> Result<Self> {
        parse_stored_json(columns.read_column()?).map(Self)
    }
}

pub(super) fn parse_stored_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    // serde's own message can quote the text, which may contain a seed or hidden cards.
    serde_json::from_str(text)
        .map_err(|error| build_damage_error(format_args!("unexpected JSON at character {}", error.column())))
}

/// Text that may have been [compressed](super::compression).
pub(super) struct CompressedColumn(pub String);

impl Decode for CompressedColumn {
    fn decode_columns(columns: &mut ColumnReader<'_>) -> Result<Self> {
        decompress_text(columns.read_bytes()?).map(Self).map_err(build_damage_error)
    }
}

/// A digest's 32 bytes, or its text if it was written under schema 3 or earlier.
pub(super) struct DigestColumn(pub Digest);

impl Decode for DigestColumn {
    fn decode_columns(columns: &mut ColumnReader<'_>) -> Result<Self> {
        let bytes = columns.read_bytes()?;
        let digest = bytes.try_into().map(Digest).or_else(|_| String::from_utf8_lossy(bytes).parse());
        digest.map(Self).map_err(build_damage_error)
    }
}

fn build_damage_error(reason: impl Display) -> StoreError {
    StoreError::Damaged(format!("a stored value is damaged: {reason}"))
}

macro_rules! impl_decode_scalar {
    ($($type:ty),+ => |$input:ident: $stored:ty| $conversion:expr) => {$(
        impl Decode for $type {
            fn decode_columns(columns: &mut ColumnReader<'_>) -> Result<Self> {
                let $input: $stored = columns.read_column()?;
                $conversion
            }
        }
    )+};
}

impl_decode_scalar!(bool => |value: bool| Ok(value));
impl_decode_scalar!(i64 => |value: i64| Ok(value));
impl_decode_scalar!(u32, u64, usize => |value: i64| value.try_into().map_err(build_damage_error));
impl_decode_scalar!(Points => |value: i64| Ok(Points::new(value)));
impl_decode_scalar!(Timestamp => |value: i64| Ok(Timestamp(value)));
impl_decode_scalar!(String, Arc<str> => |value: &str| Ok(value.into()));
impl_decode_scalar!(AccountId, AgentId, Digest, OwnerId, TableId => |text: &str| text.parse().map_err(build_damage_error));

/// `impl_decode_struct!(Owner { id, name })` reads a struct from its fields' columns, in that order.
macro_rules! impl_decode_struct {
    ($type:ident { $($field:ident),+ $(,)? }) => {
        impl $crate::store::sql::row::Decode for $type {
            const COLUMNS: usize = 0 $(+ $crate::store::sql::row::count_columns(|value: &$type| &value.$field))+;

            fn decode_columns(columns: &mut $crate::store::sql::row::ColumnReader<'_>) -> $crate::store::Result<Self> {
                Ok(Self { $($field: columns.decode_next()?),+ })
            }
        }
    };
}
pub(super) use impl_decode_struct;

/// Returns the number of columns that a field occupies.
pub(super) const fn count_columns<S, T: Decode>(_field: fn(&S) -> &T) -> usize {
    T::COLUMNS
}
