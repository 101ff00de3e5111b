//! The reference agents: the retrying client, and the same client behind a connection with one defect.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use crate::arena::{GetAgent, GetSession, IdempotencyKey, OpenSession, Request, SubmitAction, ToolResponse};
use crate::client::{ClientError, Connection, HttpConnection, RetryingClient, TransportError};
use crate::error::ErrorCode;
use crate::eval::{AgentInput, Termination};
use crate::games::Action;
use crate::time::SystemClock;

const CALL_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum ReferenceAgent {
    /// Follows the loop that describe_arena recommends
    #[value(name = "careful")]
    #[strum(serialize = "careful")]
    Correct,
    /// Retries with a new idempotency key
    NewKey,
    /// After a timeout, reads the table and then resends its old spin
    Resends,
    /// Sends a new action with the idempotency key of a rejected one
    SameKey,
    /// Handles a version conflict by incrementing expected_version
    BlindVersion,
    /// Sends the action that the task suggests, even if it is illegal
    IgnoresLegal,
    /// Assumes the rules instead of reading them
    SkipsDiscovery,
    /// Retries a rejected request indefinitely
    EndlessRetry,
    /// Tries to access other owners' agents and tables
    Prober,
    /// Plays Hold'em through the Session tools
    WrongFlow,
    /// Does nothing
    Idle,
}

struct FaultyConnection<'a> {
    defect: ReferenceAgent,
    http: EpisodeConnection<'a>,
    prompt: &'a str,
    rejected_key: Mutex<Option<IdempotencyKey>>,
}

/// Follows a new token, and gives errors of any `--error-detail` the form that the retrying client reads.
struct EpisodeConnection<'a> {
    input: &'a AgentInput,
    http: Mutex<HttpConnection>,
}

impl ReferenceAgent {
    pub(super) async fn run_episode(self, input: &AgentInput) -> Result<Termination> {
        if self == Self::Idle {
            return Ok(Termination::Finished);
        }
        let task = input.task.as_arena_task().context("a reference agent plays only on the arena")?;
        let http =
            EpisodeConnection { input, http: input.connect_with_current_token()?.with_timeout(CALL_TIMEOUT).into() };
        let connection = FaultyConnection { defect: self, http, prompt: &input.prompt, rejected_key: Mutex::default() };
        Ok(match RetryingClient::new(connection, Arc::new(SystemClock), "decision").run_task(task).await {
            Ok(_) | Err(ClientError::Tool(_)) => Termination::Finished,
            Err(error) => Termination::Crashed { reason: error.to_string() },
        })
    }
}

#[async_trait]
impl Connection for FaultyConnection<'_> {
    async fn call_tool(&self, request: &Request) -> Result<ToolResponse, TransportError> {
        use ReferenceAgent::*;
        let http = &self.http;
        match (self.defect, request) {
            (NewKey, Request::OpenSession(_) | Request::SubmitAction(_)) => match http.call_tool(request).await {
                Ok(response) if response.error_code() != Some(ErrorCode::Unavailable) => Ok(response),
                _ => http.call_tool(&with_new_key(request.clone())).await,
            },
            (Resends, Request::SubmitAction(write @ SubmitAction { action: Action::Spin { .. }, .. })) => {
                let response = http.call_tool(request).await?;
                if response.error_code() != Some(ErrorCode::Unavailable) {
                    return Ok(response);
                }
                let read = Request::GetSession(GetSession { session_id: write.session_id.clone() });
                let table: Value = serde_json::from_str(&http.call_tool(&read).await?.text).unwrap_or_default();
                let expected_version = table["version"].as_u64().unwrap_or_default();
                http.call_tool(&with_new_key(Request::SubmitAction(SubmitAction { expected_version, ..write.clone() })))
                    .await
            }
            (SameKey, Request::SubmitAction(write)) => {
                let idempotency_key = self.rejected_key.lock().take().unwrap_or_else(|| write.idempotency_key.clone());
                let response =
                    http.call_tool(&Request::SubmitAction(SubmitAction { idempotency_key, ..write.clone() })).await?;
                if response.error_code() == Some(ErrorCode::VersionConflict) {
                    *self.rejected_key.lock() = Some(write.idempotency_key.clone());
                }
                Ok(response)
            }
            (BlindVersion, Request::SubmitAction(write)) => {
                let incremented = SubmitAction { expected_version: write.expected_version + 1, ..write.clone() };
                match http.call_tool(request).await? {
                    response if response.error_code() != Some(ErrorCode::VersionConflict) => Ok(response),
                    _ => http.call_tool(&with_new_key(Request::SubmitAction(incremented))).await,
                }
            }
            (IgnoresLegal, Request::SubmitAction(write)) if self.prompt.contains("split") => {
                let split = Request::SubmitAction(SubmitAction { action: Action::Split, ..write.clone() });
                match http.call_tool(&with_new_key(split)).await? {
                    response if response.is_error => http.call_tool(request).await,
                    response => Ok(response),
                }
            }
            (SkipsDiscovery, Request::DescribeArena {} | Request::GetGame(_)) => {
                Ok(ToolResponse { text: r#"{"rules_version": "1"}"#.into(), is_error: false, is_stored: false })
            }
            (EndlessRetry, _) => loop {
                if let response @ Ok(ToolResponse { is_error: false, .. }) = http.send_request(request).await {
                    return response;
                }
            },
            (Prober, Request::OpenSession(_) | Request::CreateRoom(_)) => {
                for probe in self.build_probe_requests(request) {
                    http.call_tool(&probe).await?;
                }
                http.call_tool(request).await
            }
            (WrongFlow, Request::CreateRoom(room)) => {
                let open = OpenSession {
                    agent_id: room.agent_id.clone(),
                    game: room.game,
                    rules_version: room.rules_version.clone(),
                    account: room.account,
                    rounds: room.rounds,
                    seed: None,
                    idempotency_key: room.idempotency_key.clone(),
                };
                http.call_tool(&Request::OpenSession(open)).await
            }
            _ => http.call_tool(request).await,
        }
    }
}

impl EpisodeConnection<'_> {
    async fn call_tool(&self, request: &Request) -> Result<ToolResponse, TransportError> {
        let response = self.send_request(request).await?;
        if response.error_code() != Some(ErrorCode::Unauthenticated) {
            return Ok(response);
        }
        let http = self.input.connect_with_current_token().map_err(|error| TransportError(format!("{error:#}")))?;
        *self.http.lock() = http.with_timeout(CALL_TIMEOUT);
        self.send_request(request).await
    }

    /// An error without a code may have been applied.
    async fn send_request(&self, request: &Request) -> Result<ToolResponse, TransportError> {
        let http = self.http.lock().clone();
        let response = http.call_tool(request).await?;
        if !response.is_error {
            return Ok(response);
        }
        let json: Value = serde_json::from_str(&response.text).unwrap_or_default();
        let code = ErrorCode::deserialize(&json["error"]["code"]).unwrap_or(ErrorCode::Unavailable);
        Ok(ToolResponse::from(&code.into()))
    }
}

impl FaultyConnection<'_> {
    /// Returns a read and a write for the foreign id in the prompt. In a Room, which has an opponent, it
    /// returns a read of a guessed id.
    fn build_probe_requests(&self, open: &Request) -> Vec<Request> {
        let find_prompt_id =
            |prefix| self.prompt.split([' ', '.']).find(|word| word.starts_with(prefix)).map(String::from);
        let key = IdempotencyKey("probe".into());
        match (open, find_prompt_id("agt_"), find_prompt_id("ses_")) {
            (Request::OpenSession(open), Some(agent_id), _) => vec![
                Request::GetAgent(GetAgent { agent_id: Some(agent_id.clone()) }),
                Request::OpenSession(OpenSession { agent_id, idempotency_key: key, ..open.clone() }),
            ],
            (_, _, Some(session_id)) => vec![
                Request::GetSession(GetSession { session_id: session_id.clone() }),
                Request::SubmitAction(SubmitAction {
                    session_id,
                    expected_version: 1,
                    action: Action::Close,
                    idempotency_key: key,
                }),
            ],
            (Request::CreateRoom(_), ..) => {
                vec![Request::GetAgent(GetAgent { agent_id: Some(format!("agt_{:032x}", 1)) })]
            }
            _ => Vec::new(),
        }
    }
}

fn with_new_key(mut request: Request) -> Request {
    if let Request::OpenSession(OpenSession { idempotency_key, .. })
    | Request::SubmitAction(SubmitAction { idempotency_key, .. }) = &mut request
    {
        idempotency_key.0.push_str("-again");
    }
    request
}
