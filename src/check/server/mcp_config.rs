//! Reads a server from an `mcp.json`, as Claude Desktop, Cursor or VS Code saves it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

const MAX_FILE_BYTES: u64 = 16 << 20;
const SERVER_LIST_POINTERS: [&str; 3] = ["/mcpServers", "/servers", "/mcp/servers"];

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConfigSource {
    /// An absolute path.
    pub path: PathBuf,
    /// It may be omitted if the file has one server.
    pub server: Option<String>,
}

#[derive(Default)]
pub struct ConfiguredServer {
    pub command: Vec<String>,
    /// The endpoint that `command` serves, unless it serves stdio.
    pub url: Option<String>,
    /// A value is `None` if only an editor can expand it, as for `${input:token}`.
    pub env: BTreeMap<String, Option<String>>,
    /// The directory that relative paths start from.
    pub directory: PathBuf,
}

#[derive(Deserialize)]
struct ServerEntry {
    command: Option<String>,
    url: Option<String>,
    #[serde(default)]
    args: Vec<Value>,
    #[serde(default)]
    env: BTreeMap<String, Value>,
    cwd: Option<String>,
}

impl ConfigSource {
    pub fn read_server(&self) -> Result<ConfiguredServer> {
        self.parse_server().with_context(|| self.describe_failure())
    }

    /// Lists every server of the file, whichever `server` selects.
    pub fn list_server_names(&self) -> Result<Vec<String>> {
        Ok(self.parse_entries().with_context(|| self.describe_failure())?.into_iter().map(|(name, _)| name).collect())
    }

    fn describe_failure(&self) -> String {
        format!("cannot use the configuration {}", self.path.display())
    }

    fn parse_entries(&self) -> Result<Map<String, Value>> {
        let text = crate::json::read_file(&self.path, MAX_FILE_BYTES)?;
        let file: Value = jsonc_parser::parse_to_serde_value(&text, &Default::default())?;
        let servers = SERVER_LIST_POINTERS.iter().find_map(|pointer| file.pointer(pointer)?.as_object());
        servers
            .filter(|servers| !servers.is_empty())
            .cloned()
            .context("it has no server under `mcpServers` or `servers`")
    }

    fn parse_server(&self) -> Result<ConfiguredServer> {
        let servers = self.parse_entries()?;
        let names = Vec::from_iter(servers.keys().map(String::as_str));
        let name = match (&self.server, &names[..]) {
            (Some(name), _) if servers.contains_key(name) => name,
            (None, [name]) => *name,
            _ => bail!("--server must be one of: {}", names.join(", ")),
        };
        let entry: ServerEntry = serde_path_to_error::deserialize(&servers[name])?;
        let program = entry.command.with_context(|| {
            format!(
                "{name} has no `command`, and Redeal uses only a server that it starts: give an HTTP server's entry both `command` and `url`"
            )
        })?;
        let expand_value = |value: &Value| match value {
            Value::String(text) => self.expand_variables(text),
            _ => Ok(value.to_string()),
        };
        let directory = entry.cwd.map(|directory| self.expand_variables(&directory)).transpose()?;
        Ok(ConfiguredServer {
            command: [program.into()].iter().chain(&entry.args).map(expand_value).collect::<Result<_>>()?,
            url: entry.url,
            env: entry.env.iter().map(|(name, value)| (name.clone(), expand_value(value).ok())).collect(),
            directory: self.get_workspace_directory().join(directory.unwrap_or_default()),
        })
    }

    /// A project keeps its file in its root, or in a hidden directory there such as `.vscode`.
    fn get_workspace_directory(&self) -> &Path {
        let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'));
        let directory = self.path.parent().unwrap_or(&self.path);
        directory.parent().filter(|_| is_hidden(directory)).unwrap_or(directory)
    }

    fn expand_variables(&self, text: &str) -> Result<String> {
        let Some((prefix, rest)) = text.split_once("${") else { return Ok(text.into()) };
        let Some((name, suffix)) = rest.split_once('}') else { return Ok(text.into()) };
        let value = match name {
            "workspaceFolder" => self.get_workspace_directory().display().to_string(),
            "userHome" => dirs::home_dir().context("there is no home directory")?.display().to_string(),
            "pathSeparator" | "/" => std::path::MAIN_SEPARATOR.into(),
            _ => {
                ensure!(!name.starts_with("input:"), "only an editor can ask for ${{{name}}}");
                let (name, default) =
                    name.split_once(":-").map_or((name, None), |(name, default)| (name, Some(default)));
                let value = std::env::var(name.trim_prefix("env:")).ok().or(default.map(String::from));
                value.with_context(|| format!("${{{name}}} is not set"))?
            }
        };
        Ok([prefix, &value, &self.expand_variables(suffix)?].concat())
    }
}
