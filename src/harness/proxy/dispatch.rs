//! Passes a client's payload to the interceptor, one message at a time, and joins a batch's responses.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{TryStreamExt, future};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::request::Parts;
use http::{Request, StatusCode};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::frame::{FrameHeader, read_frames};
use super::interceptor::{Interceptor, ProxyRejection, ProxyReply};
use crate::jsonrpc::{MAX_BATCH_MESSAGES, encode_batch, split_batch, trim_payload};

/// An extension of each message. It is cancelled if the client stops waiting before the reply starts.
#[derive(Clone)]
pub(super) struct ClientDisconnection(pub CancellationToken);

/// Records the arrivals at once, and handles the messages in a task that outlives the returned future.
pub(super) fn dispatch_payload<I: Interceptor>(
    interceptor: &Arc<I>,
    mut head: Parts,
    body: &Bytes,
) -> impl Future<Output = ProxyReply> + use<I> {
    head.headers.remove(CONTENT_LENGTH);
    let disconnection = CancellationToken::new();
    head.extensions.insert(ClientDisconnection(disconnection.clone()));
    let (interceptor, payload) = (interceptor.clone(), trim_payload(body));
    let record_arrival = |frame: &Bytes| interceptor.record_arrival(Request::from_parts(head.clone(), frame.clone()));
    let task = match split_batch(&payload) {
        Ok(None) => {
            let arrival = record_arrival(&payload);
            tokio::spawn(async move { interceptor.handle_message(&arrival).await })
        }
        // The server would run a nested array as a batch of messages that the interceptor has not seen.
        Ok(Some(frames)) if frames.iter().all(|frame| frame.starts_with(b"{")) => {
            let arrivals = frames.iter().map(record_arrival).collect();
            tokio::spawn(handle_batch(interceptor, frames, arrivals))
        }
        _ => {
            let message = format!("A JSON-RPC batch is an array of 1 to {MAX_BATCH_MESSAGES} objects.");
            let rejection = ProxyRejection { status: StatusCode::BAD_REQUEST, message };
            tokio::spawn(future::ok(interceptor.reject_request(&head, rejection)))
        }
    };
    let disconnect_if_dropped = disconnection.drop_guard();
    async {
        let reply = task.await.unwrap_or_else(|_| Ok(StatusCode::INTERNAL_SERVER_ERROR.into_response()));
        disconnect_if_dropped.disarm();
        reply
    }
}

async fn handle_batch<I: Interceptor>(
    interceptor: Arc<I>,
    frames: Vec<Bytes>,
    arrivals: Vec<I::Arrival>,
) -> ProxyReply {
    let mut replies = Vec::new();
    for arrival in &arrivals {
        replies.push(interceptor.handle_message(arrival).await);
    }
    let discard_replies = |_: &_| arrivals.iter().for_each(|arrival| interceptor.record_discarded_reply(arrival));
    let mut responses = Result::<Vec<_>, _>::from_iter(replies).inspect_err(discard_replies)?;
    // A server rejects every message at the HTTP level if, for example, the token is invalid.
    if !responses.iter().any(|response| response.status().is_success()) {
        return Ok(responses.swap_remove(0));
    }
    let mut entries = Vec::new();
    for (frame, response) in frames.iter().zip(responses) {
        entries.extend(read_response_frame(frame, response).await);
    }
    Ok(match encode_batch(&entries) {
        Some(body) => ([(CONTENT_TYPE, "application/json")], body).into_response(),
        None => StatusCode::ACCEPTED.into_response(),
    })
}

/// Returns the JSON-RPC response to `frame`, or `None` if it is not a request.
async fn read_response_frame(frame: &[u8], response: Response) -> Option<Bytes> {
    let (id, status) = (FrameHeader::parse(frame).request_id()?.clone(), response.status());
    let is_response = |frame: &Bytes| future::ready(FrameHeader::parse(frame).response_id().is_some());
    let response_frame = read_frames(response).try_filter(is_response).try_next().await.ok().flatten();
    Some(response_frame.unwrap_or_else(|| encode_http_error(&id, status)))
}

/// Encodes a JSON-RPC error for the request `id`, whose HTTP response has no JSON-RPC response.
pub(super) fn encode_http_error(id: &serde_json::Value, status: StatusCode) -> Bytes {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32000, "message": format!("HTTP {status}")}})
        .to_string()
        .into()
}
