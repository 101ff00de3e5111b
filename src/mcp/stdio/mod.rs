//! MCP over a pair of pipes, as newline-delimited JSON-RPC.
//!
//! Unlike rmcp's own transport, this one responds to every request: to one that is too long or nested
//! too deeply, to both of two that share an id, and to those still in progress when input ends. It
//! stops reading while [`MAX_PENDING_RESPONSES`] responses are unwritten.

mod input;
mod output;

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::Arc;

use rmcp::model::{ClientJsonRpcMessage, ClientNotification, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use self::input::LineReader;
use self::output::{OutputQueue, ResponseLine, ResponseSlot};
use super::envelope::{Envelope, Payload};
use crate::arena::MAX_BODY_BYTES;
use crate::jsonrpc::encode_error;

/// Exceeds an owner's long-poll limit plus one batch, so that neither can block the input.
const MAX_PENDING_RESPONSES: usize = 256;

pub struct StdioTransport<R> {
    input: LineReader<R>,
    output: OutputQueue,
    stop: CancellationToken,
    /// Messages that have been read and need a permit. They are stored here because rmcp can drop `receive` at
    /// any await.
    queue: VecDeque<(Result<Envelope, RejectedMessage>, Arc<ResponseLine>)>,
    permits: Arc<Semaphore>,
    /// Requests in progress, keyed by the unique alias that replaces each one's id inside rmcp.
    requests: BTreeMap<i64, (RequestId, ResponseSlot)>,
    last_alias: i64,
}

/// An error that is sent without involving rmcp, and the id of its request.
type RejectedMessage = (ErrorData, Option<RequestId>);

impl<R: AsyncRead + Unpin> StdioTransport<R> {
    /// Cancelling `stop` ends the input, and the end of input cancels `stop`.
    ///
    /// The caller must run the returned writer. It finishes once the transport has been dropped and every
    /// response is written, or fails on the first write error, which also cancels `stop`.
    pub fn new<W: AsyncWrite + Unpin>(
        input: R,
        output: W,
        stop: CancellationToken,
    ) -> (Self, impl Future<Output = io::Result<()>> + use<R, W>) {
        let (output, writer) = OutputQueue::new(output, stop.clone());
        let (input, permits) = (LineReader::new(input), Arc::new(Semaphore::new(MAX_PENDING_RESPONSES)));
        let (queue, requests) = Default::default();
        (Self { input, output, stop, queue, permits, requests, last_alias: 0 }, writer)
    }

    fn enqueue_line(&mut self, line: Vec<u8>) {
        let (messages, is_batch) = match Payload::parse(line.into()) {
            Ok(Payload::Single(message)) if message.text.is_empty() => return,
            Ok(Payload::Single(message)) => (vec![Ok(message)], false),
            Ok(Payload::Batch(messages)) => (messages.into_iter().map(Ok).collect(), true),
            Err(error) => (vec![Err((error, None))], false),
        };
        let response_line = self.output.start_line(is_batch);
        self.queue.extend(messages.into_iter().map(|message| (message, response_line.clone())));
    }

    /// Replaces a request's id with an alias. Returns `None` for a message that is not forwarded to rmcp.
    fn register_message(
        &mut self,
        mut message: ClientJsonRpcMessage,
        slot: ResponseSlot,
    ) -> Option<ClientJsonRpcMessage> {
        match &mut message {
            JsonRpcMessage::Request(request) => {
                self.last_alias += 1;
                let id = std::mem::replace(&mut request.id, RequestId::Number(self.last_alias));
                self.requests.insert(self.last_alias, (id, slot));
            }
            JsonRpcMessage::Notification(notification) => {
                if let ClientNotification::CancelledNotification(cancel) = &mut notification.notification {
                    let id = cancel.params.request_id.as_mut()?;
                    let (&alias, _) = self.requests.iter().find(|(_, (original, _))| original == id)?;
                    // rmcp sends no response to a cancelled request.
                    self.requests.remove(&alias);
                    *id = RequestId::Number(alias);
                }
            }
            JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) => {}
        }
        Some(message)
    }
}

impl<R: AsyncRead + Unpin + Send> Transport<RoleServer> for StdioTransport<R> {
    type Error = io::Error;

    fn send(&mut self, mut message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let id = match &mut message {
            JsonRpcMessage::Response(response) => Some(&mut response.id),
            JsonRpcMessage::Error(error) => error.id.as_mut(),
            JsonRpcMessage::Request(_) | JsonRpcMessage::Notification(_) => None,
        };
        if let Some(id) = id
            && let RequestId::Number(alias) = id
            && let Some((original, slot)) = self.requests.remove(alias)
        {
            *id = original;
            slot.set_response(crate::json::to_string(&message).into());
        } else {
            self.output.send_message(crate::json::to_string(&message).into());
        }
        std::future::ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            while self.queue.is_empty() {
                match self.stop.run_until_cancelled(self.input.read_line()).await.flatten() {
                    Some(line) => self.enqueue_line(line),
                    None => {
                        self.stop.cancel();
                        // After `None`, rmcp waits only 5 s for responses. It calls `receive` again after each `send`.
                        return if self.requests.is_empty() { None } else { std::future::pending().await };
                    }
                }
            }
            let permit = self.permits.clone().acquire_owned().await.expect("the semaphore is never closed");
            let (message, response_line) = self.queue.pop_front().expect("the queue is not empty");
            let slot = ResponseSlot::new(response_line, permit);
            match message.and_then(parse_message) {
                Ok(message) => {
                    if let Some(message) = self.register_message(message, slot) {
                        return Some(message);
                    }
                }
                Err((error, id)) => slot.set_response(encode_error(error, id)),
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn parse_message(Envelope { text, id, .. }: Envelope) -> Result<ClientJsonRpcMessage, RejectedMessage> {
    if text.len() > MAX_BODY_BYTES {
        return Err((ErrorData::invalid_request(format!("A message has at most {MAX_BODY_BYTES} bytes."), None), id));
    }
    serde_json::from_slice(&text).map_err(|error| match error.is_data() {
        true => (ErrorData::invalid_request("Not a JSON-RPC message.", None), id),
        false => (ErrorData::parse_error(format!("Parse error: {error}"), None), id),
    })
}
