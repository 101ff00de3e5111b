//! Runs fault schedules through the simulator and checks its invariants.
//!
//! An input is a schedule file, so a failing input can be passed to `redeal sim FILE` unchanged.

use arbitrary::{Error, Result, Unstructured};
use redeal::sim::{self, Schedule, StepKind};
use serde_json::json;

use super::json::mutate_json;

/// The most steps that one mutation adds or removes.
const MAX_MUTATED_STEPS: usize = 12;

pub fn check_input(bytes: &[u8]) {
    let Some(schedule) = parse_schedule(bytes) else { return };
    // A schedule with a planted bug is expected to fail, and additional alternate deals only add run time.
    if schedule.settings.bug.is_some() || schedule.settings.alternate_deals > 1 {
        return;
    }
    if let Some(violation) = sim::run_schedule(&schedule).violation {
        panic!("{violation}\nTo shrink it, give the input to `redeal sim FILE`.");
    }
}

/// Mutates the settings, one step or a range of steps. New steps are either random or copied from a swarm schedule,
/// whose legal moves reach later game states.
pub fn mutate_input(input: &[u8], unstructured: &mut Unstructured<'_>) -> Result<Vec<u8>> {
    let mut schedule = parse_schedule(input).unwrap_or(Schedule { settings: Default::default(), steps: Vec::new() });
    let steps = &mut schedule.steps;
    let index = unstructured.int_in_range(0..=steps.len())?;
    let range = index..steps.len().min(index + unstructured.int_in_range(1..=MAX_MUTATED_STEPS)?);
    match (unstructured.int_in_range(0..=9)?, steps.get_mut(index)) {
        (0, _) => schedule.settings = unstructured.arbitrary()?,
        (1, _) => steps.insert(index, unstructured.arbitrary()?),
        (2, _) | (_, None) => {
            let generated_steps = Schedule::from_seed(unstructured.arbitrary()?).steps;
            let start = if index == 0 { 0 } else { unstructured.choose_index(generated_steps.len())? };
            steps.splice(index..index, generated_steps.into_iter().skip(start).take(MAX_MUTATED_STEPS));
        }
        (3, _) => _ = steps.drain(range),
        (4, _) => steps.extend_from_within(range),
        (5, Some(step)) => step.after_ms = unstructured.arbitrary::<Option<u8>>()?.map(|ms| ms % 8),
        (6 | 7, Some(sim::ScheduleStep { kind: StepKind::Call(call), .. })) => {
            call.faults.truncate(unstructured.int_in_range(0..=3)?);
            call.faults.push(unstructured.arbitrary()?);
        }
        (_, Some(step)) => {
            let mut value = json!(step);
            mutate_json(&mut value, unstructured)?;
            *step = serde_json::from_value(value).map_err(|_| Error::IncorrectFormat)?;
        }
    }
    Ok(schedule.to_text().into_bytes())
}

fn parse_schedule(bytes: &[u8]) -> Option<Schedule> {
    Schedule::from_text(str::from_utf8(bytes).ok()?).ok()
}

/// `check_input` skips an input that does not parse, so such a seed would pass without being run.
#[test]
fn every_schedule_seed_parses() {
    let ancestors = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    let directory = ancestors.map(|root| root.join("corpus/fuzz/schedule")).find(|path| path.is_dir()).unwrap();
    for path in directory.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if let Err(error) = Schedule::from_text(&std::fs::read_to_string(&path).unwrap()) {
            panic!("{} does not parse: {error}", path.display());
        }
    }
}
