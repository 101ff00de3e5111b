//! The tools that a model is offered, and the clients that call them.

use anyhow::{Context, Result};
use http::HeaderMap;
use http::header::AUTHORIZATION;
use serde_json::{Value, json};

use super::api::ModelToolCall;
use crate::check::{McpClient, ToolInfo};
use crate::client::HttpConnection;
use crate::error::ErrorCode;
use crate::eval::report_failure::{REPORT_FAILURE, describe_report_failure};
use crate::eval::{AgentInput, AgentTask};

const NEW_TOKEN_MESSAGE: &str = "The token had expired, so the call was not executed. Your client now has a new token.";

pub(super) enum ModelTools {
    Arena(HttpConnection),
    Custom { clients: Vec<McpClient>, functions: Vec<CustomFunction> },
}

pub(super) struct CustomFunction {
    /// The tool's name, after its server's if two servers have it.
    name: String,
    client_index: usize,
    tool: ToolInfo,
}

impl ModelTools {
    pub async fn connect(input: &AgentInput) -> Result<Self> {
        if let AgentTask::Arena(_) = input.task {
            return Ok(Self::Arena(input.connect_with_current_token()?));
        }
        let headers =
            HeaderMap::from_iter([(AUTHORIZATION, format!("Bearer {}", input.token.expose_secret()).try_into()?)]);
        let (mut clients, mut functions) = (Vec::new(), Vec::<CustomFunction>::new());
        for (client_index, (server, url)) in input.endpoints.iter().enumerate() {
            let client = McpClient::connect_to_url(url.clone(), headers.clone()).await;
            let client = clients.push_mut(client.with_context(|| format!("cannot connect to the server {server}"))?);
            for tool in client.list_tools().await? {
                let is_taken = tool.name == REPORT_FAILURE || functions.iter().any(|other| other.name == tool.name);
                let name = if is_taken { format!("{server}__{}", tool.name) } else { tool.name.clone() };
                // The providers accept no other characters.
                let name = name.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_");
                functions.push(CustomFunction { name, client_index, tool });
            }
        }
        Ok(Self::Custom { clients, functions })
    }

    pub fn list_functions(&self) -> Vec<Value> {
        let mut functions: Vec<_> = match self {
            Self::Arena(_) => {
                let tools = crate::mcp::list_tools().iter();
                tools
                    .map(|tool| build_function(&tool.name, tool.description.as_deref(), json!(tool.input_schema)))
                    .collect()
            }
            Self::Custom { functions, .. } => functions
                .iter()
                .map(|CustomFunction { name, tool, .. }| {
                    build_function(name, tool.description.as_deref(), tool.input_schema.clone())
                })
                .collect(),
        };
        let tool = describe_report_failure();
        functions.push(build_function(REPORT_FAILURE, tool["description"].as_str(), tool["inputSchema"].clone()));
        functions
    }

    /// Returns the text that the model receives. A token is the client's concern, so this loads a new one itself.
    pub async fn call_tool(&mut self, input: &AgentInput, call: &ModelToolCall) -> Result<String> {
        Ok(match self {
            Self::Arena(arena) => {
                match arena.send_raw_request(&json!({"name": call.name, "arguments": call.arguments})).await {
                    Ok(response) if response.error_code() == Some(ErrorCode::Unauthenticated) => {
                        *arena = input.connect_with_current_token()?;
                        NEW_TOKEN_MESSAGE.into()
                    }
                    Ok(response) => response.text.to_string(),
                    Err(error) => error.to_string(),
                }
            }
            Self::Custom { clients, functions } => {
                let unlisted_tool = ToolInfo::from_name(call.name.as_str().unwrap_or_default());
                let function = functions.iter().find(|function| function.name == call.name);
                let (index, tool) =
                    function.map_or((0, &unlisted_tool), |function| (function.client_index, &function.tool));
                let reply = clients[index].call_tool(clients[index].take_request_id(), tool, &call.arguments).await;
                reply.map_or_else(|error| error.to_string(), |reply| reply.to_text())
            }
        })
    }
}

fn build_function(name: &str, description: Option<&str>, mut parameters: Value) -> Value {
    add_union_types(&mut parameters);
    json!({"name": name, "description": description.unwrap_or_default(), "parameters": parameters})
}

/// Gives each `anyOf` the `type` that its non-null members share. Without one, Ollama and mlx-lm read its value as a
/// string.
fn add_union_types(schema: &mut Value) {
    let member_types = schema["anyOf"].as_array().into_iter().flatten().map(|member| &member["type"]);
    if let [first, others @ ..] = &*Vec::from_iter(member_types.filter(|name| *name != "null"))
        && first.is_string()
        && others.iter().all(|other| other == first)
    {
        schema["type"] = (*first).clone();
    }
    match schema {
        Value::Object(members) => members.values_mut().for_each(add_union_types),
        Value::Array(items) => items.iter_mut().for_each(add_union_types),
        _ => {}
    }
}
