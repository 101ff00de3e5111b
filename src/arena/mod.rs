//! The arena: loads a snapshot, decides and commits. All durable state is in the store.
//!
//! Its dependencies (the store, the clock, entropy and the card source) are injected, so the same code
//! serves real clients and runs in the simulator.

mod account_locks;
mod commit;
mod decide;
mod discovery;
mod export;
mod intent;
mod limits;
mod rate_limiter;
mod read;
mod request;
mod restore;
mod table_cache;
mod timers;
mod verify;
mod watch;

use std::sync::Arc;

use serde::Serialize;

pub use discovery::{AgentListing, AgentSummary, ArenaDescription, GameSummary, OpenRoom, OpenTable};
pub use export::{ExportError, export_record};
pub use limits::{DEFAULT_CALLS_PER_SECOND, Limits, MAX_BODY_BYTES, MAX_PAGE_ENTRIES, MAX_WAIT_SECONDS};
pub use read::AuditPage;
pub use request::{
    AuditPageParams, AuditRoom, AuditSession, CreateRoom, GetAgent, GetGame, GetRoom, GetSession, IdempotencyKey,
    JoinRoom, OpenSession, Request, StartRoom, SubmitAction, SubmitRoomAction, Tool,
};
pub use restore::{ClosedTables, close_open_tables};
pub use verify::{VerificationReport, verify_database};
pub use watch::TableSubscription;

use crate::entropy::{Entropy, SystemEntropy};
use crate::error::{ErrorCode, ToolError};
use crate::games::Flow;
use crate::ids::{OwnerId, TableId};
use crate::runtime::{Runtime, TokioRuntime};
use crate::store::{Database, QueryStore, Store, StoreError};
use crate::table::{FairHouse, House};
use crate::time::{Clock, SystemClock};

/// The injected dependencies and limits of a server.
#[derive(Clone)]
pub struct Dependencies {
    pub database: Arc<dyn Database>,
    /// The store that the commit path uses: `database`, or a decorator around it.
    pub store: Arc<dyn Store>,
    pub clock: Arc<dyn Clock>,
    pub runtime: Arc<dyn Runtime>,
    pub entropy: Arc<dyn Entropy>,
    pub house: Arc<dyn House>,
    pub limits: Limits,
    /// Whether new ranked tables may use a superseded rules version, which a saved schedule of that version requires.
    pub allows_superseded_ranked_rules: bool,
    /// Whether a move is first tried on the table that this server committed last. If not, every mutation starts
    /// with a load, which a schedule that was saved without the cache requires.
    pub uses_table_cache: bool,
}

impl Dependencies {
    /// Uses the system clock, tokio, system entropy, [`FairHouse`] and the default limits.
    pub fn new(database: Arc<dyn Database>) -> Self {
        Self {
            store: database.clone(),
            database,
            clock: Arc::new(SystemClock),
            runtime: Arc::new(TokioRuntime),
            entropy: Arc::new(SystemEntropy),
            house: Arc::new(FairHouse),
            limits: Limits::default(),
            allows_superseded_ranked_rules: false,
            uses_table_cache: true,
        }
    }
}

pub struct Arena {
    store: Arc<dyn Store>,
    query_store: Arc<dyn QueryStore>,
    clock: Arc<dyn Clock>,
    entropy: Arc<dyn Entropy>,
    house: Arc<dyn House>,
    limits: Limits,
    allows_superseded_ranked_rules: bool,
    rate_limiter: rate_limiter::RateLimiter,
    account_locks: account_locks::AccountLocks,
    table_cache: Option<table_cache::TableCache>,
    watchers: Arc<watch::Watchers>,
    deadline_backoff: timers::DeadlineBackoff,
}

/// A tool's response, as JSON text. A receipt stores the text, so that a retry gets identical bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolResponse {
    pub text: Arc<str>,
    pub is_error: bool,
    /// Whether this is a stored response, read from the receipt of an earlier request.
    pub is_stored: bool,
}

impl Arena {
    pub fn new(dependencies: &Dependencies) -> Self {
        let Dependencies { database, store, clock, entropy, house, limits, allows_superseded_ranked_rules, .. } =
            dependencies.clone();
        let (rate_limiter, account_locks, watchers, deadline_backoff) = Default::default();
        Self {
            store,
            query_store: database,
            clock,
            entropy,
            house,
            limits,
            allows_superseded_ranked_rules,
            rate_limiter,
            account_locks,
            table_cache: dependencies.uses_table_cache.then(Default::default),
            watchers,
            deadline_backoff,
        }
    }

    /// Counts a call against the rate limit of `owner`. Callers do so before decoding, so that invalid
    /// requests are rate limited too.
    pub fn check_rate_limit(&self, owner: OwnerId) -> Result<(), ToolError> {
        match self.limits.calls_per_second {
            Some(rate) if !self.rate_limiter.try_take_token(owner, rate, self.clock.now()) => {
                Err(ErrorCode::RateLimited.with_message(format!(
                    "The rate limit is {rate} calls per second for each owner. Retry after a short delay."
                )))
            }
            _ => Ok(()),
        }
    }

    /// Handles a request that has passed the rate limit and been [decoded](crate::mcp::decode_request).
    pub async fn handle_request(&self, owner: OwnerId, request: &Request) -> Result<ToolResponse, ToolError> {
        if let Some(key) = request.idempotency_key() {
            return self.execute_mutation(owner, request, key).await;
        }
        Ok(match request {
            Request::DescribeArena {} => ToolResponse::from_result(&discovery::describe_arena(self.limits)),
            Request::GetGame(arguments) => ToolResponse::from_result(&discovery::get_game(arguments)?),
            Request::GetAgent(arguments) => ToolResponse::from_result(&self.get_agent(owner, arguments).await?),
            Request::GetSession(arguments) => {
                ToolResponse::from_result(&self.get_session(owner, &arguments.session_id).await?)
            }
            Request::GetRoom(arguments) => ToolResponse::from_result(&self.get_room(owner, arguments).await?),
            Request::AuditSession(AuditSession { session_id, page }) => {
                ToolResponse::from_result(&self.read_audit_page(owner, session_id, Flow::Session, *page).await?)
            }
            Request::AuditRoom(AuditRoom { room_id, page }) => {
                ToolResponse::from_result(&self.read_audit_page(owner, room_id, Flow::Room, *page).await?)
            }
            Request::OpenSession(_)
            | Request::SubmitAction(_)
            | Request::CreateRoom(_)
            | Request::JoinRoom(_)
            | Request::StartRoom(_)
            | Request::SubmitRoomAction(_) => unreachable!("every mutation has an idempotency key"),
        })
    }

    /// Subscribes to the commits to `table`, on this server or another.
    pub fn watch_table(&self, table: TableId) -> TableSubscription {
        self.watchers.watch_table(table)
    }

    /// Ends all current and future long polls, so that the server can shut down.
    pub fn cancel_long_polls(&self) {
        self.watchers.cancel_waits();
    }
}

impl ToolResponse {
    /// Returns `None` for a successful response.
    pub fn error_code(&self) -> Option<ErrorCode> {
        self.is_error.then(|| ToolError::from_text(&self.text).ok())?.map(|error| error.code)
    }

    fn from_result(result: &impl Serialize) -> Self {
        Self { text: crate::json::to_string(result).into(), is_error: false, is_stored: false }
    }
}

impl From<&ToolError> for ToolResponse {
    fn from(error: &ToolError) -> Self {
        Self { text: error.to_text().into(), is_error: true, is_stored: false }
    }
}

/// A failed write may still be committed, so a store error is always reported as `UNAVAILABLE`, whose
/// outcome is indeterminate.
impl From<StoreError> for ToolError {
    fn from(error: StoreError) -> Self {
        tracing::warn!(%error, "a store call failed");
        ErrorCode::Unavailable.into()
    }
}
