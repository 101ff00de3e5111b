//! The server behind a proxy.

use std::io;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::response::Response;
use bytes::Bytes;
use http::header::HOST;
use tower::ServiceExt;
use url::Url;

use super::frame::MAX_FRAME_BYTES;
use super::interceptor::ProxyMessage;

pub trait Upstream: Send + Sync + 'static {
    /// The response's body is JSON, or server-sent events that stream as the server sends them. After an error, it is
    /// unknown whether the server received `message`.
    fn send_message(&self, message: ProxyMessage) -> impl Future<Output = io::Result<Response>> + Send;
}

/// A server in this process.
impl Upstream for Router {
    async fn send_message(&self, message: ProxyMessage) -> io::Result<Response> {
        let Ok(response) = self.clone().oneshot(message.map(Body::from)).await;
        Ok(response)
    }
}

/// An HTTP server. Each message keeps its path and query, and goes to the host and port of `origin`.
pub struct HttpUpstream {
    pub client: reqwest::Client,
    pub origin: Url,
}

impl Upstream for HttpUpstream {
    async fn send_message(&self, message: ProxyMessage) -> io::Result<Response> {
        let ((mut head, body), mut url) = (message.into_parts(), self.origin.clone());
        url.set_path(head.uri.path());
        url.set_query(head.uri.query());
        head.headers.remove(HOST);
        let request = self.client.request(head.method, url).headers(head.headers).body(body);
        Ok(http::Response::from(request.send().await.map_err(io::Error::other)?).map(Body::new))
    }
}

/// Waits for the end of the body of `response`, by which time the server has handled the request.
pub async fn buffer_response(response: Response) -> io::Result<Response<Bytes>> {
    let (head, body) = response.into_parts();
    Ok(Response::from_parts(head, to_bytes(body, MAX_FRAME_BYTES).await.map_err(io::Error::other)?))
}
