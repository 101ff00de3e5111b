//! The options of `redeal eval` that select the user's own tools and tasks.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::arguments::build_path_parser;
use super::launch::{LaunchArgs, confirm_sandbox};
use crate::check::{ConfigSource, Launcher};
use crate::eval::{SuiteOptions, TaskFile, ToolSettings};
use crate::harness::process::find_own_executable;

pub const TOOLS_HEADING: &str = "Your own tools";

#[derive(clap::Args)]
#[command(next_help_heading = TOOLS_HEADING)]
pub struct ToolArgs {
    /// Evaluate on the servers of this mcp.json instead of the arena
    #[arg(long, value_name = "FILE", requires = "tasks", conflicts_with = "agent", value_parser = build_path_parser())]
    tools: Option<PathBuf>,
    /// Start only this server of --tools; may be repeated [default: all]
    #[arg(long = "server", value_name = "NAME", requires = "tools")]
    server_names: Vec<String>,
    /// A text file with a task, in which {state_dir} is substituted; may be repeated
    #[arg(long = "task", value_name = "FILE", requires = "tools", value_parser = build_path_parser())]
    tasks: Vec<PathBuf>,
    /// Run the arena as a further task, in the same report
    #[arg(long, requires = "tools", conflicts_with = "attach")]
    with_arena: bool,
    /// A shell command that exits with 0 if the final state is correct; {state_dir} and {task} are substituted
    #[arg(long, value_name = "COMMAND", requires = "tools")]
    verify_command: Option<String>,
    /// Add a report_failure tool, for an agent that cannot report a failure by its exit status
    #[arg(long, requires = "tools", conflicts_with = "model")]
    report_failure_tool: bool,
    /// Never call this tool to observe the state; may be repeated
    #[arg(long = "skip-tool", value_name = "NAME", requires = "tools")]
    skipped_tools: Vec<String>,
    /// Run the servers without asking if the sandbox cannot contain them
    #[arg(long, requires = "tools")]
    allow_unsandboxed: bool,
}

/// The user's servers and tasks, before any server has started.
pub struct ToolSelection {
    pub settings: ToolSettings,
    /// As `settings.options`, but with the values that can be secrets.
    pub unredacted_options: String,
    pub launchers: Vec<(String, Launcher)>,
    pub options: SuiteOptions,
}

impl ToolArgs {
    /// Returns `None` without `--tools`.
    pub fn select_tools(&self, launch: &LaunchArgs) -> Result<Option<ToolSelection>> {
        let Some(path) = &self.tools else { return Ok(None) };
        ensure!(launch.client_headers.len() <= 1, "--client-header may be given once, since the agent is one client");
        let mut tasks = self.tasks.iter().map(|path| TaskFile::open(path)).collect::<Result<Vec<_>>>()?;
        tasks.sort_by(|left, right| left.settings.name.cmp(&right.settings.name));
        let [options, unredacted_options] =
            [false, true].map(|is_unredacted| self.format_options(path, launch, is_unredacted));
        Ok(Some(ToolSelection {
            settings: ToolSettings {
                options,
                tasks: tasks.iter().map(|task| task.settings.clone()).collect(),
                has_verify_command: self.verify_command.is_some(),
                includes_arena: self.with_arena,
            },
            unredacted_options,
            launchers: self.create_launchers(&std::path::absolute(path)?, launch)?,
            options: SuiteOptions {
                tasks,
                verify_command: self.verify_command.clone(),
                offers_report_failure: self.report_failure_tool,
                skipped_tools: self.skipped_tools.clone(),
            },
        }))
    }

    fn create_launchers(&self, path: &Path, launch: &LaunchArgs) -> Result<Vec<(String, Launcher)>> {
        let select_server = |server: Option<&String>| ConfigSource { path: path.into(), server: server.cloned() };
        let mut names = select_server(None).list_server_names()?;
        for name in &self.server_names {
            ensure!(names.contains(name), "--server must be one of: {}", names.join(", "));
        }
        names.retain(|name| self.server_names.is_empty() || self.server_names.contains(name));
        let servers = names.iter().map(|name| select_server(Some(name)).read_server()).collect::<Result<Vec<_>>>()?;
        let has_http_server = servers.iter().any(|server| server.url.is_some());
        let launchers = names.iter().zip(&servers).map(|(name, server)| {
            let mut spec = launch.build_configured_spec(select_server(Some(name)), None)?;
            // One server's credential is not passed to another.
            spec.env.retain(|name| {
                server.env.contains_key(name) || servers.iter().all(|other| !other.env.contains_key(name))
            });
            spec.client_headers.retain(|_| server.url.is_some() || !has_http_server);
            let is_sandboxed = confirm_sandbox(&spec, self.allow_unsandboxed)?;
            Ok((name.clone(), Launcher::new(spec, find_own_executable()?, is_sandboxed)?))
        });
        launchers.collect()
    }

    /// Formats every option but `--task`. A placeholder replaces each value that could be a secret, unless
    /// `is_unredacted`.
    fn format_options(&self, path: &Path, launch: &LaunchArgs, is_unredacted: bool) -> String {
        let redact_value =
            |value: &String, placeholder: &str| if is_unredacted { value.clone() } else { placeholder.into() };
        let redact_variable = |variable: &String| match variable.split_once('=') {
            Some((name, _)) => redact_value(variable, &format!("{name}=VALUE")),
            None => variable.clone(),
        };
        let format_path = |path: &PathBuf| path.display().to_string();
        let options: [(_, Vec<_>); _] = [
            ("--tools", vec![path.display().to_string()]),
            ("--server", self.server_names.clone()),
            ("--verify-command", self.verify_command.iter().map(|line| redact_value(line, "COMMAND")).collect()),
            ("--skip-tool", self.skipped_tools.clone()),
            ("--env", launch.env.iter().map(redact_variable).collect()),
            ("--fixture", launch.fixture.iter().map(format_path).collect()),
            ("--reset-command", launch.reset_command.iter().map(|line| redact_value(line, "COMMAND")).collect()),
            ("--client-header", launch.client_headers.iter().map(|header| redact_value(header, "HEADER")).collect()),
            ("--allow-write", launch.allow_write.iter().map(format_path).collect()),
        ];
        let flags = [
            ("--report-failure-tool", self.report_failure_tool),
            ("--allow-network", launch.allow_network),
            ("--allow-unsandboxed", self.allow_unsandboxed),
        ];
        let words = options.iter().flat_map(|(name, values)| values.iter().flat_map(move |value| [*name, value]));
        crate::eval::quote_arguments(words.chain(flags.into_iter().filter_map(|(name, is_set)| is_set.then_some(name))))
    }
}
