//! Shrinks a failing schedule to the smallest one found that violates the same invariant.
//!
//! Calls and faults shrink together, since a request fault is part of its step.

use super::Invariant;
use super::schedule::{ClientCall, Operation, Schedule, ScheduleSettings, ScheduleStep};
use crate::harness::shrink::{Shrinkable, Shrinker};

/// Enough alternate deals to find a leak's stop event again after deleted steps have moved it.
const ALTERNATE_DEAL_COUNT: u8 = 8;
/// Deleting a step changes the cards, so a failure that depends on the cards is retried with this many other seeds.
const EXTRA_SEED_COUNT: u32 = 6;
/// A schedule that is still longer than this usually needs rare cards, and gets [`MAX_EXTRA_SEED_COUNT`] seeds.
const SHORT_STEP_COUNT: usize = 8;
const MAX_EXTRA_SEED_COUNT: u32 = 60;
/// With [`MAX_EXTRA_SEED_COUNT`] retries, the shifts cover a timer tick.
const PHASE_SHIFT_MS: u32 = 4;
const MAX_RUNS: usize = 20_000;

impl Shrinkable for Schedule {
    type Step = ScheduleStep;

    fn steps_mut(&mut self) -> &mut Vec<ScheduleStep> {
        &mut self.steps
    }

    fn prepare_retry(&mut self, retry_number: u32) {
        self.settings.entropy = self.settings.entropy.wrapping_add(retry_number);
        // Deleting a step also moves the later ones relative to the servers' timer ticks.
        if let Some(first_step) = self.steps.first_mut().filter(|_| retry_number > EXTRA_SEED_COUNT) {
            first_step.after_ms = Some((retry_number * PHASE_SHIFT_MS) as u8);
        }
    }
}

/// `schedule` must violate `invariant`, and so does the result. `find_violation` runs a candidate and returns the
/// invariant that it violates, if any.
pub fn shrink_schedule(
    schedule: &Schedule,
    invariant: Invariant,
    mut find_violation: impl FnMut(&Schedule) -> Option<Invariant>,
) -> Schedule {
    let is_failing = |candidate: &Schedule| find_violation(candidate) == Some(invariant);
    let mut shrinker = Shrinker::new(schedule.clone(), is_failing, MAX_RUNS);
    // This comes first, since every later candidate is four times faster without SQLite.
    shrinker.try_edit(|schedule| schedule.settings.store = ScheduleSettings::default().store);
    let alternate_deals = if invariant == Invariant::NoLeak { ALTERNATE_DEAL_COUNT } else { 0 };
    shrinker.try_edit(|schedule| schedule.settings.alternate_deals = alternate_deals);
    loop {
        let previous = shrinker.best.clone();
        shrinker.delete_ranges();
        simplify_steps(&mut shrinker);
        simplify_settings(&mut shrinker);
        for edit in [replace_joins_with_house_bots, delete_plays] {
            try_restructuring(&mut shrinker, edit);
        }
        if shrinker.best == previous && !shrinker.delete_pair() {
            shrinker.retry_count = match shrinker.retry_count {
                0 => EXTRA_SEED_COUNT,
                EXTRA_SEED_COUNT if shrinker.best.steps.len() > SHORT_STEP_COUNT => MAX_EXTRA_SEED_COUNT,
                _ => break,
            };
        }
    }
    // Alternate deals do not affect this failure, but the saved schedule should check them once the bug is fixed.
    if invariant != Invariant::NoLeak {
        shrinker.best.settings.alternate_deals = ScheduleSettings::default().alternate_deals;
    }
    shrinker.best
}

/// Tries `edit`, which deletes steps that depend on each other, on a schedule that is still long.
fn try_restructuring(shrinker: &mut Shrinker<Schedule, impl FnMut(&Schedule) -> bool>, edit: fn(&mut Schedule)) {
    let (mut edited, step_count) = (shrinker.best.clone(), shrinker.best.steps.len());
    edit(&mut edited);
    if step_count > SHORT_STEP_COUNT && edited.steps.len() < step_count {
        _ = (0..shrinker.retry_count).any(|retry_number| {
            shrinker.try_edit(|schedule| {
                schedule.clone_from(&edited);
                schedule.prepare_retry(retry_number);
            })
        });
    }
}

/// House bots play without steps, so a failure that needs several seats can be much shorter with them.
fn replace_joins_with_house_bots(schedule: &mut Schedule) {
    delete_calls(schedule, |call| matches!(call.operation, Operation::Join { .. }));
    for call in schedule.steps.iter_mut().flat_map(|step| step.kind.calls_mut()) {
        if let Operation::Open(params) = &mut call.operation {
            (params.ranked, params.seats, params.house_bots, params.rounds) = (false, 6, 5, 40);
        }
    }
}

/// Timeouts then play every table.
fn delete_plays(schedule: &mut Schedule) {
    delete_calls(schedule, |call| matches!(call.operation, Operation::Play { .. }));
}

fn delete_calls(schedule: &mut Schedule, is_deleted: fn(&ClientCall) -> bool) {
    schedule.steps.retain_mut(|step| !step.kind.calls_mut().iter().any(is_deleted));
}

fn simplify_steps(shrinker: &mut Shrinker<Schedule, impl FnMut(&Schedule) -> bool>) {
    const CALL_EDITS: [fn(&mut ClientCall); 6] = [
        |call| call.faults.clear(),
        |call| _ = call.faults.pop(),
        |call| _ = call.faults.drain(..call.faults.len().min(1)),
        |call| call.defect = None,
        |call| call.server = 0,
        |call| {
            if let Operation::Open(params) = &mut call.operation {
                params.rounds = 1;
            }
        },
    ];
    for index in 0..shrinker.best.steps.len() {
        // A step that waits until all clients are idle does not depend on their latency.
        shrinker.try_edit(|schedule| schedule.steps[index].after_ms = None);
        for edit in CALL_EDITS {
            shrinker.try_edit(|schedule| schedule.steps[index].kind.calls_mut().iter_mut().for_each(edit));
        }
    }
}

fn simplify_settings(shrinker: &mut Shrinker<Schedule, impl FnMut(&Schedule) -> bool>) {
    const EDITS: [fn(&mut ScheduleSettings, ScheduleSettings); 17] = [
        |settings, defaults| settings.transport = defaults.transport,
        |settings, _| settings.servers = settings.servers.saturating_sub(1).max(1),
        |settings, defaults| settings.waiting_reads = defaults.waiting_reads,
        |settings, defaults| settings.max_rules_version = defaults.max_rules_version,
        |settings, defaults| settings.table_cache = defaults.table_cache,
        |settings, defaults| settings.deal_bias = defaults.deal_bias,
        |settings, defaults| settings.skew_ms = defaults.skew_ms,
        |settings, defaults| settings.bankroll = defaults.bankroll,
        |settings, defaults| settings.keys_per_day = defaults.keys_per_day,
        |settings, defaults| settings.calls_per_second = defaults.calls_per_second,
        |settings, defaults| settings.concurrent_calls = defaults.concurrent_calls,
        |settings, defaults| settings.open_tables = defaults.open_tables,
        // A limit that the failure needs is lowered, so that fewer steps reach it.
        |settings, _| settings.keys_per_day = settings.keys_per_day.map(|_| 1),
        |settings, _| settings.keys_per_day = settings.keys_per_day.map(|limit| limit.div_ceil(2)),
        |settings, _| settings.calls_per_second = settings.calls_per_second.map(|_| 1),
        |settings, _| settings.calls_per_second = settings.calls_per_second.map(|limit| limit.div_ceil(2)),
        |settings, defaults| {
            if settings.open_tables < defaults.open_tables {
                settings.open_tables = 1;
            }
        },
    ];
    for edit in EDITS {
        shrinker.try_edit(|schedule| edit(&mut schedule.settings, ScheduleSettings::default()));
    }
}
