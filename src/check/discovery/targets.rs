//! Retries a tool on what a related write has just created. An earlier call may have removed or completed the first
//! target, and a deletion may need exactly that write's arguments.

use std::cmp::Reverse;

use anyhow::Result;

use super::explorer::{Explorer, WriteCandidate};
use super::pool::ValuePool;
use crate::check::server::ToolKind;
use crate::check::words::{count_shared_words, split_name};

const MAX_RELATED_WRITES: usize = 2;
const ATTEMPTS_PER_TARGET: usize = 3;

impl<'a> Explorer<'a> {
    /// Returns the calls that succeed, of the selected tools that were not exercised.
    pub(super) async fn exercise_on_new_targets(
        &mut self,
        writes: &[WriteCandidate<'_>],
        is_selected: fn(ToolKind) -> bool,
    ) -> Result<Vec<WriteCandidate<'a>>> {
        let mut new_writes = Vec::new();
        for tool in self.tools.iter().filter(|tool| is_selected(tool.classify())) {
            let (tool_words, mut related_writes) = (split_name(&tool.name), Vec::from_iter(writes));
            related_writes.retain(|write| write.tool.classify() < ToolKind::Update);
            related_writes.sort_by_cached_key(|write| {
                let words = split_name(&write.tool.name);
                (Reverse(count_shared_words(&words, &tool_words)), write.tool.classify(), words.len())
            });
            for write in related_writes.into_iter().take(MAX_RELATED_WRITES) {
                if self.plan.tools[&tool.name].exercised || self.is_excluded(tool) || self.is_past_deadline() {
                    break;
                }
                // Any other tool must write a marker of its own, and not that write's text.
                let pool = (tool.classify() == ToolKind::Destructive).then_some(self.create_target(write).await?);
                let call = self.find_valid_call(tool, 0..ATTEMPTS_PER_TARGET, pool.as_ref(), &mut Vec::new()).await?;
                new_writes.extend(call.map(|call| WriteCandidate { tool, call, setup_length: self.plan.calls.len() }));
            }
        }
        Ok(new_writes)
    }

    /// Starts from a fresh state, since a deletion may have removed what a related write needs.
    pub(super) async fn retry_destructive_tools(&mut self, writes: &[WriteCandidate<'_>]) -> Result<()> {
        let is_destructive = |kind| kind == ToolKind::Destructive;
        let mut tools = self.tools.iter().filter(|tool| is_destructive(tool.classify()) && !self.is_excluded(tool));
        if tools.any(|tool| !self.plan.tools[&tool.name].exercised) && !self.is_past_deadline() {
            self.replace_session().await?;
            self.exercise_on_new_targets(writes, is_destructive).await?;
        }
        Ok(())
    }

    /// Repeats `write`, and returns the values of that call, or of the first one if it succeeds only once.
    async fn create_target(&mut self, write: &WriteCandidate<'_>) -> Result<ValuePool> {
        let (marker, mut index) = (self.take_marker(), write.setup_length - 1);
        let reply = self.send_call(&write.call, &marker, None).await?;
        if let Some(reply) = reply.filter(|reply| !reply.resembles_error()) {
            index = self.plan.calls.len();
            self.record_success(&write.call, &marker, reply, write.tool.classify());
        }
        let (mut pool, id) = (ValuePool::default(), index as u32);
        pool.add_reply(&write.tool.name, Some(id), &self.setup_replies[&id], true);
        pool.add_arguments(&self.plan.calls[index].0);
        Ok(pool)
    }
}
