//! `redeal stdio`

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::FutureExt;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::io::Stdin;

use super::database::DatabaseArg;
use super::signals;
use crate::arena::Arena;
use crate::auth::Provisioner;
use crate::mcp::{CallLimiter, Handler, StdioTransport};

/// Exceeds a tool call's timeout. Including the runtime's shutdown, the process exits within 8 seconds.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(6);

/// Serve the MCP tools over standard input and output, as the local owner
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    database: DatabaseArg,
}

impl Args {
    pub async fn run_command(self) -> Result<ExitCode> {
        let dependencies = self.database.open_or_create().await?;
        let owner = Provisioner(&dependencies).get_or_create_local_owner().await?;
        let arena = Arc::new(Arena::new(&dependencies));
        let signal = signals::create_shutdown_token()?;
        let (stop, call_limiter) = (signal.child_token(), Arc::new(CallLimiter::new(dependencies.runtime.clone())));
        let (transport, writer) = StdioTransport::new(tokio::io::stdin(), tokio::io::stdout(), stop.clone());
        let handler = Handler::new_for_owner(arena.clone(), owner.id, call_limiter.clone());
        let stop_timers = stop.clone();
        let timers = tokio::spawn(async move { arena.run_timers_until(stop_timers).await });
        let writer = tokio::spawn(writer);
        let session = async {
            let result = serve_transport(handler, transport).await;
            stop.cancel();
            timers.await?;
            call_limiter.wait_until_idle().await;
            writer.await?.context("cannot write to standard output, so some responses were not delivered")?;
            result
        };
        // The timeout starts only after a signal. Without one, the process waits for its reader indefinitely.
        let timeout = signal.cancelled().then(|()| tokio::time::sleep(SHUTDOWN_TIMEOUT));
        tokio::select! {
            biased;
            result = session => result.map(|()| ExitCode::SUCCESS),
            () = timeout => bail!("standard output was not read within {SHUTDOWN_TIMEOUT:?} of the signal, so some responses were not delivered"),
        }
    }
}

async fn serve_transport(handler: Handler, transport: StdioTransport<Stdin>) -> Result<()> {
    match handler.serve(transport).await {
        Ok(service) => _ = service.waiting().await?,
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        // This error quotes the client's message, which may contain a seed.
        Err(ServerInitializeError::ExpectedInitializeRequest(_)) => bail!("the client did not initialize"),
        Err(error) => return Err(error.into()),
    }
    Ok(())
}
