//! Snapshots of a state directory. A file is read again only if it may have changed.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::Path;
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use super::change::{SourceContent, StateSnapshot};
use crate::digest::Digest;

/// A larger file, and each one after the total, is compared only by its size and modification time.
const MAX_FILE_BYTES: u64 = 8 << 20;
const MAX_TOTAL_BYTES: u64 = 64 << 20;
/// Two writes within this time can leave the same modification time.
const TIMESTAMP_RESOLUTION: Duration = Duration::from_millis(20);

type FileStamp = (u64, Option<SystemTime>);

#[derive(Default)]
pub(super) struct DirectoryScanner {
    /// The files that were last modified well before they were read.
    cache: BTreeMap<String, (FileStamp, SourceContent)>,
}

impl DirectoryScanner {
    /// The text of each entry starts with its path, so that an empty one is visible too. Links are not followed.
    pub fn take_snapshot(&mut self, directory: &str) -> StateSnapshot {
        let (stable_before, mut total_bytes) = (SystemTime::now() - TIMESTAMP_RESOLUTION, 0);
        let entries = WalkDir::new(directory).min_depth(1).sort_by_file_name().into_iter().flatten();
        let sources = entries.filter_map(|entry| {
            let name = entry.path().strip_prefix(directory).ok()?.to_string_lossy().into_owned();
            let metadata = entry.metadata().ok()?;
            let version = (metadata.len(), metadata.modified().ok());
            total_bytes += if version.0 <= MAX_FILE_BYTES { version.0 } else { 0 };
            let content = match self.cache.get(&name) {
                Some((cached_version, content)) if *cached_version == version => return Some((name, content.clone())),
                _ if version.0 > MAX_FILE_BYTES || total_bytes > MAX_TOTAL_BYTES => {
                    SourceContent::Opaque(Digest::hash_bytes(format!("{version:?}")))
                }
                _ => read_content(&name, entry.path(), &metadata)?,
            };
            if version.1.is_some_and(|modified_at| modified_at < stable_before) {
                self.cache.insert(name.clone(), (version, content.clone()));
            }
            Some((name, content))
        });
        sources.collect()
    }
}

fn read_content(name: &str, path: &Path, metadata: &Metadata) -> Option<SourceContent> {
    let bytes = if metadata.is_file() { std::fs::read(path).ok()? } else { Vec::new() };
    Some(match str::from_utf8(&bytes) {
        Ok(text) if !text.contains('\0') => SourceContent::Text(format!("{name}\n{text}").into()),
        _ => SourceContent::Opaque(Digest::hash_bytes(&bytes)),
    })
}
