//! Takes snapshots of one server around each call that may write.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use futures::future::join_all;
use serde_json::Value;
use tokio::time::timeout;

use super::change::{SourceContent, StateChange, StateSnapshot, list_changed_names};
use super::effect::ObservedEffect;
use super::files::DirectoryScanner;
use super::tokens::Tokenizer;
use super::write_times::WritePeriod;
use crate::check::discovery::derive_reads;
use crate::check::reply::ToolReply;
use crate::check::server::{McpClient, ToolInfo};
use crate::check::words::{WordList, split_name};
use crate::digest::Digest;

/// A tool that takes longer is not called again.
const READ_TIMEOUT: Duration = Duration::from_secs(5);
/// Beyond this count, the read that was least recently relevant is dropped.
const MAX_READS: usize = 48;
const LOG_WORDS: WordList = WordList("audit log logs trace");

pub struct StateObserver {
    state_directory: String,
    started_at: SystemTime,
    read_tools: Vec<ToolInfo>,
    /// Each read's tool and arguments.
    reads: Vec<(String, Value)>,
    scanner: DirectoryScanner,
    read_snapshot: StateSnapshot,
    file_snapshot: StateSnapshot,
    /// The reads and files that have changed only with a write.
    stable_names: BTreeSet<String>,
}

impl StateObserver {
    /// It calls only `read_tools`.
    pub fn new(state_directory: &str, read_tools: Vec<ToolInfo>) -> Self {
        let (reads, scanner, read_snapshot, file_snapshot, stable_names) = Default::default();
        Self {
            state_directory: state_directory.into(),
            started_at: SystemTime::now(),
            read_tools,
            reads,
            scanner,
            read_snapshot,
            file_snapshot,
            stable_names,
        }
    }

    /// Makes later snapshots repeat this call, if its tool is one of `read_tools`.
    pub fn add_read(&mut self, read: (String, Value)) {
        self.reads.retain(|other| *other != read);
        self.reads.push(read);
        self.reads.drain(..self.reads.len().saturating_sub(MAX_READS));
    }

    /// Call this just before `tool` is called. It makes only the reads whose response it does not have yet.
    pub async fn prepare_call(&mut self, client: &McpClient, tool: &str, arguments: &Value) {
        let reads = derive_reads(&self.read_tools, tool, arguments, None, &self.state_directory);
        reads.into_iter().for_each(|read| self.add_read(read));
        let file_snapshot = self.scanner.take_snapshot(&self.state_directory);
        // Another server may share the directory.
        let is_current = file_snapshot == self.file_snapshot;
        let names = BTreeSet::from_iter(self.reads.iter().map(format_read));
        self.read_snapshot.retain(|name, _| is_current && names.contains(name));
        let known_names = BTreeSet::from_iter(self.read_snapshot.keys().cloned());
        let new_responses = self.send_reads(client, |name| !known_names.contains(name)).await;
        self.read_snapshot.extend(new_responses);
        self.file_snapshot = file_snapshot;
    }

    /// Call this when that call has ended, and before any other write starts.
    pub async fn observe_call(
        &mut self,
        client: &McpClient,
        tool: &str,
        arguments: &Value,
        reply: Option<&ToolReply>,
    ) -> ObservedEffect {
        // A read by the id that `reply` gives had no response before, so all of its response is new.
        if let Some(reply) = reply {
            let reads = derive_reads(&self.read_tools, tool, arguments, Some(reply), &self.state_directory);
            reads.into_iter().for_each(|read| self.add_read(read));
        }
        let (reads, files) =
            (self.send_reads(client, |_| true).await, self.scanner.take_snapshot(&self.state_directory));

        let (mut volatile_names, mut latest_files) = (BTreeSet::new(), files.clone());
        let changed_names =
            list_changed_names(&self.read_snapshot, &reads).chain(list_changed_names(&self.file_snapshot, &files));
        let changed_names = BTreeSet::from_iter(changed_names.cloned());
        let untested_names = &changed_names - &self.stable_names;
        if !untested_names.is_empty() {
            // What changes again with no write in between, such as a random value or a log of reads, is no effect.
            let control_reads = self.send_reads(client, |_| true).await;
            latest_files = self.scanner.take_snapshot(&self.state_directory);
            let tokenizer = self.create_tokenizer(tool);
            for name in untested_names {
                let is_volatile = StateChange::has_difference(reads.get(&name), control_reads.get(&name), &tokenizer)
                    || StateChange::has_difference(files.get(&name), latest_files.get(&name), &tokenizer);
                if is_volatile { &mut volatile_names } else { &mut self.stable_names }.insert(name);
            }
        }
        // A log shows that a call arrived, and not whether it took effect, unless the tool's purpose is to log.
        let is_log = |name: &str| has_log_word(name) && !has_log_word(tool);
        let is_data = |name: &str| !volatile_names.contains(name) && !is_log(name);
        let tokenizer = self.create_tokenizer(tool);
        let read_change = StateChange::from_snapshots(&self.read_snapshot, &reads, &tokenizer, |name| {
            reads.contains_key(name) && is_data(name)
        });
        let mut file_change = StateChange::from_snapshots(&self.file_snapshot, &files, &tokenizer, is_data);
        if changed_names.iter().any(|name| is_log(name) && !volatile_names.contains(name)) {
            file_change.add_opaque_part();
        }
        (self.read_snapshot, self.file_snapshot) = (reads, latest_files);
        ObservedEffect::new(tokenizer, arguments, &self.state_directory, read_change, file_change)
    }

    /// Returns the tokenizer for the snapshots that have been taken so far.
    fn create_tokenizer(&self, tool: &str) -> Tokenizer {
        Tokenizer { tool_words: split_name(tool), write_period: WritePeriod::new(self.started_at, SystemTime::now()) }
    }

    async fn send_reads(&mut self, client: &McpClient, is_selected: impl Fn(&str) -> bool) -> StateSnapshot {
        let read_tools = &self.read_tools;
        let calls = self.reads.iter().filter_map(|read @ (name, arguments)| {
            let (tool, name) = (read_tools.iter().find(|tool| tool.name == *name)?, format_read(read));
            is_selected(&name).then_some(async move {
                (
                    name,
                    &tool.name,
                    timeout(READ_TIMEOUT, client.call_tool(client.take_request_id(), tool, arguments)).await,
                )
            })
        });
        let (mut snapshot, mut slow_tools) = (BTreeMap::new(), Vec::new());
        for (name, tool, result) in join_all(Vec::from_iter(calls)).await {
            match result {
                Ok(Ok(reply)) => _ = snapshot.insert(name, convert_reply(&reply)),
                Ok(Err(_)) => {}
                Err(_) => slow_tools.push(tool.clone()),
            }
        }
        self.read_tools.retain(|tool| !slow_tools.contains(&tool.name));
        snapshot
    }
}

/// An error, such as that an object does not exist, is an empty response.
fn convert_reply(reply: &ToolReply) -> SourceContent {
    match reply {
        ToolReply { is_error: true, .. } => SourceContent::Text("".into()),
        ToolReply { has_binary_block: true, .. } => SourceContent::Opaque(Digest::hash_bytes(reply.to_text())),
        _ => SourceContent::Text(reply.to_text().into()),
    }
}

fn format_read((tool, arguments): &(String, Value)) -> String {
    format!("{tool} {arguments}")
}

/// `name` is a tool's or a file's, and any arguments follow it after a space.
fn has_log_word(name: &str) -> bool {
    LOG_WORDS.matches_any(&split_name(name.split(' ').next().unwrap_or_default()))
}
