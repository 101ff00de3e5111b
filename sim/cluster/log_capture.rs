//! Records the arena's `tracing` events in the history, each with its simulated time and its server.

use std::cell::RefCell;
use std::io::{self, Write};
use std::sync::Arc;

use madsim::task::NodeId;
use tracing::subscriber::DefaultGuard;
use tracing_subscriber::prelude::*;

use crate::logging::{create_level_filter, create_target_filter};
use crate::sim::history::{Annotation, HistoryRecorder};

thread_local! {
    /// The node of each server process that this thread's simulation has started.
    static SERVER_NODES: RefCell<Vec<(NodeId, usize)>> = const { RefCell::new(Vec::new()) };
}

struct HistoryWriter(Arc<HistoryRecorder>);

pub(super) fn register_server(node: NodeId, server: usize) {
    SERVER_NODES.with_borrow_mut(|nodes| nodes.push((node, server)));
}

/// Captures this thread's events that match `directives`, until the guard is dropped. Events must occur in tasks.
pub(super) fn capture_events(directives: &str, recorder: Arc<HistoryRecorder>) -> DefaultGuard {
    let formatter = tracing_subscriber::fmt().without_time().with_ansi(false);
    let subscriber =
        formatter.with_env_filter(create_level_filter(directives)).with_writer(move || HistoryWriter(recorder.clone()));
    tracing::subscriber::set_default(subscriber.finish().with(create_target_filter()))
}

/// The formatter writes each event with one call.
impl Write for HistoryWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let node = madsim::plugin::node();
        let server = SERVER_NODES.with_borrow(|nodes| nodes.iter().find(|entry| entry.0 == node).map(|entry| entry.1));
        self.0.record_annotation(Annotation::Logged { server, text: String::from_utf8_lossy(bytes).trim().into() });
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
