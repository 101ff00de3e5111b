//! Tracks the open connections, and evicts one when a new connection would exceed the limit.
//!
//! Rejecting the new connection would let idle and slow clients block all others. Instead, the connection that
//! has waited longest for a complete request is closed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::metrics::HttpMetrics;

const MAX_CONNECTIONS: u64 = 4_096;
/// File descriptors reserved for the database, the listeners and connections that are closing.
const RESERVED_FILE_DESCRIPTORS: u64 = 128;
const BUSY: u64 = u64::MAX;

pub(super) struct ConnectionRegistry {
    pub metrics: HttpMetrics,
    limit: usize,
    /// A logical clock that orders accepted connections and completed responses.
    event_counter: AtomicU64,
    open_connections: Mutex<BTreeMap<u64, Arc<ConnectionState>>>,
}

#[derive(Default)]
struct ConnectionState {
    /// The value of `event_counter` when the connection began to wait for a request, or `BUSY`.
    idle_since: AtomicU64,
    eviction: CancellationToken,
}

/// Counts a connection as open until it is dropped.
pub(super) struct ConnectionPermit {
    pub connections: Arc<ConnectionRegistry>,
    /// Whether a request was rejected while its client may still have been sending the body.
    pub has_unread_input: AtomicBool,
    id: u64,
    state: Arc<ConnectionState>,
}

impl ConnectionRegistry {
    pub fn new(metrics: HttpMetrics) -> Arc<Self> {
        let file_limit = raise_open_file_limit(MAX_CONNECTIONS + RESERVED_FILE_DESCRIPTORS);
        let limit =
            file_limit.saturating_sub(RESERVED_FILE_DESCRIPTORS).max(file_limit / 2).min(MAX_CONNECTIONS) as usize;
        Arc::new(Self { metrics, limit, event_counter: AtomicU64::default(), open_connections: Mutex::default() })
    }

    /// Returns `None` if the connection limit is reached and every connection has a request in progress.
    pub fn try_acquire_permit(self: &Arc<Self>) -> Option<ConnectionPermit> {
        let mut open_connections = self.open_connections.lock();
        if open_connections.len() >= self.limit {
            self.metrics.shed_connections.inc();
            let idle_times = open_connections.iter().map(|(&id, state)| (state.idle_since.load(Relaxed), id));
            let (_, longest_idle_id) = idle_times.min().filter(|&(since, _)| since != BUSY)?;
            open_connections.remove(&longest_idle_id)?.eviction.cancel();
        }
        let id = self.event_counter.fetch_add(1, Relaxed);
        let state = Arc::new(ConnectionState { idle_since: id.into(), ..ConnectionState::default() });
        open_connections.insert(id, state.clone());
        self.metrics.connections.inc();
        Some(ConnectionPermit { connections: self.clone(), has_unread_input: false.into(), id, state })
    }
}

impl ConnectionPermit {
    /// Runs `future`, during which the connection cannot be evicted.
    pub async fn run_as_busy<T>(&self, future: impl Future<Output = T>) -> T {
        self.state.idle_since.store(BUSY, Relaxed);
        let output = future.await;
        self.state.idle_since.store(self.connections.event_counter.fetch_add(1, Relaxed), Relaxed);
        output
    }

    pub async fn wait_for_eviction(&self) {
        self.state.eviction.cancelled().await;
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        self.connections.open_connections.lock().remove(&self.id);
        self.connections.metrics.connections.dec();
    }
}

/// Raises the soft limit on open files toward `requested_limit`, and returns the resulting limit. The initial
/// limit is often 1,024.
#[cfg(unix)]
fn raise_open_file_limit(requested_limit: u64) -> u64 {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < requested_limit) {
        _ = setrlimit(
            Resource::Nofile,
            Rlimit { current: Some(requested_limit.min(limit.maximum.unwrap_or(requested_limit))), ..limit },
        );
    }
    getrlimit(Resource::Nofile).current.unwrap_or(requested_limit)
}

#[cfg(not(unix))]
fn raise_open_file_limit(requested_limit: u64) -> u64 {
    requested_limit
}
