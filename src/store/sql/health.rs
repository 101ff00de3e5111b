//! A probe that tests whether writes succeed by performing one. `/healthz` is unauthenticated, so the write
//! is rate limited.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::call_limits::build_stopped_error;
use super::pool::Pool;
use super::statement::sql;
use crate::store::error::{Result, StoreError};

const PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// A nearly full disk can accept one page and still fail every commit. After a storage failure, a probe
/// writes this many bytes, which is more than a commit.
const RECOVERY_PROBE_BYTES: usize = 256 * 1024;

#[derive(Default)]
pub(super) struct WriteProbe(Arc<Mutex<ProbeState>>);

#[derive(Default)]
struct ProbeState {
    probe_count: u64,
    last_result: Option<(Instant, Result<()>)>,
}

impl WriteProbe {
    pub async fn check_writable(&self, writers: &Arc<Pool>) -> Result<()> {
        let mut state = self.0.clone().lock_owned().await;
        let has_storage_failure = writers.has_storage_failure.load(Ordering::Relaxed);
        let now = writers.runtime.now();
        if let Some((_, result)) = state.last_result.as_ref().filter(|(time, _)| now - *time < PROBE_INTERVAL) {
            result.clone()?;
            return (!has_storage_failure)
                .ok_or_else(|| StoreError::Unavailable("a write has failed since the last health probe".into()));
        }
        let (runtime, writers) = (&writers.runtime, writers.clone());
        // The task holds the lock, so a caller that disconnects cannot start a second probe.
        let task = runtime.spawn_with_output(async move {
            state.probe_count += 1;
            // SQLite skips the write of a page that does not change.
            let digit = (state.probe_count % 10).to_string();
            let padding = digit.repeat(if has_storage_failure { RECOVERY_PROBE_BYTES } else { 1 });
            let text =
                "INSERT INTO redeal_health VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET padding = excluded.padding";
            let result = writers.run_statement(sql!(text, padding)).await.map(drop);
            if has_storage_failure && result.is_ok() {
                writers.has_storage_failure.store(false, Ordering::Relaxed);
            }
            state.last_result = Some((writers.runtime.now(), result.clone()));
            result.inspect_err(|error| tracing::warn!(%error, "the health check's write failed"))
        });
        task.await.map_err(|_| build_stopped_error())?
    }
}
