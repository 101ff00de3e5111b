//! Public pages read, hold and send a bounded number of bytes, and get a bounded share of the server.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use http::StatusCode;
use http_body_util::BodyExt;
use redeal::games::Game;
use redeal::store::StoreError;
use redeal::table::{AccountKind, Status};

use super::observed_server::observe_server;
use super::{TestTable, build_spin, open_stream, read_next_fragment};
use crate::fixture::WebFixture;

const MAX_RESPONSE_BYTES: usize = 100_000;

/// Opens a roulette table and plays `spin_count` spins of the maximum legal size.
async fn play_largest_spins(fixture: &WebFixture, owner_name: &str, spin_count: u32, rounds: u32) -> TestTable {
    let (owner, _) = fixture.create_owner(owner_name).await;
    let mut table = TestTable::open(fixture, &[&owner], Game::Roulette, AccountKind::Ranked, rounds).await;
    for _ in 0..spin_count {
        table.submit_action(build_spin(vec![((19..=36).collect(), 1); 200])).await;
    }
    table
}

#[tokio::test]
async fn large_log_is_read_and_sent_in_bounded_chunks() {
    let fixture = WebFixture::new().await;
    let mut table = play_largest_spins(&fixture, "ada", 19, 20).await;
    let (probe, browser) = observe_server(&fixture);
    let mut stream = open_stream(&browser, &table.build_path("/live")).await.into_body();
    assert!(read_next_fragment(&mut stream).await.unwrap().len() < MAX_RESPONSE_BYTES);
    table.play_next_move().await;
    for suffix in ["", "?at=15", "/scene?at=20"] {
        let page = browser.get(&table.build_path(suffix)).await;
        assert_eq!(page.status, StatusCode::OK);
        assert!(page.text.len() < MAX_RESPONSE_BYTES);
    }

    let (mut body, mut record) = (open_stream(&browser, &table.build_path("/record")).await.into_body(), Vec::new());
    while let Some(frame) = body.frame().await {
        let chunk = frame.unwrap().into_data().unwrap();
        assert!(chunk.len() < 40_000, "a chunk of {} bytes", chunk.len());
        record.extend(chunk);
    }
    let exported = redeal::arena::export_record(&*fixture.dependencies.store, table.id).await.unwrap();
    assert!(record == redeal::json::to_string(&exported).as_bytes());
    assert!((1..40_000).contains(&probe.largest_read_bytes.load(SeqCst)));
}

#[tokio::test]
async fn a_long_replay_seeks_to_any_version_without_reading_the_whole_log() {
    let fixture = WebFixture::new().await;
    let mut table =
        TestTable::open(&fixture, &[&fixture.create_owner("ada").await.0], Game::Baccarat, AccountKind::Ranked, 300)
            .await;
    let mut live_fragments = Vec::new();
    loop {
        fixture.advance_clock(Duration::from_secs(1));
        let view = table.play_next_move().await;
        if view.version % 37 == 0 {
            live_fragments.push((view.version, fixture.create_browser().get(&table.build_path("/scene")).await.text));
        }
        if view.status == Status::Closed {
            break;
        }
    }
    let (probe, browser) = observe_server(&fixture);
    // Limits each page to one entry, so that the page count exceeds the server's checkpoint limit.
    probe.max_page_bytes.store(1, SeqCst);
    assert!(browser.get(&table.build_path("")).await.text.contains("The seed and the chain verify"));
    assert_eq!(live_fragments.len(), 8);
    for (version, expected) in live_fragments {
        probe.read_count.store(0, SeqCst);
        assert_eq!(browser.get(&table.build_path(&format!("/scene?at={version}"))).await.text, expected);
        assert!(probe.read_count.load(SeqCst) <= 80);
    }
}

#[tokio::test]
async fn excess_table_requests_get_503_while_the_lobby_is_served() {
    let fixture = WebFixture::new().await;
    let path = play_largest_spins(&fixture, "ada", 1, 2).await.build_path("");
    let (probe, browser) = observe_server(&fixture);
    let blocked_reads = probe.read_lock.write().await;
    let spawn_request = |_| {
        let (browser, path) = (browser.clone(), path.clone());
        tokio::spawn(async move { browser.get(&path).await })
    };
    let mut requests: FuturesUnordered<_> = (0..20).map(spawn_request).collect();
    probe.wait_for_read_count(1).await;
    for path in ["/", "/standings"] {
        assert_eq!(browser.get(path).await.status, StatusCode::OK);
    }
    assert_eq!(probe.read_count.load(SeqCst), 1, "table pages share one reader connection");

    fixture.advance_clock(Duration::from_secs(3));
    for _ in 0..12 {
        let rejection = requests.next().await.unwrap().unwrap();
        assert_eq!((rejection.status, rejection.header("retry-after")), (StatusCode::SERVICE_UNAVAILABLE, "2"));
    }
    drop(blocked_reads);
    let statuses: Vec<_> = requests.map(|response| response.unwrap().status).collect().await;
    assert_eq!(statuses, [StatusCode::OK; 8]);
}

#[tokio::test]
async fn replay_resumes_from_its_progress_after_a_timeout() {
    let fixture = WebFixture::new().await;
    let path = play_largest_spins(&fixture, "ada", 40, 40).await.build_path("");
    let (probe, browser) = observe_server(&fixture);
    probe.max_page_bytes.store(1, SeqCst);
    let interrupt = async {
        probe.wait_for_read_count(20).await;
        let blocked_reads = probe.read_lock.write().await;
        assert_eq!(browser.get("/").await.status, StatusCode::OK);
        fixture.advance_clock(Duration::from_secs(60));
        blocked_reads
    };
    let (rejection, blocked_reads) = tokio::join!(browser.get(&path), interrupt);
    assert_eq!(rejection.status, StatusCode::SERVICE_UNAVAILABLE);
    drop(blocked_reads);

    probe.read_count.store(0, SeqCst);
    assert!(browser.get(&path).await.text.contains("The seed and the chain verify"));
    assert!(probe.read_count.load(SeqCst) < 41, "the log has 41 entries");
}

#[tokio::test]
async fn consecutive_page_requests_are_delayed_by_the_scheduler() {
    let fixture = WebFixture::new().await;
    let table = play_largest_spins(&fixture, "ada", 1, 1).await;
    for path in ["/", "/standings", &table.build_path(""), &table.build_path("/scene"), &table.build_path("/record")] {
        let (probe, browser) = observe_server(&fixture);
        for _ in 0..10 {
            assert_eq!(browser.get(path).await.status, StatusCode::OK);
        }
        // The longer sleeps are timeouts.
        let delay_count = probe.sleeps.lock().iter().filter(|&&sleep| sleep < Duration::from_secs(1)).count();
        assert!(delay_count >= 9, "{path}: {delay_count} delays");
    }
}

#[tokio::test]
async fn new_request_revokes_the_lease_of_the_oldest_stalled_client() {
    let fixture = WebFixture::new().await;
    let (open, closed) =
        (play_largest_spins(&fixture, "ada", 1, 2).await, play_largest_spins(&fixture, "bob", 3, 3).await);
    for (path, capacity) in [(closed.build_path("/record"), 16), (open.build_path("/live"), 256)] {
        let (browser, mut responses) = (fixture.create_browser(), Vec::new());
        for _ in 0..capacity {
            responses.push(open_stream(&browser, &path).await);
        }
        assert!(responses.iter().all(|response| response.status() == StatusCode::OK));
        assert_eq!(open_stream(&browser, &path).await.status(), StatusCode::SERVICE_UNAVAILABLE, "{path}");

        fixture.advance_clock(Duration::from_secs(121));
        assert_eq!(open_stream(&browser, &path).await.status(), StatusCode::OK, "{path}");
        assert!(responses[0].body_mut().frame().await.is_none_or(|frame| frame.is_err()), "{path}");
        assert!(responses[1].body_mut().frame().await.unwrap().is_ok(), "{path}");
    }
}

#[tokio::test]
async fn a_store_failure_aborts_a_download_and_ends_a_live_stream() {
    let fixture = WebFixture::new().await;
    let (open, closed) =
        (play_largest_spins(&fixture, "ada", 1, 2).await, play_largest_spins(&fixture, "bob", 5, 5).await);
    let (probe, browser) = observe_server(&fixture);
    let mut stream = open_stream(&browser, &open.build_path("/live")).await.into_body();
    read_next_fragment(&mut stream).await.unwrap();
    let mut download = open_stream(&browser, &closed.build_path("/record")).await.into_body();
    download.frame().await.unwrap().unwrap();

    *probe.injected_error.lock() = Some(StoreError::Unavailable("injected".into()));
    assert!(download.collect().await.is_err());
    assert!(stream.frame().await.is_none());
}

#[tokio::test]
async fn corrupt_log_returns_500_instead_of_503() {
    let fixture = WebFixture::new().await;
    let table = play_largest_spins(&fixture, "ada", 1, 1).await;
    let (probe, browser) = observe_server(&fixture);
    *probe.injected_error.lock() = Some(StoreError::Damaged("injected".into()));
    let page = browser.get(&table.build_path("")).await;
    assert_eq!(page.status, StatusCode::INTERNAL_SERVER_ERROR);
    assert!(page.text.contains("is damaged") && !page.text.contains("injected"), "{}", page.text);
}
