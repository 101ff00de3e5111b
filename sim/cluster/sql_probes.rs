//! Extra database calls at the boundaries of each guard and query, which clients reach only in rare races or with rare
//! arguments. None changes any row. Only a run with a SQL mirror makes them, since the mirror is their check.

use std::time::Duration;

use crate::games::{Game, Points};
use crate::sim::clients::OwnerFixtures;
use crate::store::{Commit, Database, Result, SnapshotQuery, TableFilter};
use crate::table::Table;
use crate::time::Timestamp;

/// Later commits have the same guards, and probing each would halve the speed of a run.
const MAX_PROBED_VERSION: u64 = 4;

/// Commits that must conflict, if the commit that they were derived from is written between them.
#[derive(Default)]
pub(super) struct GuardProbes {
    pub before: Vec<Commit>,
    pub after: Vec<Commit>,
}

impl GuardProbes {
    /// Each probe is `commit` with one guard that fails by the smallest margin. `commit` must not be applied yet.
    pub async fn from_commit(database: &dyn Database, commit: &Commit) -> Result<Self> {
        let Some(effect) = commit.effect.as_ref().filter(|effect| effect.table.version() <= MAX_PROBED_VERSION) else {
            return Ok(Self::default());
        };
        let insert = commit.receipt_insert.as_ref();
        let query = SnapshotQuery {
            owner: insert.map(|insert| insert.owner),
            agent: effect.agent,
            day: insert.map(|insert| insert.receipt.created_at.day()),
            ..SnapshotQuery::default()
        };
        let snapshot = database.load_snapshot(query).await?;
        let edit_commit = |edit: &dyn Fn(&mut Commit) -> Option<()>| {
            let mut probe = commit.clone();
            edit(&mut probe).map(|()| probe)
        };
        let offset_balance = |offset| {
            edit_commit(&|probe| {
                probe.effect.as_mut()?.balance.as_mut().map(|change| change.from += Points::new(offset))
            })
        };
        let at_table_limit = edit_commit(&|probe| {
            let assignment = probe.effect.as_mut()?.seat_assignment.as_mut()?;
            (snapshot.open_table_count > 0).then(|| assignment.max_open_tables = snapshot.open_table_count)
        });
        let at_key_quota = edit_commit(&|probe| {
            let quota = probe.receipt_insert.as_mut()?.quota.as_mut()?;
            (snapshot.used_key_count > 0).then(|| *quota = snapshot.used_key_count)
        });
        let with_other_cached_table = edit_commit(&|probe| {
            probe.effect.as_mut()?.cached_table.as_mut().map(|table| *table = effect.table.clone())
        });
        let with_stale_version =
            edit_commit(&|probe| probe.receipt_insert.as_mut().map(|insert| insert.key += " probe"));
        let with_used_key = insert.map(|insert| Commit { receipt_insert: Some(insert.clone()), effect: None });
        Ok(Self {
            before: [offset_balance(-1), offset_balance(1), at_table_limit, at_key_quota, with_other_cached_table]
                .into_iter()
                .flatten()
                .collect(),
            after: [with_stale_version, with_used_key].into_iter().flatten().collect(),
        })
    }
}

pub(super) async fn probe_listings(fixtures: &OwnerFixtures) -> Result<()> {
    let database = &*fixtures.setup.database;
    let owner_filters = fixtures.owners.iter().map(|owner| owner.id).flat_map(|owner| {
        [TableFilter::OpenFor(owner), TableFilter::PlayedBy(owner), TableFilter::FinishedBy { owner, after: None }]
    });
    let public_filters = [TableFilter::Joinable, TableFilter::LiveRanked, TableFilter::ClosedRanked { after: None }];
    for filter in owner_filters.chain(public_filters) {
        let after = database.list_tables(filter, 2).await?.first().map(|table| table.id());
        let next_page = match filter {
            TableFilter::FinishedBy { owner, .. } => TableFilter::FinishedBy { owner, after },
            TableFilter::ClosedRanked { .. } => TableFilter::ClosedRanked { after },
            TableFilter::Joinable | TableFilter::LiveRanked => filter,
            TableFilter::OpenFor(_) | TableFilter::PlayedBy(_) => continue,
        };
        database.list_tables(next_page, u32::MAX).await?;
    }
    let first_id = database.list_table_ids(None, 2).await?.first().copied();
    database.list_table_ids(first_id, u32::MAX).await?;
    for &game in Game::ALL {
        database.list_standings(game, 1).await?;
    }
    Ok(())
}

pub(super) async fn probe_tables(fixtures: &OwnerFixtures) -> Result<()> {
    let (database, tables) = (&*fixtures.setup.database, fixtures.list_tables().await);
    database.read_versions(&Vec::from_iter(tables.iter().step_by(2).map(|table| table.id()))).await?;
    for table in &tables {
        probe_log(database, table).await?;
        if let Some(deadline) = table.deadline() {
            database.list_expired_tables(Timestamp(deadline.0 - 1), u32::MAX).await?;
            database.list_expired_tables(deadline, u32::MAX).await?;
            database.list_expired_tables(deadline + Duration::from_secs(86_400), 1).await?;
        }
        let (id, last_version) = (table.id(), table.version());
        for owner in fixtures.owners.iter().map(|owner| owner.id) {
            let attempts = database.read_rejected_requests(id, owner, 1..=last_version, 0, u32::MAX).await?;
            let Some(version) = attempts.get(attempts.len() / 2).map(|attempt| attempt.version) else { continue };
            for (versions, skip, limit) in
                [(1..=version - 1, 0, 9), (version + 1..=last_version, 0, 9), (1..=version, 1, 1)]
            {
                database.read_rejected_requests(id, owner, versions, skip, limit).await?;
            }
        }
    }
    Ok(())
}

async fn probe_log(database: &dyn Database, table: &Table) -> Result<()> {
    let versions = 2..=table.version().min(5) - 1;
    let entries = database.read_entries(table.id(), versions.clone()).await?;
    if let [first, second, ..] = &entries[..] {
        let exact_bytes = crate::json::count_bytes(first) + crate::json::count_bytes(second);
        for max_bytes in [1, exact_bytes - 1, exact_bytes] {
            database.read_entry_page(table.id(), versions.clone(), max_bytes).await?;
        }
    }
    Ok(())
}
