//! Carries the agent's requests to one server, and makes up for the differences between their transports.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use axum::response::Response;
use bytes::Bytes;
use futures::{FutureExt, TryStreamExt, future};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::suite::ToolCatalog;
use crate::check::{McpClient, ProxiedServer};
use crate::harness::proxy::{
    FrameHeader, ProxyMessage, Responder, buffer_response, build_mirrored_headers, find_stateless_revision, read_frames,
};

pub(super) struct ServerLink {
    pub server: ProxiedServer,
    pub catalog: Arc<ToolCatalog>,
    /// A stdio server has one session, so each later `initialize` gets the first one's result.
    handshake_result: tokio::sync::Mutex<Option<Value>>,
    /// By the JSON of each request's id.
    cancellations: Mutex<BTreeMap<String, CancellationToken>>,
}

/// A JSON-RPC request of the agent.
pub(super) struct AgentRequest {
    pub message: ProxyMessage,
    pub json: Value,
    cancellation: CancellationToken,
}

impl AgentRequest {
    pub fn is_stateless(&self) -> bool {
        find_stateless_revision(&self.json).is_some()
    }

    /// The name in a `tools/call`.
    pub fn tool_name(&self) -> &str {
        self.json["params"]["name"].as_str().unwrap_or_default()
    }

    /// The arguments of a `tools/call`.
    pub fn arguments(&self) -> &Value {
        static NO_ARGUMENTS: LazyLock<Value> = LazyLock::new(|| json!({}));
        Some(&self.json["params"]["arguments"]).filter(|arguments| !arguments.is_null()).unwrap_or(&NO_ARGUMENTS)
    }

    /// Builds the response to a `tools/call` that no server has produced.
    pub fn build_tool_response(&self, text: &str, is_error: bool) -> Response<Bytes> {
        let mut result = json!({"content": [{"type": "text", "text": text}], "isError": is_error});
        if self.is_stateless() {
            result["resultType"] = "complete".into();
        }
        self.build_response(&result)
    }

    fn build_response(&self, result: &Value) -> Response<Bytes> {
        Response::new(json!({"jsonrpc": "2.0", "id": self.json["id"], "result": result}).to_string().into())
    }
}

impl ServerLink {
    pub fn new(server: ProxiedServer, catalog: Arc<ToolCatalog>) -> Self {
        Self { server, catalog, handshake_result: None.into(), cancellations: Mutex::default() }
    }

    /// Call this on arrival, so that a cancellation cannot overtake its request.
    pub fn register_request(&self, mut message: ProxyMessage, json: Value) -> AgentRequest {
        // An agent on stdio sends no headers, and its bridge does not know the tool's schema.
        if let Some(tool) = json["params"]["name"].as_str().and_then(|name| self.catalog.find_tool(name)) {
            for (name, value) in &build_mirrored_headers(&json, &tool.input_schema) {
                message.headers_mut().entry(name).or_insert_with(|| value.clone());
            }
        }
        let cancellation = CancellationToken::new();
        self.cancellations.lock().insert(json["id"].to_string(), cancellation.clone());
        AgentRequest { message, json, cancellation }
    }

    /// Stops waiting for the response to the request with `id`.
    pub fn cancel_request(&self, id: &Value) {
        self.cancellations.lock().remove(&id.to_string()).iter().for_each(CancellationToken::cancel);
    }

    /// Returns the response to `request`, or `None` if it is cancelled or there is none. The server's earlier messages
    /// go to `responder`.
    pub async fn exchange_messages(
        &self,
        request: &AgentRequest,
        responder: Option<&mut Responder>,
    ) -> Option<Response<Bytes>> {
        if request.json["method"] == "initialize" && self.server.is_stdio() {
            let mut handshake_result = self.handshake_result.lock().await;
            if let Some(result) = &*handshake_result {
                return Some(request.build_response(result));
            }
            let response = self.send_request(request.message.clone(), None).await?;
            *handshake_result = parse_result(&response);
            return Some(response);
        }
        self.ensure_handshake(request).await;
        // Only a stateless request is cancelled by closing its connection.
        let disconnection =
            responder.as_ref().filter(|_| request.is_stateless()).map(|responder| responder.watch_disconnection());
        let disconnection = disconnection.map_or(future::pending().right_future(), FutureExt::left_future);
        tokio::select! {
            biased;
            response = self.send_request(request.message.clone(), responder) => response,
            () = request.cancellation.cancelled() => None,
            () = disconnection => {
                if self.server.is_stdio() {
                    self.send_notification(request, "notifications/cancelled", json!({"requestId": request.json["id"]})).await;
                }
                None
            }
        }
    }

    /// Makes the handshake that `request` needs and lacks. A desktop client made its own with an earlier episode's server.
    pub async fn ensure_handshake(&self, request: &AgentRequest) {
        if !self.server.is_stdio() || request.is_stateless() || request.json["method"] == "ping" {
            return;
        }
        let mut handshake_result = self.handshake_result.lock().await;
        if handshake_result.is_none() {
            let params = McpClient::build_handshake();
            let json = json!({"jsonrpc": "2.0", "id": "redeal", "method": "initialize", "params": params});
            *handshake_result =
                self.send_request(replace_body(request, &json), None).await.as_ref().and_then(parse_result);
            self.send_notification(request, "notifications/initialized", json!({})).await;
        }
    }

    async fn send_notification(&self, request: &AgentRequest, method: &str, params: Value) {
        let json = json!({"jsonrpc": "2.0", "method": method, "params": params});
        _ = self.server.forward_message(replace_body(request, &json)).await;
    }

    async fn send_request(
        &self,
        message: ProxyMessage,
        mut responder: Option<&mut Responder>,
    ) -> Option<Response<Bytes>> {
        let response = self.server.forward_message(message).await.ok()?;
        if !response.status().is_success() {
            return buffer_response(response).await.ok();
        }
        let (head, body) = response.into_parts();
        let mut frames = read_frames(Response::from_parts(head.clone(), body));
        while let Some(frame) = frames.try_next().await.ok()? {
            if FrameHeader::parse(&frame).response_id().is_some() {
                return Some(Response::from_parts(head, frame));
            }
            if let Some(responder) = &mut responder {
                responder.send_frame(&frame).await;
            }
        }
        None
    }
}

fn replace_body(request: &AgentRequest, json: &Value) -> ProxyMessage {
    request.message.clone().map(|_| json.to_string().into())
}

fn parse_result(response: &Response<Bytes>) -> Option<Value> {
    serde_json::from_slice::<Value>(response.body()).ok()?.get_mut("result").map(Value::take)
}
