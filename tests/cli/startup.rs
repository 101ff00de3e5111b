//! `redeal` without a subcommand, and the startup of `redeal serve`

use serde_json::{Value, json};

use crate::common::{ServerProcess, TestDatabase, build_redeal_command};
use crate::player::TestPlayer;
use crate::{assert_usage_error, expect_stdout};

#[tokio::test]
async fn only_the_first_start_prints_a_client_configuration_and_it_is_valid() {
    let mut server = ServerProcess::spawn_with_config(&TestDatabase::new_temporary(), |command| {
        _ = command.arg("--print-credentials")
    });
    let configuration: Value = serde_json::from_str(&server.read_stdout()).unwrap();
    let entry = &configuration["mcpServers"]["redeal"];
    let token = entry["headers"]["Authorization"].as_str().unwrap().strip_prefix("Bearer ").unwrap();

    server.restart_process();
    assert!(!server.read_stdout().contains("rdl_") && !server.read_log().contains("rdl_"));
    let local = TestPlayer::from_http_endpoint(entry["url"].as_str().unwrap(), token, "");
    assert_eq!(local.expect_success("get_agent", json!({})).await["agents"][0]["name"], "local");
}

#[test]
fn first_start_prints_no_secret_to_an_output_that_is_not_a_terminal() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    assert_eq!(server.read_stdout(), "");
    assert!(!server.read_log().contains("rdl_") && !server.read_log().contains("?link="), "{}", server.read_log());
    assert!(server.read_log().contains("redeal owner token local"), "{}", server.read_log());
}

#[test]
fn empty_environment_variables_are_treated_as_unset() {
    let server = ServerProcess::spawn_with_config(&TestDatabase::new_temporary(), |command| {
        command.env("REDEAL_PUBLIC_URL", "").env("REDEAL_LOG", "");
    });
    let link = expect_stdout(
        server.database.build_command(&["owner", "invite"]).env("REDEAL_PUBLIC_URL", "").output().unwrap(),
    );
    assert!(link.starts_with("http://127.0.0.1:7878/"), "{link}");

    let home = tempfile::tempdir().unwrap();
    let mut command = build_redeal_command();
    command.env("REDEAL_DATABASE", "").env("HOME", home.path()).env("XDG_DATA_HOME", home.path());
    assert_usage_error(command.arg("standings").output().unwrap(), home.path().to_str().unwrap());
}

#[test]
fn closed_standard_error_does_not_change_the_exit_status() {
    for (arguments, expected_status) in [
        (&["verify", "missing.json"][..], 2),
        (&["sim", "--from", "0", "--seeds", "1"], if cfg!(madsim) { 0 } else { 2 }),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(
            build_redeal_command().args(arguments).stderr(writer).output().unwrap().status.code(),
            Some(expected_status)
        );
    }
}

#[test]
fn commands_logged_at_a_restart_use_that_servers_database_and_url() {
    let directory = tempfile::tempdir().unwrap();
    let mut server =
        ServerProcess::spawn(&TestDatabase::from_address(directory.path().join("Ann's arena.db").to_str().unwrap()));
    server.restart_process();
    let run_command = |line: &str| {
        Some(expect_stdout(
            build_redeal_command().args(shlex::split(line.split_once("run: redeal ")?.1)?).output().ok()?,
        ))
    };
    let results: Vec<_> = server.read_log().lines().filter_map(run_command).collect();
    assert!(
        results[0].starts_with("rdl_") && results[1].starts_with(&server.build_url("/sign-in/link")),
        "{results:?}"
    );
}

#[test]
fn database_environment_variable_is_only_a_default() {
    let database = TestDatabase::new_temporary();
    let run_with_database_variable = |arguments: &[&str]| {
        build_redeal_command().env("REDEAL_DATABASE", &database.address).args(arguments).output().unwrap()
    };
    let record = concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/records/roulette-1.json");
    expect_stdout(run_with_database_variable(&["verify", record]));
    assert_usage_error(database.run_command(&["verify", record]), "cannot be used with");

    // The demo accepts the environment variable, and fails only when it binds the address.
    let bound_listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let demo_arguments = ["serve", "--demo", "--listen", &bound_listener.local_addr().unwrap().to_string()];
    assert_usage_error(run_with_database_variable(&demo_arguments), "cannot listen on");
    assert_usage_error(database.run_command(&demo_arguments), "cannot be used with");
}

#[cfg(unix)]
#[test]
fn unexpanded_tilde_resolves_to_the_home_directory() {
    let home = tempfile::tempdir().unwrap();
    let mut stdio = TestDatabase::from_address("~/arena.db").build_command(&["stdio"]);
    expect_stdout(stdio.env("HOME", home.path()).current_dir(home.path()).output().unwrap());
    assert!(home.path().join("arena.db").exists() && !home.path().join("~").exists());
}

#[cfg(madsim)]
#[test]
fn unexpanded_tilde_in_an_output_path_resolves_to_the_home_directory() {
    let home = tempfile::tempdir().unwrap();
    let mut sim = build_redeal_command();
    sim.args(["sim", "--seed=1", "--html=~/page.html"]).env("HOME", home.path()).current_dir(home.path());
    expect_stdout(sim.output().unwrap());
    assert!(home.path().join("page.html").exists());
}

#[test]
fn server_startup_failure_reports_its_cause() {
    let database = TestDatabase::new_temporary();
    let bound_listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let run_serve = |extra_arguments: &[&str]| {
        database.build_command(&["serve", "--listen", "127.0.0.1:0"]).args(extra_arguments).output().unwrap()
    };
    assert_usage_error(
        database.run_command(&["serve", "--listen", &bound_listener.local_addr().unwrap().to_string()]),
        "cannot listen on",
    );
    for url in ["arena.example.com", "mailto:ann@example.com", "https://example.com/redeal"] {
        assert_usage_error(run_serve(&["--public-url", url]), "--public-url");
    }
    assert_usage_error(database.run_command(&["serve", "--listen", "localhost:7878"]), "an IP address and a port");
    assert_usage_error(run_serve(&["--rate-limit", "many"]), "--rate-limit");

    std::fs::write(&database.address, "a shopping list\n".repeat(100)).unwrap();
    assert_usage_error(run_serve(&[]), &database.address);
}

#[test]
fn program_prints_usage_version_and_completions() {
    let run_command = |arguments: &[&str]| build_redeal_command().args(arguments).output().unwrap();
    assert_usage_error(run_command(&[]), "Usage: redeal");
    assert_eq!(expect_stdout(run_command(&["--version"])), concat!("redeal ", env!("CARGO_PKG_VERSION"), "\n"));
    assert!(expect_stdout(run_command(&["completions", "bash"])).contains("--public-url"));
}
