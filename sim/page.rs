//! The public pages that a spectator requests.

use std::fmt::{self, Display, Formatter};

use crate::ids::TableId;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PageRequest {
    /// The spectator view from which a table's page is rendered, as JSON. Only the `direct` transport has it.
    View(TableId),
    Lobby {
        after: Option<TableId>,
    },
    Standings,
    Table {
        table: TableId,
        at: Option<u64>,
    },
    Fragment {
        table: TableId,
        at: Option<u64>,
    },
    Record(TableId),
}

impl PageRequest {
    /// The table that the page displays.
    pub fn table(self) -> Option<TableId> {
        match self {
            Self::View(table) | Self::Table { table, .. } | Self::Fragment { table, .. } | Self::Record(table) => {
                Some(table)
            }
            Self::Lobby { .. } | Self::Standings => None,
        }
    }

    /// Replaces a view with one of its table's three pages, which `index` selects.
    pub(super) fn into_http_page(self, index: usize) -> Self {
        let Self::View(table) = self else { return self };
        [Self::Table { table, at: None }, Self::Fragment { table, at: None }, Self::Record(table)][index % 3]
    }

    /// Returns the path and query of the page, with each id formatted by `format_id`.
    pub(super) fn format_path(self, format_id: fn(TableId) -> String) -> String {
        let format_query = |at: Option<u64>| at.map_or_default(|version| format!("?at={version}"));
        match self {
            Self::Lobby { after: None } => "/".into(),
            Self::Lobby { after: Some(table) } => format!("/?after={}", format_id(table)),
            Self::Standings => "/standings".into(),
            Self::View(table) => format!("/tables/{}", format_id(table)),
            Self::Table { table, at } => format!("/tables/{}{}", format_id(table), format_query(at)),
            Self::Fragment { table, at } => format!("/tables/{}/scene{}", format_id(table), format_query(at)),
            Self::Record(table) => format!("/tables/{}/record", format_id(table)),
        }
    }
}

impl Display for PageRequest {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.format_path(|table| table.to_string()))
    }
}

/// Yields each part of `html` that is between `prefix` and the next `suffix`.
pub(super) fn iter_delimited<'a>(html: &'a str, prefix: &'a str, suffix: &'a str) -> impl Iterator<Item = &'a str> {
    html.split(prefix).skip(1).filter_map(move |rest| Some(rest.split_once(suffix)?.0))
}

/// Returns the version that a table's page or fragment displays.
pub(super) fn find_displayed_version(html: &str) -> Option<u64> {
    iter_delimited(html, r#"data-version=""#, "\"").next()?.parse().ok()
}
