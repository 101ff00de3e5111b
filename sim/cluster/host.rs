//! The environment of a simulated server: its machine, and the parts of the cluster that it may use.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU32};

use futures::future::BoxFuture;
use parking_lot::Mutex;

use super::sql_mirror::SqlMirror;
use crate::sim::barrier::CommitBarrier;
use crate::sim::clients::OwnerFixtures;
use crate::sim::fault::DeadlineFault;
use crate::sim::history::{HistoryEvent, HistoryRecorder};
use crate::sim::invariant_kind::Invariant;
use crate::sim::store_interceptor::StoreDecorator;
use crate::store::MemoryStore;

/// The state that persists across a server's restarts. The counters count the active faults of each kind.
#[derive(Default)]
pub(super) struct Machine {
    pub offset_ms: Arc<AtomicI64>,
    pub outages: AtomicU32,
    pub slowdowns: AtomicU32,
    pub partitions: AtomicU32,
    /// The active faults for the commits of deadlines. The first one is injected.
    pub deadline_faults: Mutex<Vec<DeadlineFault>>,
}

/// The cluster's operations that a store fault needs.
pub(super) trait ClusterControl: Send + Sync {
    /// Kills `server`, and restarts it after `down_ms`.
    fn kill_server(&self, server: usize, down_ms: u8);
    /// Runs `task` after `ms`, even if every server is killed.
    fn spawn_detached(&self, ms: u64, task: BoxFuture<'static, ()>);
}

pub(super) struct ServerHost {
    /// The server's index.
    pub server: usize,
    pub machine: Arc<Machine>,
    pub fixtures: Arc<OwnerFixtures>,
    pub recorder: Arc<HistoryRecorder>,
    pub barrier: Option<Arc<CommitBarrier>>,
    pub store_decorator: Option<StoreDecorator>,
    pub memory_store: Arc<MemoryStore>,
    pub sql_mirror: Option<Arc<SqlMirror>>,
    pub cluster: Box<dyn ClusterControl>,
}

impl ServerHost {
    /// Records that this server violated `invariant`. `predicate` completes a sentence about the server.
    pub fn record_violation(&self, invariant: Invariant, predicate: &str) {
        let message = format!("server {} {predicate}", self.server + 1);
        self.recorder.record_event(HistoryEvent::ServerViolation(invariant, message));
    }
}
