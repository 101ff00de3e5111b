//! The simulated clients. They turn a schedule's steps into calls, and retry with the same idempotency key.
//!
//! This module does not depend on madsim. A [`Cluster`] transports the calls, so the same clients also run against real
//! servers.
//!
//! No decision in this module may depend on a card: `no_leak` requires the clients to behave identically on every deal.

mod argument_edits;
mod client_state;
mod fixture;
mod request_builder;
mod request_mutation;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::{BoxFuture, join_all};
use parking_lot::Mutex;

pub use fixture::{OwnerFixture, OwnerFixtures};

use self::client_state::ClientState;
use self::request_builder::{BuildResult, RequestBuilder};
use super::barrier::CommitBarrier;
use super::fault::{NodeFault, RequestFault};
use super::history::{Annotation, CallId, Delivery, DeliveryResponse, HistoryEvent, HistoryRecorder};
use super::invocation::{Invocation, InvocationKind};
use super::schedule::{
    AGENTS_PER_OWNER, AdminOperation, ClientCall, ClientId, MAX_OWNERS, Operation, RequestDefect, ScheduleStep,
    StepKind, Transport,
};
use crate::auth::oauth::MAX_GRANTS;
use crate::client::wire;
use crate::error::{ErrorCode, Recovery};
use crate::harness::fault::UnsupportedFault;
use crate::ids::TableId;

/// How many times a request is sent after the workload before the lack of a response counts as a hang.
const MAX_FINAL_ATTEMPTS: usize = 20;

pub(super) const FORGED_TOKEN: &str = "rdl_forged";

/// The servers, and the network between them and the clients.
#[async_trait]
pub trait Cluster: Send + Sync {
    /// Spawns `task`, and returns a future that waits for it.
    fn spawn(&self, task: BoxFuture<'static, ()>) -> BoxFuture<'static, ()>;

    async fn sleep(&self, duration: Duration);

    /// Sends one attempt, and records each resulting delivery in the history. `server` is taken modulo the server
    /// count.
    async fn send_attempt(
        &self,
        invocation: &Arc<Invocation>,
        server: usize,
        fault: Option<RequestFault>,
    ) -> Option<Arc<DeliveryResponse>>;

    async fn inject_fault(&self, fault: NodeFault);

    /// The barrier in front of the servers' stores, or `None` if the cluster cannot force a race.
    fn commit_barrier(&self) -> Option<&CommitBarrier> {
        None
    }

    /// Returns a new OAuth access token of `owner`, or `None` if the cluster cannot issue one.
    async fn obtain_access_token(&self, _owner: usize) -> Option<Arc<str>> {
        None
    }

    /// Returns when the revocation of `token` is confirmed.
    async fn revoke_token(&self, token: &Arc<str>);
}

pub struct WorkloadRunner {
    cluster: Arc<dyn Cluster>,
    recorder: Arc<HistoryRecorder>,
    fixtures: Arc<OwnerFixtures>,
    state: Mutex<ClientState>,
}

impl WorkloadRunner {
    pub fn new(cluster: Arc<dyn Cluster>, recorder: Arc<HistoryRecorder>, fixtures: Arc<OwnerFixtures>) -> Arc<Self> {
        Arc::new(Self { cluster, recorder, state: Mutex::new(ClientState::new(&fixtures)), fixtures })
    }

    /// Runs `steps` in order, and returns when every client is idle.
    pub async fn run_workload(self: &Arc<Self>, steps: &[ScheduleStep]) {
        let mut running_calls: BTreeMap<usize, BoxFuture<'static, ()>> = BTreeMap::new();
        for (step_index, step) in steps.iter().enumerate() {
            match step.after_ms {
                Some(0) => {}
                Some(ms) => self.cluster.sleep(Duration::from_millis(ms.into())).await,
                None => wait_for_calls(&mut running_calls).await,
            }
            match &step.kind {
                StepKind::Call(call) => {
                    if let Some(previous_call) = running_calls.remove(&call.client.index()) {
                        previous_call.await;
                    }
                    let (runner, client, call) = (self.clone(), call.client, call.clone());
                    running_calls.insert(
                        client.index(),
                        self.cluster.spawn(Box::pin(async move {
                            runner.run_call(CallId { step_index, position: 0 }, &call).await
                        })),
                    );
                }
                StepKind::Race(calls) => {
                    for previous_call in
                        calls.iter().filter_map(|call| running_calls.remove(&call.client.index())).collect::<Vec<_>>()
                    {
                        previous_call.await;
                    }
                    self.run_race(step_index, calls).await;
                }
                StepKind::Admin { owner, operation } => {
                    self.run_admin_operation(usize::from(owner % MAX_OWNERS), *operation).await
                }
                StepKind::Fault(fault) => self.cluster.inject_fault(*fault).await,
            }
        }
        wait_for_calls(&mut running_calls).await;
    }

    /// Resends each mutation with an indeterminate outcome until it gets a definite response. Call it after faults have
    /// stopped and no request is in flight.
    pub async fn resolve_indeterminate_mutations(&self) {
        let indeterminate = find_indeterminate_mutations(&self.recorder.lock_history().deliveries);
        self.recorder.record_event(HistoryEvent::FaultsHealed { indeterminate_count: indeterminate.len() });
        for original in indeterminate {
            let invocation =
                self.create_invocation(original.client, original.kind.clone(), original.body.clone(), None);
            self.retry_until_definite(&invocation).await;
        }
    }

    /// Lists each owner's agents, and reads each table as the owner that created it.
    pub async fn read_final_views(&self) {
        let tables: Vec<_> = self
            .state
            .lock()
            .tables()
            .map(|table| (table.creator, request_builder::build_read_request(table.id, 0)))
            .collect();
        for (owner, request) in (0..self.fixtures.owners.len())
            .map(|owner| (owner, request_builder::build_get_agent_request(None)))
            .chain(tables)
        {
            let body = wire::encode_request(1, &request);
            self.retry_until_definite(&self.create_invocation(
                ClientId::new(owner, 0),
                InvocationKind::Tool(request),
                body,
                None,
            ))
            .await;
        }
    }

    async fn run_call(&self, id: CallId, call: &ClientCall) {
        if let Some(invocation) = self.prepare_call(id, call).await {
            self.send_with_retries(call, &invocation).await;
        }
    }

    /// Builds every request before it sends the first, so that all are based on the same versions.
    async fn run_race(&self, step_index: usize, calls: &[ClientCall]) {
        let barrier = self.cluster.commit_barrier();
        let barrier = barrier.unwrap_or_else(|| panic!("{}", UnsupportedFault::new("this cluster", "a race")));
        let mut racers = Vec::new();
        for (position, call) in calls.iter().enumerate() {
            racers.extend(
                self.prepare_call(CallId { step_index, position }, call).await.map(|invocation| (call, invocation)),
            );
        }
        barrier.start_race(racers.iter().filter_map(|(_, invocation)| {
            Some((self.fixtures.owners[invocation.owner()].id, invocation.key()?.to_owned()))
        }));
        join_all(racers.iter().map(|(call, invocation)| self.send_with_retries(call, invocation))).await;
        if !barrier.end_race() && racers.len() == calls.len() {
            let reason = "fewer than two of its calls reached a commit together, so they did not race";
            self.recorder.record_annotation(Annotation::StepSkipped { step_index, reason });
        }
    }

    /// Returns `None`, and records a skipped step, if `call` has no target.
    async fn prepare_call(&self, id: CallId, call: &ClientCall) -> Option<Arc<Invocation>> {
        let build_request = || RequestBuilder::new(&self.fixtures, &mut self.state.lock(), call).build();
        let mut build_result = build_request();
        if let Some(BuildResult::ReadFirst(table)) = build_result {
            self.read_table(call, table).await;
            build_result = build_request();
        }
        let Some(BuildResult::Ready { kind, body, label }) = build_result else {
            let reason = match (build_result, call.operation) {
                (Some(_), _) => "its client could not read the table's current version",
                (None, Operation::Play { .. }) => "its owner has no table at which it can act",
                (None, _) => "no table, agent or earlier request matches its selector",
            };
            self.recorder.record_annotation(Annotation::StepSkipped { step_index: id.step_index, reason });
            return None;
        };
        let invocation = self.create_invocation(call.client, kind, body, call.defect);
        self.state.lock().record_invocation(&invocation, label);
        self.recorder.lock_history().calls.push((id, invocation.id));
        Some(invocation)
    }

    /// The last attempt has no request fault. If it fails too, `resolve_indeterminate_mutations` resends the request.
    async fn send_with_retries(&self, call: &ClientCall, invocation: &Arc<Invocation>) {
        for attempt in 0..=call.faults.len() {
            let server = usize::from(call.server) + attempt;
            let response = self.send_attempt(invocation, server, call.faults.get(attempt).copied()).await;
            if response.is_some_and(|response| !should_retry(&response)) {
                return;
            }
        }
    }

    async fn read_table(&self, call: &ClientCall, table: TableId) {
        let request = request_builder::build_read_request(table, 0);
        let body = wire::encode_request(1, &request);
        self.send_attempt(
            &self.create_invocation(call.client, InvocationKind::Tool(request), body, None),
            call.server.into(),
            None,
        )
        .await;
    }

    async fn retry_until_definite(&self, invocation: &Arc<Invocation>) {
        for attempt in 0..MAX_FINAL_ATTEMPTS {
            match self.send_attempt(invocation, invocation.id + attempt, None).await {
                Some(response) if !should_retry(&response) => return,
                _ => self.cluster.sleep(Duration::from_secs(1)).await,
            }
        }
        self.recorder.record_event(HistoryEvent::FatalError(format!(
            "{invocation} got no definite response in {MAX_FINAL_ATTEMPTS} attempts after the workload"
        )));
    }

    async fn send_attempt(
        &self,
        invocation: &Arc<Invocation>,
        server: usize,
        fault: Option<RequestFault>,
    ) -> Option<Arc<DeliveryResponse>> {
        let operation = self.recorder.record_attempt(invocation);
        let response = self.cluster.send_attempt(invocation, server, fault).await;
        self.recorder.record_completion(operation, response.clone());
        let Some(response) = response else {
            self.recorder.record_event(HistoryEvent::TimedOut { invocation: invocation.clone() });
            return None;
        };
        self.state.lock().record_response(invocation, &response);
        if invocation.key().is_some() && response.parsed.table().is_some() && is_seat_request(invocation) {
            self.recorder
                .record_event(HistoryEvent::VersionsRead(self.fixtures.read_versions(invocation.owner()).await));
        }
        Some(response)
    }

    async fn run_admin_operation(&self, owner: usize, operation: AdminOperation) {
        self.recorder.record_event(HistoryEvent::AdminStarted { owner, operation });
        match operation {
            AdminOperation::Disable { agent } => self.set_agent_enabled(owner, agent, false).await,
            AdminOperation::Enable { agent } => self.set_agent_enabled(owner, agent, true).await,
            AdminOperation::ReplaceToken => self.replace_token(owner).await,
            AdminOperation::ApproveClient => self.approve_client(owner).await,
        }
    }

    async fn replace_token(&self, owner: usize) {
        let new_token = self.fixtures.issue_token(owner).await;
        let token = self.state.lock().replace_token(owner, new_token);
        self.cluster.revoke_token(&token).await;
        self.recorder.record_event(HistoryEvent::Revoked { owner, token });
    }

    /// Does nothing at the limit on grants, since the checks do not model their eviction.
    async fn approve_client(&self, owner: usize) {
        let grant_count = self.state.lock().access_tokens_mut(owner).len();
        if grant_count < MAX_GRANTS
            && let Some(token) = self.cluster.obtain_access_token(owner).await
        {
            self.state.lock().access_tokens_mut(owner).push(token.clone());
            self.recorder.record_event(HistoryEvent::AccessTokenIssued { owner, token });
        }
    }

    async fn set_agent_enabled(&self, owner: usize, agent: u8, enabled: bool) {
        let agent = usize::from(agent % AGENTS_PER_OWNER);
        if !enabled {
            self.fixtures.set_enabled(owner, agent, false).await;
        }
        self.recorder.record_event(HistoryEvent::AgentToggled {
            agent,
            enabled,
            version_snapshot: self.fixtures.read_versions(owner).await,
        });
        if enabled {
            self.fixtures.set_enabled(owner, agent, true).await;
            self.recorder.record_event(HistoryEvent::AgentEnabled { owner, agent });
        }
    }

    fn create_invocation(
        &self,
        client: ClientId,
        kind: InvocationKind,
        body: String,
        defect: Option<RequestDefect>,
    ) -> Arc<Invocation> {
        let mut state = self.state.lock();
        let id = state.next_invocation_id();
        let kind = match kind {
            InvocationKind::Spectate(page) if self.fixtures.settings.transport == Transport::Http => {
                InvocationKind::Spectate(page.into_http_page(id))
            }
            kind => kind,
        };
        Arc::new(Invocation { id, client, kind, token: state.get_token(client.owner(), defect), body })
    }
}

async fn wait_for_calls(running_calls: &mut BTreeMap<usize, BoxFuture<'static, ()>>) {
    while let Some((_, task)) = running_calls.pop_first() {
        task.await;
    }
}

fn should_retry(response: &DeliveryResponse) -> bool {
    response.parsed.error().map(ErrorCode::recovery) == Some(Recovery::RetrySameRequest)
}

fn is_seat_request(invocation: &Invocation) -> bool {
    invocation
        .request()
        .is_some_and(|request| super::request_fields::RequestFields::from_request(request).agent.is_some())
}

/// Returns the mutations that have an indeterminate delivery and no definite response.
fn find_indeterminate_mutations(deliveries: &[Delivery]) -> Vec<Arc<Invocation>> {
    let mut indeterminate = BTreeMap::new();
    for delivery in
        deliveries.iter().filter(|delivery| delivery.invocation.key().is_some() && delivery.is_indeterminate())
    {
        indeterminate.insert(delivery.invocation.id, delivery.invocation.clone());
    }
    for delivery in deliveries.iter().filter(|delivery| delivery.is_definite()) {
        indeterminate.remove(&delivery.invocation.id);
    }
    indeterminate.into_values().collect()
}
