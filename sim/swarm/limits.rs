//! Workloads that reach the limits on arguments, rates and the lengths of lists.

use super::ScheduleGenerator;
use crate::games::{Flow, Game};
use crate::sim::fault::NodeFault;
use crate::sim::schedule::*;

impl ScheduleGenerator {
    /// Edits one argument of any kind of call. The edit of a repeated call makes another request with the same key.
    pub(super) fn add_edited_argument(&mut self) {
        let table = self.choose_own_table();
        let operation = match self.prng.next_below(12) {
            0 => Operation::Open(self.generate_open_params()),
            1..=3 => Operation::Open(self.generate_room_params()),
            4 | 5 => self.generate_play(),
            6 | 7 => Operation::Repeat { request: Selector::Own(self.prng.next_in_range(0..=2)) },
            8 => self.generate_audit(table),
            9 => Operation::Read { table, wait_seconds: 0 },
            10 => self.generate_join(table),
            _ => {
                let game = Some(self.prng.choose_item(Game::ALL));
                let start = Operation::Start { table };
                self.prng.choose_item(&[start, Operation::Describe { game }, Operation::Agents { agent: None }])
            }
        };
        let defect = RequestDefect::EditedArgument(self.prng.next_u32() as u16);
        self.push_call(operation, Some(defect));
    }

    pub(super) fn add_layout_spins(&mut self) {
        let params = OpenTableParams { game: Game::Roulette, rounds: 5, ..self.generate_open_params() };
        self.push_call_when_idle(Operation::Open(params));
        for _ in 0..self.prng.next_in_range(3..=9) {
            let play = Operation::Play { table: Selector::Own(params.label), choice: 0, stake: 0 };
            let defect = RequestDefect::LayoutBets(self.prng.next_u32() as u16);
            let kind = self.build_call(play, Some(defect));
            self.steps.push(ScheduleStep { after_ms: None, kind });
        }
    }

    /// After a pause, sends one server more than a second's calls. Some are invalid, since those count too.
    pub(super) fn add_call_burst(&mut self, calls_per_second: u8) {
        let (server, seconds) = (self.prng.next_u8(), self.prng.next_in_range(0..=3).into());
        let defect = self.prng.next_bool(30).then_some(RequestDefect::Malformed(9));
        self.push_clock_jump(seconds);
        for _ in 0..calls_per_second + 3 {
            self.push_call_to_server(server, Operation::Read { table: Selector::Nonexistent, wait_seconds: 0 }, defect);
        }
    }

    /// Uses a key before and after midnight, UTC, or another hour at which the quota must not be reset.
    pub(super) fn add_day_change(&mut self) {
        for seconds in [self.prng.choose_item(&[43_197, 43_199, 39_000]), self.prng.choose_item(&[1, 4, 3_000])] {
            self.push_clock_jump(seconds);
            self.add_open_limit_race();
        }
    }

    /// Opens more ranked tables than a list shows of one creator, and reads the lists before and after they close.
    pub(super) fn add_many_ranked_tables(&mut self) {
        let is_room = self.prng.next_bool(70);
        for _ in 0..if is_room { 5 } else { self.prng.next_in_range(12..=14) } {
            let games = if is_room { Flow::Room } else { Flow::Session }.iter_games();
            let params = Self::override_game(self.generate_open_params(), games);
            self.push_call_when_idle(Operation::Open(OpenTableParams { ranked: true, ..params }));
        }
        self.push_call_when_idle(Operation::Agents { agent: None });
        self.push_page_when_idle(PublicPage::Lobby);
        if !is_room {
            self.push_clock_jump(86_402);
            self.remaining_plays = Default::default();
            self.add_read();
            for page in [PublicPage::Lobby, PublicPage::OlderReplays] {
                self.push_page_when_idle(page);
            }
        }
    }

    /// Opens about as many Sessions as a server times out in one batch, or more. They expire within one second.
    pub(super) fn add_simultaneous_deadlines(&mut self) {
        for _ in 0..self.prng.next_in_range(29..=40) {
            let params = Self::override_game(self.generate_open_params(), Flow::Session.iter_games());
            self.push_call_when_idle(Operation::Open(params));
        }
    }

    /// Makes a table reject more requests than an audit page holds, and reads the pages.
    pub(super) fn add_rejected_attempts(&mut self) {
        let table = self.choose_own_table();
        for _ in 0..self.prng.choose_item(&[3, 3, 18]) {
            let operation = Operation::UncheckedAction { table, action: self.prng.next_in_range(0..=8) };
            let defect = self.prng.choose_item(&[None, Some(RequestDefect::FutureVersion)]);
            self.push_call(operation, defect);
        }
        for (after, limit, skip) in [(0, 0, 0), (0, 0, 2), (0, 255, 1), (self.prng.next_in_range(1..=3), 1, 0)] {
            self.push_call_when_idle(Operation::Audit { table, after, limit, skip });
        }
    }

    /// Uses a token until its cache entry is stale, and then that token and an invalid one while the store is down.
    pub(super) fn add_token_lookup_outage(&mut self) {
        let (server, read) = (self.prng.next_u8(), Operation::Agents { agent: None });
        self.push_call_to_server(server, read, None);
        self.push_clock_jump(3);
        self.push_step_within(0, StepKind::Fault(NodeFault::StoreOutage { server, ms: 40 }));
        for defect in [None, Some(RequestDefect::RevokedToken)] {
            self.push_call_to_server(server, read, defect);
        }
    }

    pub(super) fn add_page_request(&mut self) {
        let at = self.prng.choose_item(&[None, None, Some(0), Some(2), Some(3), Some(5), Some(9)]);
        let pages = [
            PublicPage::Lobby,
            PublicPage::OlderReplays,
            PublicPage::Standings,
            PublicPage::Table { at },
            PublicPage::Fragment { at },
            PublicPage::Record,
        ];
        let (page, table) = (self.prng.choose_item(&pages), self.choose_own_table());
        self.client = ClientId::new(self.client.owner(), 2);
        self.push_call(Operation::Browse { page, table }, None);
    }

    pub(super) fn push_page_when_idle(&mut self, page: PublicPage) {
        let table = self.choose_own_table();
        self.push_call_when_idle(Operation::Browse { page, table });
    }

    pub(super) fn push_clock_jump(&mut self, seconds: u32) {
        self.steps.push(ScheduleStep { after_ms: None, kind: StepKind::Fault(NodeFault::ClockJump { seconds }) });
    }

    pub(super) fn push_call_to_server(&mut self, server: u8, operation: Operation, defect: Option<RequestDefect>) {
        let kind = self.build_call_to_server(server, operation, defect);
        self.push_step_within(6, kind);
    }

    pub(super) fn build_call_to_server(
        &mut self,
        server: u8,
        operation: Operation,
        defect: Option<RequestDefect>,
    ) -> StepKind {
        let mut kind = self.build_call(operation, defect);
        kind.calls_mut().iter_mut().for_each(|call| call.server = server);
        kind
    }
}
