//! Saves single files without overwriting a user's.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

const PREFIX_BYTES: u64 = 1024;

/// Returns whether `path` has no file, an empty one, or one whose first kilobyte satisfies `has_signature`.
pub fn is_replaceable_file(path: &Path, has_signature: impl Fn(&str) -> bool) -> io::Result<bool> {
    Ok(!path.is_file() || read_prefix(path).map(|prefix| prefix.is_empty() || has_signature(&prefix))?)
}

/// Writes `text` to a new file `stem.json` in `directory`, or returns an existing file with the same content. A file
/// that a user has edited since it was saved is preserved, and the next unused name is taken.
pub fn save_unique_file(directory: &Path, stem: &str, text: &str) -> io::Result<PathBuf> {
    fs::create_dir_all(directory)?;
    let (mut path, mut copy_number) = (directory.join(format!("{stem}.json")), 1);
    loop {
        match File::create_new(&path) {
            Ok(mut file) => return file.write_all(text.as_bytes()).map(|()| path),
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            Err(_) if fs::read(&path).is_ok_and(|saved| saved == text.as_bytes()) => return Ok(path),
            Err(_) => copy_number += 1,
        }
        path.set_file_name(format!("{stem}-{copy_number}.json"));
    }
}

/// Reads the start of a file, where a report has the signature that identifies it.
pub(super) fn read_prefix(path: &Path) -> io::Result<String> {
    let mut prefix = Vec::new();
    File::open(path)?.take(PREFIX_BYTES).read_to_end(&mut prefix)?;
    Ok(String::from_utf8_lossy(&prefix).into())
}
