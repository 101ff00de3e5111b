//! Tests of the data that spectator pages expose and withhold.

mod fragments;
mod limits;
mod observed_server;
mod urls;

use std::collections::BTreeSet;

use axum::body::Body;
use http::StatusCode;
use http_body_util::BodyExt;
use redeal::client::{InProcessConnection, RetryingClient, policy};
use redeal::games::{Action, Card, Event, Flow, Game, Points, RouletteBet};
use redeal::ids::TableId;
use redeal::store::{Owner, TableFilter};
use redeal::table::{AccountKind, Record, Status, TableView};

use crate::fixture::{Browser, WebFixture};

const STAKE: Points = Points::new(20);

/// An active table, with an agent in every seat.
struct TestTable {
    id: TableId,
    players: Vec<RetryingClient<InProcessConnection>>,
}

impl TestTable {
    async fn open(fixture: &WebFixture, owners: &[&Owner], game: Game, account: AccountKind, rounds: u32) -> Self {
        let mut players: Vec<_> = owners.iter().map(|owner| fixture.create_player(owner)).collect();
        let discovery = players[0].discover_game(game).await.unwrap();
        if game.flow() == Flow::Session {
            let table = players[0].open_session(&discovery, account, rounds).await.unwrap();
            players.truncate(1);
            return Self { id: table.id().unwrap(), players };
        }
        let mut room = players[0].create_room(&discovery, account, rounds, owners.len() as u8, 0).await.unwrap();
        for player in &mut players[1..] {
            room = player.join_room(&player.discover_game(game).await.unwrap(), room.id().unwrap()).await.unwrap();
        }
        Self { id: players[0].start_room(room).await.unwrap().id().unwrap(), players }
    }

    /// Submits the reference policy's action for the player whose turn it is.
    async fn play_next_move(&mut self) -> TableView {
        for player in &mut self.players {
            let view = player.read_table(self.id, None).await.unwrap();
            if let Some(action) = policy::choose_action(&view, STAKE) {
                return player.submit_action(&view, action).await.unwrap();
            }
        }
        panic!("no player has a legal action");
    }

    /// Submits `action` in a Session.
    async fn submit_action(&mut self, action: Action) -> TableView {
        let view = self.players[0].read_table(self.id, None).await.unwrap();
        self.players[0].submit_action(&view, action).await.unwrap()
    }

    fn build_path(&self, suffix: &str) -> String {
        format!("/tables/{}{suffix}", self.id)
    }
}

fn build_spin(bets: impl IntoIterator<Item = (Vec<i64>, i64)>) -> Action {
    let bets = bets.into_iter().map(|(numbers, amount)| RouletteBet { numbers, amount: Points::new(amount) });
    Action::Spin { bets: bets.collect() }
}

async fn open_stream(browser: &Browser, path: &str) -> http::Response<Body> {
    browser.send_streaming_request(browser.build_request("GET", path), String::new()).await
}

/// Returns the next table fragment in `stream`, or `None` at the end of the stream.
async fn read_next_fragment(stream: &mut Body) -> Option<String> {
    loop {
        let event = String::from_utf8(stream.frame().await?.unwrap().into_data().unwrap().into()).unwrap();
        let lines: Vec<_> = event.lines().filter_map(|line| line.strip_prefix("data: ")).collect();
        if !lines.is_empty() && !event.starts_with("event: heartbeat") {
            return Some(lines.join("\n"));
        }
    }
}

/// Parses the face-up cards in `html` from their `aria-label` attributes.
fn parse_visible_cards(html: &str) -> BTreeSet<Card> {
    let labels = html.split("aria-label=\"").skip(1).filter_map(|suffix| suffix.split_once('"')?.0.split_once(" of "));
    let parse_card =
        |(rank, suit): (&str, &str)| format!("{}{}", &rank.replace("10", "T")[..1], &suit[..1]).parse().unwrap();
    labels.map(parse_card).collect()
}

/// Returns every card in the JSON of `event`.
fn list_revealed_cards(event: &Event) -> Vec<Card> {
    serde_json::to_string(event).unwrap().split('"').filter_map(|token| token.parse().ok()).collect()
}

fn assert_contains_no_private_id(text: &str) {
    assert!(["own_", "agt_", "acc_"].iter().all(|prefix| !text.contains(prefix)), "{text}");
}

#[tokio::test]
async fn page_stream_and_replay_render_identical_fragments_with_only_revealed_cards() {
    for &game in Game::ALL {
        let fixture = WebFixture::new().await;
        let ((ada, owner_browser), (bob, _), browser) =
            (fixture.create_owner("ada").await, fixture.create_owner("bob").await, fixture.create_browser());
        let mut table = TestTable::open(&fixture, &[&ada, &bob], game, AccountKind::Ranked, 6).await;
        let seed =
            fixture.servers[0].arena.load_table(table.id).await.unwrap().state().seed().expose_secret().to_owned();
        let mut stream = open_stream(&browser, &table.build_path("/live")).await.into_body();
        let (mut fragments, mut revealed_cards) = (Vec::new(), BTreeSet::new());
        let mut view = table.players[0].read_table(table.id, None).await.unwrap();
        loop {
            let (fragment, page) =
                (read_next_fragment(&mut stream).await.unwrap(), owner_browser.get(&table.build_path("")).await.text);
            assert!(page.contains(&fragment), "{game} at {}", view.version);
            assert_eq!(
                page,
                browser.get(&table.build_path("")).await.text,
                "the page must be identical for a seat's owner and an anonymous client"
            );
            assert_contains_no_private_id(&page);
            assert_eq!(page.contains(&seed), view.status == Status::Closed);

            let newly_revealed_cards: BTreeSet<_> = view.frames.iter().flat_map(list_revealed_cards).collect();
            revealed_cards.extend(&newly_revealed_cards);
            assert!(
                parse_visible_cards(&page).is_subset(&revealed_cards)
                    && parse_visible_cards(&page).is_superset(&newly_revealed_cards),
                "{page}"
            );
            fragments.push((view.version, fragment));
            if view.status == Status::Closed {
                break;
            }
            assert_eq!(browser.get(&table.build_path("/record")).await.status, StatusCode::CONFLICT);
            view = table.play_next_move().await;
        }
        assert_eq!(read_next_fragment(&mut stream).await, None);

        for (version, fragment) in fragments {
            assert_eq!(browser.get(&table.build_path(&format!("/scene?at={version}"))).await.text, fragment);
        }
        for path in ["/", "/standings", "/agents", &table.build_path("/record")] {
            assert_contains_no_private_id(&owner_browser.get(path).await.text);
        }
    }
}

#[tokio::test]
async fn closed_table_and_its_downloaded_record_pass_verification() {
    let fixture = WebFixture::new().await;
    let mut table =
        TestTable::open(&fixture, &[&fixture.create_owner("ada").await.0], Game::Baccarat, AccountKind::Practice, 1)
            .await;
    table.play_next_move().await;
    let browser = fixture.create_browser();
    assert!(browser.get(&table.build_path("")).await.text.contains("The seed and the chain verify"));
    assert_eq!(Record::verify_text(&browser.get(&table.build_path("/record")).await.text).unwrap().entries.len(), 2);
    for (requested_version, version) in [(0, "1"), (u64::MAX, "2")] {
        assert_eq!(
            browser
                .get(&table.build_path(&format!("?at={requested_version}")))
                .await
                .extract_between("data-version=\"", "\""),
            version
        );
    }
}

#[tokio::test]
async fn a_table_that_was_not_dealt_from_its_seed_does_not_verify() {
    use redeal::games::{Action, DealSeed, LegalAction, Observation, Shoe};
    use redeal::table::{FairHouse, House};

    struct WrongSeedHouse;
    impl House for WrongSeedHouse {
        fn create_shoe(&self, _: &DealSeed, round: u32) -> Box<dyn Shoe> {
            FairHouse.create_shoe(&DealSeed::from_text("another seed"), round)
        }

        fn choose_bot_action(&self, _: &DealSeed, _: u32, _: u64, _: &Observation, _: &[LegalAction]) -> Action {
            unreachable!("a Session has no house bots")
        }
    }

    let mut fixture = WebFixture::new().await;
    let dependencies =
        redeal::arena::Dependencies { house: std::sync::Arc::new(WrongSeedHouse), ..fixture.dependencies.clone() };
    fixture.servers[0].arena = redeal::arena::Arena::new(&dependencies).into();
    let mut table =
        TestTable::open(&fixture, &[&fixture.create_owner("ada").await.0], Game::Baccarat, AccountKind::Practice, 2)
            .await;
    table.play_next_move().await;
    table.play_next_move().await;
    let page = fixture.create_browser().get(&table.build_path("")).await.text;
    assert!(page.contains("This table does not verify") && !page.contains("The seed and the chain verify"));
}

#[tokio::test]
async fn practice_tables_are_listed_only_for_their_owners() {
    let fixture = WebFixture::new().await;
    let ((ada, adas_browser), (bob, bobs_browser)) =
        (fixture.create_owner("ada").await, fixture.create_owner("bob").await);
    let mut practice = TestTable::open(&fixture, &[&ada], Game::Roulette, AccountKind::Practice, 1).await;
    let mut ranked = TestTable::open(&fixture, &[&bob], Game::Roulette, AccountKind::Ranked, 1).await;
    for is_closed in [false, true] {
        if is_closed {
            practice.play_next_move().await;
            ranked.play_next_move().await;
            assert_eq!(fixture.dependencies.database.list_tables(TableFilter::LiveRanked, 1).await.unwrap(), []);
        }
        for (browser, path, expected_listed) in [
            (&adas_browser, "/", [false, true]),
            (&adas_browser, "/agents", [true, false]),
            (&bobs_browser, "/agents", [false, true]),
        ] {
            let page = browser.get(path).await.text;
            assert_eq!(
                [&practice, &ranked].map(|table| page.contains(&table.build_path(""))),
                expected_listed,
                "{path}"
            );
        }
    }
}

#[tokio::test]
async fn stream_delivers_commits_from_another_server_and_ends_on_shutdown() {
    let fixture = WebFixture::new().await;
    let mut table =
        TestTable::open(&fixture, &[&fixture.create_owner("ada").await.0], Game::Roulette, AccountKind::Ranked, 9)
            .await;
    let mut stream = open_stream(&fixture.anonymous_browsers[1], &table.build_path("/live")).await.into_body();
    assert!(read_next_fragment(&mut stream).await.unwrap().contains(r#"data-version="1""#));
    table.play_next_move().await;
    fixture.servers[1].arena.run_tick().await;
    assert!(read_next_fragment(&mut stream).await.unwrap().contains(r#"data-version="2""#));
    fixture.servers[1].arena.cancel_long_polls();
    assert_eq!(read_next_fragment(&mut stream).await, None);
}

#[tokio::test]
async fn stream_count_is_bounded_and_closing_a_stream_releases_its_slot() {
    let fixture = WebFixture::new().await;
    let table =
        TestTable::open(&fixture, &[&fixture.create_owner("ada").await.0], Game::Roulette, AccountKind::Ranked, 9)
            .await;
    let (browser, path, mut streams) = (fixture.create_browser(), table.build_path("/live"), Vec::new());
    for _ in 0..256 {
        streams.push(open_stream(&browser, &path).await);
    }
    assert!(streams.iter().all(|stream| stream.status() == StatusCode::OK));
    assert_eq!(open_stream(&browser, &path).await.status(), StatusCode::SERVICE_UNAVAILABLE);
    streams.pop();
    assert_eq!(open_stream(&browser, &path).await.status(), StatusCode::OK);
}

#[tokio::test]
async fn unknown_path_returns_404_page_with_content_security_policy() {
    let fixture = WebFixture::new().await;
    let unknown = format!("/tables/ses_{}", "0".repeat(32));
    for path in ["/nowhere", "/tables/nonsense", "/assets/nothing.js", &unknown, &format!("{unknown}/live")] {
        let page = fixture.create_browser().get(path).await;
        assert_eq!(page.status, StatusCode::NOT_FOUND, "{path}");
        assert!(page.header("content-security-policy").contains("default-src 'none'"));
        assert!(page.text.contains("worth nothing"));
    }
}
