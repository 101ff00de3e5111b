//! Database URLs.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use super::open_error::OpenError;
use super::postgres::PostgresConfig;

/// A SQLite path, or a `postgres://` URL.
#[derive(Clone)]
pub enum DatabaseUrl {
    Sqlite(PathBuf),
    Postgres(Box<PostgresConfig>),
}

impl FromStr for DatabaseUrl {
    type Err = OpenError;

    fn from_str(text: &str) -> Result<Self, OpenError> {
        let lowercase = text.trim_start().to_ascii_lowercase();
        if lowercase.starts_with("postgres:") || lowercase.starts_with("postgresql:") {
            return Ok(Self::Postgres(Box::new(text.parse()?)));
        }
        if lowercase.is_empty() || is_connection_string(&lowercase) {
            return Err(OpenError::UnknownKind);
        }
        Ok(Self::Sqlite(text.into()))
    }
}

/// Whether lowercase `text` is a mistyped URL, or another kind of connection string. Treating it as a path
/// would create an empty arena, and expose its password in a file name and in messages.
fn is_connection_string(text: &str) -> bool {
    const KEYWORDS: [&str; 9] =
        ["host", "hostaddr", "port", "dbname", "user", "sslmode", "service", "server", "database"];
    if ["://", "password=", "pwd="].iter().any(|part| text.contains(part)) {
        return true;
    }
    let has_drive_letter = cfg!(windows) && matches!(text.trim_start_matches(r"\\?\").as_bytes(), [_, b':', ..]);
    let is_explicit_path = ["./", "../", "~/", "/"].iter().any(|prefix| text.starts_with(prefix));
    if has_drive_letter || is_explicit_path && !text.starts_with("//") {
        return false;
    }
    let has_scheme_or_port = text.split('/').next().is_some_and(|component| component.contains(':'));
    let has_password = text.split_once(':').is_some_and(|(_, rest)| rest.contains('@'));
    let has_keyword = text.split_once('=').is_some_and(|(keyword, _)| KEYWORDS.contains(&keyword.trim_end()));
    let lacks_colon = ["postgres//", "postgresql//"].iter().any(|prefix| text.starts_with(prefix));
    has_scheme_or_port || has_password || has_keyword || lacks_colon
}

impl fmt::Display for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(config) => write!(f, "PostgreSQL at {config}"),
        }
    }
}
