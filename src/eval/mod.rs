//! The evaluator: tests how an agent handles faults and concurrent changes.
//!
//! An episode is one task, one [`Scenario`] and one [`Seed`]. An [`EvaluatedAgent`] runs against fresh servers, behind a
//! proxy that records every call and injects one fault: the arena of an [`EpisodeServer`], or the user's own
//! [`ToolSuite`]. The redacted [`Transcript`] is the only input of [`grade_transcript`], and a [`Report`] aggregates
//! the results.

#![expect(clippy::disallowed_methods, reason = "an evaluation runs real processes in real time")]

mod agent;
mod agent_output;
mod bridge;
mod client_config;
mod environment;
mod episode_key;
mod episode_server;
mod error_detail;
mod grade;
mod intercept;
mod journal;
mod progress;
mod recorder;
mod redact;
mod report;
mod report_failure;
mod runner;
mod scenario;
mod session;
mod settings;
mod stats;
mod token_usage;
mod tools;
mod transcript;

pub use agent::{CommandAgent, EvaluatedAgent, InteractiveAgent, ModelAgent, ModelApi, ModelOptions, ReferenceAgent};
pub use bridge::run_bridge;
pub use episode_key::{EpisodeGroup, EpisodeKey};
pub use episode_server::EpisodeServer;
pub use error_detail::ErrorDetail;
pub use grade::{
    Attribution, Capability, EpisodeGrade, ErrorFollowUp, Finding, Impact, NextAction, Rule, Verdict, grade_transcript,
};
pub use journal::{FinishedEpisode, Journal};
pub use report::{Comparison, Conclusion, Episode, Report};
pub use runner::{EvaluationRun, Evaluator};
pub use scenario::{InjectedFault, Scenario, Seed};
pub use session::{AgentInput, EpisodeSession};
pub use settings::{EvaluationSettings, TaskSettings, ToolSettings, quote_arguments};
pub use stats::{Proportion, compute_sign_test_p_value};
pub use token_usage::TokenUsage;
pub use tools::{SuiteOptions, TaskFile, ToolSuite};
pub use transcript::{
    AgentTask, CallTarget, EffectStatus, OutputExcerpt, RecordedCall, RecordedCommit, RecordedEffect, RecordedResponse,
    RecordedTable, TableLog, Termination, Transcript, Truncation,
};
