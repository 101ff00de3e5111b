//! `/healthz` reports whether mutations can succeed.

use redeal::error::ErrorCode;
use tokio::time::Instant;

use crate::cluster::PrivateCluster;
use crate::common::TestDatabase;
use crate::helpers::{get_health_status, start_arena, try_mutation, wait_for_health_status};
use crate::sql::RawConnection;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn read_only_database_is_unhealthy_before_any_mutation() {
    let cluster = PrivateCluster::spawn();
    let (server, ann) = start_arena(&TestDatabase::from_address(&cluster.url));
    assert_eq!(get_health_status(&server), 200);
    cluster.set_parameter("default_transaction_read_only", "on").await;
    wait_for_health_status(&server, 503);
    assert_eq!(try_mutation(&ann).await, Some(ErrorCode::Unavailable));
    cluster.set_parameter("default_transaction_read_only", "off").await;
    wait_for_health_status(&server, 200);
    assert_eq!(try_mutation(&ann).await, None);
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn full_disk_is_unhealthy_until_space_is_available() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    use crate::common::{ServerProcess, wrap_in_shell};
    use crate::helpers::connect_player;

    let database = TestDatabase::new_temporary();
    let owner = database.add_owner("ann");
    // With SIGXFSZ ignored, a write beyond the file size limit fails like a write to a full disk.
    let server = ServerProcess::spawn_with_config(&database, |serve| wrap_in_shell("trap '' XFSZ", serve));
    let (ann, pid) = (connect_player(&server, &owner), Pid::from_raw(server.pid().try_into().unwrap()));
    let default_limit = getrlimit(Resource::Fsize);
    assert_eq!(get_health_status(&server), 200);
    // The limit lets the WAL grow by a few pages, which is less than a commit.
    let log_bytes = std::fs::metadata(format!("{}-wal", database.address)).unwrap().len();
    prlimit(pid, Resource::Fsize, Rlimit { current: Some(log_bytes + 20_000), ..default_limit }).unwrap();
    while try_mutation(&ann).await.is_none() {}
    for _ in 0..3 {
        assert_eq!(get_health_status(&server), 503);
        tokio::time::sleep(std::time::Duration::from_millis(600)).await;
    }
    prlimit(pid, Resource::Fsize, default_limit).unwrap();
    wait_for_health_status(&server, 200);
    assert_eq!(try_mutation(&ann).await, None);
}

#[tokio::test(flavor = "multi_thread")]
async fn health_checks_write_at_most_once_per_second() {
    let database = TestDatabase::new_temporary();
    let (server, _) = start_arena(&database);
    let script = "CREATE TABLE observed (id);
                  CREATE TRIGGER observe BEFORE INSERT ON redeal_health BEGIN INSERT INTO observed VALUES (1); END";
    let mut connection = RawConnection::connect(&database.address).await;
    connection.run_script(script).await;
    let start = Instant::now();
    for _ in 0..200 {
        get_health_status(&server);
    }
    let write_count = connection.query_count("SELECT count(*) FROM observed").await.unsigned_abs();
    assert!((1..=start.elapsed().as_secs() + 1).contains(&write_count), "{write_count} writes");
}
