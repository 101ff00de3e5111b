//! A server's cached table cannot overwrite another history of that table.

use std::sync::Arc;

use redeal::arena::{Arena, Dependencies, verify_database};
use redeal::error::ErrorCode;
use serde_json::json;

use crate::fixture::StoreFixture;
use crate::player::{PlayerTransport, TestPlayer};
use crate::sql::RawConnection;

test_on_sql_stores!(cached_table_from_before_a_failover_is_not_committed);

/// A join's log entry does not name its player, so the two histories have the same version and the same hash.
async fn cached_table_from_before_a_failover_is_not_committed(fixture: &StoreFixture) {
    let create_arena = || Arc::new(Arena::new(&Dependencies::new(fixture.database.clone())));
    let (first_server, second_server) = (create_arena(), create_arena());
    let create_player = async |name, arena: &Arc<Arena>| {
        let agent = fixture.create_agent(name).await;
        TestPlayer::new(PlayerTransport::InProcess(arena.clone(), agent.owner), agent.id)
    };
    let creator = create_player("creator", &first_server).await;
    let lost_player = create_player("lost", &first_server).await;
    let seated_player = create_player("seated", &second_server).await;

    let room = creator.create_room(json!({})).await;
    let mut connection = RawConnection::connect(&fixture.address).await;
    connection.run_script("CREATE TEMPORARY TABLE standby AS SELECT state FROM tables").await;
    lost_player.join_room(&room).await.unwrap();
    connection
        .run_script(
            "UPDATE tables SET version = 1, state = (SELECT state FROM standby);
             DELETE FROM entries WHERE version > 1;
             DELETE FROM seats WHERE owner <> (SELECT creator FROM tables)",
        )
        .await;
    let joined_room = seated_player.join_room(&room).await.unwrap();

    let started_room = creator.start_room(&joined_room).await.unwrap();
    let leave_room = async |player: &TestPlayer| player.submit_action(&started_room, json!({"type": "leave"})).await;
    assert_eq!(leave_room(&lost_player).await.unwrap_err().code, ErrorCode::NotOwner);
    assert_eq!(leave_room(&seated_player).await.unwrap_err().code, ErrorCode::NotYourTurn);
    assert_eq!(verify_database(&*fixture.database).await.unwrap().difference, None);
}
