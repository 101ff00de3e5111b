//! Middleware that wraps every call to one database, or to two that must agree.

use std::fmt::Debug;
use std::ops::RangeInclusive;
use std::sync::Arc;

use async_trait::async_trait;

use crate::digest::Digest;
use crate::games::{Game, Points};
use crate::ids::{AgentId, OwnerId, TableId};
use crate::store::*;
use crate::table::{Entry, Table};
use crate::time::Timestamp;

pub(super) trait DatabaseMiddleware: Send + Sync {
    fn wrap_call<T: Send>(
        &self,
        call: impl Future<Output = Result<T>> + Send,
    ) -> impl Future<Output = Result<T>> + Send;
}

pub(super) struct WithMiddleware<G, D: ?Sized>(pub G, pub Arc<D>);

pub(super) trait CallComparator: Send + Sync {
    /// Returns the result of a call of `method`, given the futures of that call on the two databases.
    fn compare_calls<T: PartialEq + Debug + Send>(
        &self,
        method: &'static str,
        expected: impl Future<Output = Result<T>> + Send,
        actual: impl Future<Output = Result<T>> + Send,
    ) -> impl Future<Output = Result<T>> + Send;
}

pub(super) struct ComparedDatabases<C> {
    pub comparator: Arc<C>,
    pub expected: Arc<dyn Database>,
    pub actual: Arc<dyn Database>,
}

macro_rules! impl_with_middleware {
    ($($trait:ident { $($method:ident($($argument:ident: $type:ty),*) -> $output:ty;)* })*) => {$(
        #[async_trait]
        impl<G: DatabaseMiddleware, D: $trait + ?Sized> $trait for WithMiddleware<G, D> {$(
            async fn $method(&self, $($argument: $type),*) -> Result<$output> {
                self.0.wrap_call(self.1.$method($($argument),*)).await
            }
        )*}

        #[async_trait]
        impl<C: CallComparator> $trait for ComparedDatabases<C> {$(
            async fn $method(&self, $($argument: $type),*) -> Result<$output> {
                let expected = self.expected.$method($(Clone::clone(&$argument)),*);
                self.comparator.compare_calls(stringify!($method), expected, self.actual.$method($($argument),*)).await
            }
        )*}
    )*};
}

impl_with_middleware! {
    Store {
        load_snapshot(query: SnapshotQuery<'_>) -> Snapshot;
        apply_commit(commit: Commit) -> CommitOutcome;
        read_entries(table: TableId, versions: RangeInclusive<u64>) -> Vec<Entry>;
        read_entry_page(table: TableId, versions: RangeInclusive<u64>, max_bytes: usize) -> Vec<Entry>;
        read_rejected_requests(table: TableId, owner: OwnerId, versions: RangeInclusive<u64>, skip: u64, limit: u32) -> Vec<RejectedRequest>;
        list_expired_tables(now: Timestamp, limit: u32) -> Vec<TableId>;
        read_versions(tables: &[TableId]) -> Vec<(TableId, u64)>;
    }
    QueryStore {
        ping_database() -> ();
        list_agents(owner: OwnerId) -> Vec<Agent>;
        list_tables(listing: TableFilter, limit: u32) -> Vec<Arc<Table>>;
        list_table_ids(after: Option<TableId>, limit: u32) -> Vec<TableId>;
        list_standings(game: Game, limit: u32) -> Vec<Standing>;
    }
    IdentityStore {
        add_owner(owner: &Owner, first_agent: &Agent) -> bool;
        register_owner(owner: &Owner, first_agent: &Agent, password: &Credential, invitation: Option<Digest>) -> bool;
        find_owner_by_name(name: &str) -> Option<Owner>;
        list_owners() -> Vec<Owner>;
        set_owner_suspended(owner: OwnerId, suspended: bool) -> bool;
        is_owner_suspended(owner: OwnerId) -> bool;
        list_suspended_owners() -> Vec<Owner>;
        add_agent(agent: &Agent, max_agents: u32) -> bool;
        set_agent_enabled(owner: OwnerId, agent: AgentId, enabled: bool) -> bool;
        rename_agent(owner: OwnerId, agent: AgentId, name: &str) -> bool;
        refill_agent(owner: OwnerId, agent: AgentId, expected_refilled_points: Points) -> bool;
        get_refilled_points(agent: AgentId) -> Points;
        add_token(token: &Token) -> ();
        add_token_with_receipt(token: &Token, receipt: &Credential, max_tokens: u32) -> bool;
        authenticate_token(digest: Digest) -> Option<OwnerId>;
        get_token(digest: Digest) -> Option<Token>;
        list_tokens(owner: OwnerId) -> Vec<Token>;
        revoke_token(owner: OwnerId, digest: Digest) -> bool;
    }
    CredentialStore {
        add_credential(credential: &Credential) -> bool;
        get_credential(key: Digest) -> Option<Credential>;
        list_credentials(owner: OwnerId, kind: &str) -> Vec<Credential>;
        replace_credential(key: Digest, old: &str, new: &str, expires_at: Timestamp) -> bool;
        remove_credential(key: Digest) -> bool;
        remove_expired_credentials(now: Timestamp) -> ();
    }
}
