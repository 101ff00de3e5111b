//! Starts a server in a sandbox, on a fresh state directory.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::HeaderMap;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::time::{Instant, timeout};

use super::environment::RuntimeEnvironment;
use super::instance::ServerInstance;
use super::package_runner::DirectCommand;
use super::proxied::ProxiedServer;
use super::shell::{ShellOutput, run_shell_command};
use super::spec::{PORT, ServerSpec};
use super::tools::ToolInfo;
use super::workspace::Workspace;
use crate::check::template::STATE_DIRECTORY;
use crate::harness::process::SandboxPolicy;
use crate::harness::report::mask_secrets;

const PORT_RETRY_COUNT: usize = 3;
const FIRST_START_TIMEOUT: Duration = Duration::from_secs(20);
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(120);
const TOOL_LIST_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Launcher {
    pub spec: ServerSpec,
    redeal_executable: PathBuf,
    is_sandboxed: bool,
    variables: Vec<(String, String)>,
    client_headers: Vec<HeaderMap>,
    secrets: Vec<String>,
    cache_directory: TempDir,
    direct_command: OnceLock<DirectCommand>,
    /// The shortest time from a start to the first response.
    start_duration: Mutex<Duration>,
}

pub struct ServerDescription {
    /// The name and version that the server gave.
    pub name: String,
    pub tools: Vec<ToolInfo>,
    pub has_invalid_output: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum StartMode {
    /// A package runner may use the network.
    Downloading,
    Connected,
    Proxied,
}

impl Launcher {
    pub fn new(spec: ServerSpec, redeal_executable: PathBuf, is_sandboxed: bool) -> Result<Self> {
        spec.validate()?;
        Ok(Self {
            variables: spec.resolve_variables()?,
            client_headers: spec.list_client_headers()?,
            secrets: spec.list_secrets()?,
            cache_directory: TempDir::with_prefix("redeal-cache-").context("cannot create a temporary directory")?,
            direct_command: OnceLock::new(),
            start_duration: Mutex::new(FIRST_START_TIMEOUT),
            spec,
            redeal_executable,
            is_sandboxed,
        })
    }

    /// Whether a server can store data where a later trial finds it. A downloaded one can write beside its own code.
    pub fn allows_shared_state(&self) -> bool {
        let spec = &self.spec;
        !self.is_sandboxed || spec.allow_network || !spec.allow_write.is_empty() || spec.uses_package_runner()
    }

    pub fn get_start_duration(&self) -> Duration {
        *self.start_duration.lock()
    }

    /// Returns `text` without credentials or control characters, and with each long line shortened.
    pub fn mask_text(&self, text: &str) -> String {
        Vec::from_iter(text.lines().map(|line| mask_secrets(line, self.secrets.iter().map(String::as_str)))).join("\n")
    }

    /// Starts the server for the first time, and calls no tool. Only now may a package runner use the network.
    pub async fn describe_server(&self) -> Result<ServerDescription> {
        let (workspace, is_downloading) = (self.create_workspace().await?, self.spec.uses_package_runner());
        let start_timeout = if is_downloading { DOWNLOAD_TIMEOUT } else { FIRST_START_TIMEOUT };
        let mode = if is_downloading { StartMode::Downloading } else { StartMode::Connected };
        #[cfg(unix)]
        if is_downloading {
            let npm_cache = super::environment::get_cache_path(self.cache_directory.path(), "NPM_CONFIG_CACHE");
            super::npx_cache::copy_cached_package(&self.spec.command, &npm_cache)
                .context("cannot copy npx's cached package")?;
        }
        let server = self.start_with_options(&workspace, start_timeout, mode).await??;
        let tools = timeout(TOOL_LIST_TIMEOUT, server.clients[0].list_tools()).await;
        let tools = match tools.unwrap_or_else(|_| bail!("`tools/list` did not end in {TOOL_LIST_TIMEOUT:?}")) {
            Ok(tools) => tools,
            Err(error) => bail!("cannot list the server's tools: {error:#}{}", server.describe_state().await),
        };
        let name_parts = ["name", "version"].map(|key| server.clients[0].server_info[key].as_str());
        let name = Vec::from_iter(name_parts.into_iter().flatten()).join(" ");
        let name = if name.is_empty() { "unnamed server".into() } else { self.mask_text(&name.replace('\n', " ")) };
        let cache_directory = self.cache_directory.path();
        let direct_command =
            DirectCommand::find_in_tree(&server.tree, cache_directory, &self.spec.command, &server.command_line);
        _ = direct_command.map(|command| self.direct_command.set(command));
        // A runtime saves its compilation cache when it exits.
        server.stop_gracefully().await;
        Ok(ServerDescription { name, tools, has_invalid_output: server.get_invalid_output().is_some() })
    }

    pub async fn create_workspace(&self) -> Result<Workspace> {
        let workspace = Workspace::new(self.spec.fixture.as_deref())?;
        if let Some(line) = &self.spec.reset_command {
            let ShellOutput { status, last_lines } = self.run_shell_command(line, &workspace).await?;
            ensure!(status.success(), "--reset-command ended with {status}\n{}", last_lines.join("\n"));
        }
        Ok(workspace)
    }

    /// Runs `line` outside the sandbox, with `{state_dir}` substituted.
    pub async fn run_shell_command(&self, line: &str, workspace: &Workspace) -> Result<ShellOutput> {
        run_shell_command(&self.redeal_executable, &line.replace(STATE_DIRECTORY, &workspace.state_directory)).await
    }

    /// Starts the server, and sends it no message.
    pub async fn start_proxied_server(&self, workspace: &Workspace) -> Result<ProxiedServer> {
        let instance = self.start_with_options(workspace, FIRST_START_TIMEOUT, StartMode::Proxied).await??;
        Ok(ProxiedServer::new(instance, self.client_headers[0].clone()))
    }

    /// The outer error is the host's, and the inner one is the server's.
    pub async fn start_server(&self, workspace: &Workspace, start_timeout: Duration) -> Result<Result<ServerInstance>> {
        self.start_with_options(workspace, start_timeout, StartMode::Connected).await
    }

    async fn start_with_options(
        &self,
        workspace: &Workspace,
        start_timeout: Duration,
        mode: StartMode,
    ) -> Result<Result<ServerInstance>> {
        // Another process can take a chosen port before the server binds it.
        for _ in 0..PORT_RETRY_COUNT {
            let port = self.choose_port()?;
            let result = self.start_on_port(workspace, port, start_timeout, mode).await?;
            if result.is_ok() || port.is_none_or(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()) {
                return Ok(result);
            }
        }
        self.start_on_port(workspace, self.choose_port()?, start_timeout, mode).await
    }

    /// A server that fails to start has released `port` when this returns.
    async fn start_on_port(
        &self,
        workspace: &Workspace,
        port: Option<u16>,
        start_timeout: Duration,
        mode: StartMode,
    ) -> Result<Result<ServerInstance>> {
        let started_at = Instant::now();
        let url = port.map(|port| self.spec.build_url(port)).transpose()?.flatten();
        let (command, command_line) = self.build_command(workspace, port, mode == StartMode::Downloading);
        let mut server = ServerInstance::spawn(&self.redeal_executable, &command, command_line, url)
            .with_context(|| format!("cannot run {}", self.spec.command[0]))?;
        let client_headers = if mode == StartMode::Proxied { &[][..] } else { &self.client_headers };
        let connection = timeout(start_timeout, server.connect_clients(client_headers, self.is_sandboxed)).await;
        Ok(match connection.unwrap_or_else(|_| bail!("it did not respond in {} s", start_timeout.as_secs())) {
            Ok(()) => {
                let mut start_duration = self.start_duration.lock();
                *start_duration = started_at.elapsed().min(*start_duration);
                Ok(server)
            }
            Err(error) => {
                let state = server.describe_state().await;
                if port.is_some() {
                    server.tree.terminate_processes().await;
                }
                Err(anyhow!("the server did not start: {error:#}{state}"))
            }
        })
    }

    /// Returns an unused port, or `None` for a stdio server.
    fn choose_port(&self) -> Result<Option<u16>> {
        let Some(url) = self.spec.build_url(0)? else { return Ok(None) };
        let port = url.port_or_known_default().unwrap_or_default();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).with_context(|| {
            format!("port {port} is in use, and only a server that the command starts is checked: put {PORT} in both")
        })?;
        Ok(Some(listener.local_addr()?.port()))
    }

    /// Also returns the command line that the sandbox executes.
    fn build_command(&self, workspace: &Workspace, port: Option<u16>, is_downloading: bool) -> (Command, Vec<String>) {
        let port = port.map_or(PORT.into(), |port| port.to_string());
        let substitute = |text: &String| text.replace(STATE_DIRECTORY, &workspace.state_directory).replace(PORT, &port);
        let environment = RuntimeEnvironment {
            state_directory: Path::new(&workspace.state_directory),
            temporary_directory: &workspace.temporary_directory,
            cache_directory: self.cache_directory.path(),
            uses_package_runner: self.spec.uses_package_runner(),
            is_downloading,
        };
        let own_paths = [environment.state_directory, environment.temporary_directory, environment.cache_directory];
        let own_paths = own_paths.into_iter().chain([Path::new("/dev/null")]).map(PathBuf::from);
        let policy = SandboxPolicy {
            writable_paths: own_paths.chain(self.spec.allow_write.clone()).collect(),
            allows_network: self.spec.allow_network || is_downloading,
        };
        let direct_command = self.direct_command.get();
        let template = direct_command.map_or(&self.spec.command, |direct| &direct.command_line);
        let command_line = Vec::from_iter(template.iter().map(substitute));
        let (mut command, arguments) = if self.is_sandboxed {
            (policy.build_command(&self.redeal_executable), &command_line[..])
        } else {
            (Command::new(&command_line[0]), &command_line[1..])
        };
        environment.apply_to(command.args(arguments));
        command.envs(self.variables.iter().map(|(name, value)| (name, substitute(value))));
        command.envs(direct_command.and_then(|direct| Some(("PATH", direct.search_path.as_ref()?))));
        (command, command_line)
    }
}
