//! Slots for streamed responses.
//!
//! The body of a response is not polled while its client does not read, so no timer inside it can
//! release its slot. Instead a new request revokes the oldest lease, once it is older than `min_duration`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use crate::time::{Clock, Timestamp};
use crate::web::page::{PageError, Result};

pub struct Leases {
    clock: Arc<dyn Clock>,
    capacity: usize,
    /// A lease younger than this is never revoked.
    min_duration: Duration,
    next_id: AtomicU64,
    /// The start time of each lease, keyed by lease id, so the oldest is first.
    start_times: Mutex<BTreeMap<u64, Timestamp>>,
}

/// Holds one slot until it is dropped or revoked.
pub struct Lease {
    leases: Arc<Leases>,
    id: u64,
}

impl Leases {
    pub fn new(clock: Arc<dyn Clock>, capacity: usize, min_duration: Duration) -> Arc<Self> {
        Arc::new(Self { clock, capacity, min_duration, next_id: AtomicU64::default(), start_times: Mutex::default() })
    }

    /// Fails with 503 if every slot has a lease younger than `min_duration`.
    pub fn acquire_lease(self: &Arc<Self>) -> Result<Lease> {
        let (now, mut start_times) = (self.clock.now(), self.start_times.lock());
        if start_times.len() >= self.capacity {
            let oldest = start_times.first_entry().filter(|oldest| *oldest.get() + self.min_duration <= now);
            oldest.ok_or_else(PageError::overloaded)?.remove();
        }
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        start_times.insert(id, now);
        Ok(Lease { leases: self.clone(), id })
    }
}

impl Lease {
    pub fn is_revoked(&self) -> bool {
        !self.leases.start_times.lock().contains_key(&self.id)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.leases.start_times.lock().remove(&self.id);
    }
}
