//! A schedule: plain data that specifies the clients' calls and the faults to inject.
//!
//! Steps are relative ("the second legal action, at one of this owner's tables") and contain their own request faults.
//! A schedule therefore keeps its meaning when other steps are deleted or the code changes, and every value is valid:
//! an out-of-range number wraps or is clamped, and a step with no target is skipped.

use std::fmt;

use arbitrary::{Arbitrary, Unstructured};
use serde::{Deserialize, Serialize};

use super::Bug;
use super::fault::{NodeFault, RequestFault};
use crate::games::Game;

pub(super) const MAX_SERVERS: u8 = 3;
pub(super) const MAX_OWNERS: u8 = 4;
pub(super) const CLIENTS_PER_OWNER: u8 = 3;
pub(super) const AGENTS_PER_OWNER: u8 = 2;
/// The highest rules version of any game.
pub(super) const LATEST_RULES_VERSION: u8 = Game::MAX_RULES_VERSION_COUNT as u8;

#[derive(Debug, Clone, PartialEq, Eq, Arbitrary)]
pub struct Schedule {
    pub settings: ScheduleSettings,
    #[arbitrary(with = generate_bounded_vec::<_, 256>)]
    pub steps: Vec<ScheduleStep>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, Arbitrary)]
#[serde(default, deny_unknown_fields)]
pub struct ScheduleSettings {
    /// Seeds the ids, the cards and the task scheduler.
    pub entropy: u32,
    /// The server count, from 1 to 3.
    pub servers: u8,
    pub transport: Transport,
    /// Only the default [backend](super::Backend) follows this setting.
    #[arbitrary(default)]
    #[serde(skip_serializing_if = "StoreKind::is_memory")]
    pub store: StoreKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deal_bias: Option<DealBias>,
    /// The offset of each server's clock from the previous server's.
    pub skew_ms: u16,
    /// The initial balance of each agent's ranked account.
    pub bankroll: u16,
    /// This field and the next three are an owner's [limits](crate::arena::Limits). Each is at least 1.
    pub open_tables: u8,
    pub waiting_reads: u8,
    pub keys_per_day: Option<u8>,
    pub calls_per_second: Option<u8>,
    /// Replaces each server's limit on concurrent tool calls. It is at least 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrent_calls: Option<u8>,
    /// Whether the servers cache tables, as real ones do. It is false if a file omits it.
    #[arbitrary(value = true)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub table_cache: bool,
    /// Each game uses its latest rules version up to this value. It is always written, and is 1 if a
    /// file omits it, so that a new rules version cannot change a file's meaning.
    #[serde(default = "get_first_rules_version")]
    pub max_rules_version: u8,
    /// How many times `no_leak` reruns the schedule with different hidden cards.
    #[arbitrary(value = 1)]
    pub alternate_deals: u8,
    #[arbitrary(default)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bug: Option<Bug>,
}

/// The code path from a request's bytes to the tool handlers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Arbitrary, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Transport {
    /// Through rmcp's model types, to the function that its handler calls
    Direct,
    /// Through the real axum and rmcp service
    Http,
}

/// A condition on the first round of every deal seed that the servers generate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Arbitrary, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DealBias {
    /// In blackjack, the seat's two cards and the next card have one rank.
    Splits,
    /// In Hold'em, seats 0 and 1 have the same two ranks.
    Ties,
}

/// The store that a schedule runs on. Its trace is the same on both.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::EnumIs)]
#[serde(rename_all = "snake_case")]
pub enum StoreKind {
    #[default]
    Memory,
    /// The production store on in-memory SQLite, compared call by call with the memory store.
    Sqlite,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, Arbitrary)]
#[serde(deny_unknown_fields)]
pub struct ScheduleStep {
    /// The delay from the previous step's start to this step's start. `None` waits until every client is idle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after_ms: Option<u8>,
    #[serde(rename = "do")]
    pub kind: StepKind,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, Arbitrary)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum StepKind {
    Call(ClientCall),
    /// Sends the calls at once. A barrier holds each commit until every mutation has loaded its table, and then
    /// releases the commits in this order. The next step starts when all the calls have ended.
    Race(#[arbitrary(with = generate_bounded_vec::<_, 3>)] Vec<ClientCall>),
    Admin {
        owner: u8,
        operation: AdminOperation,
    },
    Fault(NodeFault),
}

/// One of an owner's three clients, which share the owner's token and table state.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Arbitrary)]
pub struct ClientId(pub u8);

/// A client runs one call at a time: a call waits for the same client's previous call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, Arbitrary)]
#[serde(deny_unknown_fields)]
pub struct ClientCall {
    pub client: ClientId,
    pub operation: Operation,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub defect: Option<RequestDefect>,
    /// The server for the first attempt. Each retry goes to the next server.
    #[serde(default)]
    pub server: u8,
    /// The fault to inject into each attempt, in order. Later attempts get no fault.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[arbitrary(with = generate_bounded_vec::<_, 4>)]
    pub faults: Vec<RequestFault>,
}

/// Selects a table, an agent or an earlier request. For a table, the number is a label: it selects the table with that
/// label, or else the one with the next higher label.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Arbitrary)]
#[serde(rename_all = "snake_case")]
pub enum Selector {
    Own(u8),
    Foreign(u8),
    Nonexistent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Arbitrary)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Operation {
    Open(OpenTableParams),
    Join {
        table: Selector,
        agent: Selector,
    },
    Start {
        table: Selector,
    },
    /// The legal action at index `choice`, at a table where it is the owner's turn. `stake` scales from the minimum (0)
    /// to the maximum (255).
    Play {
        table: Selector,
        choice: u8,
        stake: u8,
    },
    /// `close` or `leave`, whether or not it is legal.
    ExitTable {
        table: Selector,
    },
    /// An action that is chosen without checking the legal actions or the turn.
    UncheckedAction {
        table: Selector,
        action: u8,
    },
    Read {
        table: Selector,
        /// Clamped to 3, and used only for a Room.
        wait_seconds: u8,
    },
    Audit {
        table: Selector,
        after: u8,
        /// 0 omits the argument.
        limit: u8,
        /// The number of rejected attempts to skip.
        #[serde(default)]
        skip: u8,
    },
    Spectate {
        table: Selector,
    },
    /// `get_agent`, for one agent, or for all if `agent` is `None`.
    Agents {
        agent: Option<Selector>,
    },
    /// `get_game`, or `describe_arena` if `game` is `None`.
    Describe {
        game: Option<Game>,
    },
    /// Resends an earlier mutation with the same idempotency key, in an equivalent JSON serialization. The selector's
    /// number counts back from the latest mutation.
    Repeat {
        request: Selector,
    },
    /// Resends an earlier mutation's idempotency key, on a request that differs from that mutation in one field.
    ReuseKey {
        request: Selector,
        field: u8,
    },
    /// Requests a public page, through the real router on both transports. The lobby's first page and the standings
    /// ignore `table`.
    Browse {
        page: PublicPage,
        table: Selector,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Arbitrary)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum PublicPage {
    Lobby,
    /// The lobby's page of the tables that closed before the selected one.
    OlderReplays,
    Standings,
    /// `at` is the version to display.
    Table {
        at: Option<u8>,
    },
    Fragment {
        at: Option<u8>,
    },
    Record,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Arbitrary)]
#[serde(deny_unknown_fields)]
pub struct OpenTableParams {
    /// The label by which later steps select this table.
    pub label: u8,
    pub game: Game,
    pub agent: Selector,
    pub ranked: bool,
    pub rounds: u8,
    /// Whether to supply the deal seed, if the request allows one.
    pub chosen_seed: bool,
    /// This field and the next two apply only to Rooms.
    pub seats: u8,
    pub house_bots: u8,
    pub turn_seconds: u8,
}

/// A deliberate defect in a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Arbitrary)]
#[serde(rename_all = "snake_case")]
pub enum RequestDefect {
    StaleVersion,
    FutureVersion,
    Malformed(u8),
    /// Adds this many points to a `play`'s stake, so that it is at or just beyond a limit.
    StakeOffset(i8),
    /// The owner's most recently revoked token, or a token that was never issued if there is none.
    RevokedToken,
    /// The owner's latest OAuth access token, which may have expired. It has no effect if the owner has none.
    AccessToken,
    /// Sets one argument to a value at or beyond its limit, or of the wrong type. The number seeds the choice.
    EditedArgument(u16),
    /// Replaces the bets of a `play`'s spin with bets from the whole layout. The number seeds the choice.
    LayoutBets(u16),
    /// Uses the idempotency key of the owner's earlier mutation, of any tool. The number counts back from the latest.
    UsedKey(u8),
}

/// An owner's operation that is not a tool call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Arbitrary)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum AdminOperation {
    Disable {
        agent: u8,
    },
    Enable {
        agent: u8,
    },
    ReplaceToken,
    /// Approves an OAuth client, which obtains an access token.
    ApproveClient,
}

fn generate_bounded_vec<'a, T: Arbitrary<'a>, const MAX: usize>(
    bytes: &mut Unstructured<'a>,
) -> arbitrary::Result<Vec<T>> {
    bytes.arbitrary_iter()?.take(MAX).collect()
}

impl Schedule {
    /// The number of owners that the steps refer to.
    pub(super) fn count_owners(&self) -> usize {
        let get_owner = |step: &ScheduleStep| match &step.kind {
            StepKind::Admin { owner, .. } => usize::from(owner % MAX_OWNERS),
            kind => kind.calls().iter().map(|call| call.client.owner()).max().unwrap_or(0),
        };
        self.steps.iter().map(get_owner).max().unwrap_or(0) + 1
    }

    /// The number of steps plus the number of request faults. Each call of a race counts as a step.
    pub fn size(&self) -> usize {
        let get_size = |calls: &[ClientCall]| calls.iter().map(|call| 1 + call.faults.len()).sum::<usize>().max(1);
        self.steps.iter().map(|step| get_size(step.kind.calls())).sum()
    }
}

impl StepKind {
    pub fn calls(&self) -> &[ClientCall] {
        match self {
            Self::Call(call) => std::slice::from_ref(call),
            Self::Race(calls) => calls,
            Self::Admin { .. } | Self::Fault(_) => &[],
        }
    }

    pub fn calls_mut(&mut self) -> &mut [ClientCall] {
        match self {
            Self::Call(call) => std::slice::from_mut(call),
            Self::Race(calls) => calls,
            Self::Admin { .. } | Self::Fault(_) => &mut [],
        }
    }
}

/// One server, with limits that a schedule does not normally reach.
impl Default for ScheduleSettings {
    fn default() -> Self {
        Self {
            entropy: 0,
            servers: 1,
            transport: Transport::Direct,
            store: StoreKind::Memory,
            deal_bias: None,
            skew_ms: 0,
            bankroll: crate::table::INITIAL_RANKED_BALANCE.get() as u16,
            open_tables: 100,
            waiting_reads: 100,
            keys_per_day: None,
            calls_per_second: None,
            concurrent_calls: None,
            table_cache: false,
            max_rules_version: LATEST_RULES_VERSION,
            alternate_deals: 1,
            bug: None,
        }
    }
}

pub(super) fn get_first_rules_version() -> u8 {
    1
}

impl ScheduleSettings {
    pub(super) fn select_rules_version(&self, game: Game) -> &'static str {
        game.rules_versions().take(self.max_rules_version.max(1).into()).last().expect("a game has a rules version")
    }

    pub(super) fn server_count(&self) -> usize {
        self.servers.clamp(1, MAX_SERVERS).into()
    }

    /// The maximum difference between two servers' clocks.
    pub(super) fn max_skew_ms(&self) -> u64 {
        u64::from(self.skew_ms) * (self.server_count() as u64 - 1)
    }

    pub(super) fn max_concurrent_calls(&self) -> Option<u8> {
        self.concurrent_calls.map(|limit| limit.max(1))
    }

    pub(super) fn limits(&self) -> crate::arena::Limits {
        let clamp_limit = |limit: u8| u32::from(limit.max(1));
        crate::arena::Limits {
            open_tables: clamp_limit(self.open_tables),
            waiting_reads: clamp_limit(self.waiting_reads),
            new_keys_per_day: self.keys_per_day.map(clamp_limit),
            calls_per_second: self.calls_per_second.map(clamp_limit),
            ..Default::default()
        }
    }
}

impl ClientId {
    pub const A1: Self = Self::new(0, 0);
    pub const A2: Self = Self::new(0, 1);
    pub const B1: Self = Self::new(1, 0);
    pub const B2: Self = Self::new(1, 1);
    pub(super) const COUNT: usize = (MAX_OWNERS * CLIENTS_PER_OWNER) as usize;

    /// `owner` is from 0 to 3, for `A` to `D`, and `index` from 0 to 2.
    pub const fn new(owner: usize, index: u8) -> Self {
        Self(owner as u8 * CLIENTS_PER_OWNER + index % CLIENTS_PER_OWNER)
    }

    pub(super) fn index(self) -> usize {
        usize::from(self.0) % Self::COUNT
    }

    pub fn owner(self) -> usize {
        self.index() / usize::from(CLIENTS_PER_OWNER)
    }
}

/// Returns the owner's name, from `A` to `D`.
pub(super) fn get_owner_name(owner: usize) -> char {
    char::from(b'A' + owner as u8)
}

/// Owner `A`'s clients are `A1` to `A3`.
impl fmt::Display for ClientId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", get_owner_name(self.owner()), self.index() % usize::from(CLIENTS_PER_OWNER) + 1)
    }
}
