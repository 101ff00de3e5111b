//! The `mcp.json` that gives an agent each endpoint's URL and the current token.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};
use url::Url;

use crate::auth::Secret;

const MAX_FILE_BYTES: u64 = 1 << 20;

pub(super) struct ClientConfig {
    pub url: Url,
    pub token: String,
}

impl ClientConfig {
    /// `server_name` may be `None` if the file has one server.
    pub fn open(path: &Path, server_name: Option<&str>) -> Result<Self> {
        let parse_file = || {
            let file: Value = serde_json::from_str(&crate::json::read_file(path, MAX_FILE_BYTES)?)?;
            let servers = file["mcpServers"].as_object().context("it has no `mcpServers`")?;
            let server = match server_name {
                Some(name) if let Some(server) = servers.get(name) => server,
                None if let [server] = Vec::from_iter(servers.values())[..] => server,
                _ => bail!("--server must be one of: {}", Vec::from_iter(servers.keys().cloned()).join(", ")),
            };
            let token = server["headers"]["Authorization"].as_str().and_then(|header| header.strip_prefix("Bearer "));
            let (url, token) = server["url"].as_str().zip(token).context("its server has no URL and token")?;
            anyhow::Ok(Self { url: url.parse()?, token: token.into() })
        };
        parse_file().with_context(|| format!("cannot read {}", path.display()))
    }
}

/// Returns the path of the file beside the `mcp.json` at `path`, which has a `redeal bridge` command for each endpoint.
pub(super) fn get_stdio_config_path(path: &Path) -> PathBuf {
    path.with_file_name("mcp-stdio.json")
}

/// Writes the file at `path`, and the one for stdio clients. `endpoints` has each server's name and URL.
pub(super) fn write_client_configs(path: &Path, endpoints: &[(String, Url)], token: &Secret) -> Result<()> {
    let write_config = |path: &Path, build_entry: &dyn Fn(&str, &Url) -> Value| {
        let servers = Map::from_iter(endpoints.iter().map(|(name, url)| (name.clone(), build_entry(name, url))));
        // An agent can read the file at any time, so it is replaced in one step.
        let new_path = path.with_added_extension("new");
        std::fs::write(&new_path, format!("{:#}\n", json!({"mcpServers": servers})))?;
        std::fs::rename(new_path, path)
    };
    let headers = json!({"Authorization": format!("Bearer {}", token.expose_secret())});
    write_config(path, &|_, url| json!({"type": "http", "url": url, "headers": headers}))?;
    let executable = std::env::current_exe()?;
    Ok(write_config(&get_stdio_config_path(path), &|name, _| {
        let arguments = ["bridge", &format!("--server={name}"), &path.to_string_lossy()];
        json!({"command": executable.to_string_lossy(), "args": arguments})
    })?)
}
