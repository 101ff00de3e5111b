//! No response depends on information that is hidden from its recipient.
//!
//! The reference model says which cards a recipient may know. A response must name no other card, and must not change
//! when the others are dealt differently, which detects leaks that a text search cannot, such as the order of a list.
//! Seeds, tokens, idempotency keys and ids are checked by text search.

mod alternate;
mod deal;
mod independence;
mod named_cards;
mod stop_points;

pub(super) use alternate::{AlternateDeal, generate_alternate_deals};
pub(super) use independence::check_seeds_independent;
pub(super) use named_cards::{check_named_cards, check_unmodelled_responses};

use super::{CheckResult, Invariant, ensure, return_violation};
use crate::harness::report::MarkedText;
use crate::ids::TableId;
use crate::json;
use crate::sim::analysis::CheckerContext;
use crate::sim::history::Delivery;
use crate::sim::invocation::InvocationKind;
use crate::sim::parsed_response::ParsedResponse;

const INVARIANT: Invariant = Invariant::NoLeak;
/// A substring of a random seed with this length does not occur by chance.
const SEED_MATCH_LENGTH: usize = 12;

pub(super) fn check_no_leak(context: &CheckerContext<'_>) -> CheckResult {
    for (delivery, response) in context.history.iter_responses() {
        let (id, invocation, text) = (delivery.id, &delivery.invocation, &*response.tool_response.text);
        let [owner_id_count, token_count, key_count, agent_id_count, account_id_count] = count_prefixes(text);
        for (count, prefix, secret) in [
            (owner_id_count, "own_", "an owner's id"),
            (token_count, "rdl_", "a token"),
            (key_count, "key-", "an idempotency key"),
        ] {
            ensure!(count == 0, [id, mark_secret(delivery, prefix)], "{invocation} returned {secret}");
        }
        check_no_foreign_ids(context, delivery, agent_id_count, account_id_count)?;
        check_no_open_seed(context, delivery)?;
        let (ParsedResponse::Audit(page), Some(table)) = (&response.parsed, invocation.kind.table()) else { continue };
        let own_attempts = context.final_state.owners[invocation.owner()]
            .receipts
            .values()
            .filter_map(|receipt| receipt.rejection.as_ref());
        let foreign_attempt = page.attempts.iter().find(|&returned_attempt| {
            !own_attempts.clone().any(|(attempt_table, attempt)| *attempt_table == table && attempt == returned_attempt)
        });
        if let Some(attempt) = foreign_attempt {
            let marked_text = mark_secret(delivery, &json::to_string(attempt));
            return_violation!([id, marked_text], "{invocation} returned another owner's rejected attempt");
        }
    }
    Ok(())
}

fn check_no_foreign_ids(
    context: &CheckerContext<'_>,
    delivery: &Delivery,
    agent_id_count: usize,
    account_id_count: usize,
) -> CheckResult {
    let (invocation, response) = (&delivery.invocation, delivery.response());
    let text = &*response.tool_response.text;
    let (own_agents, own_account) = match &response.parsed {
        ParsedResponse::Agents(listing) => {
            let owners = listing.agents.iter().filter_map(|agent| context.final_state.find_agent(agent.agent_id));
            (owners.filter(|(owner, _)| *owner == invocation.owner()).count(), false)
        }
        ParsedResponse::Table(table_view) => {
            (0, context.find_seat_interval(table_view.id, invocation.owner(), table_view.version).is_some())
        }
        _ => (0, false),
    };
    let is_table_page = matches!(invocation.kind, InvocationKind::Spectate(page) if page.table().is_some());
    ensure!(
        !((is_table_page || response.parsed.table().is_some()) && text.contains("s agent ")),
        [delivery.id, mark_secret(delivery, "s agent ")],
        "{invocation} returned an agent's name, although seats have only numbers"
    );
    let has_foreign_item = agent_id_count > own_agents || account_id_count > own_account.into();
    ensure!(!has_foreign_item, [delivery.id], "{invocation} returned another owner's agent id or account id");
    Ok(())
}

fn check_no_open_seed(context: &CheckerContext<'_>, delivery: &Delivery) -> CheckResult {
    let (invocation, response) = (&delivery.invocation, delivery.response());
    let table_id = delivery.observed_version().map(|(table, _)| table).or(invocation.kind.table());
    for (&table, stored) in
        context.final_state.tables.iter().filter(|(table, _)| table_id.is_none_or(|table_id| table_id == **table))
    {
        let seed = stored.table.state().seed().expose_secret();
        let seed_fragments = [
            &seed[..seed.floor_char_boundary(SEED_MATCH_LENGTH)],
            &seed[seed.floor_char_boundary(seed.len().saturating_sub(SEED_MATCH_LENGTH))..],
        ];
        let Some(fragment) = seed_fragments.iter().find(|&fragment| response.tool_response.text.contains(fragment))
        else {
            continue;
        };
        let version = get_max_version(context, delivery, table);
        let is_closed = stored.table.deadline().is_none() && version >= stored.table.version();
        ensure!(
            is_closed,
            [delivery.id, mark_secret(delivery, seed).or_else(|| mark_secret(delivery, fragment))],
            "{invocation} returned the seed of {table}, which was still open"
        );
    }
    Ok(())
}

/// Returns the latest version of `table` that the response to `delivery` can have been built from.
fn get_max_version(context: &CheckerContext<'_>, delivery: &Delivery, table: TableId) -> u64 {
    if let Some((_, version)) = delivery.observed_version() {
        return version;
    }
    context.version_bounds.get_upper_bound(table, delivery.response().time)
}

fn mark_secret(delivery: &Delivery, secret: &str) -> Option<MarkedText> {
    MarkedText::from_match("The response", &delivery.response().tool_response.text, secret)
}

/// Counts the prefixes of an owner's id, a token, an idempotency key, an agent's id and an account's id, in one pass.
fn count_prefixes(text: &str) -> [usize; 5] {
    const PREFIXES: [&[u8; 4]; 5] = [b"own_", b"rdl_", b"key-", b"agt_", b"acc_"];
    let (bytes, mut counts) = (text.as_bytes(), [0; 5]);
    for word in memchr::memchr2_iter(b'_', b'-', bytes).filter_map(|end| bytes[..=end].last_chunk()) {
        if let Some(index) = PREFIXES.iter().position(|&prefix| prefix == word) {
            counts[index] += 1;
        }
    }
    counts
}
