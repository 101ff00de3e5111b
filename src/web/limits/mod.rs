//! Resource limits for public pages. The pages need no authentication, and a client's IP address cannot be
//! trusted behind a proxy, so every limit is global.
//!
//! A [`RequestQueue`] bounds how many requests hold memory, [`Leases`] do the same for responses that are
//! streamed, and the [`Scheduler`] bounds their use of the worker threads and the database.

mod leases;
mod queue;
mod scheduler;

use std::sync::Arc;
use std::time::Duration;

pub use leases::{Lease, Leases};
pub use scheduler::WorkClass;

use crate::time::Clock;
use queue::RequestQueue;
use scheduler::Scheduler;

pub const MAX_LIVE_STREAMS: usize = 256;
const PAGE_TIMEOUT: Duration = Duration::from_secs(10);
const REPLAY_TIMEOUT: Duration = Duration::from_secs(20);

pub struct PageLimits {
    pub scheduler: Scheduler,
    /// Requests for the lobby and the standings.
    pub listings: RequestQueue,
    /// Requests that load a table and render one version of it.
    pub tables: RequestQueue,
    /// Tables that are being replayed from their seeds.
    pub replays: RequestQueue,
    /// Requests that wait for one of `replays`. Many spectators may wait for the same table.
    pub replay_waiters: RequestQueue,
    pub live_streams: Arc<Leases>,
    pub downloads: Arc<Leases>,
}

impl PageLimits {
    pub fn new(clock: &Arc<dyn Clock>) -> Self {
        Self {
            scheduler: Scheduler::new(clock.clone()),
            listings: RequestQueue::new(clock.clone(), 2, PAGE_TIMEOUT),
            tables: RequestQueue::new(clock.clone(), 8, PAGE_TIMEOUT),
            replays: RequestQueue::new(clock.clone(), 8, REPLAY_TIMEOUT),
            replay_waiters: RequestQueue::new(clock.clone(), MAX_LIVE_STREAMS, REPLAY_TIMEOUT),
            live_streams: Leases::new(clock.clone(), MAX_LIVE_STREAMS, Duration::from_secs(60)),
            downloads: Leases::new(clock.clone(), 16, Duration::from_secs(120)),
        }
    }
}
