//! The workload generators, for both valid and invalid client behaviour.

use arbitrary::Unstructured;
use strum::VariantArray;

use super::ScheduleGenerator;
use crate::games::{Flow, Game};
use crate::harness::fault::NetworkFault;
use crate::sim::fault::{DeadlineFault, MAX_DEADLINE_FAULT_MS, NodeFault, RequestFault, StoreFault};
use crate::sim::schedule::*;

/// A generator that appends a few steps on each call.
pub(super) type Workload = fn(&mut ScheduleGenerator);

/// The workloads that a seed can disable, each with its maximum weight.
pub(super) const OPTIONAL_WORKLOADS: [(Workload, u8); 33] = [
    (ScheduleGenerator::add_concurrent_plays, 20),
    (ScheduleGenerator::add_ranked_account_race, 5),
    (ScheduleGenerator::add_round_robin_plays, 8),
    (ScheduleGenerator::add_leave_and_rejoin, 2),
    (ScheduleGenerator::add_seat_changes, 4),
    (ScheduleGenerator::add_hidden_card_probes, 3),
    (ScheduleGenerator::add_disable_during_join, 2),
    (ScheduleGenerator::add_open_limit_race, 5),
    (ScheduleGenerator::add_key_reuse, 10),
    (ScheduleGenerator::add_wrong_version, 6),
    (ScheduleGenerator::add_unchecked_action, 12),
    (ScheduleGenerator::add_malformed_request, 4),
    (ScheduleGenerator::add_foreign_access, 12),
    (ScheduleGenerator::add_spectator_read, 10),
    (ScheduleGenerator::add_long_poll, 3),
    (ScheduleGenerator::add_table_exit, 4),
    (ScheduleGenerator::add_deadline_race, 8),
    (ScheduleGenerator::add_disable_during_commit, 6),
    (ScheduleGenerator::add_token_revocation, 2),
    (ScheduleGenerator::add_token_expiry, 1),
    (ScheduleGenerator::add_random_call, 16),
    (ScheduleGenerator::add_hanging_commit, 1),
    (ScheduleGenerator::add_waiting_reads, 1),
    (ScheduleGenerator::add_poll_during_play, 2),
    (ScheduleGenerator::add_splits, 2),
    (ScheduleGenerator::add_all_ins, 5),
    (ScheduleGenerator::add_boundary_stake, 16),
    (ScheduleGenerator::add_edited_argument, 24),
    (ScheduleGenerator::add_layout_spins, 2),
    (ScheduleGenerator::add_many_ranked_tables, 1),
    (ScheduleGenerator::add_rejected_attempts, 1),
    (ScheduleGenerator::add_page_request, 5),
    (ScheduleGenerator::add_short_replay, 1),
];

/// The workloads that every seed enables, each with its weight.
pub(super) const REQUIRED_WORKLOADS: [(Workload, u8); 3] =
    [(ScheduleGenerator::add_legal_play, 100), (ScheduleGenerator::add_new_table, 8), (ScheduleGenerator::add_read, 8)];

impl ScheduleGenerator {
    fn add_legal_play(&mut self) {
        // Unless the owner has a Session, it can play only when a Room gives it the turn.
        if self.remaining_plays[self.client.owner()] == 0 && self.prng.next_bool(50) {
            return self.add_new_table();
        }
        let play = self.generate_play();
        self.push_call(play, None);
    }

    pub(super) fn add_new_table(&mut self) {
        let params = self.generate_open_params();
        self.push_call(Operation::Open(params), None);
        if params.game.flow() == Flow::Session {
            return;
        }
        let (creator, label) = (self.client, params.label);
        let mut after_ms = None;
        for joining_owner in
            (1..self.owner_count).map(|index| (creator.owner() + index) % self.owner_count).collect::<Vec<_>>()
        {
            after_ms = self.maybe_add_long_poll(creator.owner(), label).or(after_ms);
            self.client = ClientId::new(joining_owner, 0);
            let join = Operation::Join { table: Selector::Foreign(label), agent: self.choose_own_agent() };
            let kind = self.build_call(join, None);
            self.steps.push(ScheduleStep { after_ms, kind });
            after_ms = self.prng.next_bool(50).then(|| self.prng.next_in_range(0..=3));
        }
        after_ms = self.maybe_add_long_poll(self.client.owner(), label).or(after_ms);
        self.client = creator;
        if self.prng.next_bool(85) {
            let kind = self.build_call(Operation::Start { table: Selector::Own(label) }, None);
            self.steps.push(ScheduleStep { after_ms, kind });
        }
    }

    /// Sometimes adds a long poll of a Room, which the next step's update ends. Returns the delay for that next step.
    fn maybe_add_long_poll(&mut self, owner: usize, label: u8) -> Option<u8> {
        self.prng.next_bool(10).then(|| {
            self.client = ClientId::new(owner, 2);
            self.push_call_when_idle(Operation::Read { table: Selector::Own(label), wait_seconds: 1 });
            self.prng.next_in_range(0..=10)
        })
    }

    pub(super) fn add_read(&mut self) {
        let table = self.choose_own_table();
        let operation = match self.prng.next_below(12) {
            0 => Operation::Describe { game: self.prng.next_bool(70).then(|| self.prng.choose_item(Game::ALL)) },
            1..=3 => Operation::Agents { agent: self.prng.next_bool(30).then(|| self.choose_own_agent()) },
            4..=6 => self.generate_audit(table),
            _ => Operation::Read { table, wait_seconds: 0 },
        };
        self.push_call(operation, None);
    }

    fn add_concurrent_plays(&mut self) {
        let table = self.choose_own_table();
        self.push_concurrent_calls(|generator| Operation::Play {
            table,
            choice: generator.prng.next_in_range(0..=3),
            stake: generator.choose_stake(),
        });
    }

    /// Plays at two tables concurrently, on one ranked account.
    fn add_ranked_account_race(&mut self) {
        let (mut label, game) = (self.table_count, self.prng.choose_item(&Vec::from_iter(Flow::Session.iter_games())));
        self.push_concurrent_calls(|generator| {
            Operation::Open(OpenTableParams {
                game,
                ranked: true,
                agent: Selector::Own(0),
                rounds: 5,
                ..generator.generate_open_params()
            })
        });
        for _ in 0..self.prng.next_in_range(1..=3) {
            self.push_concurrent_calls(|generator| {
                label = label.wrapping_add(1);
                Operation::Play {
                    table: Selector::Own(label),
                    choice: generator.prng.next_in_range(0..=2),
                    stake: generator.choose_stake(),
                }
            });
            label = label.wrapping_sub(2);
        }
    }

    /// Every owner plays in turn at one table, so that a Room reaches later rounds and side pots.
    fn add_round_robin_plays(&mut self) {
        let table = self.choose_own_table();
        for owner in (0..self.owner_count).cycle().take(self.prng.next_in_range(4..=16).into()) {
            self.client = ClientId::new(owner, 0);
            let play =
                Operation::Play { table, choice: self.prng.choose_item(&[0, 0, 1, 1, 2]), stake: self.choose_stake() };
            self.push_call_when_idle(play);
        }
    }

    /// Leaves a Room before it starts, and rejoins with the owner's other agent.
    fn add_leave_and_rejoin(&mut self) {
        let params = self.generate_room_params();
        let (own, foreign, creator) = (Selector::Own(params.label), Selector::Foreign(params.label), self.client);
        self.push_call_when_idle(Operation::Open(params));
        self.client = ClientId::new((creator.owner() + 1) % self.owner_count, 0);
        self.push_call_when_idle(Operation::Join { table: foreign, agent: Selector::Own(0) });
        self.client = self.prng.choose_item(&[self.client, creator]);
        let rejoin = Operation::Join { table: foreign, agent: Selector::Own(1) };
        [Operation::ExitTable { table: own }, Operation::Agents { agent: None }, rejoin]
            .into_iter()
            .for_each(|operation| self.push_call_when_idle(operation));
        self.client = creator;
        self.push_call_when_idle(Operation::Start { table: own });
    }

    pub(super) fn add_open_limit_race(&mut self) {
        self.push_concurrent_calls(|generator| Operation::Open(generator.generate_open_params()));
    }

    fn add_key_reuse(&mut self) {
        let offset = self.prng.choose_item(&[0, 0, 1, 2, 7]);
        let request = if self.prng.next_bool(80) { Selector::Own(offset) } else { Selector::Foreign(offset) };
        let reuse = Operation::ReuseKey { request, field: self.prng.next_u8() };
        let (table, used_key) = (self.choose_own_table(), Some(RequestDefect::UsedKey(offset)));
        let (open, repeat) = (Operation::Open(self.generate_room_params()), Operation::Repeat { request });
        let other = self.prng.choose_item(&[open, Operation::Start { table }, Operation::ExitTable { table }]);
        let (operation, defect) =
            self.prng.choose_item(&[(repeat, None), (repeat, None), (reuse, None), (reuse, None), (other, used_key)]);
        self.push_call(operation, defect);
    }

    fn add_wrong_version(&mut self) {
        let (play, start) = (self.generate_play(), Operation::Start { table: self.choose_own_table() });
        let operation = self.prng.choose_item(&[play, play, start]);
        let defect = self.prng.choose_item(&[RequestDefect::StaleVersion, RequestDefect::FutureVersion]);
        self.push_call(operation, Some(defect));
    }

    fn add_unchecked_action(&mut self) {
        let table = self.choose_own_table();
        let (unchecked_action, join) =
            (Operation::UncheckedAction { table, action: self.prng.next_u8() }, self.generate_join(table));
        let operation = self.prng.choose_item(&[
            unchecked_action,
            unchecked_action,
            unchecked_action,
            unchecked_action,
            join,
            Operation::Start { table },
        ]);
        self.push_call(operation, None);
    }

    fn add_malformed_request(&mut self) {
        let (play, params, defect) =
            (self.generate_play(), self.generate_open_params(), RequestDefect::Malformed(self.prng.next_u8()));
        let operation = self.prng.choose_item(&[
            play,
            Operation::Open(params),
            Operation::Open(Self::override_game(params, Flow::Room.iter_games())),
        ]);
        self.push_call(operation, Some(defect));
    }

    fn add_foreign_access(&mut self) {
        let table =
            if self.prng.next_bool(90) { Selector::Foreign(self.choose_label()) } else { Selector::Nonexistent };
        let operation = match self.prng.next_below(10) {
            0 | 1 => Operation::Read { table, wait_seconds: 0 },
            2 | 3 => self.generate_audit(table),
            4 => Operation::Play { table, choice: 0, stake: 0 },
            5 => Operation::ExitTable { table },
            6 => Operation::Start { table },
            7 => Operation::Open(OpenTableParams { agent: table, ..self.generate_open_params() }),
            8 => Operation::Agents { agent: Some(table) },
            _ => Operation::Join { table, agent: self.prng.choose_item(&[table, Selector::Own(0), Selector::Own(1)]) },
        };
        self.push_call(operation, None);
    }

    fn add_spectator_read(&mut self) {
        let table = self.choose_own_table();
        self.client = ClientId::new(self.client.owner(), 2);
        self.push_call(Operation::Spectate { table }, None);
    }

    fn add_long_poll(&mut self) {
        let read = Operation::Read { table: self.choose_own_table(), wait_seconds: self.prng.choose_item(&[1, 3]) };
        for index in self.prng.choose_item(&[&[2][..], &[2], &[2, 1]]) {
            self.client = ClientId::new(self.client.owner(), *index);
            self.push_call(read, None);
        }
    }

    fn add_table_exit(&mut self) {
        let table = self.choose_own_table();
        self.push_call(Operation::ExitTable { table }, None);
    }

    /// Advances the clocks to approximately a deadline, and then plays concurrently with the timeout.
    fn add_deadline_race(&mut self) {
        let seconds = self.prng.choose_item(&[2, 4, 5, 5, 5, 29, 30, 60, 118, 120, 120, 3_000, 3_600, 80_000, 86_400]);
        if self.prng.next_bool(self.request_fault_rate * 2) {
            let (server, ms) = (self.prng.next_u8(), self.prng.choose_item(&[20, 20, 150, MAX_DEADLINE_FAULT_MS]));
            let fault = self.prng.choose_item(DeadlineFault::VARIANTS);
            let fault = if ms == MAX_DEADLINE_FAULT_MS { DeadlineFault::CommitFails } else { fault };
            self.push_step_within(0, StepKind::Fault(NodeFault::DeadlineCommit { server, ms, fault }));
        }
        self.push_step_within(6, StepKind::Fault(NodeFault::ClockJump { seconds }));
        self.add_legal_play();
        self.add_read();
        if seconds >= 86_400 {
            self.remaining_plays = Default::default();
        }
    }

    /// A commit that hangs blocks its ranked account on its server for longer than most workloads last, so it is too
    /// disruptive for the rates of the other request faults.
    fn add_hanging_commit(&mut self) {
        let (play, fault) =
            (self.generate_play(), self.prng.choose_item(&[StoreFault::CommitHangs, StoreFault::AckHangs]));
        let mut kind = self.build_call(play, None);
        kind.calls_mut().iter_mut().for_each(|call| call.faults.insert(0, fault.into()));
        self.push_step_within(self.max_step_delay_ms, kind);
    }

    /// Disables an agent while its request is between load and commit.
    fn add_disable_during_commit(&mut self) {
        let (owner, agent) = (self.client.owner() as u8, self.prng.choose_item(&[0, 0, 1]));
        let (open, play): (Workload, Workload) = (Self::add_new_table, Self::add_legal_play);
        self.prng.choose_item(&[open, play, play])(self);
        self.push_step_within(6, StepKind::Admin { owner, operation: AdminOperation::Disable { agent } });
        self.prng.choose_item(&[open, play, Self::add_read])(self);
        self.push_step_within(20, StepKind::Admin { owner, operation: AdminOperation::Enable { agent } });
    }

    /// Disables an agent while its request to join a Room is between load and commit.
    fn add_disable_during_join(&mut self) {
        let params = self.generate_room_params();
        self.push_call_when_idle(Operation::Open(params));
        self.client = ClientId::new((self.client.owner() + 1) % self.owner_count, 0);
        self.push_call_when_idle(Operation::Join { table: Selector::Foreign(params.label), agent: Selector::Own(0) });
        let owner = self.client.owner() as u8;
        self.push_step_within(6, StepKind::Admin { owner, operation: AdminOperation::Disable { agent: 0 } });
        self.push_step_within(20, StepKind::Admin { owner, operation: AdminOperation::Enable { agent: 0 } });
    }

    /// Sends each kind of request that could leak a Session's hidden card or its next card.
    fn add_hidden_card_probes(&mut self) {
        let games = Flow::Session.iter_games().filter(|game| game.has_hidden_cards());
        let params = Self::override_game(self.generate_open_params(), games);
        let table = Selector::Own(params.label);
        self.push_call_when_idle(Operation::Open(params));
        for _ in 0..2 {
            self.push_call_when_idle(Operation::Play { table, choice: 0, stake: 0 });
            for _ in 0..2 {
                let unchecked_action =
                    Operation::UncheckedAction { table, action: self.prng.choose_item(&[0, 5, 7, 7, 11, 14]) };
                let (read, audit) = (Operation::Read { table, wait_seconds: 0 }, self.generate_audit(table));
                let probe = self.prng.choose_item(&[
                    unchecked_action,
                    unchecked_action,
                    unchecked_action,
                    unchecked_action,
                    read,
                    audit,
                    Operation::Spectate { table },
                ]);
                self.push_call_when_idle(probe);
            }
        }
    }

    /// Uses a token on one server just before its revocation, which caches it, and then once a second.
    fn add_token_revocation(&mut self) {
        let (owner, server, read) = (self.client.owner() as u8, self.prng.next_u8(), Operation::Agents { agent: None });
        self.push_call_to_server(server, read, None);
        self.push_step_within(6, StepKind::Admin { owner, operation: AdminOperation::ReplaceToken });
        for seconds in self.prng.choose_item(&[&[0][..], &[2], &[1, 1]]) {
            self.push_clock_jump(*seconds);
            let play = self.generate_play();
            let operation = self.prng.choose_item(&[play, read]);
            self.push_call_to_server(server, operation, Some(RequestDefect::RevokedToken));
        }
    }

    /// Uses an OAuth access token just before its expiry, which caches it, and again just after.
    fn add_token_expiry(&mut self) {
        let (owner, server) = (self.client.owner() as u8, self.prng.next_u8());
        self.push_step_within(6, StepKind::Admin { owner, operation: AdminOperation::ApproveClient });
        for seconds in [self.prng.choose_item(&[3_597, 3_599, 3_599]), 1] {
            self.push_clock_jump(seconds);
            let play = self.generate_play();
            let operation = self.prng.choose_item(&[play, Operation::Agents { agent: None }]);
            self.push_call_to_server(server, operation, Some(RequestDefect::AccessToken));
        }
    }

    /// Plays a table of one round, and requests its pages during the round and after it.
    fn add_short_replay(&mut self) {
        let games = Game::ALL.iter().copied().filter(|game| game.has_hidden_cards());
        let params =
            OpenTableParams { ranked: false, rounds: 1, seats: 3, house_bots: 2, ..self.generate_open_params() };
        let (table, params) = (Selector::Own(params.label), Self::override_game(params, games));
        self.push_call_when_idle(Operation::Open(params));
        if params.game.flow() == Flow::Room {
            self.push_call_when_idle(Operation::Start { table });
        }
        for (choice, at) in [(0, None), (1, None), (1, Some(self.prng.next_in_range(2..=4)))] {
            self.push_call_when_idle(Operation::Play { table, choice, stake: 0 });
            self.push_call_when_idle(Operation::Browse { page: PublicPage::Table { at }, table });
        }
    }

    fn add_random_call(&mut self) {
        let bytes: [u8; 16] = std::array::from_fn(|_| self.prng.next_u8());
        let (operation, defect) = Unstructured::new(&bytes).arbitrary().expect("missing bytes read as zeros");
        let mut kind = self.build_call(operation, defect);
        // A tool that only this workload calls needs retries too.
        let fault = self.prng.next_bool(30).then_some(RequestFault::from(NetworkFault::ResponseLost));
        kind.calls_mut().iter_mut().for_each(|call| call.faults.extend(fault));
        self.push_step_within(self.max_step_delay_ms, kind);
    }
}
