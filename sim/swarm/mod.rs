//! Generates a schedule from a run seed, by swarm testing.
//!
//! With everything enabled at once, features would mask each other: a table that is closed often never reaches a side
//! pot. Each seed therefore disables a random half of the faults and workloads, and draws the rates of the others.

mod limits;
mod rare_states;
mod rooms;
mod workloads;

use arbitrary::{Arbitrary, Unstructured};
use proptest::prelude::{Strategy, any};

use self::workloads::{OPTIONAL_WORKLOADS, REQUIRED_WORKLOADS};
use super::fault::{NodeFault, RequestFault, StoreFault};
use super::schedule::*;
use crate::games::{Flow, Game};
use crate::harness::fault::NetworkFault;
use crate::harness::prng::Prng;

/// The share of seeds that run on SQLite. Each takes about five times as long, so they take a third of a sweep's time.
const SQLITE_PERCENTAGE: u8 = 10;

type RequestFaultGenerator = fn(&mut Prng) -> RequestFault;

const REQUEST_FAULTS: [RequestFaultGenerator; 13] = [
    |_| NetworkFault::RequestLost.into(),
    |_| NetworkFault::ResponseLost.into(),
    |prng| NetworkFault::Duplicated { after_ms: prng.choose_item(&[0, 0, 1, 2, 4, 40, 400]) }.into(),
    |prng| NetworkFault::RequestDelayed { ms: prng.choose_item(&[3, 10, 45, 80, 300]) }.into(),
    |prng| NetworkFault::ResponseDelayed { ms: prng.choose_item(&[3, 10, 80]) }.into(),
    |prng| NetworkFault::ClientTimeout { ms: prng.next_in_range(1..=4) }.into(),
    |_| StoreFault::LoadFails.into(),
    |_| StoreFault::CommitFails.into(),
    |_| StoreFault::AckLost.into(),
    |prng| StoreFault::LateCommit { ms: prng.choose_item(&[2, 5, 8, 60]) }.into(),
    |prng| StoreFault::SlowCommit { ms: prng.choose_item(&[3, 8, 20, 60]) }.into(),
    |_| StoreFault::KilledBeforeCommit.into(),
    |_| StoreFault::KilledAfterCommit.into(),
];

const NODE_FAULTS: [fn(u8, u8) -> NodeFault; 4] = [
    |server, ms| NodeFault::Kill { server, ms },
    |server, ms| NodeFault::Partition { server, ms },
    |server, ms| NodeFault::StoreOutage { server, ms },
    |server, ms| NodeFault::SlowStore { server, ms },
];

impl Schedule {
    pub fn from_seed(seed: u64) -> Self {
        let mut prng = Prng::new(seed);
        let settings = generate_settings(&mut prng);
        let steps = ScheduleGenerator::new(prng).generate_steps(&settings);
        Self { settings, steps }
    }

    /// A proptest strategy for schedules whose every field is uniformly random. They make fewer legal moves than those
    /// of [`from_seed`](Self::from_seed), but reach states that its workloads never do.
    pub fn build_strategy() -> impl Strategy<Value = Self> {
        fn decode_bytes<T: for<'a> Arbitrary<'a>>(bytes: [u8; 32]) -> T {
            T::arbitrary(&mut Unstructured::new(&bytes)).expect("missing bytes read as zeros")
        }
        let steps = proptest::collection::vec(any::<[u8; 32]>().prop_map(decode_bytes), 0..200);
        (any::<[u8; 32]>().prop_map(decode_bytes), steps).prop_map(|(settings, steps)| Self { settings, steps })
    }
}

fn generate_settings(prng: &mut Prng) -> ScheduleSettings {
    let entropy = prng.next_u32();
    ScheduleSettings {
        entropy,
        servers: prng.next_in_range(1..=MAX_SERVERS),
        transport: if prng.next_bool(4) { Transport::Http } else { Transport::Direct },
        store: if prng.next_bool(SQLITE_PERCENTAGE) { StoreKind::Sqlite } else { StoreKind::Memory },
        deal_bias: prng.next_bool(30).then(|| prng.choose_item(&[DealBias::Splits, DealBias::Ties])),
        skew_ms: prng.choose_item(&[0, 0, 20, 1_500]),
        bankroll: prng.choose_item(&[6, 40, 300, 10_000, 10_000]),
        open_tables: prng.choose_item(&[1, 2, 3, 5, 100, 100, 100, 100]),
        waiting_reads: prng.choose_item(&[1, 2, 100]),
        keys_per_day: prng.next_bool(12).then(|| prng.choose_item(&[1, 2, 3, 5, 12, 20])),
        calls_per_second: prng.next_bool(6).then(|| prng.choose_item(&[3, 8, 20, 100])),
        concurrent_calls: prng.next_bool(6).then(|| prng.next_in_range(1..=3)),
        // Without the cache every commit follows a load, as it does in a real server after a cache miss.
        table_cache: !entropy.is_multiple_of(4),
        max_rules_version: if prng.next_bool(10) { 1 } else { LATEST_RULES_VERSION },
        ..ScheduleSettings::default()
    }
}

struct ScheduleGenerator {
    prng: Prng,
    steps: Vec<ScheduleStep>,
    owner_count: usize,
    games: Vec<Game>,
    faults: [(RequestFaultGenerator, u8); REQUEST_FAULTS.len()],
    /// This field and the next two are percentages.
    request_fault_rate: u8,
    node_fault_rate: u8,
    ranked_rate: u8,
    /// The maximum delay between steps. A call takes about 6 ms.
    max_step_delay_ms: u8,
    /// The client that issues the next call.
    client: ClientId,
    table_count: u8,
    /// An estimate of how many more times each owner can act at its Sessions.
    remaining_plays: [u32; MAX_OWNERS as usize],
}

impl ScheduleGenerator {
    fn new(mut prng: Prng) -> Self {
        let games = Game::ALL.iter().copied().filter(|_| prng.next_bool(60)).collect::<Vec<_>>();
        Self {
            steps: Vec::new(),
            owner_count: prng.choose_item(&[1, 2, 2, 3, 3, 3, MAX_OWNERS, MAX_OWNERS]).into(),
            games: if games.is_empty() {
                Game::ALL.iter().copied().filter(|game| game.has_hidden_cards()).collect()
            } else {
                games
            },
            faults: choose_subset(&mut prng, REQUEST_FAULTS.map(|fault| (fault, 8))),
            request_fault_rate: prng.choose_item(&[1, 5, 15, 30]),
            node_fault_rate: prng.choose_item(&[0, 1, 2, 5]),
            ranked_rate: prng.choose_item(&[0, 50, 50, 100]),
            max_step_delay_ms: prng.choose_item(&[3, 8, 16]),
            client: ClientId(0),
            table_count: 0,
            remaining_plays: Default::default(),
            prng,
        }
    }

    fn generate_steps(mut self, settings: &ScheduleSettings) -> Vec<ScheduleStep> {
        let mut workloads = choose_subset(&mut self.prng, OPTIONAL_WORKLOADS).to_vec();
        workloads.extend(REQUIRED_WORKLOADS);
        let node_faults = choose_subset(&mut self.prng, NODE_FAULTS.map(|fault| (fault, 4)));
        let mut step_count = usize::from(self.prng.next_in_range(50..=170));
        // An owner that has used its quota can only be rejected, so the schedule ends soon afterwards.
        if let Some(quota) = settings.keys_per_day {
            step_count = step_count.min(10 + usize::from(quota) * self.owner_count * 3 / 2);
        }
        // Each race uses two of one owner's keys, so with an odd quota the last race is for the last key.
        if let Some(quota) = settings.keys_per_day.filter(|quota| !quota.is_multiple_of(2) && self.prng.next_bool(70)) {
            (0..quota.div_ceil(2)).for_each(|_| self.add_open_limit_race());
        }
        // With a limit of one open table, only the first requests can race for the last slot.
        if self.prng.next_bool(30) {
            self.add_open_limit_race();
        }
        if settings.keys_per_day.is_some() && self.prng.next_bool(50) {
            self.add_day_change();
        }
        if let Some(rate) = settings.calls_per_second.filter(|&rate| rate <= 20) {
            (0..2).for_each(|_| self.add_call_burst(rate));
            step_count = step_count.min(self.steps.len() + usize::from(rate));
        }
        match settings.deal_bias {
            Some(DealBias::Splits) => self.add_splits(),
            Some(DealBias::Ties) => (0..self.owner_count.min(3)).for_each(|_| self.add_showdown()),
            None if settings.keys_per_day.is_none() && self.prng.next_bool(25) => self.add_long_game(),
            None => {}
        }
        while self.steps.len() < step_count {
            self.client = ClientId::new(self.prng.next_below(self.owner_count), self.prng.next_in_range(0..=1));
            let workload =
                self.prng.choose_weighted(&workloads).filter(|_| usize::from(self.table_count) >= self.owner_count);
            workload.unwrap_or(Self::add_new_table)(&mut self);
            if let Some(node_fault) =
                self.prng.choose_weighted(&node_faults).filter(|_| self.prng.next_bool(self.node_fault_rate))
            {
                let node_fault = node_fault(self.prng.next_u8(), self.prng.choose_item(&[1, 10, 40, 150]));
                self.push_step_within(6, StepKind::Fault(node_fault));
            }
        }
        if settings.transport == Transport::Http {
            self.add_token_lookup_outage();
        }
        let allows_many_tables = settings.open_tables >= 100 && settings.keys_per_day.is_none();
        if allows_many_tables && self.ranked_rate == 0 && self.prng.next_bool(20) {
            self.add_simultaneous_deadlines();
        }
        self.steps
    }

    /// Appends near-simultaneous calls by two clients of one owner.
    fn push_concurrent_calls(&mut self, mut generate_operation: impl FnMut(&mut Self) -> Operation) {
        for (index, after_ms) in [(0, None), (1, Some(self.prng.next_in_range(0..=2)))] {
            self.client = ClientId::new(self.client.owner(), index);
            let operation = generate_operation(self);
            let kind = self.build_call(operation, None);
            self.steps.push(ScheduleStep { after_ms, kind });
        }
    }

    fn push_call_when_idle(&mut self, operation: Operation) {
        let kind = self.build_call(operation, None);
        self.steps.push(ScheduleStep { after_ms: None, kind });
    }

    fn push_call(&mut self, operation: Operation, defect: Option<RequestDefect>) {
        let call = self.build_call(operation, defect);
        self.push_step_within(self.max_step_delay_ms, call);
    }

    fn build_call(&mut self, operation: Operation, defect: Option<RequestDefect>) -> StepKind {
        let remaining_plays = &mut self.remaining_plays[self.client.owner()];
        match (operation, defect) {
            (Operation::Open(params), None) if params.game.flow() == Flow::Session => {
                *remaining_plays += u32::from(params.rounds)
            }
            (Operation::Play { .. }, None) => *remaining_plays = remaining_plays.saturating_sub(1),
            (Operation::ExitTable { .. }, None) => *remaining_plays /= 2,
            _ => {}
        }
        let mut faults = Vec::new();
        while faults.len() < 3
            && self.prng.next_bool(self.request_fault_rate)
            && let Some(fault) = self.prng.choose_weighted(&self.faults)
        {
            faults.push(fault(&mut self.prng));
        }
        StepKind::Call(ClientCall {
            client: self.client,
            operation,
            defect,
            server: self.prng.next_in_range(0..=MAX_SERVERS - 1),
            faults,
        })
    }

    fn push_step_within(&mut self, ms: u8, kind: StepKind) {
        self.steps.push(ScheduleStep { after_ms: Some(self.prng.next_in_range(0..=ms)), kind });
    }

    fn generate_open_params(&mut self) -> OpenTableParams {
        self.table_count = self.table_count.wrapping_add(1);
        let house_bots = self.prng.choose_item(&[0, 0, 1, 1, 2, 5]);
        OpenTableParams {
            label: self.table_count,
            game: self.prng.choose_item(&self.games),
            agent: self.choose_own_agent(),
            ranked: self.prng.next_bool(self.ranked_rate),
            rounds: self.prng.choose_item(&[1, 2, 5, 12, 40, 40]),
            chosen_seed: self.prng.next_bool(25),
            seats: house_bots + self.prng.next_in_range(1..=4),
            house_bots,
            turn_seconds: self.prng.choose_item(&[5, 5, 30, 120]),
        }
    }

    /// Replaces the game in `params` with one of `games`. The label selects it, so that no random value is consumed.
    fn override_game(params: OpenTableParams, games: impl Iterator<Item = Game> + Clone) -> OpenTableParams {
        OpenTableParams { game: games.cycle().nth(params.label.into()).expect("`games` is not empty"), ..params }
    }

    fn generate_room_params(&mut self) -> OpenTableParams {
        Self::override_game(self.generate_open_params(), Flow::Room.iter_games())
    }

    fn generate_play(&mut self) -> Operation {
        Operation::Play {
            table: self.choose_own_table(),
            choice: self.prng.choose_item(&[0, 0, 0, 1, 1, 2, 3]),
            stake: self.choose_stake(),
        }
    }

    fn generate_join(&mut self, table: Selector) -> Operation {
        Operation::Join { table, agent: self.choose_own_agent() }
    }

    fn generate_audit(&mut self, table: Selector) -> Operation {
        let (after, limit) =
            (self.prng.choose_item(&[0, 0, 1, 3, 10]), self.prng.choose_item(&[0, 0, 1, 2, 5, 20, 255]));
        Operation::Audit { table, after, limit, skip: self.prng.choose_item(&[0, 0, 0, 1]) }
    }

    /// Stakes are mostly small, so that play continues, and sometimes the maximum, to reach all-ins and empty accounts.
    fn choose_stake(&mut self) -> u8 {
        self.prng.choose_item(&[0, 0, 2, 5, 10, 20, 100, 255])
    }

    fn choose_own_agent(&mut self) -> Selector {
        Selector::Own(self.prng.choose_item(&[0, 0, 0, 1]))
    }

    fn choose_own_table(&mut self) -> Selector {
        Selector::Own(self.choose_label())
    }

    fn choose_label(&mut self) -> u8 {
        self.prng.next_in_range(0..=self.table_count)
    }
}

/// Sets the weight of about half of `items` to zero, and gives each other item a random weight up to its maximum.
fn choose_subset<T, const N: usize>(prng: &mut Prng, items: [(T, u8); N]) -> [(T, u8); N] {
    items.map(|(item, max_weight)| (item, if prng.next_bool(50) { prng.next_in_range(1..=max_weight) } else { 0 }))
}
