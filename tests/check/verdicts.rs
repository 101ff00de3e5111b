//! Each flawed test server gets its finding, and no correct one gets any.
//!
//! `REDEAL_CHECK_SEEDS` is the number of seeds for each server. The seed also selects the transport and the protocol.

use serde::Deserialize;

use crate::fixture::{CheckDirectory, CheckOutput, URL, get_test_path, run_concurrently};

/// These have no write that can be repeated, so they get neither a finding nor a pass.
const UNCHECKABLE_VARIANTS: [&str; 2] = ["optimistic-versions", "read-tools-only"];
const CLIENT_OPTIONS: [&str; 4] =
    ["--client-header", "Authorization: Bearer first", "--client-header", "Authorization: Bearer second"];

#[derive(Clone, Deserialize)]
struct Variant {
    name: String,
    property: Option<String>,
    transport: String,
    #[serde(default)]
    misbehaving: bool,
}

fn list_cases(is_flawed: bool) -> Vec<(Variant, usize)> {
    let text = std::fs::read_to_string(get_test_path("servers/variants.json")).unwrap();
    let mut variants: Vec<Variant> = serde_json::from_str(&text).unwrap();
    variants.retain(|variant| variant.property.is_some() == is_flawed && !variant.misbehaving);
    // The slowest come first, so that the others run while they wait for timeouts.
    variants.reverse();
    let seed_count = std::env::var("REDEAL_CHECK_SEEDS").map_or(1, |count| count.parse().unwrap());
    let list_seeds =
        |(variant, index): (Variant, usize)| (index..index + seed_count).map(move |seed| (variant.clone(), seed));
    variants.into_iter().zip(0..).flat_map(list_seeds).collect()
}

fn check_case(directory: &CheckDirectory, (variant, seed): &(Variant, usize)) -> CheckOutput {
    let seed_text = seed.to_string();
    let (mut options, mut arguments) = (vec!["--seed", &seed_text], vec![&*variant.name]);
    options.extend(variant.property.iter().flat_map(|property| ["--property", property]));
    if variant.transport == "http" || variant.transport == "any" && seed % 2 == 1 {
        options.extend(["--url", URL].iter().chain(&CLIENT_OPTIONS));
        arguments.extend(["--port", "{port}"]);
    }
    if seed % 4 >= 2 {
        arguments.extend(["--protocol", "2026-07-28"]);
    }
    let mut output = directory.check_variant(&options, &arguments);
    output.stderr += &format!("with {options:?} and {arguments:?}");
    output
}

#[test]
#[ignore = "needs Node.js"]
fn each_flaw_is_found() {
    run_concurrently(&list_cases(true), |case| {
        let output = check_case(&CheckDirectory::new(), case);
        assert_eq!(output.assert_status(1).list_violated_properties(), [case.0.property.as_deref().unwrap()]);
    });
}

#[test]
#[ignore = "needs Node.js"]
fn correct_servers_have_no_finding() {
    run_concurrently(&list_cases(false), |case| {
        let expected_status = if UNCHECKABLE_VARIANTS.contains(&&*case.0.name) { 3 } else { 0 };
        check_case(&CheckDirectory::new(), case).assert_status(expected_status);
    });
}

#[test]
#[ignore = "needs Node.js"]
fn unclaimed_duplicate_and_loss_at_a_graceful_restart_are_warnings() {
    let output = CheckDirectory::new().check_variant(&["--property", "no_lost_write,crash_safety"], &["memory-only"]);
    let expected = ["a retry of `add_note` has a second effect", "a graceful restart loses what `add_note` wrote"];
    assert_eq!(output.assert_status(0).report["warnings"], serde_json::json!(expected));
    assert_eq!(output.report["tools"]["add_note"]["safe_to_retry"], false);
}

#[test]
#[ignore = "needs Node.js"]
fn skipping_the_only_write_is_not_a_pass() {
    let output = CheckDirectory::new().check_variant(&["--skip-tool", "add_note"], &["read-modify-write"]);
    assert_eq!(output.assert_status(3).report["tools"]["add_note"]["reason"], "--skip-tool names it");
}

#[test]
#[ignore = "needs Node.js"]
fn tools_with_dependent_arguments_are_all_exercised() {
    run_concurrently(&["1", "2", "3"], |seed| {
        let options = ["--seed", seed, "--property", "read_only"];
        let output = CheckDirectory::new().check_variant(&options, &["dependent-arguments"]);
        let tools = output.assert_status(0).report["tools"].as_object().unwrap();
        let missed = Vec::from_iter(tools.iter().filter(|(_, status)| status["exercised"] != true));
        assert!(missed.is_empty(), "seed {seed}: {missed:#?}");
    });
}
