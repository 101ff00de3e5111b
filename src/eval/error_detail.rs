//! How much an error tells the agent. The arena's own errors say how to recover, which most tools' errors do not.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::{ErrorCode, ToolError};

pub(super) const TIMEOUT_MESSAGE: &str = "Request timed out";

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
    strum::Display,
    strum::EnumIs,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ErrorDetail {
    /// The code, a message and the way to recover
    #[default]
    Full,
    /// Only the code, and an invalid argument's path
    Code,
    /// As `code`, but an unknown outcome is only "Request timed out"
    None,
}

impl ErrorDetail {
    /// Returns the JSON-RPC response `body` with less detail, or `None` if it does not change.
    pub(super) fn reduce_response(self, body: &[u8]) -> Option<String> {
        (!self.is_full()).then_some(())?;
        let mut response: Value = serde_json::from_slice(body).ok()?;
        (response["result"]["isError"] == true).then_some(())?;
        let text = response.pointer_mut("/result/content/0/text")?;
        let ToolError { code, path, .. } = ToolError::from_text(text.as_str()?).ok()?;
        *text = match path {
            _ if self.is_none() && code == ErrorCode::Unavailable => TIMEOUT_MESSAGE.into(),
            Some(path) => json!({"error": {"code": code, "path": path}}).to_string().into(),
            None => json!({"error": {"code": code}}).to_string().into(),
        };
        Some(response.to_string())
    }
}
