//! Measures each interface that reads a closed blackjack table.

use std::collections::BTreeMap;

use anyhow::Result;
use redeal::arena::{AuditPageParams, AuditSession, MAX_PAGE_ENTRIES, Request};
use redeal::client::Task;
use redeal::games::Game;
use redeal::table::MAX_ROUNDS;

use super::measure_at_sizes;
use crate::fixture::ServerFixture;
use crate::player::{STAKE, create_client};
use crate::process::{build_redeal_command, capture_stdout};
use crate::timing::{measure_duration, measure_median};

const ROUND_COUNTS: [u32; 2] = [1, MAX_ROUNDS];

pub async fn measure_record_reads(fixture: &ServerFixture) -> Result<()> {
    let (mut client, mut tables) = (create_client(fixture.connect_new_owner().await?), BTreeMap::new());
    for rounds in ROUND_COUNTS {
        let table = client.run_task(&Task::new(Game::Blackjack, rounds, STAKE)).await?;
        tables.insert(rounds, (table.id().expect("a table view has an id").to_string(), table.version));
    }
    let (connection, address) = (&client.connection, &fixture.database.address);

    measure_at_sizes(
        &format!("An audit page with a limit of {MAX_PAGE_ENTRIES} entries, by rounds"),
        ROUND_COUNTS,
        async |rounds| {
            let (session_id, version) = tables[&rounds].clone();
            let after_version = Some(version.saturating_sub(MAX_PAGE_ENTRIES.into()));
            let page = AuditPageParams { after_version, limit: Some(MAX_PAGE_ENTRIES), after_attempt: None };
            let audit = Request::AuditSession(AuditSession { session_id, page });
            measure_median(async || connection.call_tool(&audit).await).await
        },
    )
    .await?;

    let get_page_path = |rounds| format!("/tables/{}", tables[&rounds].0);
    let measure_first_view = async |rounds| measure_duration(connection.get_page(&get_page_path(rounds))).await;
    measure_at_sizes("The first view of a closed table's page, by rounds", ROUND_COUNTS, measure_first_view).await?;
    let measure_replay_step =
        async |rounds| measure_median(async || connection.get_page(&(get_page_path(rounds) + "/scene")).await).await;
    measure_at_sizes("A step of its replay, by rounds", ROUND_COUNTS, measure_replay_step).await?;

    let export_record =
        async |rounds| capture_stdout(&mut build_redeal_command(&["export", &tables[&rounds].0], address)).await;
    measure_at_sizes("`redeal export`, by rounds", ROUND_COUNTS, async |rounds| {
        measure_median(async || export_record(rounds).await).await
    })
    .await?;
    measure_at_sizes("`redeal verify FILE`, by rounds", ROUND_COUNTS, async |rounds| {
        let record = tempfile::NamedTempFile::new()?;
        std::fs::write(&record, export_record(rounds).await?)?;
        measure_median(async || capture_stdout(build_redeal_command(&["verify"], address).arg(record.path())).await)
            .await
    })
    .await
}
