//! Listings and standings, which every store must return in the same order.

use std::cmp::Reverse;
use std::sync::Arc;

use redeal::games::{Game, Points};
use redeal::store::{Agent, Effect, Score, Standing, TableFilter};
use redeal::table::AccountKind::{Practice, Ranked};
use redeal::table::Table;
use redeal::time::Timestamp;

use crate::fixture::{NOW, StoreFixture, build_action_effect, build_config, build_join_effect, build_leave_effect};

test_on_every_store!(
    listings_reflect_each_room_state_from_opening_to_closing,
    listings_are_sorted_newest_first_and_public_ones_omit_practice_tables,
    closed_tables_are_paged_by_closing_time,
    one_creator_cannot_fill_the_open_listings,
    table_id_scan_returns_each_id_once_in_ascending_order,
    standings_are_summed_by_game_and_ties_are_sorted_by_agent_id,
);

async fn listings_reflect_each_room_state_from_opening_to_closing(fixture: &StoreFixture) {
    let (ann, bob) = (fixture.create_agent("ann").await, fixture.create_agent("bob").await);
    let (open, played) = (TableFilter::OpenFor(bob.owner), TableFilter::PlayedBy(bob.owner));
    let (finished, closed) =
        (TableFilter::FinishedBy { owner: bob.owner, after: None }, TableFilter::ClosedRanked { after: None });
    let assert_listed = async |room: &Arc<Table>, listed: &[TableFilter]| {
        for filter in [open, played, finished, TableFilter::Joinable, TableFilter::LiveRanked, closed] {
            let expected = Vec::from_iter(listed.contains(&filter).then(|| room.clone()));
            assert_eq!(fixture.second_database.list_tables(filter, 9).await.unwrap(), expected, "{filter:?}");
        }
    };
    let room = fixture.commit_effect(fixture.build_open_effect(&ann, build_config(Game::Holdem, Ranked), NOW)).await;
    assert_listed(&room, &[TableFilter::Joinable, TableFilter::LiveRanked]).await;
    let room = fixture.commit_effect(build_join_effect(&bob, &room)).await;
    assert_listed(&room, &[open, played, TableFilter::LiveRanked]).await;
    let room = fixture.commit_effect(build_leave_effect(&bob, &room)).await;
    assert_listed(&room, &[played, finished, TableFilter::Joinable, TableFilter::LiveRanked]).await;
    let room = fixture.commit_effect(build_leave_effect(&ann, &room)).await;
    assert_listed(&room, &[played, finished, closed]).await;
}

/// Opens ranked and practice Rooms and Sessions, several in each millisecond.
async fn open_mixed_tables(fixture: &StoreFixture, agent: &Agent) -> Vec<Arc<Table>> {
    let mut tables = Vec::new();
    for index in 0..24 {
        let config = build_config(Game::ALL[index % 4], if index % 5 == 0 { Practice } else { Ranked });
        tables.push(
            fixture.commit_effect(fixture.build_open_effect(agent, config, Timestamp(NOW.0 + index as i64 % 3))).await,
        );
    }
    tables
}

async fn listings_are_sorted_newest_first_and_public_ones_omit_practice_tables(fixture: &StoreFixture) {
    let agent = fixture.create_agent("ann").await;
    let mut tables = open_mixed_tables(fixture, &agent).await;
    tables.sort_by_key(|table| Reverse((table.opened_at(), table.id())));
    let ranked: Vec<_> = tables.iter().filter(|table| table.config().account == Ranked).cloned().collect();
    let rooms: Vec<_> = ranked.iter().filter(|table| table.config().game == Game::Holdem).cloned().collect();
    let list = async |filter, limit| fixture.database.list_tables(filter, limit).await.unwrap();
    assert_eq!(list(TableFilter::OpenFor(agent.owner), u32::MAX).await, tables);
    assert_eq!(list(TableFilter::PlayedBy(agent.owner), 10).await, tables[..10]);
    assert_eq!(list(TableFilter::LiveRanked, 99).await, ranked[..12]);
    assert_eq!(list(TableFilter::Joinable, 4).await, rooms[..4]);
    assert_eq!(list(TableFilter::LiveRanked, 0).await, []);

    let mut closed = Vec::new();
    for table in &tables {
        closed.push(fixture.commit_effect(build_leave_effect(&agent, table)).await);
    }
    closed.retain(|table| table.config().account == Ranked);
    // All tables have the same closing time, so they are sorted by id.
    closed.sort_by_key(|table| Reverse(table.id()));
    assert_eq!(list(TableFilter::ClosedRanked { after: None }, 99).await, closed);
}

async fn closed_tables_are_paged_by_closing_time(fixture: &StoreFixture) {
    let agent = fixture.create_agent("ann").await;
    let mut closed = Vec::new();
    for (index, table) in open_mixed_tables(fixture, &agent).await.iter().enumerate() {
        let at = Timestamp(NOW.0 + 100 - index as i64 / 2);
        closed.push((
            at,
            fixture.commit_effect(Effect { transition_time: at, ..build_leave_effect(&agent, table) }).await,
        ));
    }
    closed.sort_by_key(|(at, table)| Reverse((*at, table.id())));
    let finished = Vec::from_iter(closed.into_iter().map(|(_, table)| table));
    let ranked = Vec::from_iter(finished.iter().filter(|table| table.config().account == Ranked).cloned());
    let assert_pages = async |expected: &[Arc<Table>], build_listing: &dyn Fn(_) -> TableFilter| {
        let mut after = None;
        for page in expected.chunks(7).chain([&[][..]]) {
            assert_eq!(fixture.database.list_tables(build_listing(after), 7).await.unwrap(), page);
            after = page.last().map(|table| table.id());
        }
        let open_table = fixture.create_session(&agent).await;
        assert_eq!(fixture.database.list_tables(build_listing(Some(open_table.id())), 7).await.unwrap(), []);
    };
    assert_pages(&ranked, &|after| TableFilter::ClosedRanked { after }).await;
    assert_pages(&finished, &|after| TableFilter::FinishedBy { owner: agent.owner, after }).await;
}

async fn one_creator_cannot_fill_the_open_listings(fixture: &StoreFixture) {
    let (ann, heavy_creator) = (fixture.create_agent("ann").await, fixture.create_agent("flooder").await);
    let oldest = fixture.commit_effect(fixture.build_open_effect(&ann, build_config(Game::Holdem, Ranked), NOW)).await;
    let mut rooms = Vec::new();
    for index in 1..=60 {
        rooms.insert(
            0,
            fixture
                .commit_effect(fixture.build_open_effect(
                    &heavy_creator,
                    build_config(Game::Holdem, Ranked),
                    Timestamp(NOW.0 + index),
                ))
                .await,
        );
    }
    assert_eq!(
        fixture.database.list_tables(TableFilter::Joinable, 20).await.unwrap(),
        [&rooms[..4], std::slice::from_ref(&oldest)].concat()
    );
    assert_eq!(
        fixture.database.list_tables(TableFilter::LiveRanked, 48).await.unwrap(),
        [&rooms[..12], &[oldest]].concat()
    );
}

async fn table_id_scan_returns_each_id_once_in_ascending_order(fixture: &StoreFixture) {
    let mut tables = open_mixed_tables(fixture, &fixture.create_agent("ann").await).await;
    tables.sort_by_key(|table| table.id());
    let mut after = None;
    for page in tables.chunks(7).chain([&[][..]]) {
        assert_eq!(
            fixture.database.list_table_ids(after, 7).await.unwrap(),
            Vec::from_iter(page.iter().map(|table| table.id()))
        );
        after = page.last().map(|table| table.id());
    }
}

async fn standings_are_summed_by_game_and_ties_are_sorted_by_agent_id(fixture: &StoreFixture) {
    let mut agents = Vec::new();
    for name in ["ann", "bob", "cy", "dee"] {
        agents.push(fixture.create_agent(name).await);
    }
    agents.sort_by_key(|agent| agent.id);
    let (large_net, mut table) = (1 << 60, fixture.create_session(&agents[0]).await);
    for nets in [[-9, 5, large_net, 2], [1, 5, 1, 8]] {
        let score = |(agent, net): (&Agent, _)| Score { agent: agent.id, rounds: 2, net: Points::new(net) };
        let scores = agents.iter().zip(nets).map(score).collect();
        table = fixture.commit_effect(Effect { scores, ..build_action_effect(&agents[0], &table) }).await;
    }
    let expected = [(2, large_net + 1), (1, 10), (3, 10), (0, -8)].map(|(index, net): (usize, _)| Standing {
        agent: agents[index].id,
        name: agents[index].name.clone(),
        rounds: 4,
        net: Points::new(net),
    });
    assert_eq!(fixture.database.list_standings(Game::Baccarat, u32::MAX).await.unwrap(), expected);
    assert_eq!(fixture.database.list_standings(Game::Baccarat, 2).await.unwrap(), expected[..2]);
    assert_eq!(fixture.database.list_standings(Game::Holdem, 9).await.unwrap(), []);
}
