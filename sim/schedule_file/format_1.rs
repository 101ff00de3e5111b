//! The migration from schedule format 1, which has the structure of format 2 under other names.
//!
//! Each `Format1*` type is a serde [remote definition](https://serde.rs/remote-derive.html): it reads a format-1 value
//! directly into the current type. An error therefore has the line and column in the user's file, and lists the
//! format-1 names. Released files depend on every name here, so none may change.

use serde::{Deserialize, Deserializer};

use crate::games::Game;
use crate::harness::fault::NetworkFault;
use crate::sim::Bug;
use crate::sim::fault::{NodeFault, RequestFault, StoreFault};
use crate::sim::schedule::*;

pub(super) fn parse_schedule(text: &str) -> serde_json::Result<Schedule> {
    let Format1File { settings, steps, .. } = serde_json::from_str(text)?;
    Ok(Schedule { settings, steps })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Format1File {
    #[serde(rename = "format")]
    _format: u64,
    #[serde(with = "Format1Settings")]
    settings: ScheduleSettings,
    #[serde(deserialize_with = "deserialize_vec")]
    steps: Vec<ScheduleStep>,
}

#[derive(Deserialize)]
#[serde(remote = "ScheduleSettings", default = "ScheduleSettings::default", deny_unknown_fields)]
struct Format1Settings {
    entropy: u32,
    servers: u8,
    transport: Transport,
    #[serde(skip)]
    store: StoreKind,
    #[serde(skip)]
    deal_bias: Option<DealBias>,
    skew_ms: u16,
    bankroll: u16,
    open_tables: u8,
    waiting_reads: u8,
    #[serde(rename = "keys_a_day")]
    keys_per_day: Option<u8>,
    #[serde(rename = "calls_a_second")]
    calls_per_second: Option<u8>,
    #[serde(skip)]
    concurrent_calls: Option<u8>,
    #[serde(skip)]
    table_cache: bool,
    #[serde(default = "get_first_rules_version")]
    max_rules_version: u8,
    alternate_deals: u8,
    bug: Option<Bug>,
}

#[derive(Deserialize)]
#[serde(remote = "ScheduleStep", deny_unknown_fields)]
struct Format1Step {
    #[serde(default)]
    after_ms: Option<u8>,
    #[serde(rename = "do", with = "Format1StepKind")]
    kind: StepKind,
}

#[derive(Deserialize)]
#[serde(remote = "StepKind", rename_all = "snake_case", deny_unknown_fields)]
enum Format1StepKind {
    Call(#[serde(with = "Format1Call")] ClientCall),
    #[serde(rename = "chore")]
    Admin {
        owner: u8,
        #[serde(rename = "chore")]
        operation: AdminOperation,
    },
    Fault(#[serde(with = "Format1NodeFault")] NodeFault),
}

#[derive(Deserialize)]
#[serde(remote = "ClientCall", deny_unknown_fields)]
struct Format1Call {
    #[serde(rename = "actor")]
    client: ClientId,
    #[serde(rename = "deed", with = "Format1Operation")]
    operation: Operation,
    #[serde(rename = "twist", default, deserialize_with = "deserialize_option")]
    defect: Option<RequestDefect>,
    #[serde(default)]
    server: u8,
    #[serde(rename = "fates", default, deserialize_with = "deserialize_vec")]
    faults: Vec<RequestFault>,
}

#[derive(Deserialize)]
#[serde(remote = "Selector", rename_all = "snake_case")]
enum Format1Selector {
    Own(u8),
    Foreign(u8),
    #[serde(rename = "nobody")]
    Nonexistent,
}

#[derive(Deserialize)]
#[serde(remote = "Operation", rename_all = "snake_case", deny_unknown_fields)]
enum Format1Operation {
    Open(#[serde(with = "Format1OpenTableParams")] OpenTableParams),
    Join {
        #[serde(with = "Format1Selector")]
        table: Selector,
        #[serde(with = "Format1Selector")]
        agent: Selector,
    },
    Start {
        #[serde(with = "Format1Selector")]
        table: Selector,
    },
    Play {
        #[serde(with = "Format1Selector")]
        table: Selector,
        choice: u8,
        stake: u8,
    },
    #[serde(rename = "quit")]
    ExitTable {
        #[serde(with = "Format1Selector")]
        table: Selector,
    },
    #[serde(rename = "blunder")]
    UncheckedAction {
        #[serde(with = "Format1Selector")]
        table: Selector,
        action: u8,
    },
    Read {
        #[serde(with = "Format1Selector")]
        table: Selector,
        wait_seconds: u8,
    },
    Audit {
        #[serde(with = "Format1Selector")]
        table: Selector,
        after: u8,
        #[serde(deserialize_with = "deserialize_audit_limit")]
        limit: u8,
        #[serde(default)]
        skip: u8,
    },
    Spectate {
        #[serde(with = "Format1Selector")]
        table: Selector,
    },
    Agents {
        #[serde(default, deserialize_with = "deserialize_option")]
        agent: Option<Selector>,
    },
    Describe {
        game: Option<Game>,
    },
    Repeat {
        #[serde(with = "Format1Selector")]
        request: Selector,
    },
    ReuseKey {
        #[serde(with = "Format1Selector")]
        request: Selector,
        field: u8,
    },
}

#[derive(Deserialize)]
#[serde(remote = "OpenTableParams", deny_unknown_fields)]
struct Format1OpenTableParams {
    label: u8,
    game: Game,
    #[serde(with = "Format1Selector")]
    agent: Selector,
    ranked: bool,
    rounds: u8,
    chosen_seed: bool,
    seats: u8,
    house_bots: u8,
    turn_seconds: u8,
}

#[derive(Deserialize)]
#[serde(remote = "RequestDefect", rename_all = "snake_case")]
enum Format1RequestDefect {
    StaleVersion,
    FutureVersion,
    Malformed(u8),
    #[serde(rename = "dead_token")]
    RevokedToken,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Format1RequestFault {
    RequestLost,
    ResponseLost,
    Duplicated {
        after_ms: u16,
    },
    RequestDelayed {
        ms: u16,
    },
    ResponseDelayed {
        ms: u16,
    },
    #[serde(rename = "impatient")]
    ClientTimeout {
        ms: u8,
    },
    LoadFails,
    CommitFails,
    AckLost,
    LateCommit {
        ms: u8,
    },
    SlowCommit {
        ms: u8,
    },
    KilledBeforeCommit,
    KilledAfterCommit,
}

#[derive(Deserialize)]
#[serde(remote = "NodeFault", rename_all = "snake_case", deny_unknown_fields)]
enum Format1NodeFault {
    Kill {
        server: u8,
        ms: u8,
    },
    Partition {
        server: u8,
        ms: u8,
    },
    StoreOutage {
        server: u8,
        ms: u8,
    },
    SlowStore {
        server: u8,
        ms: u8,
    },
    #[serde(rename = "silence")]
    ClockJump {
        seconds: u32,
    },
}

/// Deserializes a `T` through its remote definition, which serde's `with` cannot do inside an `Option` or a `Vec`.
struct Migrated<T>(T);

macro_rules! impl_migrated {
    ($($current:ty: $definition:ty),*) => {$(
        impl<'de> Deserialize<'de> for Migrated<$current> {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <$definition>::deserialize(deserializer).map(Self)
            }
        }
    )*};
}

impl_migrated!(
    ScheduleStep: Format1Step,
    Selector: Format1Selector,
    RequestDefect: Format1RequestDefect
);

impl<'de> Deserialize<'de> for Migrated<RequestFault> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        use Format1RequestFault::*;
        Ok(Self(match Format1RequestFault::deserialize(deserializer)? {
            RequestLost => NetworkFault::RequestLost.into(),
            ResponseLost => NetworkFault::ResponseLost.into(),
            Duplicated { after_ms } => NetworkFault::Duplicated { after_ms }.into(),
            RequestDelayed { ms } => NetworkFault::RequestDelayed { ms }.into(),
            ResponseDelayed { ms } => NetworkFault::ResponseDelayed { ms }.into(),
            ClientTimeout { ms } => NetworkFault::ClientTimeout { ms }.into(),
            LoadFails => StoreFault::LoadFails.into(),
            CommitFails => StoreFault::CommitFails.into(),
            AckLost => StoreFault::AckLost.into(),
            LateCommit { ms } => StoreFault::LateCommit { ms }.into(),
            SlowCommit { ms } => StoreFault::SlowCommit { ms }.into(),
            KilledBeforeCommit => StoreFault::KilledBeforeCommit.into(),
            KilledAfterCommit => StoreFault::KilledAfterCommit.into(),
        }))
    }
}

fn deserialize_option<'de, D: Deserializer<'de>, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    Migrated<T>: Deserialize<'de>,
{
    Ok(Option::<Migrated<T>>::deserialize(deserializer)?.map(|Migrated(value)| value))
}

fn deserialize_vec<'de, D: Deserializer<'de>, T>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    Migrated<T>: Deserialize<'de>,
{
    Ok(Vec::<Migrated<T>>::deserialize(deserializer)?.into_iter().map(|Migrated(value)| value).collect())
}

/// Format 1 always sent a limit, and read 0 as 1.
fn deserialize_audit_limit<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u8, D::Error> {
    Ok(u8::deserialize(deserializer)?.max(1))
}
