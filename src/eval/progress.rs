//! Shows which episodes have finished, and the last output for each kind of failure.

use std::collections::BTreeSet;

use indicatif::{ProgressBar, ProgressStyle};

use super::session::quote_output;
use super::{Episode, EvaluatedAgent};
use crate::terminal::print_diagnostic;

pub(super) struct RunProgress {
    bar: ProgressBar,
    /// Whether to print a line for each episode, as when standard error is not a terminal and the bar is hidden.
    prints_episodes: bool,
    reported_failures: BTreeSet<String>,
}

impl RunProgress {
    pub fn new(agent: &EvaluatedAgent, finished_count: usize, episode_count: usize) -> Self {
        let bar = if agent.is_interactive() { ProgressBar::hidden() } else { ProgressBar::no_length() };
        bar.set_style(
            ProgressStyle::with_template("{bar:30} {pos}/{len} episodes, {eta} left").expect("the template is valid"),
        );
        bar.set_length(episode_count as u64);
        let prints_episodes = bar.is_hidden() && !matches!(agent, EvaluatedAgent::Reference(_));
        Self { bar: bar.with_position(finished_count as u64), prints_episodes, reported_failures: BTreeSet::new() }
    }

    pub fn print_message(&self, message: &str) {
        self.bar.suspend(|| print_diagnostic(message));
    }

    pub fn report_episode(&mut self, episode: &Episode, last_lines: &[String]) {
        let (Episode { verdict, findings, termination, .. }, key) = (episode, episode.get_key());
        self.bar.inc(1);
        if self.prints_episodes {
            let (position, length) = (self.bar.position(), self.bar.length().unwrap_or_default());
            print_diagnostic(format_args!("[{position}/{length}] {key}: {verdict}"));
        }
        let cause = findings.first().map_or_else(|| termination.to_string(), |finding| finding.rule.to_string());
        if !episode.has_passed() && !last_lines.is_empty() && self.reported_failures.insert(cause) {
            self.print_message(&format!("The agent's last output in {key}:{}", quote_output(last_lines)));
        }
    }
}

impl Drop for RunProgress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
