//! Builds a schedule in code, so that one interleaving can be written as a test.

use super::report::FailureReport;
use super::{
    CallId, ClientCall, ClientId, FailedRun, OpenTableParams, Operation, RequestDefect, RequestFault, RunResult,
    Schedule, ScheduleSettings, ScheduleSource, ScheduleStep, Selector, Simulator, StepKind,
};
use crate::games::Game;

/// Each step starts when the previous one has ended, so calls overlap only in a [race](Self::add_race).
///
/// ```
/// use redeal::error::ErrorCode;
/// use redeal::games::Game;
/// use redeal::harness::fault::NetworkFault;
/// use redeal::sim::{CallResult, ClientCall, ClientId, ScheduleBuilder, Simulator};
///
/// let mut builder = ScheduleBuilder::default();
/// let table = builder.open_table(ClientId::A1, Game::Roulette);
/// let [winner, loser] = builder.add_race([
///     ClientCall::new_play(ClientId::A1, table).with_fault(NetworkFault::ResponseLost),
///     ClientCall::new_play(ClientId::A2, table),
/// ]);
/// let run = builder.assert_passes(&Simulator::default());
/// assert_eq!(run.get_call_result(winner), CallResult::Table { version: 2, is_stored: true });
/// assert_eq!(run.get_call_result(loser), CallResult::Rejected(ErrorCode::VersionConflict));
/// ```
#[derive(Debug, Default)]
pub struct ScheduleBuilder {
    pub settings: ScheduleSettings,
    steps: Vec<ScheduleStep>,
    table_count: u8,
}

impl ScheduleBuilder {
    /// Opens a practice table of five rounds. Returns the selector by which the clients of its owner refer to it.
    pub fn open_table(&mut self, client: ClientId, game: Game) -> Selector {
        self.open_table_with(client, game, |_| {})
    }

    /// Opens a table whose parameters `configure` changes. By default a Room has two free seats.
    pub fn open_table_with(
        &mut self,
        client: ClientId,
        game: Game,
        configure: impl FnOnce(&mut OpenTableParams),
    ) -> Selector {
        let mut params = OpenTableParams {
            label: self.table_count,
            game,
            agent: Selector::Own(0),
            ranked: false,
            rounds: 5,
            chosen_seed: false,
            seats: 2,
            house_bots: 0,
            turn_seconds: 120,
        };
        configure(&mut params);
        self.table_count += 1;
        self.add_call(ClientCall::new(client, Operation::Open(params)));
        Selector::Own(params.label)
    }

    pub fn add_call(&mut self, call: ClientCall) -> CallId {
        CallId { step_index: self.add_step(StepKind::Call(call)), position: 0 }
    }

    /// Makes every call load its table before any commits, and then commits them in this order.
    ///
    /// A server serializes the calls on one ranked account, so each call goes to another of up to three servers.
    pub fn add_race<const N: usize>(&mut self, mut calls: [ClientCall; N]) -> [CallId; N] {
        self.settings.servers = self.settings.servers.max(N.min(3) as u8);
        calls.iter_mut().zip(0..).for_each(|(call, server)| call.server = server);
        let step_index = self.add_step(StepKind::Race(calls.into()));
        std::array::from_fn(|position| CallId { step_index, position })
    }

    /// Adds any step, such as a node fault or an admin operation, and returns its index.
    pub fn add_step(&mut self, kind: StepKind) -> usize {
        self.steps.push(ScheduleStep { after_ms: None, kind });
        self.steps.len() - 1
    }

    pub fn build(self) -> Schedule {
        Schedule { settings: self.settings, steps: self.steps }
    }

    /// Runs the schedule. Panics with a report if an invariant is violated, a step is skipped or a race does not occur.
    #[track_caller]
    pub fn assert_passes(self, simulator: &Simulator) -> RunResult {
        let schedule = self.build();
        let run = simulator.run_schedule(&schedule).expect("the run has a result");
        if run.violation.is_some() {
            panic!("\n{}", FailureReport::new(FailedRun { source: ScheduleSource::Code, schedule, run }));
        }
        if let Some((step_index, reason)) = run.history.iter_skipped_steps().next() {
            panic!("step {} is skipped: {reason}", step_index + 1);
        }
        run
    }
}

impl ClientCall {
    pub fn new(client: ClientId, operation: Operation) -> Self {
        Self { client, operation, defect: None, server: 0, faults: Vec::new() }
    }

    /// The first legal action, with the minimum stake.
    pub fn new_play(client: ClientId, table: Selector) -> Self {
        Self::new(client, Operation::Play { table, choice: 0, stake: 0 })
    }

    /// Injects `fault` into the first attempt that has none yet.
    pub fn with_fault(mut self, fault: impl Into<RequestFault>) -> Self {
        self.faults.push(fault.into());
        self
    }

    pub fn with_defect(self, defect: RequestDefect) -> Self {
        Self { defect: Some(defect), ..self }
    }
}
