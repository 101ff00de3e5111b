//! SQLite database files: their permissions, and the handling of files that are not Redeal databases.

use std::assert_matches;
use std::fs;
use std::sync::Arc;

use redeal::store::{DatabaseUrl, IfMissing, OpenError, SqlStore};
use tempfile::TempDir;

use crate::fixture::{StoreFixture, open_store};
use crate::helpers::read_directory;
use crate::sql::{RawConnection, expect_open_error, open_concurrently};

/// Returns a temporary directory, and the path of a database in it that does not exist yet.
fn create_temp_path() -> (TempDir, String) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("an arena?.db").display().to_string();
    (directory, path)
}

async fn create_fixture(path: &str) -> StoreFixture {
    let store = Arc::new(SqlStore::open(&DatabaseUrl::Sqlite(path.into()), IfMissing::Create).await.unwrap());
    StoreFixture::new(store.clone(), store, path)
}

/// Returns the error from opening `path`, and asserts that nothing in `directory` changed.
async fn expect_open_error_without_changes(directory: &TempDir, path: &str) -> OpenError {
    let before = read_directory(directory.path());
    let error = expect_open_error(path, IfMissing::Create).await;
    assert!(read_directory(directory.path()) == before, "the directory changed");
    error
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrently_starting_servers_share_one_new_file() {
    for _ in 0..5 {
        open_concurrently(&create_temp_path().1).await;
    }
}

#[tokio::test]
async fn missing_database_is_not_created_unless_requested() {
    let (directory, path) = create_temp_path();
    assert_matches!(expect_open_error(&path, IfMissing::Fail).await, OpenError::Missing);
    assert!(read_directory(directory.path()).is_empty());
    fs::write(&path, "").unwrap();
    assert_matches!(expect_open_error(&path, IfMissing::Fail).await, OpenError::Missing);
    create_fixture(&path).await.create_agent("ann").await;
}

#[tokio::test]
async fn non_database_file_is_rejected_and_unmodified() {
    for text in ["x".into(), "{}\n".into(), "Dear diary,\n".repeat(999)] {
        let (directory, path) = create_temp_path();
        fs::write(&path, text).unwrap();
        assert_matches!(expect_open_error_without_changes(&directory, &path).await, OpenError::NotRedealDatabase);
        assert_matches!(
            expect_open_error(directory.path().to_str().unwrap(), IfMissing::Create).await,
            OpenError::NotRedealDatabase
        );
    }
}

#[tokio::test]
async fn database_of_another_application_is_rejected_and_unmodified() {
    for journal in ["DELETE", "WAL"] {
        let (directory, path) = create_temp_path();
        let mut other_owner = RawConnection::connect(&path).await;
        other_owner.run_script(&format!("PRAGMA journal_mode = {journal}; CREATE TABLE recipes (name)")).await;
        other_owner.close().await;
        assert_matches!(expect_open_error_without_changes(&directory, &path).await, OpenError::NotRedealDatabase);
    }
}

#[tokio::test]
async fn file_from_a_newer_release_is_unmodified() {
    let (directory, path) = create_temp_path();
    drop(create_fixture(&path).await);
    let mut newer = RawConnection::connect(&path).await;
    newer.run_script("INSERT INTO redeal_migrations VALUES (999)").await;
    newer.close().await;
    assert_matches!(expect_open_error_without_changes(&directory, &path).await, OpenError::NewerSchema { .. });
}

#[tokio::test]
async fn dropped_store_leaves_one_file_with_all_data() {
    let (directory, path) = create_temp_path();
    let fixture = create_fixture(&path).await;
    let agent = fixture.create_agent("ann").await;
    assert_eq!(fixture.load_account(&agent).await.agent.as_ref(), Some(&agent));
    drop(fixture);
    assert_eq!(read_directory(directory.path()).len(), 1);
    let store = open_store(&path).await;
    assert_eq!(StoreFixture::new(store.clone(), store, &path).load_account(&agent).await.agent, Some(agent));
}

#[cfg(unix)]
#[tokio::test]
async fn new_and_restored_files_are_readable_only_by_their_owner() {
    use std::os::unix::fs::PermissionsExt;
    use std::path::Path;

    let root = tempfile::tempdir().unwrap();
    let directory = root.path().join("made/for/it");
    let path = directory.join("arena.db");
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    for name in ["new", "restored"] {
        let fixture = create_fixture(path.to_str().unwrap()).await;
        fixture.database.list_owners().await.unwrap();
        let modes = ["arena.db", "arena.db-wal", "arena.db-shm"].map(|file| mode(&directory.join(file)));
        assert_eq!((mode(&directory), modes), (0o700, [0o600; 3]), "{name}");
        drop(fixture);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
    }
}

#[test]
fn invalid_address_is_rejected_and_omitted_from_the_error() {
    for address in [
        "",
        ":memory:",
        "sqlite:arena.db",
        "file:arena.db?mode=ro",
        "mysql://ann:hunter2@localhost/db",
        "host=localhost password=hunter2",
        "postgres:/ann:hunter2@localhost/db",
        "postgres://ann:hunter2@localhost:port/db",
        "postgres://ann:hunter2/x@localhost/db",
        "postgres://ann:1/hunter2@localhost/db",
        "postgres://ann:1#hunter2@localhost/db",
        "postgres://ann:1?hunter2@localhost/db",
        "postgres://ann:hunter2@localhost/db?sslmod=verify-full",
        "postgres://ann:hunter2@localhost/db?sslmode=sometimes",
    ] {
        let error = address.parse::<DatabaseUrl>().err().unwrap_or_else(|| panic!("{address} was accepted"));
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
    let database_url: DatabaseUrl = "postgresql://ann:hunter2@localhost:5433/db?password=hunter2".parse().unwrap();
    assert_eq!(database_url.to_string(), "PostgreSQL at localhost:5433");
}
