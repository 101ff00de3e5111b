//! The response fields that the clients and the invariant checks use.

use serde::Deserialize;

use super::invocation::InvocationKind;
use super::request_fields::{RequestFields, RequestKind};
use crate::arena::{AgentListing, ToolResponse};
use crate::error::ErrorCode;
use crate::games::{Game, LegalAction, Seat};
use crate::ids::TableId;
use crate::store::RejectedRequest;
use crate::table::{AccountView, Status};

#[derive(Debug)]
pub enum ParsedResponse {
    Error(ErrorCode),
    Table(Box<ParsedTable>),
    Audit(ParsedAuditPage),
    /// The version of a spectator's JSON view, or `None` for an HTML page.
    Spectated(Option<u64>),
    Agents(AgentListing),
    Other,
    /// A response that does not match the tool's output schema, with the parse error.
    Unparseable(String),
}

/// The fields of a table view in a response.
#[derive(Debug, Deserialize)]
pub struct ParsedTable {
    #[serde(alias = "session_id", alias = "room_id")]
    pub id: TableId,
    pub game: Game,
    pub status: Status,
    pub version: u64,
    pub your_seat: Option<Seat>,
    pub account: Option<AccountView>,
    pub legal_actions: Vec<LegalAction>,
    observation: ParsedObservation,
}

/// The fields of an audit page that are not derivable from the table's log.
#[derive(Debug, Deserialize)]
pub struct ParsedAuditPage {
    pub version: u64,
    pub attempts: Vec<RejectedRequest>,
    pub next_after_attempt: Option<u64>,
}

#[derive(Debug, Deserialize)]
struct ParsedObservation {
    public: ParsedPublicView,
}

#[derive(Debug, Deserialize)]
struct ParsedPublicView {
    to_act: Option<Seat>,
}

impl ParsedResponse {
    pub fn parse(kind: &InvocationKind, tool_response: &ToolResponse) -> Self {
        #[derive(Deserialize)]
        struct VersionField {
            version: u64,
        }
        let text = &*tool_response.text;
        let parsed = match kind {
            _ if tool_response.is_error => {
                return tool_response
                    .error_code()
                    .map_or_else(|| Self::Unparseable("it is not an error object".into()), Self::Error);
            }
            InvocationKind::Spectate(_) => {
                Ok(Self::Spectated(serde_json::from_str(text).ok().map(|VersionField { version }| version)))
            }
            InvocationKind::Malformed { .. } => Ok(Self::Other),
            InvocationKind::Tool(request) => match RequestFields::from_request(request).kind {
                RequestKind::Describe(_) => Ok(Self::Other),
                RequestKind::ListAgents => serde_json::from_str(text).map(Self::Agents),
                RequestKind::Audit(_) => serde_json::from_str(text).map(Self::Audit),
                RequestKind::ReadTable { .. } | RequestKind::Mutation(_) => serde_json::from_str(text).map(Self::Table),
            },
        };
        parsed.unwrap_or_else(|error| Self::Unparseable(error.to_string()))
    }

    pub fn error(&self) -> Option<ErrorCode> {
        if let Self::Error(code) = self { Some(*code) } else { None }
    }

    pub fn table(&self) -> Option<&ParsedTable> {
        if let Self::Table(table_view) = self { Some(table_view) } else { None }
    }
}

impl ParsedTable {
    /// The seat whose turn it is in a Room.
    pub fn to_act(&self) -> Option<Seat> {
        self.observation.public.to_act
    }
}
