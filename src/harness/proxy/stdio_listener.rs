//! The proxy's stdio listener, to which a client writes one JSON-RPC payload per line.

use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, SinkExt, StreamExt};
use http::Method;
use http::request::Parts;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Mutex;
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec};

use super::dispatch::{dispatch_payload, encode_http_error};
use super::frame::{FrameHeader, read_frames, to_single_line};
use super::interceptor::{Interceptor, ProxyReply, TransportFailure};
use crate::harness::fault::UnsupportedFault;

type SharedOutput<W> = Mutex<FramedWrite<W, LinesCodec>>;

/// Serves one client, until it has closed `input` and received its replies, or a fault disconnects it.
///
/// Each line becomes a POST with `head`. One GET with `head` subscribes to the server's own messages.
pub async fn serve_stdio<I: Interceptor>(
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
    head: Parts,
    interceptor: Arc<I>,
) -> Result<()> {
    let mut lines = FramedRead::new(input, LinesCodec::new_with_max_length(I::MAX_PAYLOAD_BYTES)).fuse();
    let output = Mutex::new(FramedWrite::new(output, LinesCodec::new()));
    let exchange_payload = |method, payload: Bytes| {
        let mut head = head.clone();
        head.method = method;
        dispatch_payload(&interceptor, head, &payload).then(|reply| write_reply(&output, payload, reply))
    };
    let mut subscription = std::pin::pin!(exchange_payload(Method::GET, Bytes::new()).fuse());
    let mut exchanges = FuturesUnordered::new();
    while !(lines.is_done() && exchanges.is_empty()) {
        let is_connected = tokio::select! {
            line = lines.next(), if !lines.is_done() => {
                exchanges.extend(line.transpose()?.map(|line| exchange_payload(Method::POST, line.into())));
                true
            }
            Some(is_connected) = exchanges.next() => is_connected?,
            is_connected = &mut subscription => is_connected?,
        };
        if !is_connected {
            break;
        }
    }
    Ok(())
}

/// Writes the frames of the `reply` to `payload`, and returns whether the client stays connected.
async fn write_reply(
    output: &SharedOutput<impl AsyncWrite + Unpin>,
    payload: Bytes,
    reply: ProxyReply,
) -> Result<bool> {
    let response = match reply {
        Ok(response) => response,
        Err(TransportFailure::NoResponse) => return Ok(true),
        Err(TransportFailure::Disconnection) => return Ok(false),
        Err(failure @ TransportFailure::GatewayTimeout) => return Err(UnsupportedFault::new("stdio", failure).into()),
    };
    let write_frame = async |frame: Bytes| output.lock().await.send(to_single_line(&frame)).await;
    let status = response.status();
    let mut frames = read_frames(response);
    if status.is_success() {
        while let Some(frame) = frames.next().await {
            let Ok(frame) = frame else { return Ok(false) };
            write_frame(frame).await?;
        }
    } else if let Some(id) = FrameHeader::parse(&payload).request_id() {
        let frame = frames.next().await.and_then(Result::ok);
        let error_frame = frame.filter(|frame| FrameHeader::parse(frame).response_id().is_some());
        write_frame(error_frame.unwrap_or_else(|| encode_http_error(id, status))).await?;
    }
    Ok(true)
}
