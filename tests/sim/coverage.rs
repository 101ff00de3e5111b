//! The counts for each tool and action, and the gaps that they reveal.

use redeal::games::Game;
use redeal::harness::fault::NetworkFault;
use redeal::sim::{CallCounts, ClientCall, ClientId, RequestDefect, ScheduleBuilder, Simulator};

use crate::command::run_sim;

#[test]
fn each_count_that_could_be_higher_is_named_until_it_is() {
    let stages = [
        Some("was never called"),
        Some("was never accepted"),
        Some("never returned a stored response to a retry"),
        None,
    ];
    for (call_count, expected_gap) in stages.into_iter().enumerate() {
        let mut builder = ScheduleBuilder::default();
        let play = ClientCall::new_play(ClientId::A1, builder.open_table(ClientId::A1, Game::Roulette));
        let calls = [
            play.clone().with_defect(RequestDefect::FutureVersion),
            play.clone(),
            play.with_fault(NetworkFault::ResponseLost),
        ];
        calls.into_iter().take(call_count).for_each(|call| _ = builder.add_call(call));
        let coverage = builder.assert_passes(&Simulator::default()).coverage.operations;
        let gaps = coverage.list_missed();
        for subject in ["the tool submit_action ", "the action spin "] {
            assert_eq!(gaps.iter().find_map(|gap| gap.strip_prefix(subject)), expected_gap);
        }
        assert!(!gaps.iter().any(|gap| gap.contains("get_session")), "a read has no retries or versions: {gaps:?}");
        if expected_gap.is_none() {
            assert_eq!(
                coverage.tools["submit_action"],
                CallCounts { calls: 4, accepted: 2, retries: 1, stale_versions: 1 }
            );
        }
    }
}

#[test]
fn tool_that_never_rejects_a_stale_version_is_named() {
    let mut builder = ScheduleBuilder::default();
    let table = builder.open_table(ClientId::A1, Game::Roulette);
    builder.add_call(ClientCall::new_play(ClientId::A1, table).with_fault(NetworkFault::ResponseLost));
    let gaps = builder.assert_passes(&Simulator::default()).coverage.list_missed();
    assert!(gaps.contains(&"the tool submit_action never rejected a stale expected_version".into()), "{gaps:?}");
}

#[test]
fn gap_fails_a_run_only_if_coverage_is_required() {
    let directory = tempfile::tempdir().unwrap();
    assert_eq!(run_sim(directory.path(), "--from 0 --seeds 1").0, 0);
    let (status, output, _) = run_sim(directory.path(), "--from 0 --seeds 1 --require-coverage");
    assert!(status == 1 && output.contains("\nNot exercised: the "), "{output}");
}
