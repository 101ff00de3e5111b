//! Low-overhead connections, since the load generator shares its machine with the server.
//!
//! A failed call ends the benchmark, because a retry would hide the failure.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use http::header::HOST;
use http::{HeaderMap, Method, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use redeal::arena::{Request, ToolResponse};
use redeal::client::{Connection, TransportError, wire};
use serde::Serialize;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::TcpStream;
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::sync::Mutex;
use url::Url;

use crate::process::build_redeal_command;

fn decode_success(body: &[u8]) -> Result<ToolResponse> {
    let response = wire::decode_response(body)?;
    ensure!(
        !response.is_error && !response.is_stored,
        "expected a success that is not a stored response, found {}",
        response.text
    );
    Ok(response)
}

/// One HTTP/1.1 connection, which is reopened if the server has closed it as idle.
pub struct BenchHttpConnection {
    address: String,
    headers: HeaderMap,
    sender: Mutex<Option<SendRequest<Full<Bytes>>>>,
}

impl BenchHttpConnection {
    pub fn new(url: &Url, token: &str) -> Result<Self> {
        let mut headers = wire::build_headers(token)?;
        headers.insert(HOST, url.authority().parse()?);
        Ok(Self { address: url.authority().into(), headers, sender: Mutex::default() })
    }

    pub async fn call_tool(&self, params: &(impl Serialize + Sync)) -> Result<ToolResponse> {
        decode_success(&self.send_expecting_ok(Method::POST, "/mcp", wire::encode_request(1, params).into()).await?)
    }

    pub async fn get_page(&self, path: &str) -> Result<Bytes> {
        self.send_expecting_ok(Method::GET, path, Bytes::new()).await
    }

    /// Closes the connection, so that the server's idle timeout cannot race with the next request.
    pub async fn close_connection(&self) {
        *self.sender.lock().await = None;
    }

    async fn send_expecting_ok(&self, method: Method, path: &str, body: Bytes) -> Result<Bytes> {
        let (status, body) = self.send_request(method, path, body).await?;
        ensure!(status == StatusCode::OK, "{path} returned status {status}, expected 200");
        Ok(body)
    }

    /// Sends one request and returns its response, whatever the status.
    pub async fn send_request(&self, method: Method, path: &str, body: Bytes) -> Result<(StatusCode, Bytes)> {
        let mut slot = self.sender.lock().await;
        let mut sender = match slot.take().filter(|sender| !sender.is_closed()) {
            Some(sender) => sender,
            None => {
                let stream = TcpStream::connect(&self.address).await?;
                stream.set_nodelay(true)?;
                let (sender, connection) = handshake(TokioIo::new(stream)).await?;
                tokio::spawn(connection);
                sender
            }
        };
        let mut request = http::Request::builder().method(method).uri(path).body(body.into())?;
        *request.headers_mut() = self.headers.clone();
        sender.ready().await?;
        let response = sender.send_request(request).await?;
        let status = response.status();
        let body = response.into_body().collect().await?.to_bytes();
        *slot = Some(sender);
        Ok((status, body))
    }
}

#[async_trait]
impl Connection for BenchHttpConnection {
    async fn call_tool(&self, request: &Request) -> Result<ToolResponse, TransportError> {
        Ok(self.call_tool(request).await.unwrap())
    }
}

/// A connection to a dedicated `redeal stdio` process.
pub struct BenchStdioConnection {
    pipes: Mutex<(ChildStdin, Lines<BufReader<ChildStdout>>)>,
    _child: Child,
}

impl BenchStdioConnection {
    pub async fn spawn_server(database: &str) -> Result<Self> {
        let mut child =
            build_redeal_command(&["stdio"], database).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("stdin and stdout are piped");
        let connection = Self { pipes: Mutex::new((input, BufReader::new(output).lines())), _child: child };
        let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "load", "version": "1"}});
        connection
            .send_message(json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}).to_string())
            .await?;
        let notification = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        connection.pipes.lock().await.0.write_all(format!("{notification}\n").as_bytes()).await?;
        Ok(connection)
    }

    async fn send_message(&self, message: String) -> Result<String> {
        let (input, output) = &mut *self.pipes.lock().await;
        input.write_all((message + "\n").as_bytes()).await?;
        output.next_line().await?.context("the server closed its standard output")
    }
}

#[async_trait]
impl Connection for BenchStdioConnection {
    async fn call_tool(&self, request: &Request) -> Result<ToolResponse, TransportError> {
        Ok(self
            .send_message(wire::encode_request(1, request))
            .await
            .and_then(|line| decode_success(line.as_bytes()))
            .unwrap())
    }
}
