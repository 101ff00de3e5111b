//! The clients' state. All clients share the list of tables and the current turns, but each owner chooses its actions
//! from the last view that it received itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{FORGED_TOKEN, OwnerFixtures};
use crate::error::{ErrorCode, Recovery};
use crate::games::{Flow, Seat};
use crate::ids::TableId;
use crate::sim::history::DeliveryResponse;
use crate::sim::invocation::Invocation;
use crate::sim::parsed_response::ParsedTable;
use crate::sim::schedule::{MAX_OWNERS, RequestDefect};
use crate::table::Status;

pub(super) struct ClientState {
    owners: Vec<OwnerState>,
    tables: Vec<KnownTable>,
    /// The label for the table that each opening invocation creates, by invocation id.
    labels: BTreeMap<usize, u8>,
    invocation_count: usize,
}

struct OwnerState {
    token: Arc<str>,
    revoked_token: Arc<str>,
    access_tokens: Vec<Arc<str>>,
    key_count: usize,
    mutations: Vec<Arc<Invocation>>,
}

pub(super) struct KnownTable {
    pub id: TableId,
    pub label: u8,
    pub creator: usize,
    /// The response with the highest version that any client has received.
    latest: Arc<DeliveryResponse>,
    /// This array and `views` are indexed by owner.
    seats: [Option<Seat>; MAX_OWNERS as usize],
    views: [Option<Arc<DeliveryResponse>>; MAX_OWNERS as usize],
}

impl ClientState {
    pub fn new(fixtures: &OwnerFixtures) -> Self {
        let build_owner_state = |owner_fixture: &super::OwnerFixture| OwnerState {
            token: owner_fixture.first_token.clone(),
            revoked_token: FORGED_TOKEN.into(),
            access_tokens: Vec::new(),
            key_count: 0,
            mutations: Vec::new(),
        };
        let owners = fixtures.owners.iter().map(build_owner_state).collect();
        Self { owners, tables: Vec::new(), labels: BTreeMap::new(), invocation_count: 0 }
    }

    pub fn next_invocation_id(&mut self) -> usize {
        self.invocation_count += 1;
        self.invocation_count - 1
    }

    /// Every owner numbers its idempotency keys from 1, so different owners' keys collide constantly.
    pub fn next_key(&mut self, owner: usize) -> String {
        self.owners[owner].key_count += 1;
        format!("key-{}", self.owners[owner].key_count)
    }

    pub fn count_keys(&self, owner: usize) -> usize {
        self.owners[owner].key_count
    }

    pub fn get_token(&self, owner: usize, defect: Option<RequestDefect>) -> Arc<str> {
        let OwnerState { token, revoked_token, access_tokens, .. } = &self.owners[owner];
        match defect {
            Some(RequestDefect::RevokedToken) => revoked_token,
            Some(RequestDefect::AccessToken) => access_tokens.last().unwrap_or(token),
            _ => token,
        }
        .clone()
    }

    pub fn access_tokens_mut(&mut self, owner: usize) -> &mut Vec<Arc<str>> {
        &mut self.owners[owner].access_tokens
    }

    /// Stores `new_token`, and returns the previous token.
    pub fn replace_token(&mut self, owner: usize, new_token: Arc<str>) -> Arc<str> {
        let owner = &mut self.owners[owner];
        owner.revoked_token = std::mem::replace(&mut owner.token, new_token);
        owner.revoked_token.clone()
    }

    pub fn tables(&self) -> impl Iterator<Item = &KnownTable> + Clone {
        self.tables.iter()
    }

    /// Returns the owner's mutation that is `offset` positions before its latest, wrapping around.
    pub fn get_mutation(&self, owner: usize, offset: u8) -> Option<&Invocation> {
        self.owners[owner].mutations.iter().rev().cycle().nth(offset.into()).map(|invocation| &**invocation)
    }

    pub fn record_invocation(&mut self, invocation: &Arc<Invocation>, label: Option<u8>) {
        self.labels.extend(label.map(|label| (invocation.id, label)));
        if invocation.key().is_some() {
            self.owners[invocation.owner()].mutations.push(invocation.clone());
        }
    }

    pub fn record_response(&mut self, invocation: &Invocation, response: &Arc<DeliveryResponse>) {
        let owner = invocation.owner();
        if let Some(table_view) = response.parsed.table() {
            let index = self.tables.iter().position(|table| table.id == table_view.id).unwrap_or_else(|| {
                let label = self.labels.get(&invocation.id).copied().unwrap_or(0);
                let (latest, seats, views) = (response.clone(), Default::default(), Default::default());
                self.tables.push(KnownTable { id: table_view.id, label, creator: owner, latest, seats, views });
                self.tables.len() - 1
            });
            self.tables[index].update_view(owner, response);
        } else if response.parsed.error().is_some_and(invalidates_view) {
            let id = invocation.kind.table();
            self.tables.iter_mut().filter(|table| Some(table.id) == id).for_each(|table| table.views[owner] = None);
        }
    }
}

fn invalidates_view(code: ErrorCode) -> bool {
    code.recovery() == Recovery::RereadState || matches!(code, ErrorCode::NotOwner | ErrorCode::TableClosed)
}

fn get_table_view(response: &DeliveryResponse) -> &ParsedTable {
    response.parsed.table().expect("only responses with a table view are stored")
}

impl KnownTable {
    fn update_view(&mut self, owner: usize, response: &Arc<DeliveryResponse>) {
        let new_view = get_table_view(response);
        if new_view.version >= self.latest().version {
            self.latest = response.clone();
        }
        if self.views[owner].as_deref().is_none_or(|view| new_view.version >= get_table_view(view).version) {
            self.views[owner] = Some(response.clone());
            self.seats[owner] = new_view.account.map(|_| new_view.your_seat.unwrap_or(Seat::SOLE));
        }
    }

    pub fn latest(&self) -> &ParsedTable {
        get_table_view(&self.latest)
    }

    pub fn has_seat(&self, owner: usize) -> bool {
        self.seats[owner].is_some()
    }

    pub fn is_turn_of(&self, owner: usize) -> bool {
        let latest = self.latest();
        let turn = if self.id.flow() == Flow::Session { Some(Seat::SOLE) } else { latest.to_act() };
        latest.status == Status::Active && self.has_seat(owner) && self.seats[owner] == turn
    }

    /// Returns the owner's last view, or `None` if any client has observed a newer version.
    pub fn get_current_view(&self, owner: usize) -> Option<&ParsedTable> {
        self.views[owner].as_deref().map(get_table_view).filter(|view| view.version == self.latest().version)
    }
}
