//! Streams a table's HTML fragments as server-sent events, until the table closes or the server stops.

use std::num::NonZeroUsize;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use futures::future::{Either, select};
use futures::stream;
use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::table_fragment;
use crate::arena::TableSubscription;
use crate::ids::TableId;
use crate::table::{Status, Table};
use crate::web::limits::{Lease, MAX_LIVE_STREAMS, WorkClass};
use crate::web::page::Result;
use crate::web::{WebContext, WebState};

const MAX_CACHED_EVENTS: NonZeroUsize = NonZeroUsize::new(MAX_LIVE_STREAMS).unwrap();
/// The minimum interval between events, since agents can move faster than a user can read. Intermediate
/// versions are skipped.
const MIN_EVENT_INTERVAL: Duration = Duration::from_millis(200);
/// Heartbeats prevent proxies from closing an idle stream, and let each peer detect a disconnect.
/// `STREAM_TIMEOUT_MS` in table.js depends on this interval.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(5);

/// The event for one table version, initialized by the first subscriber that renders it.
type CachedEvent = Arc<OnceCell<Event>>;

pub struct LiveEventCache {
    /// Events by table id and version. All subscribers of a table need the same version at the same time, so it
    /// is read and rendered once.
    events: Mutex<LruCache<(TableId, u64), CachedEvent>>,
}

impl Default for LiveEventCache {
    fn default() -> Self {
        Self { events: Mutex::new(LruCache::new(MAX_CACHED_EVENTS)) }
    }
}

struct LiveSubscriber {
    web: Arc<WebContext>,
    watch: TableSubscription,
    table: Arc<Table>,
    has_started: bool,
    lease: Lease,
}

pub async fn stream_table_events(State(web): WebState, Path(id): Path<String>) -> Result {
    let table = web.limits.tables.run_request(super::load_table(&web, &id)).await?;
    let lease = web.limits.live_streams.acquire_lease()?;
    // The arena's next tick detects a commit made between loading the table and subscribing to it.
    let subscriber = LiveSubscriber { watch: web.arena.watch_table(table.id()), web, table, has_started: false, lease };
    let events = stream::unfold(subscriber, async |mut subscriber| {
        let event = subscriber.next_event().await?;
        Some((Ok::<_, !>(event), subscriber))
    });
    // Without this header, nginx delays events until its buffer is full.
    Ok(([("x-accel-buffering", "no")], Sse::new(events)).into_response())
}

impl LiveSubscriber {
    async fn next_event(&mut self) -> Option<Event> {
        let dependencies = &self.web.dependencies;
        if self.lease.is_revoked() {
            return None;
        }
        if std::mem::replace(&mut self.has_started, true) {
            if self.table.status() == Status::Closed {
                return None;
            }
            dependencies.clock.sleep(MIN_EVENT_INTERVAL).await;
            match select(
                pin!(self.watch.wait_for_newer_version(self.table.version())),
                dependencies.clock.sleep(HEARTBEAT_INTERVAL),
            )
            .await
            {
                Either::Left((newer_table, _)) => self.table = newer_table?,
                Either::Right(_) => return self.build_heartbeat().await,
            }
        }
        let key = (self.table.id(), self.table.version());
        let cached_event = self.web.live_events.events.lock().get_or_insert(key, CachedEvent::default).clone();
        let render_event = async || {
            table_fragment::render_latest_fragment(&self.web, WorkClass::Live, &self.table)
                .await
                .map(|html| Event::default().data(html))
        };
        // If the store fails, the stream ends and the browser reconnects.
        cached_event.get_or_try_init(render_event).await.ok().cloned()
    }

    /// A heartbeat signals that the client's fragment is current. Returns `None` if the database is
    /// unreachable, since the server then cannot confirm that.
    async fn build_heartbeat(&self) -> Option<Event> {
        let step = async { self.web.dependencies.store.read_versions(&[self.table.id()]).await };
        self.web.limits.scheduler.run_step(WorkClass::Live, step).await.ok()?;
        // `EventSource` dispatches neither comments nor events without data.
        Some(Event::default().event("heartbeat").data("ok"))
    }
}
