//! The kinds of database that a simulation can run on.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::Runtime;

use super::schedule::StoreKind;
use crate::store::{BlockingDatabase, OpenError, TempDatabase};

/// Far more than the largest schedule stores.
const MAX_SQLITE_BYTES: u64 = 1 << 30;

/// The database that the simulated servers share. With SQLite or PostgreSQL, each call also runs on an empty database of
/// that kind, and must have the same result as on the memory store.
pub enum Backend {
    /// The store in each schedule's settings.
    Scheduled(SqliteDatabases),
    Memory,
    Sqlite(SqliteDatabases),
    Postgres(Runtime, String),
}

/// Creates in-memory SQLite databases, and reuses them, since creating one takes longer than most runs.
pub struct SqliteDatabases {
    max_bytes: u64,
    /// Empty databases from earlier runs.
    idle: Mutex<Vec<Arc<BlockingDatabase>>>,
}

impl Default for Backend {
    fn default() -> Self {
        Self::Scheduled(SqliteDatabases { max_bytes: MAX_SQLITE_BYTES, idle: Mutex::default() })
    }
}

impl Backend {
    pub fn new_sqlite() -> Result<Self, OpenError> {
        Self::new_sqlite_with_limit(MAX_SQLITE_BYTES)
    }

    /// A run whose database would exceed `max_bytes` fails as it would on a full disk.
    pub fn new_sqlite_with_limit(max_bytes: u64) -> Result<Self, OpenError> {
        let idle = vec![BlockingDatabase::create_sqlite(max_bytes)?.into()].into();
        Ok(Self::Sqlite(SqliteDatabases { max_bytes, idle }))
    }

    pub fn new_postgres(url: &str) -> Result<Self, OpenError> {
        Ok(Self::Postgres(Runtime::new()?, url.to_owned()))
    }

    /// Calls `run` with an empty SQL database, or with `None` for the memory store. Fails if the database's host does.
    /// `run` also returns whether the database can be reused, which requires that no transaction is open.
    pub(super) fn with_database<T>(
        &self,
        scheduled_store: StoreKind,
        run: impl FnOnce(Option<Arc<BlockingDatabase>>) -> (T, bool),
    ) -> Result<T, OpenError> {
        match self {
            Self::Memory => Ok(run(None).0),
            Self::Scheduled(_) if scheduled_store.is_memory() => Ok(run(None).0),
            Self::Scheduled(SqliteDatabases { max_bytes, idle })
            | Self::Sqlite(SqliteDatabases { max_bytes, idle }) => {
                let idle_database = idle.lock().pop();
                let database = match idle_database {
                    Some(database) => database,
                    None => BlockingDatabase::create_sqlite(*max_bytes)?.into(),
                };
                let (value, is_reusable) = run(Some(database.clone()));
                database.check_host()?;
                if is_reusable {
                    database.clear_sqlite()?;
                    idle.lock().push(database);
                }
                Ok(value)
            }
            Self::Postgres(runtime, url) => {
                let temp_database = runtime.block_on(TempDatabase::create_postgres(url))?;
                let database = runtime.block_on(BlockingDatabase::connect_postgres(&temp_database.store));
                let result = database.map(Arc::new).and_then(|database| {
                    let (value, _) = run(Some(database.clone()));
                    database.check_host()?;
                    Ok(value)
                });
                let removal = runtime.block_on(temp_database.drop_database());
                result.and_then(|value| removal.map(|()| value))
            }
        }
    }
}
