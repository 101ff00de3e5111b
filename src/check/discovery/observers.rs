//! Finds the reads that show a write's effect.

use std::cmp::Reverse;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::time::{Instant, sleep_until};

use super::arguments::{ArgumentSources, is_idempotency_key};
use super::explorer::{Explorer, WriteCandidate};
use super::plan::DiscoveredWriter;
use super::pool::ValuePool;
use crate::check::oracle::SETTLING_MS;
use crate::check::reply::ToolReply;
use crate::check::server::ToolKind;
use crate::check::success::SuccessPattern;
use crate::check::template::{CallTemplate, substitute_marker, visit_leaves};
use crate::check::words::{count_shared_words, split_name};
use crate::check::writer::{Observer, Quantity, Signal, Writer};

const MAX_READ_TOOLS: usize = 12;
const ATTEMPTS_PER_READ: usize = 4;
const MAX_OBSERVERS: usize = 3;
const MAX_SETTLING_WRITES: usize = 8;

/// A write that succeeded.
struct MarkedWrite {
    marker: String,
    reply: ToolReply,
}

impl Explorer<'_> {
    pub(super) async fn add_writers(&mut self, candidates: &[WriteCandidate<'_>]) -> Result<()> {
        let mut last_writes = Vec::new();
        for candidate in candidates {
            // Without any writer nothing can be checked, so the first is worth exceeding the deadline.
            if self.is_past_deadline() && self.plan.has_observed_effect {
                self.get_status(&candidate.tool.name).reason = Some("the time limit came before its checks".into());
            } else if let Some(write) = self.add_writer(candidate).await? {
                last_writes.push((self.plan.writers.len() - 1, write));
            }
        }
        last_writes.truncate(MAX_SETTLING_WRITES);
        self.add_delayed_observers(last_writes).await
    }

    /// Repeats the reads that showed nothing, since a cache or a queue can delay an effect.
    async fn add_delayed_observers(&mut self, last_writes: Vec<(usize, MarkedWrite)>) -> Result<()> {
        let settled_at = Instant::now() + Duration::from_millis(SETTLING_MS.into());
        for (index, write) in last_writes {
            let DiscoveredWriter { writer, related_reads, .. } = self.plan.writers[index].clone();
            let is_new_tool =
                |read: &&CallTemplate| writer.observers.iter().all(|observer| observer.call.tool != read.tool);
            let reads = related_reads
                .iter()
                .filter(is_new_tool)
                .filter(|read| writer.observers.is_empty() || read.is_constant());
            for read in reads {
                sleep_until(settled_at).await;
                let Some(reply) = self.send_call(read, &write.marker, Some(&write.reply)).await? else { continue };
                let Some(signal) = self.find_marker_signal(&writer.call, read, &write, &reply).await? else { continue };
                self.plan.writers[index].writer.observers.push(Observer { call: read.clone(), signal });
                self.plan.writers[index].setup_length = self.plan.calls.len();
                self.plan.has_observed_effect = true;
                self.get_status(&writer.call.tool).reason = None;
                break;
            }
        }
        Ok(())
    }

    pub(super) fn add_destructive_writer(&mut self, call: &CallTemplate, reply: &ToolReply) {
        self.mark_exercised(&call.tool, false);
        self.plan.writers.push(DiscoveredWriter {
            writer: Writer {
                call: call.clone(),
                success: SuccessPattern::from_replies([reply]),
                observers: Vec::new(),
            },
            setup_length: 0,
            related_reads: Vec::new(),
            claims_idempotency: false,
            is_destructive: true,
        });
    }

    /// Fails if a write survives into a fresh state directory, since trials would then affect each other.
    pub(super) async fn check_state_is_isolated(&mut self) -> Result<()> {
        let writers = self.plan.writers.iter().map(|found| found.writer.clone());
        let Some(writer) = writers.into_iter().find(|writer| !writer.observers.is_empty()) else { return Ok(()) };
        let (observer, Some(write)) = (&writer.observers[0], self.send_write(&writer.call).await?) else {
            return Ok(());
        };
        if matches!(observer.signal, Signal::Marker { .. }) {
            self.replace_session().await?;
            ensure!(
                self.measure_effect(observer, &write).await?.unwrap_or(0) == 0,
                "a write of {} is still there after a fresh start, so the server stores it outside {{state_dir}}: point \
                 the server at {{state_dir}}, or give a --reset-command",
                writer.call.tool
            );
        }
        Ok(())
    }

    /// Returns the writer's last write, or `None` if the call cannot be repeated.
    async fn add_writer(&mut self, candidate: &WriteCandidate<'_>) -> Result<Option<MarkedWrite>> {
        let WriteCandidate { tool, call, setup_length } = candidate;
        let Some(first) = self.send_write(call).await? else {
            self.get_status(&tool.name).reason =
                Some("its call succeeds only once, so it is used only as set-up".into());
            return Ok(None);
        };
        let (mut observers, related_reads) = self.find_marker_observers(call, &first).await?;
        if observers.is_empty() {
            observers.extend(self.find_quantity_observer(call).await?);
        }
        self.plan.has_observed_effect |= !observers.is_empty();
        let Some(second) = self.send_write(call).await? else { return Ok(None) };
        let safe_to_retry = self.test_retry(call, &observers, &second).await?;
        let reason = format!(
            "no read shows an effect of its call, which returned: {}",
            self.quote_text(second.reply.get_first_part())
        );
        let status = self.get_status(&tool.name);
        status.reason = observers.is_empty().then_some(reason);
        status.safe_to_retry = safe_to_retry;

        let mut has_key = false;
        visit_leaves("", &call.arguments, &mut |name, _| has_key |= is_idempotency_key(name, self.options.key_names));
        // An observer that does not follow from the write can depend on any call so far.
        let is_self_contained = |observer: &Observer| {
            self.example_reads.contains(&observer.call)
                || observer.call.list_references().iter().all(|reference| reference.call.is_none())
                    && !matches!(observer.signal, Signal::Quantity { .. })
        };
        let setup_length = if observers.iter().all(is_self_contained) { *setup_length } else { self.plan.calls.len() };
        let success = SuccessPattern::from_replies([&first.reply, &second.reply]);
        self.plan.writers.push(DiscoveredWriter {
            writer: Writer { call: call.clone(), success, observers },
            setup_length,
            related_reads,
            claims_idempotency: has_key || tool.claims_idempotency(),
            is_destructive: false,
        });
        Ok(Some(second))
    }

    async fn send_write(&mut self, call: &CallTemplate) -> Result<Option<MarkedWrite>> {
        let marker = self.take_marker();
        let reply = self.send_call(call, &marker, None).await?.filter(|reply| !reply.resembles_error());
        Ok(reply.map(|reply| MarkedWrite { marker, reply }))
    }

    /// Returns the observers, and every read that succeeded.
    async fn find_marker_observers(
        &mut self,
        call: &CallTemplate,
        write: &MarkedWrite,
    ) -> Result<(Vec<Observer>, Vec<CallTemplate>)> {
        let (mut observers, mut related_reads) = (Vec::<Observer>::new(), Vec::new());
        for read in self.list_candidate_reads(call, write) {
            if observers.iter().any(|observer| observer.call.tool == read.tool) {
                continue;
            }
            let Some(reply) = self.send_call(&read, &write.marker, Some(&write.reply)).await? else { continue };
            if reply.resembles_error() {
                continue;
            }
            self.mark_exercised(&read.tool, true);
            let signal = self.find_marker_signal(call, &read, write, &reply).await?;
            observers.extend(signal.map(|signal| Observer { call: read.clone(), signal }));
            related_reads.push(read);
        }
        // One read of a list serves a whole race.
        observers.sort_by_key(|observer| !observer.call.is_constant());
        observers.truncate(MAX_OBSERVERS);
        Ok((observers, related_reads))
    }

    fn list_candidate_reads(&self, call: &CallTemplate, write: &MarkedWrite) -> Vec<CallTemplate> {
        if self.options.example_calls.contains(call) && !self.example_reads.is_empty() {
            return self.example_reads.clone();
        }
        let mut write_pool = ValuePool::default();
        write_pool.add_reply(&call.tool, None, &write.reply, true);
        write_pool.add_arguments(call);
        let sources =
            ArgumentSources { pool: &self.pool, write_pool: Some(&write_pool), key_names: &[], last_error: "" };
        let mut tools = Vec::from_iter(self.tools.iter().filter(|tool| {
            matches!(tool.classify(), ToolKind::Read | ToolKind::Unknown)
                && tool.name != call.tool
                && !self.is_excluded(tool)
        }));
        let (write_words, write_name) = (split_name(&call.tool), call.tool.rsplit(['_', '-']).next());
        tools.sort_by_cached_key(|tool| {
            let is_same_suffix = tool.name.rsplit(['_', '-']).next() == write_name;
            Reverse((tool.classify(), count_shared_words(&split_name(&tool.name), &write_words), is_same_suffix))
        });
        let mut reads = Vec::new();
        for tool in tools.into_iter().take(MAX_READ_TOOLS) {
            let generated =
                (0..ATTEMPTS_PER_READ).map(|attempt| sources.generate_call(tool, self.options.seed, attempt));
            let recorded = self.plan.calls.iter().map(|(call, _)| call).rfind(|call| call.tool == tool.name);
            for read in generated.chain(recorded.cloned()) {
                if !reads.contains(&read) {
                    reads.push(read);
                }
            }
        }
        reads
    }

    /// A read that consumes what it returns is no observer, so `read` must give the same count twice.
    async fn find_marker_signal(
        &mut self,
        call: &CallTemplate,
        read: &CallTemplate,
        write: &MarkedWrite,
        reply: &ToolReply,
    ) -> Result<Option<Signal>> {
        let count_token =
            |reply: &ToolReply, token: &str, marker: &str| reply.count_occurrences(&substitute_marker(token, marker));
        let read_text =
            read.resolve_arguments(self.bind_values(&write.marker, Some(&write.reply))).unwrap_or_default().to_string();
        let is_sent = |token: &String| read_text.contains(&substitute_marker(token, &write.marker));
        let tokens = call.list_tokens().into_iter().filter(|token| count_token(reply, token, &write.marker) > 0);
        let Some(token) = tokens.min_by_key(is_sent) else { return Ok(None) };
        let count = count_token(reply, &token, &write.marker);
        let mut echo_count = 0;
        if is_sent(&token) {
            // With a reference to the write's response, the marker cannot be replaced by an unwritten one.
            let unwritten_marker = self.take_marker();
            let control = self.send_call(read, &unwritten_marker, Some(&write.reply)).await?;
            let control = control.filter(|control| !control.is_error);
            echo_count = control.map_or(0, |control| {
                count_token(&control, &token, &unwritten_marker) + count_token(&control, &token, &write.marker)
            });
        }
        let repeated = self.send_call(read, &write.marker, Some(&write.reply)).await?;
        let is_stable = repeated.is_some_and(|repeated| count_token(&repeated, &token, &write.marker) == count);
        Ok((is_stable && count > echo_count).then_some(Signal::Marker { token, echo_count }))
    }

    /// Finds a quantity that each of two writes changes by the same amount, and that reads do not change.
    async fn find_quantity_observer(&mut self, call: &CallTemplate) -> Result<Option<Observer>> {
        let mut reads = Vec::from_iter(
            self.plan.calls.iter().rev().filter(|(_, kind)| *kind == ToolKind::Read).map(|(call, _)| call.clone()),
        );
        reads.sort_by_cached_key(|read| {
            (Reverse(count_shared_words(&split_name(&read.tool), &split_name(&call.tool))), read.tool.clone())
        });
        reads.dedup_by(|later, earlier| later.tool == earlier.tool);
        reads.truncate(MAX_READ_TOOLS);
        let mut replies = vec![Vec::new(); reads.len()];
        for has_write in [false, true, true, false] {
            if has_write && self.send_write(call).await?.is_none() {
                return Ok(None);
            }
            for (read, replies) in reads.iter().zip(&mut replies) {
                replies.extend(self.send_call(read, "", None).await?);
            }
        }
        Ok(reads.into_iter().zip(replies).find_map(|(call, replies)| {
            let replies: &[ToolReply; 4] = replies.as_array()?;
            let labels = Vec::from_iter(replies[2].group_data_fields().into_keys().map(String::from));
            let quantities =
                labels.iter().cloned().map(Quantity::Count).chain(labels.iter().cloned().map(Quantity::Value));
            let signal = quantities.into_iter().find_map(|quantity| {
                let [initial, first, second, last] = replies.each_ref().map(|reply| quantity.measure_reply(reply));
                let delta = first?.checked_sub(initial?)?;
                // A size in bytes changes by nearly the same amount each time, and is not a count.
                let is_count = delta.unsigned_abs() == 1 || delta > 0 && matches!(quantity, Quantity::Count(_));
                (is_count && second?.checked_sub(first?)? == delta && last == second)
                    .then_some(Signal::Quantity { quantity, delta })
            })?;
            Some(Observer { call, signal })
        }))
    }

    /// Sends `write` again, and returns whether that had no second effect.
    async fn test_retry(
        &mut self,
        call: &CallTemplate,
        observers: &[Observer],
        write: &MarkedWrite,
    ) -> Result<Option<bool>> {
        let mut effects = [Vec::new(), Vec::new()];
        for (index, effects) in effects.iter_mut().enumerate().filter(|_| !observers.is_empty()) {
            if index == 1 {
                self.send_call(call, &write.marker, None).await?;
            }
            for observer in observers {
                effects.push(self.measure_effect(observer, write).await?);
            }
        }
        let pairs = effects[0].iter().zip(&effects[1]).filter_map(|(before, after)| before.zip(*after));
        Ok(pairs.map(|(before, after)| after <= before).min())
    }

    /// Returns a number that each effect of `write` raises.
    async fn measure_effect(&mut self, observer: &Observer, write: &MarkedWrite) -> Result<Option<i64>> {
        let reply = self.send_call(&observer.call, &write.marker, Some(&write.reply)).await?;
        Ok(reply.and_then(|reply| observer.signal.measure_reply(&reply, &write.marker)))
    }
}
