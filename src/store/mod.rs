//! The arena's persistence layer. The arena builds a commit, which a store applies or rejects atomically.
//!
//! The interface has four traits: [`Store`] is the commit path, [`QueryStore`] has queries across tables,
//! [`IdentityStore`] stores owners, agents and personal tokens, and [`CredentialStore`] stores sign-in and
//! OAuth state. A [`Database`] implements all four, and one contract test suite runs on every
//! implementation.

mod commit;
mod credentials;
mod error;
mod identity;
mod interface;
mod memory;
mod queries;
mod sql;

pub use commit::{
    BalanceChange, Commit, CommitGuard, CommitOutcome, Effect, Receipt, ReceiptInsert, RejectedRequest, Score,
    SeatAssignment, Snapshot, SnapshotQuery,
};
pub use credentials::{Credential, CredentialStore};
pub use error::{Result, StoreError};
pub use identity::{Agent, IdentityStore, Owner, Token};
pub use interface::{Database, Store};
pub use memory::MemoryStore;
pub use queries::{JOINABLE_ROOMS_PER_CREATOR, LIVE_TABLES_PER_CREATOR, QueryStore, Standing, TableFilter};
pub use sql::{
    BlockingDatabase, DatabaseUrl, IfMissing, OpenError, PendingBackup, PostgresConfig, SqlStore, StatementFault,
    TempDatabase, wait_for_closing_databases,
};
