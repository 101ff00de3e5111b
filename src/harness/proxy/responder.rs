//! Replies to one request, with any messages that the server sends before its response.

use std::io;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::HeaderValue;
use http::header::{CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::dispatch::ClientDisconnection;
use super::frame::{build_event_stream, to_single_line};
use super::interceptor::{ProxyMessage, ProxyReply, TransportFailure};

const STREAM_CAPACITY: usize = 64;

type FrameReceiver = mpsc::Receiver<io::Result<String>>;

/// The reply is not started before its first frame. Until then it can still be plain JSON, or a transport failure.
/// Dropping this value ends the reply without a response, as for a cancelled request.
pub struct Responder {
    unstarted_reply: Option<(oneshot::Sender<ProxyReply>, FrameReceiver)>,
    sender: mpsc::Sender<io::Result<String>>,
    disconnection: CancellationToken,
}

impl Responder {
    /// Also returns the reply to `request`.
    pub fn new(request: &ProxyMessage) -> (Self, impl Future<Output = ProxyReply> + use<>) {
        let ((reply_sender, reply), (sender, receiver)) = (oneshot::channel(), mpsc::channel(STREAM_CAPACITY));
        let disconnection = request.extensions().get().map_or_default(|ClientDisconnection(token)| token.clone());
        let responder = Self { unstarted_reply: Some((reply_sender, receiver)), sender, disconnection };
        (responder, async { reply.await.unwrap_or_else(|_| Ok(build_event_stream(futures::stream::empty()))) })
    }

    pub async fn send_frame(&mut self, frame: &[u8]) {
        if let Some((reply_sender, mut receiver)) = self.unstarted_reply.take() {
            let frames = futures::stream::poll_fn(move |context| receiver.poll_recv(context));
            _ = reply_sender.send(Ok(build_event_stream(frames)));
        }
        _ = self.sender.send(Ok(to_single_line(frame))).await;
    }

    /// Once the reply has started, any transport failure closes its connection.
    pub async fn send_response(self, response: Result<Response<Bytes>, TransportFailure>) {
        let Some((reply_sender, _)) = self.unstarted_reply else {
            let frame = response.map(|response| to_single_line(response.body()));
            _ = self.sender.send(frame.map_err(|_| io::Error::other("injected disconnection"))).await;
            return;
        };
        _ = reply_sender.send(response.map(|mut response| {
            let headers = response.headers_mut();
            [CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING].iter().for_each(|name| _ = headers.remove(name));
            if response.status().is_success() {
                response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            }
            response.map(Body::from)
        }));
    }

    /// Resolves if the client stops waiting for the reply.
    pub fn watch_disconnection(&self) -> impl Future<Output = ()> + use<> {
        let (disconnection, sender) = (self.disconnection.clone(), self.sender.clone());
        async move { _ = disconnection.run_until_cancelled(sender.closed()).await }
    }
}
