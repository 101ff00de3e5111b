//! The servers and tasks of a run.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::task_file::TaskFile;
use crate::check::{Launcher, ToolInfo, is_idempotency_key};
use crate::eval::report_failure::REPORT_FAILURE;
use crate::harness::report::redact::{RedactionPolicy, SchemaWords};

pub struct SuiteOptions {
    pub tasks: Vec<TaskFile>,
    pub verify_command: Option<String>,
    /// Whether the proxy adds `report_failure` to the first server's tools.
    pub offers_report_failure: bool,
    /// Redeal itself never calls these.
    pub skipped_tools: Vec<String>,
}

pub struct ToolSuite {
    /// There is at least one.
    pub(super) servers: Vec<SuiteServer>,
    pub(super) options: SuiteOptions,
    pub(super) redaction_policy: Arc<RedactionPolicy>,
}

pub(super) struct SuiteServer {
    pub name: String,
    pub launcher: Launcher,
    pub catalog: Arc<ToolCatalog>,
}

/// What is known about a server's tools before any episode.
pub(super) struct ToolCatalog {
    /// It is empty if the run has one server, and otherwise the server's name and a slash.
    label_prefix: String,
    tools: Vec<ToolInfo>,
    /// The tools that are called to observe the state.
    pub read_tools: Vec<ToolInfo>,
}

impl ToolSuite {
    /// Starts each server once, to list its tools. `launchers` has each server's name.
    pub async fn new(launchers: Vec<(String, Launcher)>, options: SuiteOptions) -> Result<Self> {
        let (has_one_server, mut servers, mut schema_words) =
            (launchers.len() == 1, Vec::new(), SchemaWords::default());
        for (name, launcher) in launchers {
            let description = launcher.describe_server().await;
            let description = description.map_err(|error| anyhow!(launcher.mask_text(&format!("{error:#}"))));
            let tools = description.with_context(|| format!("cannot use the server {name}"))?.tools;
            tools.iter().for_each(|tool| schema_words.add_tool(&tool.name, &tool.input_schema));
            let is_read_tool =
                |tool: &&ToolInfo| tool.is_safe_read(&tools) && !options.skipped_tools.contains(&tool.name);
            let read_tools = tools.iter().filter(is_read_tool).cloned().collect();
            let label_prefix = if has_one_server { String::new() } else { format!("{name}/") };
            servers.push(SuiteServer {
                name,
                launcher,
                catalog: ToolCatalog { label_prefix, tools, read_tools }.into(),
            });
        }
        let tools = Vec::from_iter(servers.iter().flat_map(|server| &server.catalog.tools));
        let has_tool = |name: &str| tools.iter().any(|tool| tool.name == name);
        for name in &options.skipped_tools {
            ensure!(has_tool(name), "--skip-tool names {name}, which no server has");
        }
        ensure!(
            !(options.offers_report_failure && has_tool(REPORT_FAILURE)),
            "--report-failure-tool cannot add {REPORT_FAILURE}, since a server has a tool of that name"
        );
        let key_argument = tools.iter().find_map(|tool| find_key_parameter(tool)).cloned().unwrap_or_default();
        let redaction_policy = RedactionPolicy { schema_words, id_prefixes: Vec::new(), key_argument }.into();
        Ok(Self { servers, options, redaction_policy })
    }

    /// Whether two episodes can run at once without affecting each other.
    pub fn allows_concurrent_episodes(&self) -> bool {
        let mut specs = self.servers.iter().map(|server| &server.launcher.spec);
        specs.all(|spec| spec.allows_concurrent_servers() && spec.reset_command.is_none())
    }

    pub(in crate::eval) fn has_verify_command(&self) -> bool {
        self.options.verify_command.is_some()
    }

    pub(super) fn list_tool_labels(&self) -> BTreeSet<String> {
        let catalogs = self.servers.iter().map(|server| &server.catalog);
        let labels = catalogs.flat_map(|catalog| catalog.tools.iter().map(|tool| catalog.format_label(&tool.name)));
        labels.chain([self.servers[0].catalog.format_label(REPORT_FAILURE)]).collect()
    }
}

impl ToolCatalog {
    /// Returns the name that reports give the tool.
    pub fn format_label(&self, tool: &str) -> String {
        crate::json::sanitize_message(&format!("{}{tool}", self.label_prefix))
    }

    pub fn is_read(&self, name: &str) -> bool {
        self.read_tools.iter().any(|tool| tool.name == name)
    }

    pub fn find_tool(&self, name: &str) -> Option<&ToolInfo> {
        self.tools.iter().find(|tool| tool.name == name)
    }
}

pub(super) fn find_key_parameter(tool: &ToolInfo) -> Option<&String> {
    tool.iter_parameters().map(|(name, _)| name).find(|name| is_idempotency_key(name, &[]))
}
