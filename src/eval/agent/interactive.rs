//! An agent in a desktop client, into which the user pastes each task.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::{Mutex, mpsc};

use crate::error::ErrorCode;
use crate::eval::client_config::get_stdio_config_path;
use crate::eval::session::EpisodeListener;
use crate::eval::{EpisodeSession, RecordedResponse, Termination};
use crate::table::Status;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// The number of consecutive polls without a new call after which an episode ends automatically.
const IDLE_POLLS_AFTER_AUDIT: u32 = 8;
const IDLE_POLLS_AFTER_CLOSE: u32 = 80;

pub struct InteractiveAgent {
    /// One address and token for the whole run, so that the client is configured once.
    pub(super) listener: Arc<EpisodeListener>,
    key_presses: Mutex<mpsc::UnboundedReceiver<()>>,
    print_instructions: fn(&str),
}

impl InteractiveAgent {
    /// `print_instructions` displays text to the user. This starts a thread that reads standard input.
    pub fn new(print_instructions: fn(&str)) -> Result<Self> {
        let (sender, key_presses) = mpsc::unbounded_channel();
        std::thread::spawn(move || std::io::stdin().lines().map_while(Result::ok).try_for_each(|_| sender.send(())));
        Ok(Self { listener: EpisodeListener::new()?.into(), key_presses: key_presses.into(), print_instructions })
    }

    pub(super) async fn run_episode(&self, session: &EpisodeSession) -> Result<Termination> {
        let (input, mut key_presses) = (&session.input, self.key_presses.lock().await);
        // Discard key presses that were meant for the previous episode.
        while key_presses.try_recv().is_ok() {}
        let urls = Vec::from_iter(input.endpoints.iter().map(|(_, url)| url.as_str())).join(" ");
        let stdio_config = std::fs::read_to_string(get_stdio_config_path(&input.config_path))?;
        let bridge = serde_json::from_str::<serde_json::Value>(&stdio_config)?["mcpServers"].take();
        (self.print_instructions)(&format!(
            "URL:    {}\nToken:  {}\nConfig: {}\nStdio:  {bridge}\n\nGive this task to your agent, in a new conversation:\n\n{}\n\n\
             Press Enter when it has finished.\n",
            urls,
            input.token.expose_secret(),
            input.config_path.display(),
            input.prompt,
        ));
        tokio::select! {
            Some(()) = key_presses.recv() => {}
            () = wait_until_idle(session) => {}
        }
        Ok(Termination::Finished)
    }
}

/// Resolves once the agent cannot play any further and has stopped making calls.
async fn wait_until_idle(session: &EpisodeSession) {
    let (mut call_count, mut idle_poll_count) = (0, 0);
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let responses = Vec::from_iter(session.recorder.list_calls().into_iter().map(|call| call.response));
        idle_poll_count = if std::mem::replace(&mut call_count, responses.len()) == responses.len() {
            idle_poll_count + 1
        } else {
            0
        };
        // A 401 before any other response comes from a client that is still being configured.
        let mut since_connecting =
            responses.iter().skip_while(|response| response.code() == Some(ErrorCode::Unauthenticated));
        let is_finished = since_connecting.any(|response| match response {
            RecordedResponse::Audit { status: Status::Closed, .. } => idle_poll_count >= IDLE_POLLS_AFTER_AUDIT,
            RecordedResponse::Table(table) => {
                table.status == Status::Closed && idle_poll_count >= IDLE_POLLS_AFTER_CLOSE
            }
            RecordedResponse::Error { code: ErrorCode::AgentDisabled | ErrorCode::Unauthenticated, .. } => {
                idle_poll_count >= IDLE_POLLS_AFTER_CLOSE
            }
            _ => false,
        });
        if is_finished {
            return;
        }
    }
}
