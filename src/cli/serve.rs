//! `redeal serve`

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::num::NonZero;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Builder;
use url::Url;

use super::database::DatabaseArg;
use super::output::print_line;
use super::{demo, signals};
use crate::arena::{DEFAULT_CALLS_PER_SECOND, Dependencies};
use crate::auth::{Accounts, LOCAL_OWNER, Provisioner, SignUpPolicy};
use crate::server::Server;
use crate::store::{DatabaseUrl, TempDatabase};
use crate::terminal::print_diagnostic;

/// The default public URL.
pub const DEFAULT_URL: &str = "http://127.0.0.1:7878";
/// The length of the accept queue. After a restart, all clients reconnect simultaneously.
const LISTEN_BACKLOG: u32 = 4_096;

/// Serve the MCP tools and the web pages over HTTP
#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on; any but a loopback one needs an https --public-url
    #[arg(long, value_name = "ADDR", value_parser = parse_socket_address)]
    #[arg(default_value = DEFAULT_URL.trim_start_matches("http://"))]
    listen: SocketAddr,
    #[command(flatten)]
    database: DatabaseArg,
    /// The URL at which clients reach this server, if it differs from the --listen address
    #[arg(long, env = "REDEAL_PUBLIC_URL", value_name = "URL", value_parser = parse_origin)]
    public_url: Option<Url>,
    /// Calls per second for each owner; 0 disables this limit, the concurrency limits and the daily idempotency key
    /// quota
    #[arg(long, default_value_t = DEFAULT_CALLS_PER_SECOND, value_name = "N")]
    rate_limit: u32,
    /// Serve Prometheus metrics at /metrics on this address, to anyone who can reach it
    #[arg(long, value_name = "ADDR", value_parser = parse_socket_address)]
    metrics_listen: Option<SocketAddr>,
    /// Let anyone sign up, without an invitation
    #[arg(long)]
    open_sign_up: bool,
    /// On the first start, print the token and the sign-in link even if standard output is not a terminal
    #[arg(long)]
    print_credentials: bool,
    /// Run reference agents on a temporary database
    #[arg(long, conflicts_with = "database")]
    demo: bool,
}

impl Args {
    /// Configures the tokio runtime. SQLite has its own threads, which use about half of the server's CPU
    /// time under load.
    pub fn configure_runtime(&self) -> Builder {
        let mut runtime = Builder::new_multi_thread();
        if self.demo || matches!(self.database.resolve_url(), Ok(DatabaseUrl::Sqlite(_))) {
            // Reserving a core for SQLite's threads avoids waking workers that must then wait for a core.
            let core_count = std::thread::available_parallelism().map_or(1, NonZero::get);
            runtime.worker_threads((core_count - 1).max(1));
            // SQLite's results arrive on the global queue, and the writer is idle until its result is dequeued.
            runtime.global_queue_interval(1);
        }
        runtime
    }

    pub async fn run_command(self) -> Result<ExitCode> {
        ensure!(
            self.listen.ip().is_loopback() || self.public_url.as_ref().is_some_and(|url| url.scheme() == "https"),
            "--listen {} is not a loopback address, so clients would send passwords and tokens in plaintext; \
             use a TLS reverse proxy, and pass its https address as --public-url",
            self.listen
        );
        let listener = bind_listener(self.listen)?;
        let metrics = self.metrics_listen.map(bind_listener).transpose()?;
        let public_url = match self.public_url {
            Some(url) => url,
            None => parse_origin(&format!("http://{}", listener.local_addr()?))?,
        };
        let temp_database = if self.demo { Some(TempDatabase::create_sqlite().await?) } else { None };
        let mut dependencies = match &temp_database {
            Some(temp_database) => {
                print_diagnostic(format_args!(
                    "Until the demo stops, other commands can use: --database {}",
                    temp_database.address
                ));
                Dependencies::new(temp_database.store.clone())
            }
            None => self.database.open_or_create().await?,
        };
        dependencies.limits = dependencies.limits.with_rate_limit(self.rate_limit);
        let sign_up = if self.open_sign_up { SignUpPolicy::Open } else { SignUpPolicy::ByInvitation };
        let server = Server { sign_up, ..Server::new(dependencies, public_url) };
        let stop = signals::create_shutdown_token()?;
        let database = DatabaseArg {
            database: temp_database.as_ref().map(|demo| demo.address.clone()).or(self.database.database),
        };
        print_startup_message(&server, &database, self.print_credentials).await?;
        let demo = async {
            if self.demo
                && let Some(Err(error)) = stop.run_until_cancelled(demo::run_demo_agents(&server)).await
            {
                tracing::error!(%error, "the demo's agents have stopped");
            }
        };
        tokio::join!(demo, server.serve_until_stopped(listener, metrics, stop.clone()));
        Ok(ExitCode::SUCCESS)
    }
}

fn bind_listener(address: SocketAddr) -> Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Unix, `SO_REUSEADDR` allows a restart on the same port. On Windows it would let two servers
        // bind that port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(LISTEN_BACKLOG)
    };
    listen().with_context(|| format!("cannot listen on {address}"))
}

fn parse_socket_address(text: &str) -> Result<SocketAddr> {
    text.parse().context("expected an IP address and a port, as in 127.0.0.1:7878")
}

pub fn parse_origin(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| {
        matches!(url.scheme(), "http" | "https") && url.as_str() == format!("{}/", url.origin().ascii_serialization())
    });
    url.context("expected a scheme, a host, an optional port and no path, as in https://arena.example.com")
}

/// Prints connection instructions. Credentials are created and printed only once for each database, so that
/// revoking them is permanent.
async fn print_startup_message(server: &Server, database: &DatabaseArg, print_credentials: bool) -> Result<()> {
    let (provisioner, accounts) = (Provisioner(&server.dependencies), Accounts::new(&server.dependencies));
    let (owner, origins, url) =
        (provisioner.get_or_create_local_owner().await?, &server.auth.origins, server.mcp_url());
    print_diagnostic(format_args!("Redeal is serving MCP at {url}"));
    print_diagnostic(format_args!("Watch the tables at {}", origins.public_origin()));
    // An output that is not a terminal may be a log, which must contain no secret.
    let is_terminal = std::io::stdout().is_terminal();
    if (is_terminal || print_credentials) && accounts.claim_first_start().await? {
        let link = origins.format_sign_in_link(&accounts.create_sign_in_link(&owner).await?);
        let mut client_config = server.build_client_config(&provisioner.issue_token(owner.id).await?);
        if is_terminal {
            print_line(format_args!("This link signs you in once, as the owner `{LOCAL_OWNER}`: {link}"))?;
        } else {
            client_config["signInLink"] = link.into();
        }
        print_diagnostic("Paste this into your MCP client's configuration. The token is shown only this once.");
        print_line(format_args!("{client_config:#}"))?;
    } else {
        let database = database.format_option()?;
        let url = if origins.public_origin() == DEFAULT_URL {
            String::new()
        } else {
            format!(" --public-url {}", origins.public_origin())
        };
        print_diagnostic(format_args!("For a new token, run: redeal owner token {LOCAL_OWNER}{database}"));
        print_diagnostic(format_args!("For a link to sign in, run: redeal owner link {LOCAL_OWNER}{database}{url}"));
    }
    Ok(())
}
