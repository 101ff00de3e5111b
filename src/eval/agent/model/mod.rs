//! The built-in agent loop, for any endpoint that implements OpenAI's chat completions or Responses API.
//!
//! The loop has no error handling of its own for tool calls: it never retries or corrects one, or hides an error.

mod api;
mod functions;
mod provider;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, timeout_at};
use url::Url;

use api::Completion;
pub use api::ModelApi;
use functions::ModelTools;
use provider::{ProviderClient, ProviderResponse};

use crate::client::build_http_client;
use crate::eval::agent_output::AgentOutput;
use crate::eval::report_failure::REPORT_FAILURE;
use crate::eval::token_usage::TruncationDetector;
use crate::eval::{AgentInput, Termination};
use crate::harness::report::mask_secrets;

const DEFAULT_PROMPT: &str = "Do the user's task with the tools that you are given. Nobody can answer questions. \
    When you have finished, say so in one sentence. If you cannot finish, call report_failure.";
const MALFORMED_CALL_MESSAGE: &str = "Your last tool call was malformed, so it was not executed.";
const MAX_PROMPT_BYTES: u64 = 1 << 20;
/// Such calls never reach the arena, so `--max-calls` does not count them.
const MAX_MALFORMED_CALLS: u32 = 5;
const RESERVED_FIELDS: [&str; 5] = ["model", "messages", "input", "tools", "stream"];

pub struct ModelOptions {
    pub name: String,
    pub base_url: Url,
    pub api_key: Option<String>,
    /// With `None`, OpenAI's own endpoint gets the Responses API, and any other gets chat completions.
    pub api: Option<ModelApi>,
    /// Its content replaces the default system prompt.
    pub prompt_file: Option<PathBuf>,
    /// Fields to add to each request.
    pub extra_body: Map<String, Value>,
    /// The limit on the tokens of all episodes together.
    pub max_tokens: Option<u64>,
}

pub struct ModelAgent {
    options: ModelOptions,
    prompt: String,
    used_token_count: AtomicU64,
}

impl ModelOptions {
    pub fn new(name: String, base_url: Url) -> Self {
        Self { name, base_url, api_key: None, api: None, prompt_file: None, extra_body: Map::new(), max_tokens: None }
    }

    fn select_api(&self) -> ModelApi {
        let is_openai = self.base_url.host_str() == Some("api.openai.com");
        self.api.unwrap_or(if is_openai { ModelApi::Responses } else { ModelApi::Chat })
    }
}

impl ModelAgent {
    pub fn new(options: ModelOptions) -> Result<Self> {
        ensure!(
            matches!(options.base_url.scheme(), "http" | "https"),
            "--base-url must begin with http:// or https://"
        );
        for name in RESERVED_FIELDS {
            ensure!(!options.extra_body.contains_key(name), "--extra-body must not set `{name}`");
        }
        let prompt = match &options.prompt_file {
            Some(path) => read_prompt(path).with_context(|| format!("cannot use --prompt {}", path.display()))?,
            None => DEFAULT_PROMPT.into(),
        };
        Ok(Self { options, prompt, used_token_count: 0.into() })
    }

    pub(super) fn list_arguments(&self, is_unredacted: bool) -> Vec<String> {
        let ModelOptions { name, base_url, api, prompt_file, extra_body, .. } = &self.options;
        // A URL's password or query can contain an API key, and so can a gateway's path or an extra field.
        let is_path_shown = is_unredacted || matches!(base_url.path().trim_suffix('/'), "" | "/v1");
        let path = if is_path_shown { base_url.path() } else { "/PATH" };
        let extra_body =
            (!extra_body.is_empty()).then(|| if is_unredacted { json!(extra_body).to_string() } else { "JSON".into() });
        let options = [
            ("--model", Some(name.clone())),
            ("--base-url", Some(base_url.origin().ascii_serialization() + path)),
            ("--api", api.map(|api| api.to_string())),
            ("--prompt", prompt_file.as_ref().map(|path| path.display().to_string())),
            ("--extra-body", extra_body),
        ];
        options.into_iter().filter_map(|(option, value)| Some([option.into(), value?])).flatten().collect()
    }

    /// Counts `token_count` toward `--max-tokens`.
    pub(in crate::eval) fn add_used_tokens(&self, token_count: u64) {
        self.used_token_count.update(Relaxed, Relaxed, |count| count.saturating_add(token_count));
    }

    /// Returns the number of tokens that count toward `--max-tokens`, which is 0 without that limit.
    pub(in crate::eval) fn get_used_token_count(&self) -> u64 {
        self.options.max_tokens.map_or(0, |_| self.used_token_count.load(Relaxed))
    }

    pub(super) async fn run_episode(
        &self,
        input: &AgentInput,
        timeout: Duration,
        output: &AgentOutput,
    ) -> Result<Termination> {
        let tools = tokio::time::timeout(timeout, ModelTools::connect(input)).await;
        let (provider, mut tools) =
            (self.create_provider(timeout)?, tools.context("the server did not list its tools")??);
        let functions = tools.list_functions();
        let (mut deadline, mut truncation, mut malformed_count) =
            (Instant::now() + timeout, TruncationDetector::default(), 0);
        let mut items = vec![json!({"role": "system", "content": self.prompt}), build_user_message(&input.prompt)];
        while Instant::now() < deadline {
            let response = provider.request_completion(&self.build_request(&items, &functions)?, &mut deadline).await;
            let completion = match response.map_err(|error| to_provider_error(&error))? {
                ProviderResponse::Completion(completion) => completion,
                ProviderResponse::MalformedToolCall(message) => {
                    output.append_line(&message);
                    malformed_count += 1;
                    if malformed_count == MAX_MALFORMED_CALLS {
                        return Ok(Termination::Crashed {
                            reason: format!("the model made {malformed_count} malformed tool calls"),
                        });
                    }
                    items.push(build_user_message(MALFORMED_CALL_MESSAGE));
                    continue;
                }
                ProviderResponse::Rejected { status, message } if items.len() > 2 => {
                    // The message can quote the conversation or the key, so only the status is saved.
                    output.append_line(&message);
                    return Ok(Termination::Crashed {
                        reason: format!("the provider rejected the conversation: HTTP {status}"),
                    });
                }
                ProviderResponse::Rejected { message, .. } => return Err(to_provider_error(&anyhow!(message))),
            };
            self.record_completion(&completion, &mut truncation, output)?;
            if let Some(reason) = completion.interruption {
                return Ok(Termination::Interrupted { reason: reason.into() });
            }
            if completion.tool_calls.is_empty() {
                return Ok(Termination::Finished);
            }
            items.extend(completion.items);
            for call in &completion.tool_calls {
                if call.name == REPORT_FAILURE {
                    output.append_line(&format!("{REPORT_FAILURE}: {}", call.arguments["reason"]));
                    return Ok(Termination::ReportedFailure);
                }
                let Ok(text) = timeout_at(deadline, tools.call_tool(input, call)).await else {
                    return Ok(Termination::TimedOut);
                };
                items.push(provider.api.build_tool_result(call, text?));
            }
        }
        Ok(Termination::TimedOut)
    }

    /// A client's connections belong to one runtime, and each episode has its own.
    fn create_provider(&self, timeout: Duration) -> Result<ProviderClient<'_>> {
        let (base_url, api) = (&self.options.base_url, self.options.select_api());
        let mut url = base_url.clone();
        url.set_path(&format!("{}/{}", base_url.path().trim_end_matches('/'), api.path()));
        Ok(ProviderClient {
            http: build_http_client(base_url)?,
            url,
            api,
            api_key: self.options.api_key.as_deref(),
            timeout,
        })
    }

    fn build_request(&self, items: &[Value], functions: &[Value]) -> Result<Value> {
        let used_count = self.get_used_token_count();
        ensure!(
            self.options.max_tokens.is_none_or(|limit| used_count < limit),
            "the run has used {used_count} tokens, which is all that --max-tokens allows"
        );
        let mut body = self.options.select_api().build_request(&self.options.name, items, functions);
        self.options.extra_body.iter().for_each(|(name, value)| body[name] = value.clone());
        Ok(body)
    }

    fn record_completion(
        &self,
        completion: &Completion,
        truncation: &mut TruncationDetector,
        output: &AgentOutput,
    ) -> Result<()> {
        output.append_line(&completion.text);
        let Some(usage) = completion.usage else {
            ensure!(
                self.options.max_tokens.is_none(),
                "--max-tokens cannot be enforced: the provider reports no usage"
            );
            return Ok(());
        };
        self.add_used_tokens(usage.total());
        let mut tokens = output.tokens.lock();
        *tokens = Some(tokens.unwrap_or_default() + usage);
        ensure!(
            !truncation.is_truncated(usage.prompt),
            "the provider truncated the prompt to {} tokens, so the model did not see all of it. Raise its context \
             length, which for Ollama is OLLAMA_CONTEXT_LENGTH",
            usage.prompt
        );
        Ok(())
    }
}

fn build_user_message(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

/// Masks secrets in `error`, because providers include an invalid API key in their error messages.
fn to_provider_error(error: &anyhow::Error) -> anyhow::Error {
    anyhow!("the model's provider failed: {}", mask_secrets(&format!("{error:#}"), []))
}

pub(in crate::eval) fn read_prompt(path: &Path) -> Result<String> {
    let prompt = crate::json::read_file(path, MAX_PROMPT_BYTES)?;
    ensure!(!prompt.contains(['\0', char::REPLACEMENT_CHARACTER]), "the file is not UTF-8 text");
    ensure!(!prompt.trim().is_empty(), "the file is empty");
    Ok(prompt.trim().replace("\r\n", "\n"))
}
