//! One server process, from its start until it is killed.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use futures::FutureExt;
use futures::future::BoxFuture;
use madsim::runtime::{Handle, NodeHandle};

use super::account_order::AccountOrderChecker;
use super::clock::SimClock;
use super::database_middleware::WithMiddleware;
use super::host::ServerHost;
use super::log_capture;
use super::panic::get_panic_message;
use super::runtime::SimTimers;
use super::store_faults::{DatabaseLink, PendingFaults, RecordingStore, StoreFaultInjector};
use super::token_cache::TokenCacheChecker;
use super::tokio_bridge::TokioBridge;
use super::transport::{ServerEndpoint, get_public_url};
use crate::arena::{Arena, Dependencies};
use crate::mcp::CallLimiter;
use crate::server::Server;
use crate::sim::barrier::BarrierGate;
use crate::sim::history::{HistoryEvent, HistoryRecorder};
use crate::sim::schedule::{ScheduleSettings, Transport};
use crate::sim::store_interceptor::StoreInterceptor;

pub(super) struct SimulatedServer {
    pub clock: SimClock,
    pub endpoint: ServerEndpoint,
    pub arena: Arc<Arena>,
    pub pending_faults: Arc<PendingFaults>,
    spawner: Arc<JobSpawner>,
}

struct JobSpawner {
    node: NodeHandle,
    tokio_bridge: Option<Arc<TokioBridge>>,
    recorder: Arc<HistoryRecorder>,
}

impl SimulatedServer {
    pub fn start(host: Arc<ServerHost>, settings: &ScheduleSettings) -> Arc<Self> {
        let spawner = Arc::new(JobSpawner {
            node: Handle::current().create_node().build(),
            tokio_bridge: (settings.transport == Transport::Http).then(Arc::default),
            recorder: host.recorder.clone(),
        });
        log_capture::register_server(spawner.node.id(), host.server);
        let mut clock = SimClock::without_skew();
        clock.offset_ms = host.machine.offset_ms.clone();
        clock.extra_waker = spawner.tokio_bridge.as_ref().map(TokioBridge::waker);
        let (timers, task_spawner) = (SimTimers::new(clock.clone()), spawner.clone());

        let (shared_setup, pending_faults) = (&host.fixtures.setup, Arc::<PendingFaults>::default());
        let (database, store) = match &host.sql_mirror {
            Some(sql_mirror) => sql_mirror.open_store(&timers),
            None => (shared_setup.database.clone(), shared_setup.store.clone()),
        };
        let link = DatabaseLink { host: host.clone(), clock: clock.clone() };
        let store = RecordingStore(host.clone()).wrap_store(store);
        let store = StoreFaultInjector { link: link.clone(), pending_faults: pending_faults.clone() }
            .wrap_store(Arc::new(WithMiddleware(link.clone(), store)));
        let store = host
            .barrier
            .iter()
            .fold(store, |store, barrier| BarrierGate(barrier.clone(), clock.clone()).wrap_store(store));
        let store = host.store_decorator.iter().fold(store, |store, decorate_store| decorate_store(store));
        let store = settings.bug.iter().fold(store, |store, bug| bug.wrap_store(store, host.fixtures.owners[0].id));
        let setup = Dependencies {
            database: Arc::new(WithMiddleware(link, database)),
            store: AccountOrderChecker::new(host.clone()).wrap_store(store),
            clock: Arc::new(clock.clone()),
            runtime: timers.create_runtime(move |task| task_spawner.spawn(task)),
            ..shared_setup.clone()
        };
        let call_limiter = Arc::new(match settings.max_concurrent_calls() {
            Some(limit) => CallLimiter::new_with_limit(setup.runtime.clone(), limit.into()),
            None => CallLimiter::new(setup.runtime.clone()),
        });
        let server = Server::new(setup, get_public_url());
        let arena = server.arena.clone();
        let endpoint = match &spawner.tokio_bridge {
            Some(tokio_bridge) => {
                let endpoint = ServerEndpoint::Http(server.build_router(), call_limiter, Default::default());
                spawner.node.spawn(tokio_bridge.clone().poll_runtime());
                endpoint
            }
            None => ServerEndpoint::Direct(server.into(), call_limiter, OnceLock::new(), TokenCacheChecker::new(host)),
        };
        let process = Arc::new(Self { clock, endpoint, arena: arena.clone(), pending_faults, spawner });
        process.spawn(async move { timers.drive_timers(arena.run_timers()).await });
        process
    }

    /// Spawns a job that is cancelled when this server is killed. The job may sleep only on this server's clock.
    pub fn spawn(&self, job: impl Future<Output = ()> + Send + 'static) {
        // Each wrapper around an unboxed job would copy its several kilobytes of state.
        self.spawner.spawn(Box::pin(job));
    }

    pub fn kill(&self) {
        Handle::current().kill(self.spawner.node.id());
        self.spawner.tokio_bridge.iter().for_each(|tokio_bridge| tokio_bridge.clear());
    }
}

impl JobSpawner {
    fn spawn(&self, job: BoxFuture<'static, ()>) {
        let recorder = self.recorder.clone();
        let job = AssertUnwindSafe(job).catch_unwind().map(move |result| {
            let Err(panic) = result else { return };
            recorder
                .record_event(HistoryEvent::FatalError(format!("a server panicked: {}", get_panic_message(&*panic))));
        });
        match &self.tokio_bridge {
            Some(tokio_bridge) => tokio_bridge.spawn(Box::pin(job)),
            None => _ = self.node.spawn(job),
        }
    }
}
