//! What the timeline page of a run shows.

use redeal::harness::report::{ReportCase, RowKind, RowShape, TimelineRow};
use redeal::sim::report::{RunSource, build_page, build_trace, is_timeline_page};
use redeal::sim::{Bug, Schedule, run_schedule};
use strum::VariantArray;

use crate::command::{run_sim, run_sim_json};
use crate::files::read_corpus;

const OPEN_OPERATION: &str = r#"{"open": {"label": 1, "game": "roulette", "agent": {"own": 0}, "ranked": false,
    "rounds": 1, "chosen_seed": false, "seats": 2, "house_bots": 0, "turn_seconds": 5}}"#;

/// Returns the case on the page of `schedule`, and the page's HTML.
fn render_schedule(schedule: &Schedule) -> (ReportCase, String) {
    let mut page = build_page(&run_schedule(schedule), schedule, &RunSource::default());
    let html = page.to_html();
    (page.sections.remove(0).cases.remove(0), html)
}

fn render_bug(bug: Bug) -> (ReportCase, String) {
    let (_, text) = read_corpus().into_iter().find(|(name, _)| *name == format!("{bug}.json")).unwrap();
    render_schedule(&Schedule::from_text(&text).unwrap())
}

/// Returns the rows of a run in which one client opens a table with `faults`, after `earlier_steps`.
fn build_open_rows(earlier_steps: &str, faults: &str) -> Vec<TimelineRow> {
    let step = format!(r#"{{"do": {{"call": {{"client": 0, "operation": {OPEN_OPERATION}, "faults": [{faults}]}}}}}}"#);
    let text = format!(r#"{{"format": 2, "settings": {{"servers": 1}}, "steps": [{earlier_steps}{step}]}}"#);
    render_schedule(&Schedule::from_text(&text).unwrap()).0.timeline.rows
}

fn list_lost_texts(rows: &[TimelineRow]) -> Vec<&str> {
    rows.iter().filter(|row| matches!(row.shape, RowShape::LostMessage { .. })).map(|row| &*row.text).collect()
}

#[test]
fn each_planted_bug_has_a_highlighted_row_a_fix_and_its_schedule() {
    for &bug in Bug::VARIANTS {
        let (case, html) = render_bug(bug);
        let finding = &case.findings[0];
        assert_eq!(finding.name, bug.expected_invariant().to_string());
        assert!(!finding.citations.is_empty() && !finding.fixes.is_empty(), "{bug}: {finding:?}");
        for citation in &finding.citations {
            let link = format!(r##"href="#run-{citation}""##);
            let row = html.lines().find(|line| line.contains(&format!(r#" id="run-{citation}""#)));
            assert!(html.contains(&link) && row.is_some_and(|row| row.contains(" cited")), "{bug}: row {citation}");
        }
        assert!(html.contains("Stored at the end") && html.contains(r#"data-name="schedule.json""#), "{bug}");
        assert!(!html.contains(bug.description()), "the page must not depend on knowing {bug}");
        assert!(is_timeline_page(&html[..html.floor_char_boundary(1024)]), "{bug}");
    }
}

#[test]
fn leak_marks_the_bytes_that_must_not_be_sent() {
    let cases = [
        (Bug::LegalOrderLeak, 2, "double"),
        (Bug::ErrorWordingLeak, 2, "Sorry"),
        (Bug::ForeignAttempts, 1, "expected_version"),
    ];
    for (bug, text_count, expected) in cases {
        let (case, html) = render_bug(bug);
        assert_eq!(case.findings[0].marked_texts.len(), text_count, "{bug}");
        let marks: Vec<_> = html.split("<mark>").skip(1).map(|rest| rest.split_once("</mark>").unwrap().0).collect();
        assert!(marks.iter().any(|mark| mark.contains(expected)), "{bug}: {marks:?}");
        assert!(marks.iter().all(|mark| !mark.contains("seed_commitment")), "{bug}: {marks:?}");
    }
}

#[test]
fn lost_response_is_drawn_as_lost_after_its_commit() {
    let rows = build_open_rows("", r#""response_lost""#);
    let commit_index = rows.iter().position(|row| row.kind == RowKind::Commit).unwrap();
    let [lost_text] = list_lost_texts(&rows[commit_index..])[..] else { panic!("{rows:#?}") };
    assert!(lost_text.starts_with("version 1 of ses_") && !lost_text.contains("stored"), "{lost_text}");
    assert_eq!(list_lost_texts(&build_open_rows("", "")), [""; 0]);
}

#[test]
fn lost_request_is_drawn() {
    let rows = build_open_rows("", r#""request_lost""#);
    assert_eq!(list_lost_texts(&rows), ["open_session(practice roulette, key-1): the request is lost"]);
}

#[test]
fn request_is_drawn_as_dropped_only_if_it_reaches_no_server() {
    let count_dropped =
        |rows: Vec<TimelineRow>| rows.iter().filter(|row| row.text.ends_with("reaches no server")).count();
    assert_eq!(count_dropped(build_open_rows(r#"{"do": {"fault": {"partition": {"server": 0, "ms": 20}}}},"#, "")), 1);
    for fault in [r#"{"request_delayed": {"ms": 200}}"#, r#"{"client_timeout": {"ms": 0}}"#, r#""response_lost""#] {
        assert_eq!(count_dropped(build_open_rows("", fault)), 0, "{fault}");
    }
}

#[test]
fn two_requests_with_one_key_are_compared() {
    assert_eq!(render_bug(Bug::FingerprintIgnored).0.findings[0].marked_texts.len(), 2);
}

#[test]
fn nested_retry_loops_are_collapsed() {
    // With this bug, every commit of a request that exceeds the quota conflicts.
    let step = format!(r#"{{"do": {{"call": {{"client": 0, "operation": {OPEN_OPERATION}}}}}}}"#);
    let settings = r#"{"servers": 2, "keys_per_day": 1, "bug": "fingerprint-ignored"}"#;
    let text = format!(r#"{{"format": 2, "settings": {settings}, "steps": [{step}, {step}]}}"#);
    let schedule = Schedule::from_text(&text).unwrap();
    assert!(build_trace(&run_schedule(&schedule), &schedule.settings).rows.len() > 1_000);
    let timeline = render_schedule(&schedule).0.timeline;
    assert!(timeline.rows.len() < 100 && timeline.rows.iter().any(|row| row.citation.is_some()), "{timeline}");
}

#[test]
fn page_of_a_failing_seed_has_the_shrunk_run_and_its_commands() {
    let (directory, arguments) = (tempfile::tempdir().unwrap(), "--seed 7 --bug deadline-never-fires");
    let (_, result) = run_sim_json(directory.path(), &format!("{arguments} --html page.html"));
    let html = std::fs::read_to_string(directory.path().join("page.html")).unwrap();
    let failure = &result["failures"][0];
    for expected in [
        format!("redeal sim {arguments}<"),
        format!("redeal sim {}<", failure["file"].as_str().unwrap()),
        format!("<dd>{}, shrunk from", failure["steps"]),
    ] {
        assert!(html.contains(&expected), "{expected}");
    }
    let row_count = html.matches(r#"<div class="row"#).count();
    assert!(row_count < 30, "{row_count} rows");
}

#[test]
fn page_of_an_earlier_release_is_replaced() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("page.html");
    std::fs::write(&path, "<!doctype html>\n<title>Redeal: no_leak is broken</title>").unwrap();
    assert_eq!(run_sim(directory.path(), "--seed 1 --html page.html").0, 0);
    assert!(std::fs::read_to_string(path).unwrap().contains("redeal sim --seed 1<"));
}
