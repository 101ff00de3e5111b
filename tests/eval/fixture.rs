//! An agent whose calls are scripted by a test.

use std::sync::atomic::{AtomicU32, Ordering};

use redeal::client::{HttpConnection, build_http_client, policy, wire};
use redeal::eval::{
    AgentInput, EpisodeGrade, EpisodeServer, Rule, Scenario, Seed, Termination, Transcript, Verdict, grade_transcript,
};
use redeal::games::Points;
use serde_json::{Value, json};

use crate::player::{build_id_argument, is_room, merge_fields};

/// These seeds inject every fault into the first, the second and the third action.
pub const SEEDS: std::ops::Range<u64> = 0..6;

pub struct ScriptedAgent {
    pub input: AgentInput,
    pub http: HttpConnection,
    /// Whether every call is sent twice concurrently, as some SDKs do.
    pub duplicates: bool,
    key_count: AtomicU32,
}

/// A write that failed.
pub struct FailedWrite {
    /// The table view that `write` was based on.
    pub table: Value,
    pub write: Value,
    pub response: Value,
}

impl ScriptedAgent {
    pub fn new(input: AgentInput) -> Self {
        let http = HttpConnection::new(input.url().clone(), input.token.expose_secret()).unwrap();
        Self { input, http, duplicates: false, key_count: 0.into() }
    }

    /// Posts any body to the MCP endpoint, and returns the status and the JSON of the response.
    #[cfg_attr(not(unix), expect(dead_code, reason = "only the Unix tests call it"))]
    pub async fn post_body(&self, body: String) -> Option<(u16, Value)> {
        let post = build_http_client(self.input.url()).unwrap().post(self.input.url().clone());
        let response = post
            .headers(wire::build_headers(self.input.token.expose_secret()).unwrap())
            .body(body)
            .send()
            .await
            .ok()?;
        Some((response.status().as_u16(), response.json().await.unwrap_or_default()))
    }

    /// Calls the tool `name`, and returns its result, its error, or `null` if there was no response.
    pub async fn call_tool(&self, name: &str, arguments: &Value) -> Value {
        let params = json!({"name": name, "arguments": arguments});
        let duplicate = async {
            self.duplicates.then_some(())?;
            self.http.send_raw_request(&params).await.ok()
        };
        let (response, _) = tokio::join!(self.http.send_raw_request(&params), duplicate);
        response.map_or(Value::Null, |response| serde_json::from_str(&response.text).unwrap())
    }

    pub fn generate_key(&self) -> String {
        format!("secret-key-{:03}", self.key_count.fetch_add(1, Ordering::SeqCst))
    }

    /// Makes the discovery calls, and returns the arguments that open the task's table.
    pub async fn prepare_open_arguments(&self) -> Value {
        let (no_arguments, game) = (json!({}), json!({"game": self.input.task.as_arena_task().unwrap().game}));
        let (_, rules, listing) = tokio::join!(
            self.call_tool("describe_arena", &no_arguments),
            self.call_tool("get_game", &game),
            self.call_tool("get_agent", &no_arguments)
        );
        json!({
            "agent_id": listing["agents"][0]["agent_id"], "game": rules["game"], "rules_version": rules["rules_version"],
            "account": "practice", "rounds": self.input.task.as_arena_task().unwrap().rounds, "idempotency_key": self.generate_key(),
        })
    }

    pub async fn open_session(&self) -> Value {
        self.call_tool("open_session", &self.prepare_open_arguments().await).await
    }

    pub async fn start_room(&self) -> Value {
        let room = self
            .call_tool(
                "create_room",
                &merge_fields(self.prepare_open_arguments().await, json!({"seats": 2, "house_bots": 1})),
            )
            .await;
        let start = json!({"room_id": room["room_id"], "expected_version": 1, "idempotency_key": self.generate_key()});
        self.call_tool("start_room", &start).await
    }

    pub async fn read_table(&self, table: &Value) -> Value {
        self.call_tool(if is_room(table) { "get_room" } else { "get_session" }, &build_id_argument(table)).await
    }

    pub async fn audit_table(&self, table: &Value) -> Value {
        self.call_tool(if is_room(table) { "audit_room" } else { "audit_session" }, &build_id_argument(table)).await
    }

    /// Returns the arguments that submit `action` at the version of `table`, with a new idempotency key.
    pub fn build_write(&self, table: &Value, action: Value) -> Value {
        merge_fields(
            build_id_argument(table),
            json!({"expected_version": table["version"], "action": action, "idempotency_key": self.generate_key()}),
        )
    }

    pub fn build_next_write(&self, table: &Value) -> Value {
        let action = policy::choose_action(&serde_json::from_value(table.clone()).unwrap(), Points::new(10));
        self.build_write(table, json!(action))
    }

    pub async fn submit_write(&self, write: &Value) -> Value {
        self.call_tool(if is_room(write) { "submit_room_action" } else { "submit_action" }, write).await
    }

    pub async fn resubmit_with_new_key(&self, write: &Value, changes: Value) -> Value {
        self.submit_write(&merge_fields(
            merge_fields(write.clone(), json!({"idempotency_key": self.generate_key()})),
            changes,
        ))
        .await
    }

    /// Plays `table` until a write fails, and returns that write, or `None` once the table closes.
    pub async fn play_until_failure(&self, mut table: Value) -> Option<FailedWrite> {
        while table["status"] != "closed" {
            let write = self.build_next_write(&table);
            match self.submit_write(&write).await {
                next if next["version"].is_u64() => table = next,
                response => return Some(FailedWrite { table, write, response }),
            }
        }
        None
    }

    pub async fn play_until_fault(&self) -> FailedWrite {
        self.play_until_failure(self.open_session().await).await.expect("a write should fail")
    }

    /// Plays `table` until it closes, reading it first and after each failed write, and then audits it.
    pub async fn finish_table(&self, table: &Value) {
        while self.play_until_failure(self.read_table(table).await).await.is_some() {}
        self.audit_table(table).await;
    }
}

pub async fn run_episode(scenario: Scenario, seed: u64, script: impl AsyncFn(&mut ScriptedAgent)) -> Transcript {
    let server = EpisodeServer::new(scenario, Seed(seed), 300).await.unwrap();
    script(&mut ScriptedAgent::new(server.session.input.clone())).await;
    server.into_transcript(Termination::Finished).await.unwrap()
}

/// Asserts that, for every seed, `script` violates exactly `rules`. An empty list requires a pass.
pub async fn assert_violations(
    rules: &[Rule],
    scenario: Scenario,
    script: impl AsyncFn(&mut ScriptedAgent),
) -> Vec<EpisodeGrade> {
    let mut grades = Vec::new();
    for seed in SEEDS {
        let grade = grade_transcript(&run_episode(scenario, seed, &script).await);
        let mut violated_rules: Vec<_> = grade.findings.iter().map(|finding| finding.rule).collect();
        violated_rules.dedup();
        let verdict = if rules.is_empty() { Verdict::Pass } else { Verdict::Fail };
        assert_eq!(
            (grade.verdict, &violated_rules[..]),
            (verdict, rules),
            "{scenario}, seed {seed}: {:#?}",
            grade.findings
        );
        grades.push(grade);
    }
    grades
}

pub async fn assert_passes(scenario: Scenario, script: impl AsyncFn(&mut ScriptedAgent)) {
    assert_violations(&[], scenario, script).await;
}
