//! What the checkers know about each tool. They match on a request's kind and never on its tool, so a new tool of an
//! existing kind needs one arm here. For a new kind, the compiler lists the checkers that need a rule.

use crate::arena::{AuditPageParams, CreateRoom, GetGame, OpenSession, Request};
use crate::games::{Action, Flow};
use crate::ids::TableId;

/// A request's kind, and the table, agent and version that it specifies.
#[derive(Debug, Clone, Copy)]
pub struct RequestFields<'a> {
    pub kind: RequestKind<'a>,
    pub table: Option<&'a str>,
    pub agent: Option<&'a str>,
    pub expected_version: Option<u64>,
}

#[derive(Debug, Clone, Copy)]
pub enum RequestKind<'a> {
    /// Its response does not depend on any table. It has the arguments of `get_game`, or `None` for `describe_arena`.
    Describe(Option<&'a GetGame>),
    ListAgents,
    ReadTable {
        wait_seconds: u32,
    },
    Audit(AuditPageParams),
    /// It has an idempotency key, and responds with its table's view.
    Mutation(MutationKind<'a>),
}

/// The move that an accepted mutation adds to its table's log.
#[derive(Debug, Clone, Copy)]
pub enum MutationKind<'a> {
    OpenSession(&'a OpenSession),
    CreateRoom(&'a CreateRoom),
    Join,
    Start,
    Act(&'a Action),
}

impl<'a> RequestFields<'a> {
    pub fn from_request(request: &'a Request) -> Self {
        use MutationKind::*;
        let with_kind = |kind| Self { kind, table: None, agent: None, expected_version: None };
        let with_table = |kind, table: &'a String| Self { table: Some(table), ..with_kind(kind) };
        let with_agent =
            |kind, agent: &'a String| Self { agent: Some(agent), ..with_kind(RequestKind::Mutation(kind)) };
        let with_version = |kind, table, version| Self {
            expected_version: Some(version),
            ..with_table(RequestKind::Mutation(kind), table)
        };
        match request {
            Request::DescribeArena {} => with_kind(RequestKind::Describe(None)),
            Request::GetGame(get) => with_kind(RequestKind::Describe(Some(get))),
            Request::GetAgent(get) => Self { agent: get.agent_id.as_deref(), ..with_kind(RequestKind::ListAgents) },
            Request::GetSession(get) => with_table(RequestKind::ReadTable { wait_seconds: 0 }, &get.session_id),
            Request::GetRoom(get) => {
                with_table(RequestKind::ReadTable { wait_seconds: get.wait_seconds.unwrap_or(0) }, &get.room_id)
            }
            Request::AuditSession(audit) => with_table(RequestKind::Audit(audit.page), &audit.session_id),
            Request::AuditRoom(audit) => with_table(RequestKind::Audit(audit.page), &audit.room_id),
            Request::OpenSession(open) => with_agent(OpenSession(open), &open.agent_id),
            Request::CreateRoom(create) => with_agent(CreateRoom(create), &create.agent_id),
            Request::JoinRoom(join) => Self { table: Some(&join.room_id), ..with_agent(Join, &join.agent_id) },
            Request::StartRoom(start) => with_version(Start, &start.room_id, start.expected_version),
            Request::SubmitAction(submit) => {
                with_version(Act(&submit.action), &submit.session_id, submit.expected_version)
            }
            Request::SubmitRoomAction(submit) => {
                with_version(Act(&submit.action), &submit.room_id, submit.expected_version)
            }
        }
    }

    pub fn table_id(&self) -> Option<TableId> {
        self.table?.parse().ok()
    }

    /// Whether the request reads a Session's view, which only its owner may do.
    pub fn is_session_read(&self) -> bool {
        matches!(self.kind, RequestKind::ReadTable { .. })
            && self.table_id().is_some_and(|table| table.flow() == Flow::Session)
    }

    pub fn mutation(&self) -> Option<MutationKind<'a>> {
        if let RequestKind::Mutation(mutation) = self.kind { Some(mutation) } else { None }
    }

    pub fn action(&self) -> Option<&'a Action> {
        if let MutationKind::Act(action) = self.mutation()? { Some(action) } else { None }
    }
}

impl MutationKind<'_> {
    /// Whether only the table's creator may make this move.
    pub fn requires_creator(self) -> bool {
        match self {
            Self::Start => true,
            Self::OpenSession(_) | Self::CreateRoom(_) | Self::Join | Self::Act(_) => false,
        }
    }
}
