//! `/mcp`. A request passes these layers in order:
//!
//! 1. [`origin`]: the `Origin` check, and CORS;
//! 2. authentication;
//! 3. [`dispatch`]: the envelope, and [`admission`] control for each message;
//! 4. [`fast_path`] or rmcp: the `Host` check, the protocol's own headers, and the handler.

mod admission;
mod dispatch;
mod fast_path;
mod origin;

use std::sync::Arc;

use axum::routing::any;
use axum::{Router, middleware};

pub(super) use self::admission::AdmissionController;
use self::dispatch::{McpEndpoint, dispatch_request};
use super::Server;
use crate::auth::{LOOPBACK_HOSTS, require_bearer};

/// The host names by which containers reach their host. Names under `.internal` cannot be registered.
const CONTAINER_HOSTS: [&str; 10] = [
    "host.docker.internal",
    "gateway.docker.internal",
    "host.containers.internal",
    "host.container.internal",
    "host.lima.internal",
    "host.orb.internal",
    "host.rancher-desktop.internal",
    "host.minikube.internal",
    "host.k3d.internal",
    "host.internal",
];

pub(super) fn build_routes(server: &Server) -> Router {
    let allowed_hosts = LOOPBACK_HOSTS.into_iter().chain(server.public_url.host_str()).chain(CONTAINER_HOSTS);
    let state = Arc::new(McpEndpoint::new(server.arena.clone(), allowed_hosts.map(String::from).collect()));
    let endpoint = any(dispatch_request).with_state(state).layer((
        middleware::from_fn_with_state(server.auth.clone(), origin::reject_foreign_origin),
        origin::build_cors_layer(),
        middleware::from_fn_with_state(server.auth.clone(), require_bearer),
    ));
    Router::new().route("/mcp", endpoint.clone()).route("/mcp/", endpoint)
}
