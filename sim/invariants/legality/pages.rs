//! Each part of a public page must have been true at some instant during its request. Only a simulated run has the
//! time of every commit, and no tables but its own.

use std::cmp::Reverse;

use super::INVARIANT;
use super::table_order::{ListCandidate, ListLimits, is_newest_first};
use crate::digest::Digest;
use crate::games::Game;
use crate::games::display::{DisplayText, SignedDisplay};
use crate::ids::TableId;
use crate::json;
use crate::sim::analysis::{CheckerContext, compute_standings};
use crate::sim::history::{Delivery, EventTime};
use crate::sim::invariants::replay::ModelTraces;
use crate::sim::invariants::{CheckResult, ensure};
use crate::sim::page::{PageRequest, find_displayed_version, iter_delimited};
use crate::table::{AccountKind, Record, Status};

const LIVE_LIMITS: ListLimits = ListLimits { total: 48, per_creator: 12 };
const CLOSED_LIMITS: ListLimits = ListLimits { total: 12, per_creator: 12 };

struct PageChecker<'a> {
    context: &'a CheckerContext<'a>,
    model_traces: &'a ModelTraces<'a>,
    delivery: &'a Delivery,
    html: &'a str,
}

pub(super) fn check_page(
    context: &CheckerContext<'_>,
    model_traces: &ModelTraces<'_>,
    delivery: &Delivery,
    page: PageRequest,
) -> CheckResult {
    let checker = PageChecker { context, model_traces, delivery, html: &delivery.response().tool_response.text };
    match page {
        PageRequest::View(_) => Ok(()),
        PageRequest::Lobby { after } => checker.check_lobby(after),
        PageRequest::Standings => checker.check_standings(),
        PageRequest::Table { table, at } => checker.check_fragment(table, at).and_then(|()| checker.check_proof(table)),
        PageRequest::Fragment { table, at } => checker.check_fragment(table, at),
        PageRequest::Record(table) => checker.check_record(table),
    }
}

impl PageChecker<'_> {
    fn was_ever_true(&self, predicate: impl FnMut(EventTime) -> bool) -> bool {
        self.context.iter_instants(self.delivery.arrived_at, self.delivery.response().time).any(predicate)
    }

    /// Returns the version and status of `table` at `time`, or `None` if it did not exist.
    fn get_table_state(&self, table: TableId, time: EventTime) -> Option<(u64, Status)> {
        let version = self.context.version_bounds.get_lower_bound(table, time);
        (version > 0).then(|| (version, self.model_traces[&table].get_status(version)))
    }

    fn is_closed(&self, table: TableId, time: EventTime) -> bool {
        matches!(self.get_table_state(table, time), Some((_, Status::Closed)))
    }

    fn check_lobby(&self, after: Option<TableId>) -> CheckResult {
        let (id, invocation) = (self.delivery.id, &self.delivery.invocation);
        let (mut live, mut closed) = (Vec::new(), Vec::new());
        for tile in iter_delimited(self.html, r#"<a class="tile" href="/tables/"#, "</a>") {
            let table = tile.split_once('"').and_then(|(id, _)| id.parse::<TableId>().ok());
            if tile.contains(r#""badge closed""#) { &mut closed } else { &mut live }.extend(table);
        }
        let list_ranked = |time, is_closed: bool| {
            let ranked = self.model_traces.iter().filter(|(_, trace)| trace.config.account == AccountKind::Ranked);
            Vec::from_iter(ranked.filter_map(|(&table, _)| {
                let (version, status) = self.get_table_state(table, time)?;
                let sort_version = if is_closed { version } else { 1 };
                (is_closed == (status == Status::Closed)).then(|| ListCandidate::new(self.context, table, sort_version))
            }))
        };
        let is_live_correct = match after {
            None => self.was_ever_true(|time| is_newest_first(&live, &list_ranked(time, false), LIVE_LIMITS)),
            Some(_) => live.is_empty(),
        };
        ensure!(is_live_correct, [id], "{invocation} does not list the newest open ranked tables");

        let next_cursor = iter_delimited(self.html, r#"href="/?after="#, "\"").next().and_then(|id| id.parse().ok());
        let is_closed_correct = self.was_ever_true(|time| {
            let candidates = list_older_candidates(list_ranked(time, true), after);
            let required_count = candidates.iter().filter(|candidate| !candidate.is_optional).count();
            let is_cursor_correct = match next_cursor {
                Some(cursor) => closed.get(CLOSED_LIMITS.total - 1) == Some(&cursor) && candidates.len() > closed.len(),
                None => required_count <= CLOSED_LIMITS.total,
            };
            is_cursor_correct && is_newest_first(&closed, &candidates, CLOSED_LIMITS)
        });
        ensure!(is_closed_correct, [id], "{invocation} does not list the ranked tables that closed last");
        Ok(())
    }

    fn check_standings(&self) -> CheckResult {
        let mut sections = iter_delimited(self.html, r#"<section class="panel">"#, "</section>");
        for &game in Game::ALL {
            let rows = iter_delimited(sections.next().unwrap_or_default(), "<bdi>", "</tr>");
            let actual = Vec::from_iter(rows.map(|row| extract_text(row).replace("&#39;", "'")));
            let is_correct = self.was_ever_true(|time| actual == self.format_standings(game, time));
            ensure!(
                is_correct,
                [self.delivery.id],
                "{} shows incorrect standings for {game}: {actual:?}",
                self.delivery.invocation
            );
        }
        Ok(())
    }

    fn format_standings(&self, game: Game, time: EventTime) -> Vec<String> {
        let standings = compute_standings(self.context, |table| self.context.get_log_at(table, time));
        let mut rows = Vec::from_iter(standings.into_iter().filter(|((_, row_game), _)| *row_game == game));
        rows.sort_by_key(|&((agent, _), (_, net))| (Reverse(net), agent));
        let agents = self.context.final_state.owners.iter().flat_map(|owner| &owner.agents);
        Vec::from_iter(rows.iter().filter_map(|((id, _), (rounds, net))| {
            let agent = agents.clone().find(|agent| agent.id == *id)?;
            Some(format!("{} {} {}", agent.name, rounds.to_display_text(), net.to_signed_text()))
        }))
    }

    /// Only a closed table is displayed at an earlier version.
    fn check_fragment(&self, table: TableId, at: Option<u64>) -> CheckResult {
        let (displayed_version, invocation) = (find_displayed_version(self.html), &self.delivery.invocation);
        let is_correct = self.was_ever_true(|time| {
            self.get_table_state(table, time).is_some_and(|(version, status)| {
                let expected = at.filter(|_| status == Status::Closed).map_or(version, |at| at.clamp(1, version));
                let expected_status = self.model_traces[&table].get_status(expected);
                displayed_version == Some(expected)
                    && self.html.contains(&format!(r#"data-status="{expected_status}""#))
            })
        });
        ensure!(is_correct, [self.delivery.id], "{invocation} shows the wrong version or status");
        Ok(())
    }

    /// A table's page has the commitment. Once the table has closed, it has the seed and the last hash of the replay.
    fn check_proof(&self, table: TableId) -> CheckResult {
        let (seed, invocation) = (self.model_traces[&table].seed.expose_secret(), &self.delivery.invocation);
        let last_hash = self.context.get_log(table).last().map_or_default(|entry| entry.hash.to_string());
        let has_proof = self.html.contains(seed) && self.html.contains(&last_hash);
        let is_correct = self.html.contains(&Digest::hash_bytes(seed).to_string())
            && self.was_ever_true(|time| self.is_closed(table, time) == has_proof);
        ensure!(is_correct, [self.delivery.id], "{invocation} does not show that its table's seed and log verify");
        Ok(())
    }

    fn check_record(&self, table: TableId) -> CheckResult {
        let (model_trace, invocation) = (&self.model_traces[&table], &self.delivery.invocation);
        let seed = model_trace.seed.expose_secret();
        let expected = json::to_string(&Record {
            format: 1,
            game: model_trace.config.game,
            rules_version: model_trace.config.rules_version.clone(),
            seed_commitment: Digest::hash_bytes(seed).to_string(),
            seed: seed.into(),
            entries: self.context.get_log(table).into(),
        });
        let is_correct = self.was_ever_true(|time| {
            if self.is_closed(table, time) { self.html == expected } else { !self.html.starts_with('{') }
        });
        ensure!(is_correct, [self.delivery.id], "{invocation} is not the record of its table");
        Ok(())
    }
}

/// Keeps the candidates that may follow `after`. None does if `after` is not a candidate itself.
fn list_older_candidates(mut candidates: Vec<ListCandidate>, after: Option<TableId>) -> Vec<ListCandidate> {
    let Some(after) = after else { return candidates };
    let Some(index) = candidates.iter().position(|candidate| candidate.table == after) else { return Vec::new() };
    let cursor = candidates.swap_remove(index);
    candidates.retain(|candidate| cursor.may_precede(candidate));
    candidates.iter_mut().for_each(|candidate| candidate.is_optional = candidate.may_precede(&cursor));
    candidates
}

/// Removes the tags of `html`, and joins the remaining words with spaces.
fn extract_text(html: &str) -> String {
    let texts = html.split('<').map(|part| part.rsplit('>').next().unwrap_or_default());
    Vec::from_iter(texts.flat_map(str::split_ascii_whitespace)).join(" ")
}
