//! `redeal backup`, `redeal restore` and the documented PostgreSQL scripts.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value, json};
use url::Url;

use crate::cluster::{create_database, edit_url, generate_name};
use crate::common::{ServerProcess, TestDatabase, TestOwner, get_postgres_url};
use crate::helpers::{assert_setup_error, connect_player, read_directory, start_arena, try_mutation};
use crate::player::{TestPlayer, build_spin, choose_action, get_table_id};
use crate::sql::RawConnection;

/// Leaves a table open in each state: two ranked Sessions, a waiting Room and an active Room.
async fn open_tables(player: &TestPlayer) -> Vec<Value> {
    let roulette = player.open_session("roulette", json!({"account": "ranked"})).await;
    let blackjack = player.open_session("blackjack", json!({"account": "ranked"})).await;
    let room = player.create_room(json!({"house_bots": 2, "rounds": 100})).await;
    vec![
        player.submit_action(&roulette, build_spin(10)).await.unwrap(),
        player.submit_action(&blackjack, choose_action(&blackjack).unwrap()).await.unwrap(),
        player.create_room(json!({})).await,
        player.start_room(&room).await.unwrap(),
    ]
}

/// Asserts that each of `tables` can be exported, and so is closed, and that a mutation with a new token succeeds.
async fn assert_restored(database: &TestDatabase, tables: &[Value], old_owner: &TestOwner) {
    for table in tables {
        assert_eq!(database.run_json_command(&["export", get_table_id(table)])["format"], 1);
    }
    assert_eq!(database.run_json_command(&["verify"])["tables"], tables.len());
    assert_eq!(RawConnection::connect(&database.address).await.query_count("SELECT count(*) FROM tokens").await, 0);
    let token = database.run_json_command(&["owner", "token", "ann"])["token"].as_str().unwrap().into();
    let server = ServerProcess::spawn(database);
    assert_eq!(try_mutation(&connect_player(&server, &TestOwner { token, ..old_owner.clone() })).await, None);
}

#[tokio::test]
async fn restore_closes_tables_that_were_open_in_the_backup() {
    let (database, backup, restored) =
        (TestDatabase::new_temporary(), TestDatabase::new_temporary(), TestDatabase::new_temporary());
    let owner = database.add_owner("ann");
    let server = ServerProcess::spawn(&database);
    let tables = open_tables(&connect_player(&server, &owner)).await;
    assert_eq!(database.run_json_command(&["backup", &backup.address])["tables"], tables.len());

    let files = read_directory(backup.directory.path());
    assert_eq!(files.len(), 1);
    #[cfg(unix)]
    assert!(files.values().all(|file| std::os::unix::fs::PermissionsExt::mode(&file.0) & 0o077 == 0));
    assert_eq!(restored.run_json_command(&["restore", &backup.address])["closed_tables"], tables.len());
    assert!(read_directory(backup.directory.path()) == files, "the backup changed");
    assert_restored(&restored, &tables, &owner).await;
}

#[tokio::test]
async fn backup_file_is_not_served_until_restored() {
    let (database, redeal_backup, vacuum_backup) =
        (TestDatabase::new_temporary(), TestDatabase::new_temporary(), TestDatabase::new_temporary());
    let (_server, ann) = start_arena(&database);
    let tables = open_tables(&ann).await;
    RawConnection::connect(&database.address)
        .await
        .run_script(&format!("VACUUM INTO '{}'", vacuum_backup.address))
        .await;
    assert_setup_error(&vacuum_backup.run_command(&["stdio"]), "redeal restore");
    database.run_json_command(&["backup", &redeal_backup.address]);
    for backup in [redeal_backup, vacuum_backup] {
        assert_setup_error(&backup.run_command(&["stdio"]), "redeal restore");
        assert_eq!(backup.run_json_command(&["restore", "--keep-tokens"])["closed_tables"], tables.len());
        assert!(RawConnection::connect(&backup.address).await.query_count("SELECT count(*) FROM tokens").await > 0);
        assert!(backup.run_command(&["stdio"]).status.success());
    }
}

#[tokio::test]
async fn restore_keeps_passwords_and_revokes_other_credentials() {
    let (database, backup) = (TestDatabase::new_temporary(), TestDatabase::new_temporary());
    database.add_owner("ann");
    database.run_json_command(&["owner", "reset-password", "ann"]);
    database.run_json_command(&["backup", &backup.address]);
    let count_kinds = async || {
        let mut connection = RawConnection::connect(&backup.address).await;
        let passwords =
            connection.query_count("SELECT count(*) FROM credentials WHERE body LIKE '%\"password\"%'").await;
        (passwords, connection.query_count("SELECT count(*) FROM credentials").await - passwords)
    };
    assert_eq!(count_kinds().await, (1, 1));
    backup.run_json_command(&["restore"]);
    assert_eq!(count_kinds().await, (1, 0));
}

#[tokio::test]
async fn in_place_restore_rejects_a_live_database_without_force() {
    let database = TestDatabase::new_temporary();
    let (server, ann) = start_arena(&database);
    let table = ann.open_session("roulette", json!({})).await;
    assert_setup_error(&database.run_command(&["restore"]), "--force");
    assert_eq!(ann.read_table(&table).await["status"], "active");
    drop(server);
    assert_eq!(database.run_json_command(&["restore", "--force"])["closed_tables"], 1);
}

#[test]
fn backup_and_restore_replace_no_file() {
    let (database, backup, destination) =
        (TestDatabase::new_temporary(), TestDatabase::new_temporary(), TestDatabase::new_temporary());
    database.add_owner("ann");
    database.run_json_command(&["backup", &backup.address]);
    for suffix in ["", "-wal"] {
        let path = format!("{}{suffix}", destination.address);
        fs::write(&path, "the user's data").unwrap();
        let files = read_directory(destination.directory.path());
        assert_setup_error(&database.run_command(&["backup", &destination.address]), "already exists");
        assert_setup_error(&destination.run_command(&["restore", "--force", &backup.address]), "already exists");
        assert!(read_directory(destination.directory.path()) == files, "the directory changed");
        fs::remove_file(path).unwrap();
    }
}

#[tokio::test]
async fn database_that_does_not_verify_is_not_backed_up_and_is_restored_only_by_force() {
    let (database, destination) = (TestDatabase::new_temporary(), TestDatabase::new_temporary());
    let (server, ann) = start_arena(&database);
    let tables = open_tables(&ann).await;
    drop(server);
    let corrupting_update = format!("UPDATE tables SET state = '{{' WHERE id = '{}'", get_table_id(&tables[2]));
    RawConnection::connect(&database.address).await.run_script(&corrupting_update).await;
    for output in [
        database.run_command(&["backup", &destination.address]),
        destination.run_command(&["restore", &database.address]),
    ] {
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stdout).contains(get_table_id(&tables[2])));
        assert!(read_directory(destination.directory.path()).is_empty());
    }
    assert_eq!(
        destination.run_json_command(&["restore", "--force", &database.address])["closed_tables"],
        tables.len() - 1
    );
}

/// Runs the shell block of docs/databases.md that calls `program`, connected to `url`.
fn run_documented_script(program: &str, url: &str, directory: &Path) -> Output {
    let blocks = include_str!("../../docs/databases.md").split("```sh\n").skip(1);
    let mut scripts = blocks.map(|block| block.split_once("```").unwrap().0);
    let (script, url) = (scripts.find(|script| script.contains(program)).unwrap(), Url::parse(url).unwrap());
    let program_directory = Path::new(env!("CARGO_BIN_EXE_redeal")).parent().unwrap().display();
    Command::new("bash")
        .args(["-c", script])
        .current_dir(directory)
        .env("PATH", format!("{program_directory}:{}", std::env::var("PATH").unwrap()))
        .envs([("PGHOST", url.host_str().unwrap()), ("PGUSER", url.username()), ("PGDATABASE", &url.path()[1..])])
        .envs([("PGPORT", &*url.port().unwrap().to_string()), ("PGPASSWORD", url.password().unwrap())])
        .output()
        .unwrap()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn documented_scripts_back_up_and_restore_a_shared_database() {
    let role = generate_name();
    RawConnection::connect(&get_postgres_url())
        .await
        .run_script(&format!("CREATE ROLE {role} LOGIN PASSWORD '{role}'"))
        .await;
    let build_role_url =
        |url: &str| edit_url(url, |url| url.set_username(&role).and(url.set_password(Some(&role))).unwrap());
    for schema in ["public", &role] {
        let (shared_url, empty_url) = (create_database().await, create_database().await);
        let script = format!(
            "CREATE SCHEMA IF NOT EXISTS {schema}; GRANT ALL ON SCHEMA {schema} TO {role};
             CREATE TABLE public.\"Other's Table\" (id SERIAL PRIMARY KEY); CREATE SCHEMA other; CREATE TABLE other.notes ();
             ALTER DATABASE {} OWNER TO {role}",
            &Url::parse(&empty_url).unwrap().path()[1..],
        );
        RawConnection::connect(&shared_url).await.run_script(&script).await;
        let (database, restored) = (
            TestDatabase::from_address(&build_role_url(&shared_url)),
            TestDatabase::from_address(&build_role_url(&empty_url)),
        );
        let owner = database.add_owner("ann");
        let server = ServerProcess::spawn(&database);
        let tables = open_tables(&connect_player(&server, &owner)).await;

        let directory = database.directory.path();
        let output = run_documented_script("pg_dump", &database.address, directory);
        assert!(output.status.success(), "{output:?}");
        // The restore script rejects a database that is in use.
        assert!(!run_documented_script("pg_restore", &database.address, directory).status.success());
        let open_count =
            RawConnection::connect(&database.address).await.query_count("SELECT count(deadline) FROM tables").await;
        assert_eq!(open_count, tables.len() as i64);
        let output = run_documented_script("pg_restore", &restored.address, directory);
        assert!(output.status.success(), "{output:?}");
        assert_restored(&restored, &tables, &owner).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn documented_dump_has_every_table_or_fails_whichever_role_owns_them() {
    let (database, role) = (TestDatabase::from_address(&create_database().await), generate_name());
    database.add_owner("ann");
    let mut connection = RawConnection::connect(&database.address).await;
    let script = format!(
        "CREATE ROLE {role} LOGIN PASSWORD '{role}' IN ROLE pg_read_all_data; CREATE ROLE {role}_other;
         ALTER TABLE redeal_migrations OWNER TO {role}_other"
    );
    connection.run_script(&script).await;
    let url = edit_url(&database.address, |url| url.set_username(&role).and(url.set_password(Some(&role))).unwrap());
    let directory = database.directory.path();
    let output = run_documented_script("pg_dump", &url, directory);
    assert!(output.status.success(), "{output:?}");
    let contents = Command::new("pg_restore").args(["--list", "backup.dump"]).current_dir(directory).output().unwrap();
    let dumped_count = String::from_utf8_lossy(&contents.stdout).matches("TABLE DATA").count() as i64;
    assert_eq!(
        dumped_count,
        connection.query_count("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").await
    );

    let dump = fs::read(directory.join("backup.dump")).unwrap();
    connection.run_script(&format!("REVOKE pg_read_all_data FROM {role}")).await;
    assert!(!run_documented_script("pg_dump", &url, directory).status.success());
    assert!(fs::read(directory.join("backup.dump")).unwrap() == dump, "the earlier dump was replaced");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn restored_dump_is_not_served_until_restored() {
    let (database, copy) =
        (TestDatabase::from_address(&create_database().await), TestDatabase::from_address(&create_database().await));
    database.add_owner("ann");
    let script = r#"pg_dump --format=custom "$0" | pg_restore --dbname "$1""#;
    assert!(Command::new("sh").args(["-c", script, &database.address, &copy.address]).status().unwrap().success());
    assert_setup_error(&copy.run_command(&["stdio"]), "redeal restore");
    assert_setup_error(&database.run_command(&["restore"]), "--force");
    copy.run_json_command(&["restore"]);
    assert!(copy.run_command(&["stdio"]).status.success());
}
