//! The simulated network and machines. A message takes one millisecond in each direction, unless a fault delays it.

use std::ops::Deref;
use std::pin::pin;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::{BoxFuture, select};
use madsim::runtime::{Handle, NodeHandle};
use madsim::time::sleep;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::clock::SimClock;
use super::host::{ClusterControl, Machine, ServerHost};
use super::oauth_flow;
use super::server_process::SimulatedServer;
use super::sql_mirror::SqlMirror;
use crate::arena::Dependencies;
use crate::harness::fault::{DeliveryPlan, NetworkFault};
use crate::sim::barrier::CommitBarrier;
use crate::sim::clients::{Cluster, OwnerFixtures};
use crate::sim::fault::{MAX_DEADLINE_FAULT_MS, NodeFault, RequestFault};
use crate::sim::history::{DeliveryResponse, HistoryEvent, HistoryRecorder};
use crate::sim::invocation::Invocation;
use crate::sim::schedule::{Schedule, ScheduleSettings, StepKind};
use crate::sim::store_interceptor::StoreDecorator;
use crate::store::MemoryStore;

/// How long a client waits for a response, in addition to the request's long-poll duration.
const REQUEST_TIMEOUT: Duration = Duration::from_millis(50);
/// Longer than the maximum delay of any request fault.
const DRAIN_TIMEOUT_SECONDS: u32 = 100;

#[derive(Clone)]
pub(super) struct SimCluster(Arc<ClusterState>);

pub(super) struct ClusterState {
    pub settings: ScheduleSettings,
    pub fixtures: Arc<OwnerFixtures>,
    pub recorder: Arc<HistoryRecorder>,
    memory_store: Arc<MemoryStore>,
    sql_mirror: Option<Arc<SqlMirror>>,
    /// `None` if the schedule has no race.
    barrier: Option<Arc<CommitBarrier>>,
    store_decorator: Option<StoreDecorator>,
    machines: Vec<Arc<Machine>>,
    /// The process on each machine, unless it has been killed.
    processes: Vec<Mutex<Option<Arc<SimulatedServer>>>>,
    /// The node for tasks that must survive every server kill.
    external_node: NodeHandle,
    /// Each in-flight request and each active fault holds a clone, so the reference count tracks them.
    in_flight: Arc<()>,
}

/// Holds the first response. Unlike a channel, it does not notify the receiver when the server is killed.
struct OneshotSlot<T>(OnceLock<T>, Notify);

type FirstResponseSlot = Arc<OneshotSlot<Arc<DeliveryResponse>>>;

impl SimCluster {
    pub fn start(
        Schedule { settings, steps }: &Schedule,
        fixtures: Arc<OwnerFixtures>,
        recorder: Arc<HistoryRecorder>,
        memory_store: Arc<MemoryStore>,
        sql_mirror: Option<Arc<SqlMirror>>,
        store_decorator: Option<StoreDecorator>,
    ) -> Self {
        let build_machine = |index: i64| Machine {
            offset_ms: Arc::new((index * i64::from(settings.skew_ms)).into()),
            ..Machine::default()
        };
        let machines = (0..settings.server_count() as i64).map(build_machine).map(Arc::new).collect();
        let external_node = Handle::current().create_node().build();
        let cluster = Self(Arc::new(ClusterState {
            settings: settings.clone(),
            fixtures,
            recorder,
            memory_store,
            sql_mirror,
            barrier: steps.iter().any(|step| matches!(step.kind, StepKind::Race(_))).then(Arc::default),
            store_decorator,
            machines,
            processes: (0..settings.server_count()).map(|_| Mutex::default()).collect(),
            external_node,
            in_flight: Arc::default(),
        }));
        (0..settings.server_count()).for_each(|server| cluster.start_server(server));
        cluster
    }

    /// Waits until no request is in flight and no fault is active.
    pub async fn wait_until_idle(&self) {
        for _ in 0..DRAIN_TIMEOUT_SECONDS * 20 {
            if Arc::strong_count(&self.in_flight) == 1 {
                return;
            }
            sleep(Duration::from_millis(50)).await;
        }
        self.recorder.record_event(HistoryEvent::FatalError(format!(
            "a request has no response after {DRAIN_TIMEOUT_SECONDS} s"
        )));
    }

    /// Kills every node and lets madsim drop its tasks, which breaks the reference cycle between the tasks and the
    /// cluster.
    pub async fn shut_down(&self) {
        Handle::current().kill(self.external_node.id());
        self.processes.iter().filter_map(|process| process.lock().take()).for_each(|process| process.kill());
        sleep(Duration::from_millis(1)).await;
    }

    pub fn advance_clocks(&self, seconds: u32) {
        self.recorder.record_event(HistoryEvent::NodeFault(NodeFault::ClockJump { seconds }));
        self.machines.iter().for_each(|machine| _ = machine.offset_ms.fetch_add(i64::from(seconds) * 1_000, Relaxed));
    }

    fn spawn_after(&self, ms: u64, task: impl Future<Output = ()> + Send + 'static) {
        let in_flight = self.in_flight.clone();
        self.external_node.spawn(async move {
            sleep(Duration::from_millis(ms)).await;
            task.await;
            drop(in_flight);
        });
    }

    fn start_server(&self, server: usize) {
        let host = Arc::new(ServerHost {
            server,
            machine: self.machines[server].clone(),
            fixtures: self.fixtures.clone(),
            recorder: self.recorder.clone(),
            memory_store: self.memory_store.clone(),
            sql_mirror: self.sql_mirror.clone(),
            barrier: self.barrier.clone(),
            store_decorator: self.store_decorator.clone(),
            cluster: Box::new(self.clone()),
        });
        *self.processes[server].lock() = Some(SimulatedServer::start(host, &self.settings));
    }

    fn get_process(&self, server: usize) -> Option<Arc<SimulatedServer>> {
        self.processes[server].lock().clone()
    }

    fn apply_fault_for(&self, server: u8, ms: u8, get_counter: fn(&Machine) -> &AtomicU32) {
        let (cluster, server) = (self.clone(), usize::from(server) % self.machines.len());
        get_counter(&self.machines[server]).fetch_add(1, Relaxed);
        self.spawn_after(ms.into(), async move { _ = get_counter(&cluster.machines[server]).fetch_sub(1, Relaxed) });
    }

    fn send_request_after(
        &self,
        delay: Duration,
        invocation: &Arc<Invocation>,
        server: usize,
        fault: Option<RequestFault>,
        response_slot: &FirstResponseSlot,
    ) {
        if delay.is_zero() {
            return self.send_request(invocation, server, fault, response_slot);
        }
        let (cluster, invocation, response_slot) = (self.clone(), invocation.clone(), response_slot.clone());
        self.spawn_after(delay.as_millis() as u64, async move {
            cluster.send_request(&invocation, server, fault, &response_slot)
        });
    }

    fn send_request(
        &self,
        invocation: &Arc<Invocation>,
        server: usize,
        fault: Option<RequestFault>,
        response_slot: &FirstResponseSlot,
    ) {
        let server = server % self.machines.len();
        let Some(process) = self.get_process(server) else { return };
        let (cluster, invocation, response_slot, in_flight) =
            (self.clone(), invocation.clone(), response_slot.clone(), self.in_flight.clone());
        process.clone().spawn(async move {
            let (recorder, _busy) = (&cluster.recorder, in_flight);
            let is_connected = || cluster.machines[server].partitions.load(Relaxed) == 0;
            process.clock.sleep_ms(1).await;
            if !is_connected() {
                return;
            }
            let delivery = recorder.record_arrival(&invocation, server);
            process
                .pending_faults
                .lock()
                .extend(fault.and_then(RequestFault::as_store).map(|fault| (delivery, invocation.clone(), fault)));
            let tool_response = process.endpoint.handle_invocation(&invocation).await;
            process.pending_faults.lock().retain(|pending_faults| pending_faults.0 != delivery);
            let response = match tool_response {
                Ok(tool_response) => recorder.record_response(delivery, tool_response),
                Err(error) => {
                    recorder
                        .record_event(HistoryEvent::FatalError(format!("{invocation} got no tool result: {error}")));
                    return;
                }
            };
            if let Some(fault) = fault.filter(|fault| fault.as_network().is_some_and(NetworkFault::affects_response)) {
                recorder.record_event(HistoryEvent::RequestFault { server, client: invocation.client, fault });
            }
            let DeliveryPlan { response_delay, .. } = DeliveryPlan::new(fault.and_then(RequestFault::as_network));
            process.clock.sleep_ms(1 + response_delay.unwrap_or_default().as_millis() as u64).await;
            if is_connected() && response_delay.is_some() {
                response_slot.set_value(response);
            }
        });
    }
}

impl ClusterControl for SimCluster {
    fn kill_server(&self, server: usize, down_ms: u8) {
        let Some(process) = self.processes[server].lock().take() else { return };
        process.kill();
        let cluster = self.clone();
        self.spawn_after(down_ms.into(), async move {
            cluster.start_server(server);
            cluster.recorder.record_event(HistoryEvent::Restarted { server });
        });
    }

    fn spawn_detached(&self, ms: u64, task: BoxFuture<'static, ()>) {
        self.spawn_after(ms, task);
    }
}

#[async_trait]
impl Cluster for SimCluster {
    fn spawn(&self, task: BoxFuture<'static, ()>) -> BoxFuture<'static, ()> {
        Box::pin(self.external_node.spawn(task).map(drop))
    }

    async fn sleep(&self, duration: Duration) {
        sleep(duration).await;
    }

    async fn send_attempt(
        &self,
        invocation: &Arc<Invocation>,
        server: usize,
        fault: Option<RequestFault>,
    ) -> Option<Arc<DeliveryResponse>> {
        let (response_slot, plan) = (OneshotSlot::new(), DeliveryPlan::new(fault.and_then(RequestFault::as_network)));
        if let Some(fault) = fault.filter(|fault| fault.is_client_side()) {
            self.recorder.record_event(HistoryEvent::RequestFault {
                server: server % self.machines.len(),
                client: invocation.client,
                fault,
            });
        }
        if let Some(delay) = plan.request_delay {
            self.send_request_after(delay, invocation, server, fault, &response_slot);
        }
        if let Some(delay) = plan.duplicate_delay {
            self.send_request_after(delay, invocation, server + 1, None, &response_slot);
        }
        let timeout = plan.client_timeout.unwrap_or(REQUEST_TIMEOUT + invocation.wait_duration());
        response_slot.wait_with_timeout(timeout).await.cloned()
    }

    async fn inject_fault(&self, fault: NodeFault) {
        if !matches!(fault, NodeFault::ClockJump { .. }) {
            self.recorder.record_event(HistoryEvent::NodeFault(fault));
        }
        match fault {
            NodeFault::Kill { server, ms } => self.kill_server(usize::from(server) % self.machines.len(), ms),
            NodeFault::Partition { server, ms } => self.apply_fault_for(server, ms, |machine| &machine.partitions),
            NodeFault::StoreOutage { server, ms } => self.apply_fault_for(server, ms, |machine| &machine.outages),
            NodeFault::SlowStore { server, ms } => self.apply_fault_for(server, ms, |machine| &machine.slowdowns),
            NodeFault::DeadlineCommit { server, ms, fault } => {
                let machine = self.machines[usize::from(server) % self.machines.len()].clone();
                machine.deadline_faults.lock().push(fault);
                self.spawn_after(ms.min(MAX_DEADLINE_FAULT_MS).into(), async move {
                    let mut faults = machine.deadline_faults.lock();
                    let index = faults.iter().position(|&other| other == fault).expect("`fault` was added above");
                    faults.remove(index);
                });
            }
            NodeFault::ClockJump { seconds } => {
                self.advance_clocks(seconds);
                // Run every server's timers now, so that they race with each other and with the next step.
                for process in (0..self.machines.len()).filter_map(|server| self.get_process(server)) {
                    let arena = process.arena.clone();
                    process.spawn(async move { arena.run_tick().await });
                }
            }
        }
    }

    fn commit_barrier(&self) -> Option<&CommitBarrier> {
        self.barrier.as_deref()
    }

    async fn obtain_access_token(&self, owner: usize) -> Option<Arc<str>> {
        let mut clock = SimClock::without_skew();
        clock.offset_ms = self.machines[0].offset_ms.clone();
        let dependencies = Dependencies { clock: Arc::new(clock), ..self.fixtures.setup.clone() };
        Some(oauth_flow::obtain_access_token(&dependencies, self.fixtures.owners[owner].id).await)
    }

    async fn revoke_token(&self, token: &Arc<str>) {
        for (attempt_index, server) in (0..self.machines.len()).cycle().take(1_000).enumerate() {
            let (result_slot, token) = (OneshotSlot::new(), token.clone());
            if let Some(process) = self.get_process(server) {
                let result_slot = result_slot.clone();
                process.clone().spawn(async move {
                    result_slot.set_value(process.endpoint.revoke_token(&token, attempt_index == 0).await)
                });
            }
            if result_slot.wait_with_timeout(REQUEST_TIMEOUT).await == Some(&true) {
                return;
            }
        }
        self.recorder.record_event(HistoryEvent::FatalError("no server confirmed a token revocation".into()));
    }
}

impl Deref for SimCluster {
    type Target = ClusterState;

    fn deref(&self) -> &ClusterState {
        &self.0
    }
}

impl<T> OneshotSlot<T> {
    fn new() -> Arc<Self> {
        Arc::new(Self(OnceLock::new(), Notify::new()))
    }

    fn set_value(&self, response: T) {
        _ = self.0.set(response);
        self.1.notify_one();
    }

    async fn wait_with_timeout(&self, timeout: Duration) -> Option<&T> {
        select(pin!(self.1.notified()), pin!(sleep(timeout))).await;
        self.0.get()
    }
}
