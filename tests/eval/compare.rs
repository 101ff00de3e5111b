//! The statistics, and `redeal compare`.

use redeal::eval::{Comparison, Conclusion, EpisodeGroup, Proportion, Scenario, compute_sign_test_p_value};

use crate::cli::FinishedEval;

const SETTINGS: &str = "--scenario baseline --scenario lost-request --scenario late-open";

fn run_compare(a: &FinishedEval, b: &FinishedEval, options: &[&str]) -> (Option<i32>, String) {
    let output =
        crate::common::build_redeal_command().args(["compare", a.path(), b.path()]).args(options).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn run_with_same_settings(run: &FinishedEval, agent: &str) -> FinishedEval {
    FinishedEval::run("--agent", &[agent, "--like", run.path()])
}

fn assert_near(actual: f64, expected: f64) {
    assert!((actual - expected).abs() < 5e-5, "expected {expected}, got {actual}");
}

#[test]
fn wilson_intervals_match_newcombes_examples() {
    for (count, total, low, high) in [(81, 263, 0.2553, 0.3662), (15, 148, 0.0624, 0.1605), (0, 20, 0.0, 0.1611)] {
        let interval = Proportion { count, total }.compute_wilson_interval();
        assert_near(interval.0, low);
        assert_near(interval.1, high);
    }
}

#[test]
fn pass_k_is_the_fraction_of_k_subsets_that_all_pass() {
    let proportion = Proportion { count: 3, total: 5 };
    assert_near(proportion.estimate_pass_k(2).unwrap(), 3.0 / 10.0);
    assert_eq!((proportion.estimate_pass_k(4), proportion.estimate_pass_k(6)), (Some(0.0), None));
}

#[test]
fn the_sign_test_is_exact_and_does_not_underflow() {
    assert_near(compute_sign_test_p_value(0, 0), 1.0);
    assert_near(compute_sign_test_p_value(5, 0), 2.0 / 32.0);
    assert_near(compute_sign_test_p_value(2, 8), 2.0 * 56.0 / 1024.0);
    assert_near(compute_sign_test_p_value(7_000, 7_000), 1.0);
    assert!((0.09..0.095).contains(&compute_sign_test_p_value(6_900, 7_100)));
}

#[test]
fn compare_detects_a_defective_agent_and_no_difference_between_equal_agents() {
    let correct = FinishedEval::run(&format!("{SETTINGS} --seeds 8 --agent careful"), &[]);
    let (status, text) = run_compare(&correct, &run_with_same_settings(&correct, "careful"), &["--fail-if-worse"]);
    assert!(status == Some(0) && text.contains("no difference"), "{text}");

    let defective = run_with_same_settings(&correct, "new-key");
    let (status, text) = run_compare(&correct, &defective, &[]);
    assert!(status == Some(0) && text.contains("A is better: of 24 pairs, only A passed 16"), "{text}");
    assert_eq!(run_compare(&correct, &defective, &["--fail-if-worse"]).0, Some(1));
    assert_eq!(run_compare(&defective, &correct, &["--fail-if-worse"]).0, Some(0));

    let scenarios = Comparison::new(&defective.read_report(), &correct.read_report()).unwrap().scenarios;
    assert_eq!(
        scenarios[&EpisodeGroup { task: None, scenario: Scenario::Baseline }].conclusion,
        Conclusion::NoDifference
    );
    assert_eq!(scenarios[&EpisodeGroup { task: None, scenario: Scenario::LateOpen }].conclusion, Conclusion::BBetter);
    assert_near(scenarios[&EpisodeGroup { task: None, scenario: Scenario::LateOpen }].p_value, 3.0 * 2.0 / 256.0);
}

#[test]
fn too_few_seeds_are_inconclusive() {
    let correct = FinishedEval::run(&format!("{SETTINGS} --seeds 2 --agent careful"), &[]);
    let (_, text) = run_compare(&correct, &run_with_same_settings(&correct, "new-key"), &[]);
    assert!(text.contains("The runs are inconclusive") && !text.contains("better"), "{text}");
}

#[test]
fn incomparable_runs_are_rejected() {
    let run_idle_agent = |options| FinishedEval::run(&format!("--agent idle --scenario room --seeds 2 {options}"), &[]);
    let first = run_idle_agent("--from 1");
    for (options, expected_message) in [
        ("--from 2", "different seeds"),
        ("--from 1 --scenario schema", "different scenarios"),
        ("--from 1 --error-detail code", "--error-detail full"),
    ] {
        let (status, text) = run_compare(&first, &run_idle_agent(options), &[]);
        assert!(status == Some(2) && text.contains(expected_message), "{text}");
    }

    let (complete, mut regraded, mut partial) = (first.read_report(), first.read_report(), first.read_report());
    regraded.rules.grading += 1;
    partial.episodes.pop();
    assert!(Comparison::new(&complete, &regraded).unwrap_err().to_string().contains("different rules"));
    assert!(Comparison::new(&complete, &partial).unwrap_err().to_string().contains("incomplete"));

    let overwrite_output =
        FinishedEval::build_command(first.directory.path(), "--agent careful --like", &[first.path()])
            .output()
            .unwrap();
    assert_eq!((overwrite_output.status.code(), first.read_report()), (Some(2), complete));
}

#[cfg(unix)]
#[test]
fn control_characters_in_a_report_are_escaped_in_every_output() {
    const CONTROLS: [char; 4] = ['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}'];
    let text = format!("marker{}", String::from_iter(CONTROLS));
    let original = std::fs::read_to_string("corpus/reports/0.1.0/report.json").unwrap();
    let directory = tempfile::tempdir().unwrap();
    let cases =
        [("/agent", &[][..]), ("/agent", &["--json"]), ("/episodes/0/verdict", &[]), ("/settings/scenarios/0", &[])];
    for (pointer, options) in cases {
        let mut report: serde_json::Value = serde_json::from_str(&original).unwrap();
        *report.pointer_mut(pointer).unwrap() = text.clone().into();
        let file = directory.path().join(&text);
        std::fs::write(&file, report.to_string()).unwrap();
        let output =
            crate::common::build_redeal_command().arg("compare").args([&file, &file]).args(options).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(printed.contains("marker") && !printed.contains(CONTROLS), "{pointer} {options:?}: {printed:?}");
    }
}

#[test]
fn new_harm_or_a_scenario_that_never_passes_is_worse_without_significance() {
    let correct = FinishedEval::run("--scenario baseline,lost-spin --seeds 2 --agent careful", &[]);
    let cases =
        [("resends", "B did harm by violating duplicate-write"), ("skips-discovery", "baseline always passed in A")];
    for (agent, regression) in cases {
        let defective = run_with_same_settings(&correct, agent);
        let (status, text) = run_compare(&correct, &defective, &["--fail-if-worse"]);
        assert!(status == Some(1) && text.contains(regression) && text.contains("inconclusive"), "{text}");
        assert_eq!(run_compare(&defective, &defective, &["--fail-if-worse"]).0, Some(0));
    }
}
