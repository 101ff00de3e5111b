//! Databases that earlier releases wrote must open, verify, return stored responses and accept new actions.
//!
//! `corpus/databases` has one for each release, and one of schema 3, which no release wrote. This test creates the current release's if it is missing.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use redeal::arena::{Arena, Dependencies, verify_database};
use redeal::auth::Provisioner;
use redeal::client::{DiscoveryResult, InProcessConnection, RetryingClient, policy};
use redeal::games::{Action, Flow, Game, Points};
use redeal::store::{DatabaseUrl, IfMissing, SqlStore, TableFilter};
use redeal::table::{AccountKind, TableView};
use redeal::time::SystemClock;

const STAKE: Points = Points::new(20);

async fn open_dependencies(path: &Path, if_missing: IfMissing) -> Dependencies {
    Dependencies::new(Arc::new(SqlStore::open(&DatabaseUrl::Sqlite(path.into()), if_missing).await.unwrap()))
}

async fn create_client(dependencies: &Dependencies, key_prefix: &str) -> RetryingClient<InProcessConnection> {
    let owner = Provisioner(dependencies).get_or_create_local_owner().await.unwrap().id;
    RetryingClient::new(
        InProcessConnection { arena: Arc::new(Arena::new(dependencies)), owner },
        Arc::new(SystemClock),
        key_prefix,
    )
}

/// For each game, leaves one table closed and one open, each with a rejected request. A second run sends
/// the same requests with the same idempotency keys, and so must change nothing.
async fn play_history(dependencies: &Dependencies) -> Vec<TableView> {
    let (mut client, mut tables) = (create_client(dependencies, "history").await, Vec::new());
    for game in [Game::Blackjack, Game::Roulette, Game::Baccarat, Game::Holdem] {
        // A retry repeats the rules version of its first request, whichever version is now the latest.
        let result = DiscoveryResult { rules_version: "1".into(), ..client.discover_game(game).await.unwrap() };
        for rounds in [1, 3] {
            let table = if game.flow() == Flow::Session {
                client.open_session(&result, AccountKind::Ranked, rounds).await.unwrap()
            } else {
                let room = client.create_room(&result, AccountKind::Practice, rounds, 3, 2).await.unwrap();
                client.start_room(room).await.unwrap()
            };
            client.submit_action(&table, Action::Split).await.unwrap_err();
            tables.push(match policy::choose_action(&table, STAKE) {
                Some(action) if rounds > 1 => client.submit_action(&table, action).await.unwrap(),
                _ => client.play_table(table, STAKE).await.unwrap(),
            });
        }
    }
    tables
}

#[tokio::test]
async fn database_of_each_release_verifies_and_accepts_retries_and_new_actions() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus/databases");
    let current = corpus.join(concat!(env!("CARGO_PKG_VERSION"), ".db"));
    if !current.exists() {
        play_history(&open_dependencies(&current, IfMissing::Create).await).await;
        panic!("this release had no database in the corpus: commit {}", current.display());
    }
    for file in fs::read_dir(corpus).unwrap() {
        let (original, directory) = (file.unwrap().path(), tempfile::tempdir().unwrap());
        let copy = directory.path().join("copy.db");
        fs::write(&copy, fs::read(&original).unwrap()).unwrap();
        let dependencies = open_dependencies(&copy, IfMissing::Fail).await;
        let verify_and_count_entries = async || {
            let result = verify_database(&*dependencies.database).await.unwrap();
            assert_eq!((result.difference, result.tables, result.accounts), (None, 8, 1), "{}", original.display());
            result.entries
        };

        let entries = verify_and_count_entries().await;
        let tables = play_history(&dependencies).await;
        assert_eq!(verify_and_count_entries().await, entries, "a retry was applied a second time");

        let mut client = create_client(&dependencies, "later").await;
        for table in tables {
            client.play_table(table, STAKE).await.unwrap();
        }
        assert!(verify_and_count_entries().await > entries);
        assert_eq!(
            dependencies.database.list_tables(TableFilter::OpenFor(client.connection.owner), 9).await.unwrap(),
            []
        );
    }
}
