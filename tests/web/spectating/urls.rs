//! Tests of the lobby's pagination and of malformed URLs.

use std::time::Duration;

use http::StatusCode;
use redeal::games::Game;
use redeal::table::AccountKind;

use super::TestTable;
use crate::fixture::WebFixture;

#[tokio::test]
async fn closed_tables_are_paginated_by_closing_time() {
    let fixture = WebFixture::new().await;
    let (ada, _) = fixture.create_owner("ada").await;
    let mut table = TestTable::open(&fixture, &[&ada], Game::Roulette, AccountKind::Ranked, 1).await;
    let roulette = table.players[0].discover_game(Game::Roulette).await.unwrap();
    let mut ids = vec![table.id];
    for _ in 1..25 {
        fixture.advance_clock(Duration::from_secs(1));
        ids.push(table.players[0].open_session(&roulette, AccountKind::Ranked, 1).await.unwrap().id().unwrap());
    }
    // The table that opened first closes last.
    for &id in ids.iter().rev() {
        fixture.advance_clock(Duration::from_secs(1));
        table.id = id;
        table.play_next_move().await;
    }

    let mut path = "/".to_owned();
    for expected in ids.chunks(12) {
        let page = fixture.create_browser().get(&path).await;
        let links = page.text.split("href=\"/tables/").skip(1);
        let actual: Vec<_> = links.map(|link| link.split_once('"').unwrap().0).collect();
        assert_eq!(actual, expected.iter().map(ToString::to_string).collect::<Vec<_>>());
        if expected.len() == 12 {
            path = page.extract_between(r#"rel="next" href=""#, "\"").into();
        } else {
            assert!(!page.text.contains(r#"rel="next""#));
        }
    }
}

#[tokio::test]
async fn malformed_query_or_path_returns_a_page_with_an_error_message() {
    let fixture = WebFixture::new().await;
    let mut table =
        TestTable::open(&fixture, &[&fixture.create_owner("ada").await.0], Game::Baccarat, AccountKind::Ranked, 1)
            .await;
    table.play_next_move().await;
    let browser = fixture.create_browser();
    for query in ["at=abc", "at=-1", "at=1.", "at=%FF", "at=%3Cb%3E", "at=1&at=2", "at=99999999999999999999"] {
        let page = browser.get(&table.build_path(&format!("?{query}"))).await;
        assert_eq!(page.status, StatusCode::OK, "{query}: {}", page.text);
        assert_eq!(page.extract_between("data-version=\"", "\""), "2");
        assert!(page.text.contains("does not name a version"), "{query}");
    }
    assert!(!browser.get(&table.build_path("?at=&utm_source=%FF")).await.text.contains("does not name a version"));
    let lobby = browser.get("/?after=nonsense").await.text;
    assert!(lobby.contains("does not name a table") && lobby.contains(&table.build_path("")));

    for (method, path, expected) in [
        ("GET", &*table.build_path("/scene?at=abc"), StatusCode::BAD_REQUEST),
        ("GET", "/tables/%FF", StatusCode::BAD_REQUEST),
        ("GET", "/tables/%FF/record", StatusCode::BAD_REQUEST),
        ("GET", "/assets/%FF", StatusCode::BAD_REQUEST),
        ("POST", "/standings", StatusCode::METHOD_NOT_ALLOWED),
    ] {
        let page = browser.send_request(browser.build_request(method, path), String::new()).await;
        assert_eq!(page.status, expected, "{path}");
        assert!(
            page.header("content-type").starts_with("text/html") && page.text.contains("Go to the lobby"),
            "{path}"
        );
    }
}
