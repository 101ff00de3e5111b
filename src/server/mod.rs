//! One server: the arena, its authenticator and their HTTP routes.
//!
//! [`Server::build_router`] needs no socket and no tokio timer, so it also runs in the simulator.
//! [`Server::serve_until_stopped`] serves it on a real network, and adds the limits that only a real network
//! needs.

mod connections;
mod endpoint;
#[expect(clippy::disallowed_methods, reason = "it serves only real sockets")]
mod header_timeout;
mod health;
#[expect(clippy::disallowed_methods, reason = "it serves only real sockets")]
mod listen;
mod metrics;
#[expect(clippy::disallowed_methods, reason = "it serves only real sockets")]
mod request_limits;
#[expect(clippy::disallowed_methods, reason = "it serves only real sockets")]
mod run;

use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use serde_json::{Value, json};
use url::Url;

pub use listen::serve_http;

use crate::arena::{Arena, Dependencies};
use crate::auth::{Authenticator, PublicOrigins, Secret, SignUpPolicy, oauth};

#[derive(Clone)]
pub struct Server {
    pub dependencies: Dependencies,
    /// [`Self::serve_until_stopped`] runs the arena's [timers](Arena::run_timers). Without it, the caller must
    /// run them.
    pub arena: Arc<Arena>,
    pub auth: Arc<Authenticator>,
    /// The origin at which clients reach this server: a scheme, a host and a port.
    pub public_url: Url,
    pub sign_up: SignUpPolicy,
}

impl Server {
    pub fn new(setup: Dependencies, public_url: Url) -> Self {
        let auth = Arc::new(Authenticator::new(&setup, PublicOrigins::new(&public_url)));
        Self {
            arena: Arc::new(Arena::new(&setup)),
            auth,
            dependencies: setup,
            public_url,
            sign_up: SignUpPolicy::default(),
        }
    }

    pub fn mcp_url(&self) -> Url {
        self.public_url.join("/mcp").expect("the public URL has a host")
    }

    /// Returns the JSON for an MCP client's configuration file, to call this server with `token`.
    pub fn build_client_config(&self, token: &Secret) -> Value {
        let headers = json!({"Authorization": format!("Bearer {}", token.expose_secret())});
        json!({"mcpServers": {"redeal": {"type": "http", "url": self.mcp_url(), "headers": headers}}})
    }

    pub fn build_router(&self) -> Router {
        endpoint::build_routes(self)
            .route("/healthz", get(health::check_health).with_state(self.dependencies.clone()))
            .merge(oauth::build_routes(self.auth.clone()))
            .merge(crate::web::build_routes(&self.dependencies, self.arena.clone(), self.auth.clone(), self.sign_up))
    }
}
