//! Derives the reads that may show the effect of a call that someone else made.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::Value;

use super::arguments::ArgumentSources;
use super::pool::ValuePool;
use crate::check::reply::ToolReply;
use crate::check::server::ToolInfo;
use crate::check::template::{Bindings, CallTemplate, visit_leaves};
use crate::check::words::{ID_NOUNS, count_shared_words, split_name};

const MAX_READS: usize = 12;

/// Returns the tool and arguments of each read that needs only the values in `arguments`. With a `reply`, it returns
/// instead those that need only the ids in it.
pub fn derive_reads(
    read_tools: &[ToolInfo],
    tool: &str,
    arguments: &Value,
    reply: Option<&ToolReply>,
    state_directory: &str,
) -> Vec<(String, Value)> {
    let mut write_pool = ValuePool::default();
    match reply {
        Some(reply) => write_pool.add_reply(tool, None, reply, true),
        None => write_pool.add_arguments(&CallTemplate { tool: tool.into(), arguments: arguments.clone() }),
    }
    let (pool, setup_replies) = (ValuePool::default(), BTreeMap::new());
    let sources = ArgumentSources { pool: &pool, write_pool: Some(&write_pool), key_names: &[], last_error: "" };
    let bindings = Bindings { state_directory, marker: "", write_reply: reply, setup_replies: &setup_replies };
    let (tool_words, mut read_tools) = (split_name(tool), Vec::from_iter(read_tools));
    read_tools.sort_by_cached_key(|tool| Reverse(count_shared_words(&split_name(&tool.name), &tool_words)));
    let reads = read_tools.into_iter().map(|tool| sources.generate_call(tool, 0, 0));
    let reads = reads.filter(|read| read.list_tokens().is_empty() && (reply.is_none() || takes_only_ids(read)));
    reads.filter_map(|read| Some((read.tool.clone(), read.resolve_arguments(bindings)?))).take(MAX_READS).collect()
}

fn takes_only_ids(read: &CallTemplate) -> bool {
    let mut has_other_argument = false;
    visit_leaves("", &read.arguments, &mut |name, _| has_other_argument |= !ID_NOUNS.matches_any(&split_name(name)));
    !has_other_argument && !read.list_references().is_empty()
}
