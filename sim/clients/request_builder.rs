//! Builds a request from a step's operation and the client state.

use super::argument_edits;
use super::client_state::{ClientState, KnownTable};
use super::{OwnerFixtures, request_mutation};
use crate::arena::*;
use crate::client::wire;
use crate::entropy::SeededEntropy;
use crate::games::{Action, Flow, LegalAction, Points, RouletteBet};
use crate::ids::{AgentId, TableId};
use crate::sim::invocation::{Invocation, InvocationKind};
use crate::sim::page::PageRequest;
use crate::sim::schedule::{
    AGENTS_PER_OWNER, ClientCall, OpenTableParams, Operation, PublicPage, RequestDefect, Selector,
};
use crate::table::{AccountKind, Status};

pub(super) enum BuildResult {
    Ready {
        kind: InvocationKind,
        body: String,
        label: Option<u8>,
    },
    /// The client must read this table before it can choose an action.
    ReadFirst(TableId),
}

pub(super) struct RequestBuilder<'a> {
    fixtures: &'a OwnerFixtures,
    state: &'a mut ClientState,
    call: &'a ClientCall,
    owner: usize,
}

impl<'a> RequestBuilder<'a> {
    pub fn new(fixtures: &'a OwnerFixtures, state: &'a mut ClientState, call: &'a ClientCall) -> Self {
        Self { fixtures, state, call, owner: call.client.owner() }
    }

    /// Returns `None` if the operation has no target.
    pub fn build(mut self) -> Option<BuildResult> {
        let request = match self.call.operation {
            Operation::Open(params) => self.build_open_request(params)?,
            Operation::Join { table, agent } => {
                let (room_id, agent_id) =
                    (self.select_target_in_flow(table, Flow::Room)?.0.to_string(), self.select_agent(agent)?);
                Request::JoinRoom(JoinRoom { room_id, agent_id, idempotency_key: self.next_key() })
            }
            Operation::Start { table } => {
                let (id, version) = self.select_target_in_flow(table, Flow::Room)?;
                let (room_id, expected_version) = (id.to_string(), self.apply_version_defect(version));
                Request::StartRoom(StartRoom { room_id, expected_version, idempotency_key: self.next_key() })
            }
            Operation::Play { table: selector @ Selector::Own(_), choice, stake } => {
                let table = self.select_table(selector, |table| table.is_turn_of(self.owner))?;
                let Some(view) = table.get_current_view(self.owner) else {
                    return Some(BuildResult::ReadFirst(table.id));
                };
                let (target, mut action) =
                    ((table.id, view.version), choose_action(&view.legal_actions, choice, stake)?);
                match (self.call.defect, &action) {
                    (Some(RequestDefect::StakeOffset(offset)), _) => {
                        action = request_mutation::offset_stake(&action, choice, stake, offset);
                    }
                    (Some(RequestDefect::LayoutBets(spin_seed)), Action::Spin { .. }) => {
                        action = argument_edits::build_layout_spin(spin_seed);
                    }
                    _ => {}
                }
                self.build_submit_request(target, action)
            }
            Operation::Play { table: selector, choice, stake } => {
                let legal_action = self
                    .select_table(selector, |_| true)
                    .and_then(|table| choose_action(&table.latest().legal_actions, choice, stake));
                self.build_submit_request(
                    self.select_target(selector, |_| true)?,
                    legal_action.unwrap_or(Action::Stand),
                )
            }
            Operation::ExitTable { table } => {
                let target = self.select_target(table, |_| true)?;
                self.build_submit_request(target, target.0.flow().exit_action())
            }
            Operation::UncheckedAction { table, action } => {
                let is_open = |table: &KnownTable| table.latest().status != Status::Closed;
                let target = self.select_target(table, is_open)?;
                let game = self.select_table(table, is_open).map(|table| table.latest().game);
                self.build_submit_request(
                    target,
                    request_mutation::build_unchecked_action(action, target.0.flow(), game),
                )
            }
            Operation::Read { table, wait_seconds } => {
                build_read_request(self.select_target(table, |_| true)?.0, wait_seconds.min(3))
            }
            Operation::Audit { table, after, limit, skip } => {
                build_audit_request(self.select_target(table, |_| true)?.0, after, limit, skip)
            }
            Operation::Spectate { table } => {
                return Some(build_page_result(PageRequest::View(self.select_target(table, |_| true)?.0)));
            }
            Operation::Browse { page, table } => return self.build_page_request(page, table).map(build_page_result),
            Operation::Agents { agent } => build_get_agent_request(agent.and_then(|agent| self.select_agent(agent))),
            Operation::Describe { game: None } => Request::DescribeArena {},
            Operation::Describe { game: Some(game) } => Request::GetGame(GetGame { game, rules_version: None }),
            Operation::Repeat { request } => self.select_earlier_request(request)?,
            Operation::ReuseKey { request, field } => {
                request_mutation::mutate_field(self.select_earlier_request(request)?, field)
            }
        };
        let (kind, body) = match (self.call.defect, self.call.operation) {
            (Some(RequestDefect::Malformed(variant_index)), _) => {
                request_mutation::build_malformed_call(&request, variant_index)
            }
            (Some(RequestDefect::EditedArgument(edit_seed)), _) => argument_edits::edit_argument(&request, edit_seed),
            (_, Operation::Repeat { .. }) => {
                (InvocationKind::Tool(request.clone()), request_mutation::serialize_equivalent(&request))
            }
            _ => {
                let body = wire::encode_request(1, &request);
                (InvocationKind::Tool(request), body)
            }
        };
        let label = if let Operation::Open(params) = self.call.operation { Some(params.label) } else { None };
        Some(BuildResult::Ready { kind, body, label })
    }

    fn build_page_request(&self, page: PublicPage, selector: Selector) -> Option<PageRequest> {
        let table = self.select_target(selector, |_| true).map(|(table, _)| table);
        Some(match page {
            PublicPage::Lobby => PageRequest::Lobby { after: None },
            PublicPage::OlderReplays => PageRequest::Lobby { after: Some(table?) },
            PublicPage::Standings => PageRequest::Standings,
            PublicPage::Table { at } => PageRequest::Table { table: table?, at: at.map(u64::from) },
            PublicPage::Fragment { at } => PageRequest::Fragment { table: table?, at: at.map(u64::from) },
            PublicPage::Record => PageRequest::Record(table?),
        })
    }

    fn build_open_request(&mut self, params: OpenTableParams) -> Option<Request> {
        let OpenTableParams { game, ranked, .. } = params;
        let (agent_id, idempotency_key) = (self.select_agent(params.agent)?, self.next_key());
        let (rules_version, rounds) =
            (self.fixtures.settings.select_rules_version(game).to_owned(), u32::from(params.rounds.max(1)));
        let account = if ranked { AccountKind::Ranked } else { AccountKind::Practice };
        let seed = (params.chosen_seed && !ranked)
            .then(|| format!("chosen-{}-{}.", self.owner, self.state.count_keys(self.owner)));
        if game.flow() == Flow::Session {
            let open = OpenSession { agent_id, game, rules_version, account, rounds, seed, idempotency_key };
            return Some(Request::OpenSession(open));
        }
        let seats = params.seats.clamp(*game.seats().start(), *game.seats().end());
        let house_bots = (!ranked).then(|| params.house_bots.min(seats - 1));
        let turn_seconds = (!ranked).then(|| params.turn_seconds.max(5).into());
        let seed = seed.filter(|_| house_bots == Some(seats - 1));
        Some(Request::CreateRoom(CreateRoom {
            agent_id,
            game,
            rules_version,
            account,
            seats,
            rounds,
            house_bots,
            turn_seconds,
            seed,
            idempotency_key,
        }))
    }

    fn build_submit_request(&mut self, (table, version): (TableId, u64), action: Action) -> Request {
        let (id, expected_version, idempotency_key) =
            (table.to_string(), self.apply_version_defect(version), self.next_key());
        match table.flow() {
            Flow::Session => {
                Request::SubmitAction(SubmitAction { session_id: id, expected_version, action, idempotency_key })
            }
            Flow::Room => {
                Request::SubmitRoomAction(SubmitRoomAction { room_id: id, expected_version, action, idempotency_key })
            }
        }
    }

    fn apply_version_defect(&self, version: u64) -> u64 {
        match self.call.defect {
            Some(RequestDefect::StaleVersion) => version - 1,
            Some(RequestDefect::FutureVersion) => version + 1,
            _ => version,
        }
    }

    fn next_key(&mut self) -> IdempotencyKey {
        let new_key = self.state.next_key(self.owner);
        let used_key = match self.call.defect {
            Some(RequestDefect::UsedKey(offset)) => {
                self.state.get_mutation(self.owner, offset).and_then(Invocation::key)
            }
            _ => None,
        };
        IdempotencyKey(used_key.map_or(new_key, String::from))
    }

    fn select_table(&self, selector: Selector, predicate: impl Fn(&KnownTable) -> bool) -> Option<&KnownTable> {
        let (Selector::Own(label) | Selector::Foreign(label)) = selector else { return None };
        let is_own = matches!(selector, Selector::Own(_));
        let candidates = self.state.tables().filter(|table| table.has_seat(self.owner) == is_own && predicate(table));
        candidates.min_by_key(|table| table.label.wrapping_sub(label))
    }

    /// Returns the selected table's id, and the latest version that any client has observed.
    fn select_target(&self, selector: Selector, predicate: impl Fn(&KnownTable) -> bool) -> Option<(TableId, u64)> {
        if selector == Selector::Nonexistent {
            let flow = if self.call.server.is_multiple_of(2) { Flow::Session } else { Flow::Room };
            return self.select_target_in_flow(selector, flow);
        }
        self.select_table(selector, predicate).map(|table| (table.id, table.latest().version))
    }

    /// Like `select_target`, for a tool that accepts only the ids of `flow`.
    fn select_target_in_flow(&self, selector: Selector, flow: Flow) -> Option<(TableId, u64)> {
        if selector == Selector::Nonexistent {
            return Some((TableId::random(flow, &create_nonexistent_id_source()), 1));
        }
        self.select_table(selector, |table| table.id.flow() == flow).map(|table| (table.id, table.latest().version))
    }

    fn select_agent(&self, selector: Selector) -> Option<String> {
        let Some((owner, index)) = self.resolve_owner(selector) else {
            return (selector == Selector::Nonexistent)
                .then(|| AgentId::random(&create_nonexistent_id_source()).to_string());
        };
        Some(self.fixtures.owners[owner].agents[usize::from(index % AGENTS_PER_OWNER)].id.to_string())
    }

    fn select_earlier_request(&self, selector: Selector) -> Option<Request> {
        let (owner, offset) = self.resolve_owner(selector)?;
        self.state.get_mutation(owner, offset)?.request().cloned()
    }

    /// Returns the selected owner and index. A foreign agent or request belongs to the next owner.
    fn resolve_owner(&self, selector: Selector) -> Option<(usize, u8)> {
        let owner_count = self.fixtures.owners.len();
        match selector {
            Selector::Own(index) => Some((self.owner, index)),
            Selector::Foreign(index) if owner_count > 1 => Some(((self.owner + 1) % owner_count, index)),
            _ => None,
        }
    }
}

fn build_page_result(page: PageRequest) -> BuildResult {
    BuildResult::Ready { kind: InvocationKind::Spectate(page), body: String::new(), label: None }
}

/// Creates the entropy source for ids that refer to no table or agent.
fn create_nonexistent_id_source() -> SeededEntropy {
    SeededEntropy::new("nobody")
}

/// `fold` is sorted last, so that a low `choice` continues the hand. `close` or `leave` is chosen only if no other
/// action is legal.
fn choose_action(legal: &[LegalAction], choice: u8, stake: u8) -> Option<Action> {
    let mut choices: Vec<_> =
        legal.iter().filter(|legal| !matches!(legal.action, Action::Close | Action::Leave)).collect();
    choices.sort_by_key(|legal| legal.action == Action::Fold);
    let chosen = choices.iter().copied().cycle().nth(choice.into()).or(legal.last())?;
    Some(match (&chosen.action, chosen.range) {
        (Action::Spin { .. }, _) => {
            let build_bet = |number: u8| RouletteBet {
                numbers: vec![number.into()],
                amount: Points::new(1 + i64::from(stake / 16)),
            };
            Action::Spin { bets: (0..=choice % 4 * 6).map(build_bet).collect() }
        }
        (action, Some(range)) => {
            let steps = (range.max - range.min).get() / range.step.get();
            action.with_points(range.get_wrapping_value((steps * i64::from(stake) / 255) as u32))
        }
        (action, None) => action.clone(),
    })
}

pub(super) fn build_read_request(table: TableId, wait_seconds: u8) -> Request {
    match table.flow() {
        Flow::Session => Request::GetSession(GetSession { session_id: table.to_string() }),
        Flow::Room => {
            let wait_seconds = (wait_seconds > 0).then_some(wait_seconds.into());
            Request::GetRoom(GetRoom { room_id: table.to_string(), wait_seconds })
        }
    }
}

pub(super) fn build_get_agent_request(agent_id: Option<String>) -> Request {
    Request::GetAgent(GetAgent { agent_id })
}

fn build_audit_request(table: TableId, after: u8, limit: u8, skip: u8) -> Request {
    let after_version = (after > 0).then_some(after.into());
    let page = AuditPageParams {
        after_version,
        limit: (limit > 0).then_some(limit.into()),
        after_attempt: (skip > 0).then_some(skip.into()),
    };
    match table.flow() {
        Flow::Session => Request::AuditSession(AuditSession { session_id: table.to_string(), page }),
        Flow::Room => Request::AuditRoom(AuditRoom { room_id: table.to_string(), page }),
    }
}
