//! A task, which is a text file.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::digest::Digest;
use crate::eval::agent::read_prompt;
use crate::eval::settings::{TaskSettings, is_task_name_character};

/// The task is passed in a variable, whose length systems limit.
const MAX_TASK_BYTES: usize = 30_000;

pub struct TaskFile {
    pub settings: TaskSettings,
    pub(super) prompt: String,
}

impl TaskFile {
    /// The task's name is the file's stem, with a hyphen for each character that a file name or a shell may not accept.
    pub fn open(path: &Path) -> Result<Self> {
        let read_task = || {
            let prompt = read_prompt(path)?;
            ensure!(prompt.len() <= MAX_TASK_BYTES, "the file has more than {MAX_TASK_BYTES} bytes");
            Ok(prompt)
        };
        let prompt = read_task().with_context(|| format!("cannot use --task {}", path.display()))?;
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let name = stem.replace(|character| !is_task_name_character(character), "-");
        let (path, digest) = (path.display().to_string(), Digest::hash_bytes(&prompt));
        Ok(Self { settings: TaskSettings { name, path, digest }, prompt })
    }
}
