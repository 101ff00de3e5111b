//! Reads each request's body in full, with a size limit and a timeout, before routing it.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::header::{CONNECTION, CONTENT_TYPE, RETRY_AFTER};
use http::{Request, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use tokio::time::timeout;
use tower::ServiceExt;

use super::connections::ConnectionPermit;
use crate::arena::{MAX_BODY_BYTES, MAX_WAIT_SECONDS};
use crate::error::{ErrorCode, ToolError};

const BODY_READ_TIMEOUT: Duration = Duration::from_secs(5);
/// A fallback timeout for every route. Tool calls have their own, much shorter timeout.
const HANDLER_TIMEOUT: Duration = Duration::from_secs(MAX_WAIT_SECONDS as u64 + 15);

pub(super) async fn handle_request(router: Router, permit: &ConnectionPermit, request: Request<Incoming>) -> Response {
    let (parts, body) = request.into_parts();
    let response =
        match timeout(BODY_READ_TIMEOUT, read_body(body)).await.unwrap_or_else(|_| Err(build_body_timeout_error())) {
            Ok(body) => {
                let handler = router.oneshot(Request::from_parts(parts, Body::from(body)));
                permit
                    .run_as_busy(timeout(HANDLER_TIMEOUT, handler))
                    .await
                    .map_or_else(|_| build_unavailable_response(), |Ok(response)| response)
            }
            Err((status, error)) => {
                permit.has_unread_input.store(true, Relaxed);
                build_error_response(status, &error)
            }
        };
    permit.connections.metrics.record_response(response.status());
    response
}

async fn read_body(mut body: Incoming) -> Result<Vec<u8>, (StatusCode, ToolError)> {
    let mut bytes = Vec::new();
    loop {
        // The size hint is the unread part of `Content-Length`, so most oversized bodies are rejected before
        // they are sent.
        if body.size_hint().lower().saturating_add(bytes.len() as u64) > MAX_BODY_BYTES as u64 {
            let message = format!("A request body has at most {MAX_BODY_BYTES} bytes.");
            return Err((StatusCode::PAYLOAD_TOO_LARGE, ErrorCode::InvalidInput.with_message(message)));
        }
        let Some(frame) = body.frame().await else { return Ok(bytes) };
        let build_read_error =
            |_| (StatusCode::BAD_REQUEST, ErrorCode::InvalidInput.with_message("The request body is incomplete."));
        if let Some(data) = frame.map_err(build_read_error)?.data_ref() {
            bytes.extend_from_slice(data);
        }
    }
}

fn build_body_timeout_error() -> (StatusCode, ToolError) {
    let message = format!("A request body must arrive within {} seconds.", BODY_READ_TIMEOUT.as_secs());
    (StatusCode::REQUEST_TIMEOUT, ErrorCode::Unavailable.with_message(message))
}

pub(super) fn build_unavailable_response() -> Response {
    ([(RETRY_AFTER, "1")], build_error_response(StatusCode::SERVICE_UNAVAILABLE, &ErrorCode::Unavailable.into()))
        .into_response()
}

fn build_error_response(status: StatusCode, error: &ToolError) -> Response {
    (status, [(CONTENT_TYPE, "application/json"), (CONNECTION, "close")], error.to_text()).into_response()
}
