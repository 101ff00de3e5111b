//! A dev-dependency can enable a feature that the installed binary lacks, and so hide a bug from every test.

use std::process::Command;

fn list_serde_json_features(edge_kinds: &str) -> String {
    let mut command = Command::new(env!("CARGO"));
    command.args("tree --frozen --invert serde_json --depth 0 --format {f} --edges".split(' ')).arg(edge_kinds);
    let output = command.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// serde_json's features change how numbers are parsed and how keys are ordered.
#[test]
fn tests_use_the_same_serde_json_features_as_the_binary() {
    assert_eq!(list_serde_json_features("normal"), list_serde_json_features("normal,dev"));
}
