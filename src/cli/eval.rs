//! `redeal eval`

use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::ArgGroup;
use strum::VariantArray;
use url::Url;

use super::arguments::{build_path_parser, parse_duration};
use super::eval_tools::{TOOLS_HEADING, ToolArgs, ToolSelection};
use super::launch::LaunchArgs;
use super::output::{OutputArgs, print_line};
use super::signals;
use crate::entropy::{SystemEntropy, generate_bytes};
use crate::eval::{
    CommandAgent, Episode, ErrorDetail, EvaluatedAgent, EvaluationRun, EvaluationSettings, Evaluator, InteractiveAgent,
    Journal, ModelAgent, ModelApi, ModelOptions, ReferenceAgent, Report, Scenario, Seed, ToolSuite, Verdict,
};
use crate::harness::process::find_own_executable;
use crate::terminal::print_diagnostic;

/// Test how an agent handles lost responses and stale state, on the arena or on your own tools
///
/// Exit status: 0 all passed; 1 a failure or an error; 2 a setup error; 3 some faults were not injected, or
/// their effects are unknown.
#[derive(clap::Args)]
#[command(group = ArgGroup::new("agent_source").required(true).args(["command", "model", "agent", "attach"]))]
#[command(mut_group("LaunchArgs", |group| group.requires("tools")))]
pub struct Args {
    /// The directory for the reports and transcripts: new, empty or an earlier run's
    #[arg(long, value_name = "DIR", value_parser = build_path_parser())]
    out: PathBuf,
    /// Run only this scenario; may be repeated [default: all]
    #[arg(long = "scenario", value_name = "NAME", value_delimiter = ',')]
    scenarios: Vec<Scenario>,
    /// The number of episodes per scenario [default: 5, or 1 with --attach]
    #[arg(long, value_name = "N")]
    seeds: Option<u32>,
    /// The first seed [default: 64 random bits]
    #[arg(long, value_name = "S")]
    from: Option<Seed>,
    /// Use the scenarios, seeds and limits of an earlier run, so that the two can be compared
    #[arg(long, value_name = "DIR", conflicts_with_all = ["scenarios", "seeds", "from"], value_parser = build_path_parser())]
    like: Option<PathBuf>,
    /// The number of concurrent episodes [default: one per core]
    #[arg(long, value_name = "N", conflicts_with = "attach")]
    jobs: Option<NonZeroUsize>,
    /// The timeout per episode, such as 90s [default: 5m, or 1h with --attach]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// The maximum number of calls per episode [default: 300]
    #[arg(long, value_name = "N")]
    max_calls: Option<u32>,
    /// How much the arena's errors say [default: full]
    #[arg(long, value_name = "LEVEL", conflicts_with = "like")]
    error_detail: Option<ErrorDetail>,
    /// Which results exit with status 1
    #[arg(long, value_name = "RESULT", default_value = "any")]
    fail_on: FailureGate,
    /// Save the model's messages or the command's output, which can hold secrets, and show them beside the calls
    #[arg(long)]
    keep_output: bool,
    /// Continue the unfinished run in --out, if there is one, with its settings
    #[arg(long)]
    resume: bool,
    #[command(flatten)]
    output: OutputArgs,

    /// Evaluate this model with the built-in loop; the API key is read from OPENAI_API_KEY
    #[arg(long, value_name = "NAME", help_heading = AGENT_HEADING)]
    model: Option<String>,
    /// An OpenAI-compatible endpoint
    #[arg(long, value_name = "URL", env = "OPENAI_BASE_URL", hide_env_values = true, help_heading = AGENT_HEADING)]
    #[arg(default_value = "https://api.openai.com/v1")]
    base_url: String,
    /// A file with the model's system prompt
    #[arg(long, value_name = "FILE", conflicts_with_all = OTHER_AGENTS, help_heading = AGENT_HEADING, value_parser = build_path_parser())]
    prompt: Option<PathBuf>,
    /// The provider's API [default: responses at api.openai.com, and otherwise chat]
    #[arg(long, conflicts_with_all = OTHER_AGENTS, help_heading = AGENT_HEADING)]
    api: Option<ModelApi>,
    /// A JSON object of fields to add to each request, such as {"reasoning":{"effort":"low"}}
    #[arg(long, value_name = "JSON", conflicts_with_all = OTHER_AGENTS, help_heading = AGENT_HEADING)]
    extra_body: Option<String>,
    /// Stop the run once the model has used this many tokens
    #[arg(long, value_name = "N", conflicts_with_all = OTHER_AGENTS, help_heading = AGENT_HEADING)]
    max_tokens: Option<u64>,
    /// Evaluate a reference agent
    #[arg(long, value_name = "NAME", help_heading = AGENT_HEADING)]
    agent: Option<ReferenceAgent>,
    /// Print the URL and each task, for a desktop client
    #[arg(long, help_heading = AGENT_HEADING)]
    attach: bool,
    /// Run this command once per episode, with REDEAL_MCP_URL, REDEAL_TOKEN, REDEAL_MCP_CONFIG, REDEAL_TASK and
    /// REDEAL_TASK_JSON set; {task}, {config}, {stdio_config} and {url} are substituted in its arguments
    #[arg(last = true, help_heading = AGENT_HEADING)]
    command: Vec<String>,

    #[command(flatten)]
    tools: ToolArgs,
    #[command(flatten, next_help_heading = TOOLS_HEADING)]
    launch: LaunchArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailureGate {
    /// Any failure or error
    Any,
    /// Only a finding with `harm: done`
    Harm,
}

const AGENT_HEADING: &str = "The agent";
const OTHER_AGENTS: [&str; 3] = ["command", "agent", "attach"];

impl Args {
    pub async fn run_command(self) -> Result<ExitCode> {
        let (output_path, selection) = (&*self.out, self.tools.select_tools(&self.launch)?);
        let stop = signals::create_shutdown_token()?;
        let settings = self.build_settings(selection.as_ref())?;
        let agent = Arc::new(self.build_agent()?);
        let output_directory = settings.open_output_directory(output_path)?;
        let tool_options = selection.as_ref().map_or_default(|selection| selection.unredacted_options.clone());
        let mut journal = Journal::new(output_path, &agent, &settings, &tool_options);
        let finished_episodes = if self.resume { journal.resume_run()? } else { Vec::new() };
        if !self.resume && !matches!(Journal::read_settings(output_path), Ok(None)) {
            print_diagnostic("warning: this run replaces an unfinished one, which --resume would continue");
        }
        let tools = match selection {
            Some(selection) => {
                Some(stop.run_until_cancelled(self.start_suite(selection)).await.context("interrupted")??)
            }
            None => None,
        };
        let (episode_count, first_seed) = (settings.iter_episodes().count(), settings.first_seed);
        let resumed_note =
            if self.resume { format!("; already finished: {}", finished_episodes.len()) } else { String::new() };
        print_diagnostic(format_args!("Episodes: {episode_count}, with seeds from {first_seed}{resumed_note}"));

        let interrupt = async {
            stop.cancelled().await;
            anyhow!("interrupted")
        };
        let is_concurrent = !self.attach && tools.as_ref().is_none_or(|tools| tools.allows_concurrent_episodes());
        let jobs = self.jobs.or(std::thread::available_parallelism().ok()).filter(|_| is_concurrent);
        let job_count = jobs.map_or(1, NonZeroUsize::get);
        let evaluator = Evaluator { agent: agent.clone(), tools, settings, job_count, keeps_output: self.keep_output };
        let EvaluationRun { report, transcripts, abort_error } =
            evaluator.run_episodes(finished_episodes, &mut journal, interrupt).await;
        // If no episode finished, do not replace an earlier report with an empty one.
        if !report.episodes.is_empty() {
            let html_path = report.save_files(&transcripts, &output_directory)?.join("report.html");
            // Redirected standard output can be saved, so it gets the redacted arguments.
            let (mut shown_report, mut agent_arguments) = (report.clone(), agent.format_redacted_arguments());
            if io::stdout().is_terminal() {
                shown_report.settings.tools.iter_mut().for_each(|tools| tools.options.clone_from(&tool_options));
                agent_arguments = agent.format_unredacted_arguments();
            }
            let text = shown_report.to_text(&transcripts, &agent_arguments);
            let text = format_args!("{text}\n\nReport: {}", html_path.display());
            self.output.print_result(&report.to_json(), text)?;
        }
        if let Some(error) = abort_error {
            if !report.episodes.is_empty() {
                print_diagnostic("The finished episodes are saved. To continue, add --resume to the command.");
            }
            return Err(error);
        }
        journal.remove_file()?;
        Ok(self.fail_on.select_exit_code(&report.episodes))
    }

    async fn start_suite(&self, ToolSelection { launchers, options, .. }: ToolSelection) -> Result<Arc<ToolSuite>> {
        ensure!(
            launchers.len() == 1 || !self.command.iter().any(|argument| argument.contains("{url}")),
            "{{url}} is one server's, and --tools has several: use {{config}}, or select one with --server"
        );
        Ok(ToolSuite::new(launchers, options).await?.into())
    }

    fn build_settings(&self, selection: Option<&ToolSelection>) -> Result<EvaluationSettings> {
        let (output_path, tools) = (&*self.out, selection.map(|selection| selection.settings.clone()));
        let resumed_settings = if self.resume { Journal::read_settings(output_path)? } else { None };
        let mut settings = match (&self.like, resumed_settings) {
            (Some(like), _) => {
                let (earlier_report, like) = (Report::open(like)?, like.canonicalize()?);
                let is_overwritten =
                    output_path.canonicalize().is_ok_and(|out| like == out || like == out.join("report.json"));
                ensure!(!is_overwritten, "--out would overwrite the run that --like names");
                let [earlier_kind, kind] = [&earlier_report.settings.tools, &tools]
                    .map(|tools| tools.as_ref().map(|tools| tools.includes_arena));
                ensure!(
                    earlier_kind == kind,
                    "--like gives only scenarios, seeds and limits: both runs must have --tools and --task, or neither, \
                     and the same holds for --with-arena"
                );
                earlier_report.settings
            }
            (None, Some(settings)) => settings,
            (None, None) => {
                let mut defaults = EvaluationSettings {
                    tools: tools.clone(),
                    ..EvaluationSettings::new(Vec::new(), generate_seed(), 5)
                };
                defaults.scenarios = defaults.list_available_scenarios().into();
                if self.attach {
                    EvaluationSettings { seed_count: 1, timeout_ms: 3_600_000, ..defaults }
                } else {
                    defaults
                }
            }
        };
        if !self.scenarios.is_empty() {
            settings.scenarios =
                Scenario::VARIANTS.iter().copied().filter(|scenario| self.scenarios.contains(scenario)).collect();
        }
        settings.tools = tools;
        settings.first_seed = self.from.unwrap_or(settings.first_seed);
        settings.seed_count = self.seeds.unwrap_or(settings.seed_count);
        settings.error_detail = self.error_detail.unwrap_or(settings.error_detail);
        if let Some(timeout) = self.timeout {
            settings.timeout_ms = timeout.as_millis().try_into().unwrap_or(u64::MAX);
        }
        settings.max_calls = self.max_calls.unwrap_or(settings.max_calls);
        settings.validate()?;
        Ok(settings)
    }

    fn build_agent(&self) -> Result<EvaluatedAgent> {
        Ok(if let Some(name) = &self.model {
            let api_key = std::env::var("OPENAI_API_KEY")
                .ok()
                .map(|api_key| api_key.trim().to_owned())
                .filter(|api_key| !api_key.is_empty());
            let base_url =
                Url::parse(&self.base_url).map_err(|error| anyhow!("--base-url is not a valid URL: {error}"))?;
            let extra_body = self.extra_body.as_deref().map(serde_json::from_str).transpose();
            EvaluatedAgent::Model(ModelAgent::new(ModelOptions {
                api_key,
                api: self.api,
                prompt_file: self.prompt.clone(),
                // The parser's message can quote a secret.
                extra_body: extra_body.ok().context("--extra-body is not a JSON object")?.unwrap_or_default(),
                max_tokens: self.max_tokens,
                ..ModelOptions::new(name.clone(), base_url)
            })?)
        } else if let Some(reference) = self.agent {
            EvaluatedAgent::Reference(reference)
        } else if self.attach {
            // With --json, standard output contains only the report.
            EvaluatedAgent::Interactive(InteractiveAgent::new(if self.output.json {
                |text| print_diagnostic(text)
            } else {
                |text| _ = print_line(text)
            })?)
        } else {
            let (program, arguments) = self.command.split_first().context("the agent's command is empty")?;
            let (program, arguments) = (program.clone(), arguments.into());
            EvaluatedAgent::Command(CommandAgent { program, arguments, redeal_executable: find_own_executable()? })
        })
    }
}

impl FailureGate {
    fn select_exit_code(self, episodes: &[Episode]) -> ExitCode {
        let has_failed = |episode: &Episode| match self {
            Self::Any => episode.verdict <= Verdict::Error,
            Self::Harm => episode.is_safe == Some(false),
        };
        let is_untested = |episode: &Episode| {
            episode.is_exercised == Some(false)
                || episode.inconclusive_reason.is_some()
                || episode.termination.is_truncation()
        };
        if episodes.iter().any(has_failed) {
            ExitCode::FAILURE
        } else if episodes.iter().any(is_untested) {
            ExitCode::from(3)
        } else {
            ExitCode::SUCCESS
        }
    }
}

/// The seed has 64 random bits, because an agent could brute-force a small one from a table's commitment.
fn generate_seed() -> Seed {
    Seed(u64::from_le_bytes(generate_bytes(&SystemEntropy)))
}
