//! Replays closed tables from their seeds, one log page at a time. The verification result and checkpoints are
//! cached, since a spectator steps through a table one version at a time.

use std::num::NonZeroUsize;
use std::sync::Arc;

use http::StatusCode;
use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::checkpoints::Checkpoints;
use super::cursor::LogCursor;
use super::table_fragment;
use super::window::LogWindow;
use crate::digest::Digest;
use crate::ids::TableId;
use crate::table::{Entry, Replay, Table, TableState, VerifyError};
use crate::web::WebContext;
use crate::web::limits::WorkClass;
use crate::web::page::{PageError, Result};

/// Each cache entry uses up to about 100 KB, regardless of the length of its log.
const MAX_CACHED_TABLES: NonZeroUsize = NonZeroUsize::new(128).unwrap();

/// The last hash of the log, or the first mismatch between the log and the replay from the seed.
pub type VerificationResult = std::result::Result<Digest, VerifyError>;

pub struct ReplayCache(Mutex<LruCache<TableId, Arc<TableReplay>>>);

#[derive(Default)]
pub struct TableReplay {
    verification: OnceCell<VerificationResult>,
    /// The partial replay. It outlives a cancelled or timed-out request, so that the next request resumes it.
    progress: Mutex<ReplayProgress>,
}

#[derive(Default)]
struct ReplayProgress {
    state: Option<TableState>,
    last_hash: Digest,
    checkpoints: Checkpoints,
}

impl Default for ReplayCache {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(MAX_CACHED_TABLES)))
    }
}

impl ReplayCache {
    pub fn get_or_insert(&self, table_id: TableId) -> Arc<TableReplay> {
        self.0.lock().get_or_insert(table_id, Arc::default).clone()
    }
}

impl TableReplay {
    /// Verifies the closed `table` by replaying it, or returns the cached result.
    pub async fn verify_table(&self, web: &WebContext, table: &Table) -> Result<VerificationResult> {
        if let Some(verification) = self.verification.get() {
            return Ok(verification.clone());
        }
        let replay = || Box::pin(web.limits.replays.run_request(self.replay_remaining_log(web, table)));
        web.limits.replay_waiters.run_request(self.verification.get_or_try_init(replay)).await.cloned()
    }

    async fn replay_remaining_log(&self, web: &WebContext, table: &Table) -> Result<VerificationResult> {
        let replayed_version = self.progress.lock().state.as_ref().map_or_default(TableState::version);
        let mut cursor = LogCursor::new(table.id(), replayed_version + 1..=table.version());
        while !cursor.is_finished() {
            let step = async {
                let entries = cursor.read_page(&*web.dependencies.store).await?;
                Ok::<_, PageError>(self.progress.lock().replay_page(table, &entries))
            };
            if let Err(mismatch) = web.limits.scheduler.run_step(WorkClass::Replay, step).await? {
                return Ok(Err(mismatch));
            }
        }
        let progress = self.progress.lock();
        let replay = start_replay(table, progress.state.clone(), &[]);
        Ok(replay.and_then(|replay| replay.verify_against_table(table)).map(|()| progress.last_hash))
    }

    /// Renders the fragment of a verified `table` at `version`.
    pub async fn render_version(&self, web: &WebContext, table: &Table, version: u64) -> Result<String> {
        let mut state = self.progress.lock().checkpoints.find_state(version).cloned();
        let checkpoint_version = state.as_ref().map_or_default(TableState::version);
        let mut window = LogWindow::new(table.config().game, version);
        let mut cursor = LogCursor::new(table.id(), window.first_version.min(checkpoint_version + 1)..=version);
        while !cursor.is_finished() {
            let step = async {
                let entries = cursor.read_page(&*web.dependencies.store).await?;
                let unreplayed = &entries[entries.partition_point(|entry| entry.version <= checkpoint_version)..];
                let replayed = start_replay(table, state.take(), unreplayed).and_then(Replay::replay_remaining_entries);
                state = Some(replayed.map_err(|mismatch| {
                    let message = format!("The log has changed since it was verified: {mismatch}");
                    PageError::new(StatusCode::INTERNAL_SERVER_ERROR, message)
                })?);
                window.append_entries(entries);
                Ok::<_, PageError>(())
            };
            web.limits.scheduler.run_step(WorkClass::Table, step).await?;
        }
        let frames = window.moves.last().map_or_default(|last| last.events.as_slice().into());
        let view = state.expect("the cursor's range includes `version`").build_spectator_view(frames);
        Ok(web
            .limits
            .scheduler
            .run_step(WorkClass::Table, async { table_fragment::render_fragment(&view, &window.moves) })
            .await)
    }
}

impl ReplayProgress {
    fn replay_page(&mut self, table: &Table, entries: &[Entry]) -> std::result::Result<(), VerifyError> {
        let state = start_replay(table, self.state.clone(), entries)?.replay_remaining_entries()?;
        self.checkpoints.offer_state(&state);
        self.state = Some(state);
        self.last_hash = entries.last().map_or(self.last_hash, |entry| entry.hash);
        Ok(())
    }
}

/// Starts a replay of `entries`, which follow `state` or else begin the log.
fn start_replay<'a>(
    table: &Table,
    state: Option<TableState>,
    entries: &'a [Entry],
) -> std::result::Result<Replay<'a>, VerifyError> {
    match state {
        Some(state) => Ok(Replay::from_state(state, entries)),
        None => Replay::new(table.state().seed().clone(), entries),
    }
}
