//! The files of a run in the `--out` directory.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{JOURNAL_FILE, REPORT_FILE, Report, TRANSCRIPT_DIRECTORY, format_transcript_path, junit, markdown, page};
use crate::eval::{EvaluationSettings, Transcript};
use crate::harness::report::{OutputDirectory, RunLayout};

pub(super) const RUN_LAYOUT: RunLayout = RunLayout {
    manifest: REPORT_FILE,
    signatures: &[
        ("junit.xml", r#"<testsuites name="redeal eval""#),
        ("report.md", "# Redeal evaluation"),
        ("report.html", "<title>Redeal evaluation</title>"),
    ],
    journal: Some(JOURNAL_FILE),
    case_directory: TRANSCRIPT_DIRECTORY,
    // The paths are derived from the episodes, because the paths in a report could name any file.
    read_case_paths: |path| {
        let episodes = Report::open(path)?.episodes;
        Ok(episodes.iter().map(|episode| format_transcript_path(&episode.get_key())).collect())
    },
};

impl EvaluationSettings {
    /// Opens `path` as the output directory of a run with these settings.
    pub fn open_output_directory(&self, path: &Path) -> Result<OutputDirectory> {
        let transcript_paths = self.iter_episodes().map(|key| format_transcript_path(&key));
        OutputDirectory::open(path, RUN_LAYOUT, transcript_paths.collect())
    }
}

impl Report {
    /// Saves every format of the report, and each episode's transcript. Returns the directory that has them.
    pub fn save_files(&self, transcripts: &[Transcript], output_directory: &OutputDirectory) -> Result<PathBuf> {
        let records: Vec<_> = self.episodes.iter().zip(transcripts).collect();
        output_directory.save_run(self.count_missing_episodes() == 0, |run| {
            for (episode, transcript) in &records {
                let path = format_transcript_path(&episode.get_key());
                run.write_file(&path, serde_json::to_string_pretty(transcript)?)?;
            }
            run.write_file("junit.xml", junit::render_episodes(&self.settings, &records)?)?;
            run.write_file("report.md", markdown::render_markdown(self, &records))?;
            run.write_file("report.html", page::build_page(self, &records).to_html())?;
            Ok(run.write_file(REPORT_FILE, serde_json::to_string_pretty(&self.to_json())?)?)
        })
    }
}
