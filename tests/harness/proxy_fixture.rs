//! A counter server on each transport, behind a proxy on each transport.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::response::IntoResponse;
use futures::future::BoxFuture;
use futures::{FutureExt, SinkExt, StreamExt};
use http::header::CONTENT_TYPE;
use parking_lot::Mutex;
use redeal::client::build_http_client;
use redeal::harness::fault::NetworkFault;
use redeal::harness::proxy::*;
use serde_json::{Value, json};
use tokio::io::{DuplexStream, duplex};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::codec::{Framed, LinesCodec};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ServerKind {
    HttpJson,
    HttpEvents,
    Stdio,
}

pub const SERVER_KINDS: [ServerKind; 3] = [ServerKind::HttpJson, ServerKind::HttpEvents, ServerKind::Stdio];

/// Counts requests, and responds to each with the new count. The method `slow` responds after 300 ms.
#[derive(Clone, Default)]
pub struct CounterServer {
    pub frames: watch::Sender<Vec<String>>,
}

impl CounterServer {
    /// Returns a progress notification, if the request has a token, and then the response.
    async fn handle_frame(self, frame: String) -> Vec<String> {
        let request: Value = serde_json::from_str(&frame).unwrap();
        let mut count = 0;
        self.frames.send_modify(|frames| {
            frames.push(frame);
            count = frames.len();
        });
        if request["method"] == "slow" {
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
        let progress = request.pointer("/params/_meta/progressToken");
        let progress =
            progress.map(|token| json!({"method": "notifications/progress", "params": {"progressToken": token}}));
        let response = request.get("id").map(|id| json!({"id": id, "result": count}));
        progress.into_iter().chain(response).map(|frame| frame.to_string()).collect()
    }

    async fn serve_http(self, kind: ServerKind) -> HttpUpstream {
        let handler = move |body: String| async move {
            let mut frames = self.handle_frame(body).await;
            if kind == ServerKind::HttpJson {
                return frames.pop().unwrap_or_default().into_response();
            }
            let events =
                String::from_iter(frames.iter().map(|frame| format!("event: message\r\ndata: {frame}\r\n\r\n")));
            ([(CONTENT_TYPE, "text/event-stream")], events).into_response()
        };
        let (listener, upstream) = bind_listener().await;
        tokio::spawn(axum::serve(listener, Router::new().route("/mcp", axum::routing::post(handler))).into_future());
        upstream
    }

    fn serve_stdio(self) -> StdioUpstream {
        let (client_end, server_end) = duplex(1 << 16);
        tokio::spawn(async move {
            let mut lines = Framed::new(server_end, LinesCodec::new());
            while let Some(Ok(line)) = lines.next().await {
                for frame in self.clone().handle_frame(line).await {
                    _ = lines.send(frame).await;
                }
            }
        });
        let (output, input) = tokio::io::split(client_end);
        StdioUpstream::new(input, output)
    }
}

pub enum AnyUpstream {
    Http(HttpUpstream),
    Stdio(StdioUpstream),
}

impl Upstream for AnyUpstream {
    async fn send_message(&self, message: ProxyMessage) -> std::io::Result<axum::response::Response> {
        match self {
            Self::Http(upstream) => upstream.send_message(message).await,
            Self::Stdio(upstream) => upstream.send_message(message).await,
        }
    }
}

/// Injects one scripted fault into each POST, in order.
pub struct ScriptedInterceptor {
    pub server: CounterServer,
    pub injector: FaultInjector,
    upstream: Arc<AnyUpstream>,
    faults: Mutex<VecDeque<NetworkFault>>,
    failure: TransportFailure,
}

impl ScriptedInterceptor {
    /// The client sees `failure` in place of each lost response.
    pub async fn new(kind: ServerKind, faults: &[NetworkFault], failure: TransportFailure) -> Arc<Self> {
        let server = CounterServer::default();
        let upstream = match kind {
            ServerKind::Stdio => AnyUpstream::Stdio(server.clone().serve_stdio()),
            _ => AnyUpstream::Http(server.clone().serve_http(kind).await),
        };
        let faults = Mutex::new(faults.iter().copied().collect());
        Arc::new(Self { server, injector: FaultInjector::default(), upstream: upstream.into(), faults, failure })
    }

    /// Returns a function that posts a payload to this proxy, and returns the status and frames of the response.
    pub async fn connect_http(self: &Arc<Self>) -> impl Fn(String) -> BoxFuture<'static, HttpExchange> {
        let (listener, proxy) = bind_listener().await;
        tokio::spawn(serve_http(listener, self.clone()));
        let proxy = Arc::new(proxy);
        move |payload| {
            let (proxy, request) = (proxy.clone(), http::Request::post("/mcp").body(payload.into()).unwrap());
            async move {
                let response = proxy.send_message(request).await.ok()?;
                let status = response.status().as_u16();
                let frames = read_frames(response).map(|frame| Some(String::from_utf8(frame.ok()?.into()).unwrap()));
                Some((status, frames.collect::<Vec<_>>().await.into_iter().collect::<Option<_>>()?))
            }
            .boxed()
        }
    }

    pub fn connect_stdio(self: &Arc<Self>) -> (Framed<DuplexStream, LinesCodec>, JoinHandle<anyhow::Result<()>>) {
        let (client_end, proxy_end) = duplex(1 << 16);
        let ((input, output), (head, ())) =
            (tokio::io::split(proxy_end), http::Request::post("/mcp").body(()).unwrap().into_parts());
        (Framed::new(client_end, LinesCodec::new()), tokio::spawn(serve_stdio(input, output, head, self.clone())))
    }

    pub async fn wait_for_frame_count(&self, frame_count: usize) -> Vec<String> {
        self.server.frames.subscribe().wait_for(|frames| frames.len() >= frame_count).await.unwrap().clone()
    }
}

/// The status and frames of a response, or `None` if the connection was closed.
pub type HttpExchange = Option<(u16, Vec<String>)>;

impl Interceptor for ScriptedInterceptor {
    type Arrival = (ProxyMessage, Option<NetworkFault>);

    const MAX_PAYLOAD_BYTES: usize = 1_000;

    fn record_arrival(&self, message: ProxyMessage) -> Self::Arrival {
        let fault = (message.method() == http::Method::POST).then(|| self.faults.lock().pop_front()).flatten();
        (message, fault)
    }

    async fn handle_message(self: &Arc<Self>, (message, fault): &Self::Arrival) -> ProxyReply {
        self.injector.forward_message(&self.upstream, message.clone(), *fault).await.ok_or(self.failure)
    }
}

async fn bind_listener() -> (TcpListener, HttpUpstream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
    (listener, HttpUpstream { client: build_http_client(&origin).unwrap(), origin })
}
