//! Subscriptions to table updates, for long polls.
//!
//! A commit on this server wakes subscribers immediately. A commit on another server is detected by the next
//! tick, which reads the versions of all watched tables in one query.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::ids::{OwnerId, TableId};
use crate::table::Table;

#[derive(Default)]
pub(super) struct Watchers {
    channels: Mutex<BTreeMap<TableId, Arc<TableChannel>>>,
    long_poll_counts: Mutex<BTreeMap<OwnerId, u32>>,
    is_stopping: AtomicBool,
}

/// Replaces `tokio::sync::watch`, whose wake order the simulator's seed does not control.
#[derive(Default)]
struct TableChannel {
    latest: Mutex<Option<Arc<Table>>>,
    changed: Notify,
}

/// A subscription to one table's updates. Dropping it unsubscribes.
pub struct TableSubscription {
    watchers: Arc<Watchers>,
    channel: Arc<TableChannel>,
}

/// Counts as one of an owner's long polls until it is dropped.
pub(super) struct LongPollPermit<'a>(&'a Watchers, OwnerId);

impl Watchers {
    pub fn watch_table(self: &Arc<Self>, table: TableId) -> TableSubscription {
        TableSubscription { watchers: self.clone(), channel: self.channels.lock().entry(table).or_default().clone() }
    }

    pub fn try_acquire_permit(&self, owner: OwnerId, limit: u32) -> Option<LongPollPermit<'_>> {
        let mut counts = self.long_poll_counts.lock();
        let count = counts.entry(owner).or_default();
        (*count < limit).then(|| {
            *count += 1;
            LongPollPermit(self, owner)
        })
    }

    /// Sends a committed `table` to its subscribers, unless the same or a newer version has been published.
    pub fn publish_table(&self, table: &Arc<Table>) {
        let Some(channel) = self.channels.lock().get(&table.id()).cloned() else { return };
        let mut latest = channel.latest.lock();
        if latest.as_ref().is_none_or(|latest| latest.version() < table.version()) {
            *latest = Some(table.clone());
            channel.changed.notify_waiters();
        }
    }

    /// Returns the latest published version of each table that still has a subscriber.
    pub fn list_watched_versions(&self) -> BTreeMap<TableId, u64> {
        let mut channels = self.channels.lock();
        channels.retain(|_, channel| Arc::strong_count(channel) > 1);
        let get_version = |channel: &TableChannel| channel.latest.lock().as_ref().map_or(0, |table| table.version());
        channels.iter().map(|(&id, channel)| (id, get_version(channel))).collect()
    }

    pub fn cancel_waits(&self) {
        self.is_stopping.store(true, Ordering::SeqCst);
        self.channels.lock().values().for_each(|channel| channel.changed.notify_waiters());
    }
}

impl TableSubscription {
    /// Waits until the table's version exceeds `version`, and returns the table. Returns `None` if the server
    /// is stopping.
    pub async fn wait_for_newer_version(&self, version: u64) -> Option<Arc<Table>> {
        loop {
            // The future is created before `latest` is read, so that an update in between is not missed.
            let changed = self.channel.changed.notified();
            let latest = self.channel.latest.lock().clone().filter(|table| table.version() > version);
            if latest.is_some() || self.watchers.is_stopping.load(Ordering::SeqCst) {
                return latest;
            }
            changed.await;
        }
    }
}

impl Drop for LongPollPermit<'_> {
    fn drop(&mut self) {
        self.0.long_poll_counts.lock().entry(self.1).and_modify(|count| *count -= 1);
    }
}
