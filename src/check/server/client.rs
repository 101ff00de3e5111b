//! One client's connection to a server, in a protocol revision with or without a handshake.
//!
//! It works on raw messages, since two clients must be able to use the same request ids.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, bail, ensure};
use http::HeaderMap;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::tools::ToolInfo;
use super::transport::{ClientTransport, ServerChannel};
use crate::check::reply::ToolReply;
use crate::harness::proxy::{REVISION_HEADER, SESSION_HEADER, build_mirrored_headers};

const HANDSHAKE_REVISION: &str = "2025-11-25";
const STATELESS_REVISION: &str = "2026-07-28";
const MAX_TOOLS: usize = 1_000;

/// Why a request has no response.
#[derive(Debug, Clone, thiserror::Error)]
pub enum CallError {
    #[error("no response in {} s", .0.as_secs())]
    Timeout(std::time::Duration),
    #[error("no response: {0}")]
    Closed(String),
    #[error("the client stopped waiting")]
    Abandoned,
}

pub struct McpClient {
    /// The server's `name` and `version`, if it gave them.
    pub(super) server_info: Value,
    pub next_request_id: AtomicU64,
    transport: ClientTransport,
    is_stateless: bool,
    listener_task: Option<AbortOnDropHandle<()>>,
}

impl McpClient {
    pub(super) fn new(transport: ClientTransport, is_stateless: bool, first_request_id: u64) -> Self {
        let next_request_id = first_request_id.into();
        Self { server_info: Value::Null, next_request_id, transport, is_stateless, listener_task: None }
    }

    /// Connects to a Streamable HTTP endpoint that has no TLS.
    pub async fn connect_to_url(url: Url, headers: HeaderMap) -> Result<Self> {
        let endpoint = Arc::new(ServerChannel::from_url(url)?);
        Self::connect(ClientTransport { endpoint, headers, invalid_frame: Arc::default() }).await
    }

    /// Uses the handshake, unless the server rejects it.
    pub(super) async fn connect(transport: ClientTransport) -> Result<Self> {
        let is_stdio = matches!(*transport.endpoint, ServerChannel::Stdio(_));
        let mut client = Self::new(transport, false, 1);
        if is_stdio {
            client.start_listener().await;
        }

        let (headers, handshake) =
            client.exchange_messages(0, "initialize", Self::build_handshake(), &Value::Null).await?;
        if let Some(revision) = handshake["result"]["protocolVersion"].as_str() {
            client.server_info = handshake["result"]["serverInfo"].clone();
            client.transport.headers.insert(REVISION_HEADER, revision.try_into()?);
            client.transport.headers.extend(headers.get(SESSION_HEADER).map(|id| (SESSION_HEADER, id.clone())));
            client.send_notification("notifications/initialized", json!({})).await;
            if !is_stdio {
                client.start_listener().await;
            }
            return Ok(client);
        }
        client.is_stateless = true;
        client.transport.headers.insert(REVISION_HEADER, STATELESS_REVISION.try_into()?);
        match client.send_request("server/discover", json!({})).await {
            Ok(result) => {
                let server_info =
                    result.get("serverInfo").unwrap_or(&result["_meta"]["io.modelcontextprotocol/serverInfo"]);
                client.server_info = server_info.clone();
                Ok(client)
            }
            Err(error) => bail!("`initialize` failed with {}, and {error}", handshake["error"]["message"]),
        }
    }

    pub fn take_request_id(&self) -> u64 {
        self.next_request_id.fetch_add(1, Relaxed)
    }

    /// Returns the `params` of `initialize`, for a client with no capabilities.
    pub fn build_handshake() -> Value {
        json!({"protocolVersion": HANDSHAKE_REVISION, "capabilities": {}, "clientInfo": describe_client()})
    }

    pub async fn list_tools(&self) -> Result<Vec<ToolInfo>> {
        let (mut tools, mut names, mut cursors, mut params) = (Vec::new(), BTreeSet::new(), BTreeSet::new(), json!({}));
        loop {
            let page = self.send_request("tools/list", params).await?;
            let listed = Vec::<ToolInfo>::deserialize(&page["tools"]).context("`tools` is not a list of tools")?;
            tools.extend(listed.into_iter().filter(|tool| names.insert(tool.name.clone())));
            ensure!(tools.len() <= MAX_TOOLS, "it has more than {MAX_TOOLS} tools");
            let Some(cursor) = page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) else {
                return Ok(tools);
            };
            ensure!(cursors.insert(cursor.to_owned()), "`tools/list` returned the same `nextCursor` twice");
            ensure!(cursors.len() <= MAX_TOOLS, "`tools/list` has more than {MAX_TOOLS} pages");
            params = json!({"cursor": cursor});
        }
    }

    /// Returns the request's result.
    async fn send_request(&self, method: &str, params: Value) -> Result<Value> {
        let (_, mut response) = self.exchange_messages(self.take_request_id(), method, params, &Value::Null).await?;
        match response.get_mut("result") {
            Some(result) => Ok(result.take()),
            None => bail!("`{method}` failed with {}", response["error"]["message"]),
        }
    }

    pub async fn call_tool(&self, id: u64, tool: &ToolInfo, arguments: &Value) -> Result<ToolReply, CallError> {
        let params = json!({"name": tool.name, "arguments": arguments});
        let (_, response) = self.exchange_messages(id, "tools/call", params, &tool.input_schema).await?;
        Ok(ToolReply::from_response(&response))
    }

    /// Over stateless HTTP, closing the request's connection is its cancellation.
    pub async fn cancel_request(&self, id: u64) {
        if !self.is_stateless || matches!(*self.transport.endpoint, ServerChannel::Stdio(_)) {
            self.send_notification("notifications/cancelled", json!({"requestId": id})).await;
        }
    }

    async fn send_notification(&self, method: &str, params: Value) {
        let message = json!({"jsonrpc": "2.0", "method": method, "params": params});
        _ = self.transport.send_message(Some(&message), HeaderMap::new()).await;
    }

    async fn exchange_messages(
        &self,
        id: u64,
        method: &str,
        mut params: Value,
        input_schema: &Value,
    ) -> Result<(HeaderMap, Value), CallError> {
        if self.is_stateless {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS_REVISION,
                "io.modelcontextprotocol/clientInfo": describe_client(),
                "io.modelcontextprotocol/clientCapabilities": {},
            });
        }
        let to_call_error = |error| CallError::Closed(anyhow::Error::from(error).root_cause().to_string());
        let message = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        let headers = build_mirrored_headers(&message, input_schema);
        let stream = self.transport.send_message(Some(&message), headers).await.map_err(to_call_error)?;
        let response_headers = stream.headers().clone();
        let response = self.transport.read_response(stream).await.map_err(to_call_error)?;
        Ok((response_headers, response.ok_or_else(|| CallError::Closed("its stream ended".into()))?))
    }

    /// Responds to the requests that the server sends outside any call.
    async fn start_listener(&mut self) {
        let transport = self.transport.clone();
        let mut listener = Box::pin(async move {
            let Ok(stream) = transport.send_message(None, HeaderMap::new()).await else { return };
            _ = transport.serve_requests(stream).await;
        });
        // The first poll subscribes to a stdio server's output, before any line can arrive.
        if futures::poll!(&mut listener).is_pending() {
            self.listener_task = Some(AbortOnDropHandle::new(tokio::spawn(listener)));
        }
    }
}

fn describe_client() -> Value {
    json!({"name": "redeal", "version": env!("CARGO_PKG_VERSION")})
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, duplex, split};

    use super::*;
    use crate::harness::proxy::StdioUpstream;

    #[tokio::test]
    async fn request_that_follows_the_response_to_a_cancelled_call_gets_a_response() {
        let (client_pipe, mut server_pipe) = duplex(1_024);
        let (output, input) = split(client_pipe);
        let endpoint = Arc::new(ServerChannel::Stdio(StdioUpstream::new(input, output)));
        let transport = ClientTransport { endpoint, headers: HeaderMap::new(), invalid_frame: Arc::default() };
        let mut client = McpClient::new(transport, false, 1);
        client.start_listener().await;

        let late_response = json!({"jsonrpc": "2.0", "id": 1, "result": {}});
        let request = json!({"jsonrpc": "2.0", "id": 7, "method": "ping"});
        server_pipe.write_all(format!("{late_response}\n{request}\n").as_bytes()).await.unwrap();
        let mut lines = BufReader::new(server_pipe).lines();
        let line = tokio::time::timeout(Duration::from_secs(20), lines.next_line()).await.unwrap().unwrap().unwrap();
        assert_eq!(line.parse::<Value>().unwrap(), json!({"jsonrpc": "2.0", "id": 7, "result": {}}));
    }
}
