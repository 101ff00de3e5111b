//! The episodes that a run has finished so far, one per line, so that `--resume` can continue after a kill.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::report::{JOURNAL_FILE, RuleVersions};
use super::{Episode, EvaluatedAgent, EvaluationSettings, Transcript};
use crate::digest::Digest;

pub type FinishedEpisode = (Episode, Transcript);

pub struct Journal {
    path: PathBuf,
    header: JournalHeader,
    /// `None` until the first episode, so that a run that fails to start leaves an earlier journal intact.
    file: Option<File>,
    /// The tokens of the resumed run's episodes that were aborted, which `--max-tokens` still counts.
    pub(super) aborted_token_count: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum JournalEntry<T> {
    Episode(T),
    AbortedTokenCount(u64),
}

#[derive(PartialEq, Serialize, Deserialize)]
struct JournalHeader {
    settings: EvaluationSettings,
    rules: RuleVersions,
    /// A hash of the agent's arguments, which can hold secrets.
    agent: Digest,
}

impl Journal {
    /// `tool_options` are the unredacted options that start the user's own servers, or empty.
    pub fn new(directory: &Path, agent: &EvaluatedAgent, settings: &EvaluationSettings, tool_options: &str) -> Self {
        let arguments = agent.format_unredacted_arguments();
        let agent = Digest::hash_bytes(format!("{} {arguments}{tool_options}", settings.first_seed));
        let header = JournalHeader { settings: settings.clone(), rules: RuleVersions::new(settings), agent };
        Self { path: directory.join(JOURNAL_FILE), header, file: None, aborted_token_count: 0 }
    }

    /// Returns the settings of the unfinished run in `directory`, if there is one.
    pub fn read_settings(directory: &Path) -> Result<Option<EvaluationSettings>> {
        Ok(open_lines(&directory.join(JOURNAL_FILE))?.map(|(header, ..)| header.settings))
    }

    /// Returns the saved episodes, and makes later ones follow them.
    pub fn resume_run(&mut self) -> Result<Vec<FinishedEpisode>> {
        let Some((header, mut length, mut reader)) = open_lines(&self.path)? else { return Ok(Vec::new()) };
        let JournalHeader { settings, rules, agent } = &self.header;
        ensure!(
            header.settings == *settings,
            "cannot resume with other settings than: {}",
            header.settings.format_options()
        );
        ensure!(header.rules == *rules, "cannot resume a run of another release, whose rules differ");
        ensure!(header.agent == *agent, "cannot resume with another agent, or other arguments for it or its tools");
        let mut episodes = Vec::new();
        while let Some(line) = read_complete_line(&mut reader)? {
            match serde_json::from_slice(&line).with_context(|| format!("{} is damaged", self.path.display()))? {
                JournalEntry::Episode(episode) => episodes.push(episode),
                JournalEntry::AbortedTokenCount(count) => {
                    self.aborted_token_count = self.aborted_token_count.saturating_add(count);
                }
            }
            length += line.len() as u64;
        }
        let file = File::options().append(true).open(&self.path)?;
        // A kill can leave part of a line.
        File::options().write(true).open(&self.path)?.set_len(length)?;
        self.file = Some(file);
        Ok(episodes)
    }

    pub(super) fn append_episode(&mut self, episode: &FinishedEpisode) -> Result<()> {
        self.append_entry(&JournalEntry::Episode(episode))
    }

    pub(super) fn append_aborted_tokens(&mut self, count: u64) -> Result<()> {
        self.append_entry(&JournalEntry::AbortedTokenCount(count))
    }

    fn append_entry(&mut self, entry: &JournalEntry<&FinishedEpisode>) -> Result<()> {
        let mut append_line = || {
            let file = match &mut self.file {
                Some(file) => file,
                None => self.file.insert(create_file(&self.path, &self.header)?),
            };
            write_line(file, entry)
        };
        append_line().with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Call this once the whole run's report is saved.
    pub fn remove_file(self) -> io::Result<()> {
        self.file.map_or(Ok(()), |_| fs::remove_file(self.path))
    }
}

fn create_file(path: &Path, header: &JournalHeader) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create(true).truncate(true).open(path)?;
    write_line(&mut file, header).map(|()| file)
}

fn write_line(file: &mut File, value: &impl Serialize) -> io::Result<()> {
    file.write_all((crate::json::to_string(value) + "\n").as_bytes())
}

/// Returns the header, its length and the reader of the remaining lines, or `None` if there is no complete header.
fn open_lines(path: &Path) -> Result<Option<(JournalHeader, u64, BufReader<File>)>> {
    if !path.is_file() {
        return Ok(None);
    }
    let mut reader = BufReader::new(File::open(path)?);
    let Some(line) = read_complete_line(&mut reader)? else { return Ok(None) };
    let header = serde_json::from_slice(&line).with_context(|| format!("{} is damaged", path.display()))?;
    Ok(Some((header, line.len() as u64, reader)))
}

fn read_complete_line(reader: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    reader.read_until(b'\n', &mut line)?;
    Ok(line.ends_with(b"\n").then_some(line))
}
