//! A SQLite database's files while processes use them, and after the last process exits.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use crate::common::{TestDatabase, build_redeal_command};
use crate::helpers::{assert_setup_error, read_directory, start_arena, try_mutation};
use crate::sql::RawConnection;

/// Calls `change` with the paths of the database and of an earlier copy, while a server that has committed
/// one table is running. Then checks that no further mutation is acknowledged, and stops the server.
#[cfg(unix)]
async fn change_files_while_serving(change: impl FnOnce(&str, &str)) -> TestDatabase {
    use redeal::error::ErrorCode;

    use crate::helpers::get_health_status;

    let database = TestDatabase::new_temporary();
    database.add_owner("bob");
    let copy = format!("{}.copy", database.address);
    fs::copy(&database.address, &copy).unwrap();
    let (mut server, ann) = start_arena(&database);
    assert_eq!(try_mutation(&ann).await, None);
    change(&database.address, &copy);
    assert_eq!(try_mutation(&ann).await, Some(ErrorCode::Unavailable));
    assert_eq!(get_health_status(&server), 503);
    assert!(server.read_log().contains("while the database was open"));
    server.send_signal(rustix::process::Signal::TERM);
    assert!(server.wait_for_exit().success());
    database
}

#[cfg(unix)]
#[tokio::test]
async fn deleted_file_stops_acknowledgements() {
    change_files_while_serving(|path, _| fs::remove_file(path).unwrap()).await;
}

#[cfg(unix)]
#[tokio::test]
async fn replaced_file_stops_acknowledgements_and_does_not_receive_the_old_wal() {
    let database = change_files_while_serving(|path, copy| fs::rename(copy, path).unwrap()).await;
    let result = database.run_json_command(&["verify"]);
    assert_eq!([&result["tables"], &result["accounts"]], [0, 1]);
}

#[cfg(unix)]
#[tokio::test]
async fn overwritten_file_stops_acknowledgements() {
    change_files_while_serving(|path, copy| _ = fs::copy(copy, path).unwrap()).await;
}

#[cfg(unix)]
#[tokio::test]
async fn deleted_wal_stops_acknowledgements_and_loses_no_commit() {
    for suffix in ["-wal", "-shm"] {
        let database = change_files_while_serving(|path, _| fs::remove_file(format!("{path}{suffix}")).unwrap()).await;
        assert_eq!(database.run_json_command(&["verify"])["tables"], 1);
    }
}

#[tokio::test]
async fn checkpoints_and_other_processes_do_not_trigger_overwrite_detection() {
    let database = TestDatabase::new_temporary();
    let (_server, ann) = start_arena(&database);
    let mut connection = RawConnection::connect(&database.address).await;
    for (name, script) in [("bob", "PRAGMA wal_checkpoint(TRUNCATE)"), ("cy", "VACUUM; PRAGMA wal_checkpoint(FULL)")] {
        database.add_owner(name);
        assert_eq!(try_mutation(&ann).await, None);
        connection.run_script(script).await;
        assert_eq!(try_mutation(&ann).await, None);
    }
}

#[test]
fn processes_that_close_concurrently_leave_one_file() {
    let database = TestDatabase::new_temporary();
    database.add_owner("ann");
    let client =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client});
    for trial in 0..100 {
        let mut processes = [(); 2].map(|()| {
            let mut process =
                database.build_command(&["stdio"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            writeln!(process.stdin.as_mut().unwrap(), "{request}").unwrap();
            process
        });
        for process in &mut processes {
            BufReader::new(process.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        }
        drop(processes.each_mut().map(|process| process.stdin.take()));
        assert!(processes.map(|mut process| process.wait().unwrap().success()) == [true; 2]);
        let names = Vec::from_iter(read_directory(database.directory.path()).into_keys());
        assert_eq!(names, ["redeal.db"], "in trial {trial}");
    }
}

#[test]
fn mistyped_url_creates_no_file_and_is_not_quoted() {
    let directory = tempfile::tempdir().unwrap();
    let add_owner = |address| {
        build_redeal_command()
            .args(["owner", "add", "ann", "--database", address])
            .current_dir(&directory)
            .output()
            .unwrap()
    };
    for address in [
        "postgres//ann:hunter2@db/redeal",
        "postgresql//db/redeal",
        "postgres/ann:hunter2@db/redeal",
        "ann:hunter2@db/redeal",
        "ann@db:5432/redeal",
        "host=db dbname=redeal",
        "Data Source=db;Pwd=hunter2",
    ] {
        let output = add_owner(address);
        assert_setup_error(&output, "postgres:// URL");
        assert!(!format!("{output:?}").contains("hunter2"), "{output:?}");
    }
    assert!(read_directory(directory.path()).is_empty());
    for path in ["postgres/arena.db", "ann@home/arena.db", "./user=ann.db"] {
        assert!(add_owner(path).status.success(), "{path}");
    }
}

#[test]
fn creating_a_database_does_not_delete_an_orphaned_wal() {
    for suffix in ["-wal", "-shm", "-journal"] {
        let database = TestDatabase::new_temporary();
        fs::write(format!("{}{suffix}", database.address), "the commits of a database that was moved").unwrap();
        let files = read_directory(database.directory.path());
        assert_setup_error(&database.run_command(&["owner", "add", "ann"]), &format!("{suffix} already exists"));
        assert!(read_directory(database.directory.path()) == files, "the directory changed");
    }
}
