//! `redeal check`

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::ArgGroup;
use strum::VariantArray;

use super::arguments::{build_path_parser, parse_duration};
use super::launch::{LaunchArgs, confirm_sandbox};
use super::output::OutputArgs;
use super::signals::create_shutdown_token;
use crate::check::{
    CheckRun, CheckSettings, CheckVerdict, ConfigSource, Launcher, Property, ReportView, Reproducer, ServerSpec,
    open_output_directory, read_example_calls,
};
use crate::entropy::{SystemEntropy, generate_bytes};
use crate::harness::prng::parse_seed;
use crate::harness::process::find_own_executable;
use crate::terminal::print_diagnostic;

const SERVER_HEADING: &str = "The server";
const SEARCH_HEADING: &str = "The search";

/// Test an MCP server for lost writes, duplicate effects and leaks
///
/// Exit status: 0 no finding; 1 a finding; 2 a setup error; 3 no finding, but too little was checked for a pass.
#[derive(clap::Args)]
#[command(group = ArgGroup::new("server_source").required(true).args(["command", "config", "reproducer"]))]
pub struct Args {
    /// Rerun this saved finding
    #[arg(conflicts_with_all = ["ServerArgs", "LaunchArgs", "SearchArgs", "out"], value_parser = build_path_parser())]
    reproducer: Option<PathBuf>,
    /// The directory for the reports and reproducers: new, empty or an earlier run's
    #[arg(long, value_name = "DIR", default_value = "redeal-check", value_parser = build_path_parser())]
    out: PathBuf,
    /// Run the server without asking if the sandbox cannot contain it
    #[arg(long)]
    allow_unsandboxed: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten, next_help_heading = SERVER_HEADING)]
    launch: LaunchArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = SEARCH_HEADING)]
struct SearchArgs {
    /// Check only this property; may be repeated [default: all]
    #[arg(long = "property", value_name = "NAME", value_delimiter = ',')]
    properties: Vec<Property>,
    /// A JSON list of {"tool", "arguments"}, for arguments that cannot be generated
    #[arg(long, value_name = "FILE", value_parser = build_path_parser())]
    example_calls: Option<PathBuf>,
    /// Never call this tool; may be repeated
    #[arg(long = "skip-tool", value_name = "NAME")]
    skipped_tools: Vec<String>,
    /// This argument is an idempotency key; may be repeated
    #[arg(long = "idempotency-argument", value_name = "NAME")]
    idempotency_arguments: Vec<String>,
    /// The seed of the calls and faults [default: random]
    #[arg(long, value_name = "S", value_parser = parse_seed)]
    seed: Option<u64>,
    /// Repeat the races until this time, such as 5m [default: about half a minute]
    #[arg(long = "for", value_name = "TIME", value_parser = parse_duration)]
    search_time: Option<Duration>,
    /// The number of concurrent trials [default: one per core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

#[derive(clap::Args)]
#[command(next_help_heading = SERVER_HEADING)]
struct ServerArgs {
    /// The Streamable HTTP endpoint that the command serves; {port} is substituted in both
    #[arg(long)]
    url: Option<String>,
    /// Take the command from this mcp.json
    #[arg(long, value_name = "FILE", value_parser = build_path_parser())]
    config: Option<PathBuf>,
    /// The server's name in --config, if the file has several
    #[arg(long = "server", value_name = "NAME", requires = "config", conflicts_with = "command")]
    server_name: Option<String>,
    /// The server's command; {state_dir} is a new data directory for each trial
    #[arg(last = true)]
    command: Vec<String>,
}

impl Args {
    pub async fn run_command(self) -> Result<ExitCode> {
        let reproducer = self.reproducer.as_deref().map(Reproducer::open).transpose()?;
        let spec = reproducer
            .as_ref()
            .map_or_else(|| self.server.build_spec(&self.launch), |saved| Ok(saved.server.clone()))?;
        spec.validate()?;
        let settings = self.search.build_settings(&spec)?;
        let is_sandboxed = confirm_sandbox(&spec, self.allow_unsandboxed)?;
        let interrupt = create_shutdown_token()?;
        let launcher = Launcher::new(spec, find_own_executable()?, is_sandboxed)?;
        let output_directory = reproducer.is_none().then(|| open_output_directory(&self.out)).transpose()?;

        let run = CheckRun {
            launcher: &launcher,
            jobs: self.search.jobs.or(std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN),
            interrupt,
            on_progress: &|message| print_diagnostic(launcher.mask_text(message)),
        };
        let report = tokio::task::block_in_place(|| match &reproducer {
            Some(reproducer) => reproducer.rerun_trial(&run),
            None => run.check_server(&settings),
        });
        let report = report.map_err(|error| anyhow!(launcher.mask_text(&format!("{error:#}"))))?;

        let get_reproducer_path = |property: Property| {
            self.reproducer.clone().unwrap_or_else(|| self.out.join(property.format_reproducer_path()))
        };
        let view = ReportView { report: &report, launcher: &launcher, get_reproducer_path: &get_reproducer_path };
        let saved_path = output_directory.map(|directory| view.save_files(&directory)).transpose()?;
        let footer = saved_path.map_or_default(|path| format!("\nReport: {}", path.join("report.html").display()));
        self.output.print_result(&view.to_json(), format_args!("\n{}{footer}", view.to_text()))?;
        Ok(match report.get_verdict() {
            CheckVerdict::Pass => ExitCode::SUCCESS,
            CheckVerdict::Fail => ExitCode::FAILURE,
            CheckVerdict::Incomplete => ExitCode::from(3),
        })
    }
}

impl SearchArgs {
    fn build_settings(&self, spec: &ServerSpec) -> Result<CheckSettings> {
        ensure!(
            !self.properties.contains(&Property::NoLeak) || spec.client_headers.len() == 2,
            "--property no_leak needs two --client-header options"
        );
        let properties = if self.properties.is_empty() { Property::VARIANTS } else { &self.properties };
        Ok(CheckSettings {
            seed: self.seed.unwrap_or_else(|| u32::from_le_bytes(generate_bytes(&SystemEntropy)).into()),
            properties: properties.iter().copied().collect(),
            example_calls: self.example_calls.as_deref().map(read_example_calls).transpose()?.unwrap_or_default(),
            skipped_tools: self.skipped_tools.clone(),
            idempotency_arguments: self.idempotency_arguments.clone(),
            search_time: self.search_time,
        })
    }
}

impl ServerArgs {
    fn build_spec(&self, launch: &LaunchArgs) -> Result<ServerSpec> {
        match &self.config {
            Some(path) => {
                let config = ConfigSource { path: std::path::absolute(path)?, server: self.server_name.clone() };
                launch.build_configured_spec(config, self.url.clone())
            }
            None => {
                let directory = std::env::current_dir().context("cannot read the working directory")?;
                launch.build_spec(self.command.clone(), self.url.clone(), &directory)
            }
        }
    }
}
