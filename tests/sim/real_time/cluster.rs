//! A `Cluster` that sends the simulated clients' calls to real servers, through the harness's proxy.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use redeal::client::build_http_client;
use redeal::harness::fault::{NetworkFault, UnsupportedFault};
use redeal::harness::proxy::{
    FaultInjector, HttpUpstream, Interceptor, ProxyMessage, ProxyReply, TransportFailure, Upstream, buffer_response,
    serve_http,
};
use redeal::sim::{Cluster, DeliveryResponse, HistoryEvent, HistoryRecorder, Invocation, NodeFault, RequestFault};
use tokio::net::TcpListener;
use tokio::time::sleep;
use tokio_util::task::TaskTracker;

const DIRECTIVE_HEADER: &str = "x-directive-id";

/// The proxy that all runs share. It responds with the id of the delivery whose response reached the client.
pub struct RealTimeProxy {
    pub injector: FaultInjector,
    endpoint: HttpUpstream,
    servers: Vec<HttpUpstream>,
    directives: Mutex<BTreeMap<u64, RequestDirective>>,
    next_directive_id: AtomicU64,
}

/// The fault and target server for one request, and the run whose history records it.
#[derive(Clone)]
pub struct RequestDirective {
    cluster: ProxyCluster,
    invocation: Arc<Invocation>,
    server: usize,
    fault: Option<NetworkFault>,
}

/// One run's client of the proxy.
#[derive(Clone)]
pub struct ProxyCluster {
    pub proxy: Arc<RealTimeProxy>,
    pub recorder: Arc<HistoryRecorder>,
    pub in_flight_deliveries: TaskTracker,
}

impl RealTimeProxy {
    pub async fn start(servers: impl Iterator<Item = SocketAddr>) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Arc::new(Self {
            injector: FaultInjector::default(),
            endpoint: connect_to(listener.local_addr().unwrap()),
            servers: servers.map(connect_to).collect(),
            directives: Mutex::default(),
            next_directive_id: 0.into(),
        });
        tokio::spawn(serve_http(listener, proxy.clone()));
        proxy
    }
}

impl Interceptor for RealTimeProxy {
    type Arrival = (RequestDirective, ProxyMessage);

    fn record_arrival(&self, message: ProxyMessage) -> Self::Arrival {
        let directive_id = message.headers()[DIRECTIVE_HEADER].to_str().unwrap().parse().unwrap();
        (self.directives.lock().remove(&directive_id).unwrap(), message)
    }

    async fn handle_message(self: &Arc<Self>, (directive, message): &Self::Arrival) -> ProxyReply {
        let create_delivery = |copy_index| {
            let directive = RequestDirective { server: directive.server + copy_index, ..directive.clone() };
            directive.cluster.in_flight_deliveries.clone().track_future(directive.deliver_message(message.clone()))
        };
        let delivery = self.injector.deliver_request(directive.fault, create_delivery).await;
        delivery.map(|delivery| delivery.to_string().into_response()).ok_or(TransportFailure::Disconnection)
    }
}

impl RequestDirective {
    /// Returns the delivery's id if the server responded.
    async fn deliver_message(self, message: ProxyMessage) -> Option<usize> {
        let ProxyCluster { proxy, recorder, .. } = &self.cluster;
        let server = self.server % proxy.servers.len();
        let delivery = recorder.record_arrival(&self.invocation, server);
        let response = send_request(&proxy.servers[server], message).await.ok()?;
        match self.invocation.decode_http_response(response.status(), response.body()) {
            Ok(tool_response) => _ = recorder.record_response(delivery, tool_response),
            Err(_) if response.status() == http::StatusCode::SERVICE_UNAVAILABLE => return None,
            Err(error) => {
                _ = recorder
                    .record_event(HistoryEvent::FatalError(format!("{} got no tool result: {error}", self.invocation)))
            }
        }
        Some(delivery)
    }
}

#[async_trait]
impl Cluster for ProxyCluster {
    fn spawn(&self, task: BoxFuture<'static, ()>) -> BoxFuture<'static, ()> {
        Box::pin(tokio::spawn(task).map(Result::unwrap))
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
        let fault = fault.map(|fault| fault.as_network().unwrap_or_else(|| reject_fault(fault)));
        let (proxy, directive_id) = (&self.proxy, self.proxy.next_directive_id.fetch_add(1, Relaxed));
        let directive = RequestDirective { cluster: self.clone(), invocation: invocation.clone(), server, fault };
        proxy.directives.lock().insert(directive_id, directive);
        let mut request = invocation.to_http(proxy.endpoint.origin.authority()).map(Bytes::from);
        request.headers_mut().insert(DIRECTIVE_HEADER, directive_id.into());
        let response = send_request(&proxy.endpoint, request).await.ok()?;
        let delivery: usize = str::from_utf8(response.body()).unwrap().parse().unwrap();
        self.recorder.lock_history().deliveries[delivery].response.clone()
    }

    async fn inject_fault(&self, fault: NodeFault) {
        reject_fault(fault);
    }

    async fn revoke_token(&self, token: &Arc<str>) {
        for server in self.proxy.servers.iter().cycle() {
            let form = http::Request::post("/oauth/revoke").header("content-type", "application/x-www-form-urlencoded");
            let request = form.body(format!("token={token}").into()).unwrap();
            if send_request(server, request).await.is_ok_and(|response| response.status().is_success()) {
                return;
            }
            sleep(Duration::from_millis(100)).await;
        }
    }
}

fn reject_fault(fault: impl std::fmt::Debug) -> ! {
    panic!("{}", UnsupportedFault::new("the proxy", fault))
}

fn connect_to(address: SocketAddr) -> HttpUpstream {
    let origin = format!("http://{address}").parse().unwrap();
    HttpUpstream { client: build_http_client(&origin).unwrap(), origin }
}

async fn send_request(upstream: &HttpUpstream, request: ProxyMessage) -> io::Result<Response<Bytes>> {
    buffer_response(upstream.send_message(request).await?).await
}
