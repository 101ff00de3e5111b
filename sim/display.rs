//! `Display` implementations for invocations, responses, faults and settings. Ids are abbreviated to four digits.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use crate::arena::Request;
use crate::games::{Action, Flow};
use crate::sim::analysis::sum_postings;
use crate::sim::history::DeliveryResponse;
use crate::sim::invocation::{Invocation, InvocationKind};
use crate::sim::page::PageRequest;
use crate::sim::parsed_response::ParsedResponse;
use crate::sim::request_fields::RequestFields;
use crate::sim::schedule::ScheduleSettings;
use crate::table::{Entry, Move};
use crate::terminal::format_count;

/// A wrapper that implements `Display`, for reports, for a type that has no implementation of its own.
pub(super) struct Formatted<T>(pub T);

/// A one-line summary of a response, such as "version 3 of ses_c8bc".
pub(super) struct ResponseSummary<'a>(pub &'a DeliveryResponse);

pub(super) fn abbreviate_id(id: impl ToString) -> String {
    let mut id = id.to_string();
    id.truncate(id.find('_').map_or(id.len(), |prefix| prefix + 5));
    id
}

impl Display for Invocation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}'s {}", self.client, Formatted(&self.kind))
    }
}

impl Display for Formatted<&InvocationKind> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let request = match self.0 {
            InvocationKind::Tool(request) => request,
            InvocationKind::Malformed { tool, path: None, .. } => return write!(f, "malformed {tool}"),
            InvocationKind::Malformed { tool, path: Some(path), .. } => return write!(f, "{tool}(malformed {path})"),
            InvocationKind::Spectate(PageRequest::View(table)) => {
                return write!(f, "spectate {}", abbreviate_id(table));
            }
            InvocationKind::Spectate(page) => return write!(f, "GET {}", page.format_path(abbreviate_id)),
        };
        let fields = RequestFields::from_request(request);
        let config = match request {
            Request::OpenSession(open) => Some(format!("{} {}", open.account, open.game)),
            Request::CreateRoom(create) => Some(format!("{}, {} seats", create.account, create.seats)),
            _ => None,
        };
        let details = [
            config,
            fields.action().map(Action::to_string),
            fields.table.map(abbreviate_id),
            fields.expected_version.map(|version| format!("at version {version}")),
            request.idempotency_key().map(|key| format!("{:.16}", key.escape_debug().to_string())),
        ];
        write!(f, "{}({})", request.tool(), Vec::from_iter(details.into_iter().flatten()).join(", "))
    }
}

impl Display for Formatted<&Move> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            Move::Open { terms: config, .. } if config.game.flow() == Flow::Room => f.write_str("the Room's opening"),
            Move::Open { .. } => f.write_str("the Session's opening"),
            Move::Join => f.write_str("a join"),
            Move::Start => f.write_str("the start"),
            Move::Timeout => f.write_str("a timeout"),
            Move::Action(action) => write!(f, "`{action}`"),
        }
    }
}

/// Summarizes the entries of one commit: the first one's move, and each seat's net posting.
impl Display for Formatted<&[Entry]> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let [first, bot_entries @ ..] = self.0 else { return Ok(()) };
        match &first.action {
            Move::Action(action) => action.fmt(f),
            other => Formatted(other).fmt(f),
        }?;
        f.write_str(if bot_entries.is_empty() { "" } else { ", then house bots" })?;
        let seats: BTreeSet<_> = self.0.iter().flat_map(|entry| &entry.ledger).map(|posting| posting.seat).collect();
        let totals = seats.iter().map(|&seat| format!("seat {seat}: {:+}", sum_postings(self.0, seat).get()));
        if seats.is_empty() { Ok(()) } else { write!(f, " ({} points)", Vec::from_iter(totals).join(", ")) }
    }
}

impl Display for ResponseSummary<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.0.parsed {
            ParsedResponse::Error(code) => write!(f, "{code}"),
            ParsedResponse::Table(table_view) => {
                write!(f, "version {} of {}", table_view.version, abbreviate_id(table_view.id))
            }
            ParsedResponse::Audit(page) => write!(f, "a page as of version {}", page.version),
            ParsedResponse::Spectated(Some(version)) => write!(f, "a view of version {version}"),
            ParsedResponse::Unparseable(_) => f.write_str("an unparseable response"),
            ParsedResponse::Spectated(None) | ParsedResponse::Agents(_) | ParsedResponse::Other => {
                write!(f, "{} bytes", self.0.tool_response.text.len())
            }
        }?;
        f.write_str(if self.0.tool_response.is_stored { " (marked as stored)" } else { "" })
    }
}

/// Lists the server count, the transport, and the settings that differ from the defaults.
impl Display for ScheduleSettings {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (server_count, limits, defaults) = (self.server_count(), self.limits(), Self::default());
        write!(f, "{}, {} transport", format_count(server_count as u64, "server"), self.transport)?;
        let details = [
            self.store.is_sqlite().then(|| "SQLite".into()),
            self.table_cache.then(|| "tables cached".into()),
            self.deal_bias.map(|bias| format!("deals biased to {bias}")),
            (self.max_skew_ms() > 0).then(|| format!("clocks {} ms apart", self.skew_ms)),
            (self.bankroll != defaults.bankroll).then(|| format!("bankroll {}", self.bankroll)),
            (self.open_tables != defaults.open_tables)
                .then(|| format!("open tables limited to {}", limits.open_tables)),
            (self.waiting_reads != defaults.waiting_reads)
                .then(|| format!("waiting reads limited to {}", limits.waiting_reads)),
            limits.new_keys_per_day.map(|keys| format!("keys limited to {keys} per day")),
            limits.calls_per_second.map(|calls| format!("calls limited to {calls} per second")),
            self.max_concurrent_calls().map(|calls| format!("concurrent calls limited to {calls}")),
            (self.max_rules_version < defaults.max_rules_version)
                .then(|| format!("rules version {}", self.max_rules_version.max(1))),
            self.bug.map(|bug| format!("planted bug {bug}")),
        ];
        details.iter().flatten().try_for_each(|detail| write!(f, ", {detail}"))
    }
}
