//! Measures `redeal eval --tools` and `redeal check` on a server and an agent in Node.js, whose time is included.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::measure_at_sizes;
use crate::process::{build_redeal_command, capture_stdout};
use crate::timing::measure_duration;

const SERVER_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/load/sizes/notes_server.mjs");
const AGENT_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/load/sizes/notes_agent.mjs");
/// The fewest baseline episodes that a run can have.
const EPISODE_COUNT: u32 = 3;

#[derive(Clone, Copy)]
struct NotesWorkload {
    tool_count: u32,
    write_count: u32,
    stored_note_count: u32,
    other_file_count: u32,
}

const SMALL: NotesWorkload =
    NotesWorkload { tool_count: 2, write_count: 10, stored_note_count: 0, other_file_count: 0 };

pub async fn measure_user_servers() -> Result<()> {
    measure_at_sizes("An episode of `eval --tools`, by writes", [1, 300], async |write_count| {
        NotesWorkload { write_count, ..SMALL }.measure_episode().await
    })
    .await?;
    measure_at_sizes("An episode with 10 writes, by stored notes", [0, 20_000], async |stored_note_count| {
        NotesWorkload { stored_note_count, ..SMALL }.measure_episode().await
    })
    .await?;
    measure_at_sizes("An episode with 10 writes, by files in `{state_dir}`", [0, 2_000], async |other_file_count| {
        NotesWorkload { other_file_count, ..SMALL }.measure_episode().await
    })
    .await?;
    measure_at_sizes("`redeal check --property no_lost_write`, by tools", [2, 20], async |tool_count| {
        NotesWorkload { tool_count, ..SMALL }.measure_check().await
    })
    .await?;
    measure_at_sizes("The same with 2 tools, by stored notes", [0, 5_000], async |stored_note_count| {
        NotesWorkload { stored_note_count, ..SMALL }.measure_check().await
    })
    .await
}

impl NotesWorkload {
    async fn measure_episode(self) -> Result<Duration> {
        let options = "eval --tools mcp.json --task task.txt --scenario baseline --jobs 1 --max-calls 1000 --seeds";
        let (episode_count, write_count) = (EPISODE_COUNT.to_string(), self.write_count.to_string());
        Ok(self.measure_command(options, &[&episode_count, "--", "node", AGENT_SCRIPT, &write_count]).await?
            / EPISODE_COUNT)
    }

    async fn measure_check(self) -> Result<Duration> {
        let server = ["node", SERVER_SCRIPT, "{state_dir}", &self.format_topic_count()];
        self.measure_command("check --property no_lost_write --seed 1 --", &server).await
    }

    /// `words` are a subcommand and its options, which `arguments` follow.
    async fn measure_command(self, words: &str, arguments: &[&str]) -> Result<Duration> {
        let directory = tempfile::tempdir()?;
        self.write_files(directory.path())?;
        let mut words = Vec::from_iter(words.split(' '));
        words.splice(1..1, ["--fixture", "fixture", "--out", "results"]);
        measure_duration(capture_stdout(build_redeal_command(&words, "").args(arguments).current_dir(&directory))).await
    }

    fn write_files(self, directory: &Path) -> Result<()> {
        let server = json!({"command": "node", "args": [SERVER_SCRIPT, "{state_dir}", self.format_topic_count()]});
        fs::write(directory.join("mcp.json"), json!({"mcpServers": {"notes": server}}).to_string())?;
        fs::write(directory.join("task.txt"), "Add the notes.")?;
        let fixture = directory.join("fixture");
        fs::create_dir(&fixture)?;
        let format_note = |index| format!("{}\n", json!({"text": format!("A stored note about order {index}")}));
        fs::write(fixture.join("topic0.jsonl"), String::from_iter((0..self.stored_note_count).map(format_note)))?;
        (0..self.other_file_count)
            .try_for_each(|index| Ok(fs::write(fixture.join(format!("{index}.jsonl")), format_note(index))?))
    }

    /// The server has two tools for each topic.
    fn format_topic_count(self) -> String {
        (self.tool_count / 2).to_string()
    }
}
